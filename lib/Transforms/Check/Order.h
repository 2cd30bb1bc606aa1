// Refuses a pass that runs before one that it relies on.

#ifndef HALOCLINE_TRANSFORMS_CHECK_ORDER_H
#define HALOCLINE_TRANSFORMS_CHECK_ORDER_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace halocline::stencil {

/// On a plan with `stencil.split` that has become the plan of one rank.
inline constexpr llvm::StringLiteral kDistributedAttr = "stencil.distributed";

bool awaitsDistribution(mlir::func::FuncOp function);

/// What `stencil-mask-holes` sets `stencil.holes` to.
inline constexpr llvm::StringLiteral kMasked = "masked";

bool awaitsMasks(mlir::func::FuncOp function);

/// Reports that `function` needs the pass `earlier` before `pass`.
mlir::InFlightDiagnostic refuseOrder(mlir::func::FuncOp function,
                                     llvm::StringRef pass,
                                     llvm::StringRef earlier);

/// Refuses a use of a `stencil.same_as` argument, which `pass` would take for
/// a field of its own.
mlir::LogicalResult requireMergedArguments(mlir::func::FuncOp function,
                                           llvm::StringRef pass);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_CHECK_ORDER_H
