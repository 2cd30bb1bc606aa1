// The tasks of `stencil-materialise`, before it writes them out.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_DRAFTS_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_DRAFTS_H

#include "Transforms/Schedule/Tasks.h"

namespace halocline::stencil {

/// One statement, or the computation of one stored value.
struct Draft {
  enum Kind : uint8_t {
    Write,      ///< Each of `values` goes to its one of `outputs`.
    Scan,       ///< `values` are as the operands of a Node::Scan.
    Accumulate, ///< `values` are as the operands of a Node::Reduce, whose total
                ///< goes to `outputs[0]`.
    Marker,     ///< `op` is a statement that is no store, or a loop's end.
  };
  Draft(Kind kind, Time time, mlir::Location loc)
      : kind(kind), time(time), loc(loc) {}

  Kind kind;
  Time time;
  mlir::Location loc;
  mlir::Operation *op = nullptr;
  /// The node that it stores. Statements come after those of their time.
  NodeId node = std::numeric_limits<NodeId>::max();
  AxisSet axes;
  /// It has all the axes, and the batch last.
  PerAxis<int> order = kAxes;
  Box box;
  llvm::SmallVector<Ref, 1> values;
  llvm::SmallVector<mlir::Value, 1> outputs;
};

struct Drafts {
  explicit Drafts(mlir::func::FuncOp function)
      : function(function), integers(function), graph(hasHoles(function)) {}

  /// A `stencil.buffer`, whose first dimension has `extent` points.
  mlir::Value addBuffer(mlir::Type element, llvm::ArrayRef<int> order,
                        int64_t extent = kUnknown);
  /// The node of a buffer's numbers.
  Ref read(mlir::Value buffer, mlir::Location loc);

  mlir::func::FuncOp function;
  Integers integers;
  Graph graph;
  /// The order that most of the fields have.
  PerAxis<int> usualOrder = kAxes;
  /// For each time, the loop that it is in, and for each loop, its start.
  std::vector<mlir::Operation *> scopes = {nullptr};
  llvm::DenseMap<mlir::Operation *, Time> starts;
  /// The formulas that every user must read from one copy.
  llvm::DenseSet<NodeId> alwaysStored;
  /// A formula that is always true. Each rank stores it over its share, so its
  /// copy is false in the holes.
  std::optional<NodeId> held;
  std::deque<Draft> tasks;
};

/// Adds a draft for each value that is stored, and puts all drafts in order.
/// Afterwards a formula holds no scan, and reads only present values. Without
/// `fuse`, every formula that is needed at several offsets is stored.
void storeValues(Drafts &drafts, bool fuse);

/// Writes the tasks, in order, after the program's own operations.
mlir::LogicalResult writeTasks(Drafts &drafts);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_DRAFTS_H
