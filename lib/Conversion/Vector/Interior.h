// Finds the part of a row in which the guards of a loop's body all hold.

#ifndef HALOCLINE_CONVERSION_VECTOR_INTERIOR_H
#define HALOCLINE_CONVERSION_VECTOR_INTERIOR_H

#include "Conversion/Vector/LaneShapes.h"

namespace halocline {

/// The iterations `from <= i < to`.
struct Span {
  mlir::Value from, to;
};

/// Computes the span at `builder`, which is before `loop`. It lies within the
/// loop's bounds, and `from` is not above `to`. Adds to `taken` each `scf.if`
/// and each accumulation whose condition holds throughout it.
Span findInterior(mlir::ImplicitLocOpBuilder &builder,
                  mlir::scf::ParallelOp loop, const LaneShapes &shapes,
                  llvm::DenseSet<mlir::Operation *> &taken);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_VECTOR_INTERIOR_H
