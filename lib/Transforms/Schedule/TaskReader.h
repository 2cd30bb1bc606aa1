// Reads the formulas of tasks into a graph.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_TASKREADER_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_TASKREADER_H

#include "Transforms/Schedule/Tasks.h"

namespace halocline::stencil {

/// Statements are given in their order, so a read after a write is a new node.
class TaskReader {
public:
  TaskReader(Graph &graph, Integers &integers)
      : graph(graph), integers(integers) {}

  /// Returns the numbers that the statement writes, gathers or carries.
  llvm::SmallVector<Ref> read(mlir::Operation *statement);
  /// The node of a number that a task has used.
  Ref operator[](mlir::Value number);
  /// Must be called once a task that was read has been erased.
  void forgetNumbers() { refs.clear(); }

private:
  Ref translate(mlir::Operation *op);
  Ref translateRead(ReadOp read);

  Graph &graph;
  Integers &integers;
  llvm::DenseMap<mlir::Value, Ref> refs;
  /// How often each field has been written.
  llvm::DenseMap<mlir::Value, Time> versions;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_TASKREADER_H
