// Copies the body of a parallel loop as operations on vectors of iterations.

#ifndef HALOCLINE_CONVERSION_VECTOR_WIDENER_H
#define HALOCLINE_CONVERSION_VECTOR_WIDENER_H

#include "Conversion/Vector/LaneShapes.h"
#include "llvm/ADT/MapVector.h"

namespace halocline {

/// Some consecutive iterations of a loop.
struct LaneGroup {
  int64_t lanes = 1;
  mlir::Value first;
  /// If given, only the lanes from `begin` and below `end` touch memory. Some
  /// lane is at or past `begin`, and `end` is above `first`.
  mlir::Value begin, end;
  /// The `scf.if`s and accumulations whose conditions are known to hold in
  /// every lane.
  llvm::DenseSet<mlir::Operation *> taken;
  /// The lanes that one register holds.
  int64_t registerLanes = 1;
  /// For the non-temporal stores that may stay so, whether they are to.
  llvm::MapVector<mlir::Operation *, mlir::Value> aligned;
};

void emitLanes(mlir::ImplicitLocOpBuilder &builder, mlir::scf::ParallelOp loop,
               const LaneShapes &shapes, const LaneGroup &group);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_VECTOR_WIDENER_H
