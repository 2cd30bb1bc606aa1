// Writes statements and values on the grid of a solve's unknown.

#ifndef HALOCLINE_TRANSFORMS_SOLVE_SOLVEWRITER_H
#define HALOCLINE_TRANSFORMS_SOLVE_SOLVEWRITER_H

#include "Transforms/Solve/LinearMap.h"

namespace halocline::stencil {

/// Values and fields that are said to be "of a member" have the batch axis
/// alone, or no axis if there is no batch.
class SolveWriter {
protected:
  /// It starts in front of `solve`.
  explicit SolveWriter(SolveOp solve)
      : solve(solve), builder(solve.getLoc(), solve), x(solve.getField()),
        type(solve.getField().getType()), real(type.getElementType()),
        f64(builder.getF64Type()) {}

  template <typename Op, typename... Operands>
  mlir::Value make(Operands... operands) {
    return Op::create(builder, operands...);
  }
  mlir::Value number(double value, mlir::Type of) {
    return make<mlir::arith::ConstantOp>(
        mlir::TypedAttr(builder.getFloatAttr(of, value)));
  }
  mlir::Value integer(int64_t value, unsigned bits = 64) {
    return make<mlir::arith::ConstantIntOp>(value, bits);
  }
  mlir::Value resize(mlir::Value value, mlir::Type to);
  mlir::Value isNotZero(mlir::Value value) {
    return make<mlir::arith::CmpFOp>(mlir::arith::CmpFPredicate::UNE, value,
                                     number(0, value.getType()));
  }
  /// An apply of `formula` to the inputs' numbers at the point.
  mlir::Value map(llvm::ArrayRef<mlir::Value> inputs,
                  llvm::function_ref<mlir::Value(mlir::ValueRange)> formula) {
    return applyAtPoint(builder, inputs, formula);
  }
  mlir::Value load(mlir::Value field) { return loadField(builder, field); }
  void store(mlir::Value value, mlir::Value field);
  mlir::Value addField(const llvm::Twine &role, mlir::Type ofMember = {});
  void fillWithZeroData(mlir::Value field) {
    FillHaloOp::create(builder, field, zeroDataOf(builder, solve));
  }

  mlir::Value onUnknowns(mlir::Value value) {
    return keepUnknowns(builder, type, value);
  }
  mlir::Value overGrid(Reduction kind, mlir::Value value);
  /// The greatest size of `value` in each member.
  mlir::Value largestOf(mlir::Value value);
  /// True for a NaN too.
  mlir::Value isAboveZero(mlir::Value value);

  SolveOp solve;
  mlir::ImplicitLocOpBuilder builder;
  mlir::Value x;
  FieldType type;
  mlir::Type real, f64;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SOLVE_SOLVEWRITER_H
