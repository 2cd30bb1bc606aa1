// The integers that are affine in bounds and indices, and what comparing them
// says about a point's position.

#ifndef HALOCLINE_TRANSFORMS_ANALYSIS_BOUNDS_H
#define HALOCLINE_TRANSFORMS_ANALYSIS_BOUNDS_H

#include "Transforms/Analysis/Shapes.h"

namespace halocline::stencil {

/// The indices at which a condition can have one of its two values.
struct Narrowing {
  /// A null bound is no limit.
  Box limits;
  /// Single indices that are left out, with their axes.
  llvm::SmallVector<std::pair<int, Sym>, 2> holes;

  bool empty() const;
};

class Bounds {
public:
  Bounds(mlir::func::FuncOp function, SymContext &context, Shapes &shapes)
      : function(function), context(context), shapes(shapes) {}
  /// Reports a region, level or loop count that is not a bound.
  mlir::LogicalResult compute();

  /// Null unless `value` is affine.
  Sym of(mlir::Value value) const { return values.lookup(value); }
  /// Where `condition` can be `truth`, or null if that is not known.
  const Narrowing *where(mlir::Value condition, bool truth) const;
  /// The points that `store` writes.
  Box boxOf(StoreOp store);

private:
  Sym evaluate(mlir::Value value);
  void compare(mlir::arith::CmpIOp op);
  void combine(mlir::Value value);
  mlir::LogicalResult check(mlir::Operation *op);

  mlir::func::FuncOp function;
  SymContext &context;
  Shapes &shapes;
  llvm::DenseMap<mlir::Value, Sym> values;
  /// Indexed by the condition's value.
  llvm::DenseMap<mlir::Value, std::array<Narrowing, 2>> conditions;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_ANALYSIS_BOUNDS_H
