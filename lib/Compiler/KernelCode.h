// Generates the code of a program's kernels, each different one once.
#ifndef HALOCLINE_COMPILER_KERNELCODE_H
#define HALOCLINE_COMPILER_KERNELCODE_H

#include "Compiler/CodeGen.h"
#include "Compiler/Diagnostics.h"
#include "Module/Module.h"
#include "mlir/IR/BuiltinOps.h"

namespace halocline {

// Both functions take a program after its loop stage, and may change it.
// `errors` gathers for its context. Call them within runIsolated.

/// The code of all the kernels, as one unit.
llvm::Expected<std::string> generateWhole(mlir::ModuleOp program,
                                          const Options &options, CodeForm form,
                                          ErrorCollector &errors);

/// Sets the code of `module`, which describes `program`, and the symbol of each
/// of its kernels; equal ones share a symbol. Kernels are compiled side by
/// side, and the number of threads never changes the result. With `mayCache`,
/// each goes through the disk cache, whatever its name and its source lines.
llvm::Error generateByKernel(mlir::ModuleOp program, Module &module,
                             const Options &options, bool mayCache,
                             ErrorCollector &errors);

} // namespace halocline

#endif // HALOCLINE_COMPILER_KERNELCODE_H
