// All that the checks and the scheduler know about a program's extents.

#ifndef HALOCLINE_TRANSFORMS_ANALYSIS_FACTS_H
#define HALOCLINE_TRANSFORMS_ANALYSIS_FACTS_H

#include "Transforms/Analysis/Reach.h"

namespace halocline::stencil {

struct Facts {
  explicit Facts(mlir::func::FuncOp function)
      : function(function), shapes(function, context),
        bounds(function, context, shapes) {}

  /// Runs the analyses, which report the programs that they cannot describe.
  mlir::LogicalResult compute() {
    if (mlir::failed(shapes.compute()) || mlir::failed(bounds.compute()))
      return mlir::failure();
    auto reach = computeReach(function, context, shapes, bounds);
    if (mlir::succeeded(reach))
      readings = std::move(*reach);
    return reach;
  }

  mlir::func::FuncOp function;
  SymContext context;
  Shapes shapes;
  Bounds bounds;
  std::vector<Reading> readings;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_ANALYSIS_FACTS_H
