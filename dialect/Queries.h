// Small questions about operations and arguments that many passes ask.

#ifndef HALOCLINE_DIALECT_QUERIES_H
#define HALOCLINE_DIALECT_QUERIES_H

#include "dialect/Stencil.h"

namespace halocline::stencil {

/// On a plan whose symbol had to change: the name that its callers know.
inline constexpr llvm::StringLiteral kEntryAttr = "stencil.entry";

inline llvm::StringRef entryNameOf(mlir::Operation *function) {
  auto name = function->getAttrOfType<mlir::StringAttr>(kEntryAttr);
  return name ? name : mlir::SymbolTable::getSymbolName(function);
}

/// The position of a function's or a kernel's argument.
inline int numberOf(mlir::Value argument) {
  return static_cast<int>(
      mlir::cast<mlir::BlockArgument>(argument).getArgNumber());
}

/// The axis that `op` works along, or 0 if it names none.
inline int axisOf(mlir::Operation *op) {
  auto axis = op->getAttrOfType<AxisAttr>("axis");
  return axis ? static_cast<int>(axis.getValue()) : 0;
}

/// The axes whose letters are among `names`.
inline AxisSet axesIn(llvm::StringRef names) {
  AxisSet axes;
  for (int axis : kAxes)
    axes[axis] = names.contains(axisName(axis));
  return axes;
}

/// `order`, followed by the axes that it lacks.
inline std::array<int, 3> withAllAxes(llvm::SmallVector<int, 3> order) {
  for (int axis : kAxes)
    if (!llvm::is_contained(order, axis))
      order.push_back(axis);
  return {order[0], order[1], order[2]};
}

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_QUERIES_H
