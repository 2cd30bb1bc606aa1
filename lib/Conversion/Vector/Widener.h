// Copies the body of a parallel loop so that it does several iterations at
// once.

#ifndef HALOCLINE_CONVERSION_VECTOR_WIDENER_H
#define HALOCLINE_CONVERSION_VECTOR_WIDENER_H

#include "Conversion/Vector/LaneShapes.h"

namespace halocline {

/// Emits the `lanes` iterations of `loop` from `first` on. If `end` is given,
/// the lanes at or past it touch no memory; the first lane is before it.
void emitLanes(mlir::ImplicitLocOpBuilder &builder, mlir::scf::ParallelOp loop,
               const LaneShapes &shapes, int64_t lanes, mlir::Value first,
               mlir::Value end = {});

} // namespace halocline

#endif // HALOCLINE_CONVERSION_VECTOR_WIDENER_H
