// From scheduled IR to the plain data of a module.
#ifndef HALOCLINE_COMPILER_DESCRIBE_H
#define HALOCLINE_COMPILER_DESCRIBE_H

#include "Compiler/Options.h"
#include "Module/Module.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "llvm/ADT/StringMap.h"

namespace halocline {

/// Everything of a module but its code, from a program after the loop stage.
mlir::FailureOr<Module> describeModule(mlir::ModuleOp program,
                                       const Target &target);

/// The same without its kernels, whose places in the module `kernels` gives.
/// The schedule stage is enough for this.
mlir::FailureOr<Module> describePlans(mlir::ModuleOp program,
                                      const Target &target,
                                      const llvm::StringMap<int32_t> &kernels);

/// The `builtin.module` or `gpu.module` of kernels, or null if there is none.
mlir::Operation *findKernels(mlir::ModuleOp program);

/// One plan. `kernels` gives each kernel's place in the module.
mlir::FailureOr<Entry> describePlan(mlir::func::FuncOp plan,
                                    const llvm::StringMap<int32_t> &kernels);

} // namespace halocline

#endif // HALOCLINE_COMPILER_DESCRIBE_H
