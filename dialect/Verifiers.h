// Checks that several of the dialect's operations share.

#ifndef HALOCLINE_DIALECT_VERIFIERS_H
#define HALOCLINE_DIALECT_VERIFIERS_H

#include "dialect/Stencil.h"

namespace halocline::stencil {

/// The types of the numbers in `values`, each a number or a temp.
llvm::SmallVector<mlir::Type> elementTypes(mlir::TypeRange values);

/// The body of `op` takes `arguments`, and yields the numbers of its results.
mlir::LogicalResult verifyBody(mlir::Operation *op, mlir::TypeRange arguments);

/// `box` has a low and a high bound for each of `axes`.
mlir::LogicalResult verifyBox(mlir::Operation *op, mlir::ValueRange box,
                              AxisSet axes);

/// At most three offsets, each within the limit.
mlir::LogicalResult verifyOffsets(mlir::Operation *op,
                                  llvm::ArrayRef<int64_t> offsets);

/// Fills the offsets that are left out with zeros.
Offset toOffset(llvm::ArrayRef<int64_t> offsets);

/// Bounds come in pairs, and only on the axes of the written field.
template <typename Op>
mlir::LogicalResult verifyBounds(Op op) {
  for (int axis : kAxes) {
    size_t count = op.getBounds(axis).size();
    llvm::StringRef name = stringifyAxis(static_cast<Axis>(axis));
    if (count != 0 && count != 2)
      return op.emitOpError() << "needs a low and a high bound along " << name
                              << ", but has " << count << " bounds";
    if (count != 0 && !op.getField().getType().find(axis))
      return mlir::emitError(op.getLoc())
             << "the region names the axis " << name << ", which '"
             << nameOf(op.getField()) << "' lacks";
  }
  return mlir::success();
}

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_VERIFIERS_H
