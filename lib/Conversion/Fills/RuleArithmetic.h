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
  RuleArithmetic(mlir::Value field, KernelFunction &function,
                 mlir::ImplicitLocOpBuilder &builder, int64_t lanes);

  /// Touches no memory where `skipped` holds: another thread may write there.
  mlir::Value loadUnless(Term skipped, const Point &point);

  /// `wall`, `slope`, `spacing` and `sign` are a rule's data in the kernel, and
  /// those that are fields are read at `place`.
  mlir::Value wallValue(mlir::Value wall, const Point &place);
  mlir::Value mirror(mlir::Value value, mlir::Value wall, const Point &place);
  /// Follows the slope from `value` to the point `distance` above it.
  mlir::Value extend(mlir::Value value, mlir::Value slope, mlir::Value spacing,
                     const Point &place, mlir::Value distance);
  mlir::Value fold(mlir::Value value, mlir::Value sign);

  mlir::Value toStored(mlir::Value value);

private:
  mlir::Value read(mlir::Value datum, const Point &place);
  mlir::Value convert(mlir::Value number, mlir::Type type);
  mlir::Value spread(mlir::Value number);
  template <typename FloatOp, typename IntegerOp>
  mlir::Value combine(mlir::Value left, mlir::Value right);

  mlir::Value field;
  KernelFunction &function;
  mlir::ImplicitLocOpBuilder &builder;
  int64_t lanes;
  mlir::Type stored;
  mlir::Type element;
};

} // namespace halocline::fills

#endif // HALOCLINE_CONVERSION_FILLS_RULEARITHMETIC_H
