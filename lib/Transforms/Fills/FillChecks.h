// Refuses fills whose rules do not fit their fields.

#ifndef HALOCLINE_TRANSFORMS_FILLS_FILLCHECKS_H
#define HALOCLINE_TRANSFORMS_FILLS_FILLCHECKS_H

#include "dialect/Stencil.h"

namespace halocline {

/// On scratch that is a window on an argument of its plan: the position of that
/// argument, and a number that the windows on one place of the grid share.
inline constexpr llvm::StringLiteral kWindowAttr = "stencil.window";

/// That attribute's numbers; none for any other field.
llvm::ArrayRef<int64_t> windowOf(mlir::Value field);

/// The interior points of `field` along `axis`: a constant if its type says.
mlir::Value interiorExtent(mlir::ImplicitLocOpBuilder &builder,
                           mlir::Value field, int axis);

/// Of the 512 eight-byte parameters that a kernel may have, the box takes 6.
inline constexpr size_t kMostFlatParameters = 500;

/// The most flat parameters that a kernel needs for these operands.
size_t countParameters(mlir::TypeRange operands);

/// Reports what is certain to be wrong with `fill`, and puts a
/// `stencil.require` before it for what depends on run-time sizes.
mlir::LogicalResult checkFill(stencil::FillHaloOp fill);

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_FILLS_FILLCHECKS_H
