// The formulas of walls and folds, on a field's numbers.

#ifndef HALOCLINE_CONVERSION_FILLS_RULEARITHMETIC_H
#define HALOCLINE_CONVERSION_FILLS_RULEARITHMETIC_H

#include "Conversion/Fills/Term.h"
#include "Conversion/KernelFunction.h"

namespace halocline::fills {

/// Values are of the field's element type, or vectors of `lanes` of them. A
/// bool counts as an integer until it is stored.
class RuleArithmetic {
public:
  RuleArithmetic(stencil::FillHaloOp op, KernelFunction &function,
                 mlir::ImplicitLocOpBuilder &builder, int64_t lanes);

  /// Touches no memory where `skipped` holds: another thread may write there.
  mlir::Value loadUnless(Term skipped, const Point &point);
  /// `place` says where field-valued data are read.
  mlir::Value wallValue(int axis, int side, const Point &place);
  /// The mirror image of `value`, which lies `distance` points above it.
  mlir::Value reflect(mlir::Value value, int axis, int side, const Point &place,
                      mlir::Value distance);
  mlir::Value toStored(mlir::Value value);

private:
  mlir::Value read(mlir::Value datum, const Point &place);
  mlir::Value convert(mlir::Value number, mlir::Type type);
  mlir::Value spread(mlir::Value number);
  template <typename FloatOp, typename IntegerOp>
  mlir::Value combine(mlir::Value left, mlir::Value right);

  stencil::FillHaloOp op;
  KernelFunction &function;
  mlir::ImplicitLocOpBuilder &builder;
  int64_t lanes;
  mlir::Type element;
};

} // namespace halocline::fills

#endif // HALOCLINE_CONVERSION_FILLS_RULEARITHMETIC_H
