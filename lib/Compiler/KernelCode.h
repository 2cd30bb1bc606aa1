// Generates the code of a program's kernels, each different one once.
#ifndef HALOCLINE_COMPILER_KERNELCODE_H
#define HALOCLINE_COMPILER_KERNELCODE_H

#include "Compiler/CodeGen.h"
#include "Compiler/Diagnostics.h"
#include "Module/Module.h"
#include "mlir/IR/BuiltinOps.h"

namespace halocline {

// These functions may change `program`. `errors` gathers for its context. Call
// them within runIsolated.

/// Runs the loop stage on a scheduled program, and gives its valid module,
/// without code.
llvm::Expected<Module> lowerAndDescribe(mlir::ModuleOp program,
                                        const Options &options,
                                        ErrorCollector &errors);

/// The code of all the kernels, as one unit, from a program after its loop
/// stage.
llvm::Expected<std::string> generateWhole(mlir::ModuleOp program,
                                          const Options &options, CodeForm form,
                                          ErrorCollector &errors);

/// The valid module, with its code, of a program after its schedule stage.
/// Equal kernels share a symbol. Kernels are compiled side by side, and the
/// number of threads never changes the result. With `mayCache`, each goes
/// through the disk cache, whatever its name and its source lines.
llvm::Expected<Module> generateModule(mlir::ModuleOp program,
                                      const Options &options, bool mayCache,
                                      ErrorCollector &errors);

} // namespace halocline

#endif // HALOCLINE_COMPILER_KERNELCODE_H
