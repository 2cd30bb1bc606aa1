// Refuses fills whose rules do not fit their fields.

#ifndef HALOCLINE_TRANSFORMS_FILLS_FILLCHECKS_H
#define HALOCLINE_TRANSFORMS_FILLS_FILLCHECKS_H

#include "dialect/Stencil.h"

namespace halocline {

/// The interior points of `field` along `axis`: a constant if its type says.
mlir::Value interiorExtent(mlir::ImplicitLocOpBuilder &builder,
                           mlir::Value field, int axis);

/// The most flat parameters that a kernel needs for these operands.
size_t countParameters(mlir::TypeRange operands);

/// Reports what is certain to be wrong with `fill`, and puts a
/// `stencil.require` before it for what depends on run-time sizes.
mlir::LogicalResult checkFill(stencil::FillHaloOp fill);

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_FILLS_FILLCHECKS_H
