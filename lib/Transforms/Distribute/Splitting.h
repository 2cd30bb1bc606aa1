// How a plan's storage is shared out, and what that forbids.

#ifndef HALOCLINE_TRANSFORMS_DISTRIBUTE_SPLITTING_H
#define HALOCLINE_TRANSFORMS_DISTRIBUTE_SPLITTING_H

#include "Transforms/KernelLibrary.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace halocline {

inline stencil::FieldType typeOf(mlir::Value field) {
  return mlir::cast<stencil::FieldType>(field.getType());
}

/// On the loop of one pass that holds the wide form of the loop before it.
inline constexpr llvm::StringLiteral kWideAttr = "stencil.wide";

/// A wide form is one rank's plan already. It leaves all copies as its loop
/// would, so the placing of exchanges passes it over.
bool isInWideForm(mlir::Operation *op);

/// A number of cells beyond a share: along x and y, and then by side.
using Layers = std::array<std::array<int64_t, 2>, 2>;

/// Raises each of `layers` to that in `other`. True if any has changed.
bool widen(Layers &layers, const Layers &other);

/// The halo of a field.
Layers haloOf(mlir::Value field);

/// How a launch uses one field.
struct FieldUse {
  mlir::Value field;
  bool writes = false;
  /// By axis and side: how far its reads go past the box. Never negative.
  stencil::PerAxis<std::array<int64_t, 2>> reach = {};
  stencil::AxisSet anywhere;

  /// Whether it reads cells that other ranks own.
  bool readsCopies() const;
};

llvm::SmallVector<FieldUse> fieldUsesOf(stencil::LaunchOp launch);

/// The axes along which each rank holds only its share of `field`, which is an
/// argument or scratch of a plan.
stencil::AxisSet splitAxesOf(mlir::Value field);

/// The split axes along which each rank holds all of an argument.
stencil::AxisSet wholeAxesOf(mlir::Value field);

/// Marks the accumulators of `plan` as whole, and refuses what its ranks cannot
/// do on their shares.
mlir::LogicalResult prepareSplit(mlir::func::FuncOp plan,
                                 const KernelLibrary &kernels);

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_DISTRIBUTE_SPLITTING_H
