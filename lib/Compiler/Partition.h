// Divides CPU kernels into parts that LLVM can compile side by side.
#ifndef HALOCLINE_COMPILER_PARTITION_H
#define HALOCLINE_COMPILER_PARTITION_H

#include <string>
#include <vector>

namespace llvm {
class Module;
} // namespace llvm

namespace halocline {

/// The bitcode of modules that together define every kernel once, and that
/// refer to nothing in each other. They depend on `kernels` alone, so the
/// number of threads never changes the output.
std::vector<std::string> partition(const llvm::Module &kernels);

} // namespace halocline

#endif // HALOCLINE_COMPILER_PARTITION_H
