// What an operation on numbers costs, in additions, roughly.

#ifndef HALOCLINE_DIALECT_COSTS_H
#define HALOCLINE_DIALECT_COSTS_H

#include "dialect/Stencil.h"
#include "llvm/ADT/StringSwitch.h"

namespace halocline::stencil {

inline int32_t costOf(mlir::OperationName name) {
  return llvm::StringSwitch<int32_t>(name.stripDialect())
      .Cases({"divf", "sqrt", "floordiv", "mod"}, 8)
      .Cases({"absf", "absi", "floor", "ceil", "trunc", "roundeven", "copysign",
              "isnan", "isinf", "isfinite", "fma"},
             1)
      .Cases({"minimumf", "maximumf"}, 3)
      .Case("accumulate", 16)
      .Default(name.getDialectNamespace() == "math" ? 32 : 1);
}

/// The cost of `root` and of all that it holds, at one point.
inline int64_t costOf(mlir::Operation *root) {
  int64_t cost = 0;
  root->walk([&](mlir::Operation *op) {
    if (!mlir::isa<mlir::arith::ConstantOp, YieldOp>(op) &&
        op->getNumRegions() == 0)
      cost += costOf(op->getName());
  });
  return cost;
}

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_COSTS_H
