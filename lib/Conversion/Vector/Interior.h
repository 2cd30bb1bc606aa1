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

/// Turns each choice by several tests of indices, as in `0 < i && i < n && 0 <
/// j`, into one test of the iteration against a span that is found beforehand.
/// Returns whether there was any.
bool mergeIndexTests(mlir::scf::ParallelOp loop, const LaneShapes &shapes);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_VECTOR_INTERIOR_H
