// From the LLVM dialect to machine code.
#ifndef HALOCLINE_COMPILER_CODEGEN_H
#define HALOCLINE_COMPILER_CODEGEN_H

#include "Compiler/Options.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace halocline {

enum class CodeForm {
  /// Optimised LLVM IR, as text.
  LLVM,
  /// PTX, or x86 assembly.
  Assembly,
  /// PTX, or an object file that has yet to be linked.
  Object
};

/// Generates code for `kernels`, a module in the LLVM and NVVM dialects that
/// has passed the legality check. Call it within runIsolated.
llvm::Expected<std::string> generateCode(mlir::Operation *kernels,
                                         const Target &target, CodeForm form);

/// An x86-64 object file whose one function, `symbol`, returns the
/// `hc_embedded` of a saved module. Call it within runIsolated.
std::string embedInObject(llvm::StringRef symbol, llvm::StringRef module);

} // namespace halocline

#endif // HALOCLINE_COMPILER_CODEGEN_H
