// Tasks that are to become one, and how they are merged.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_GROUPS_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_GROUPS_H

#include "Transforms/Schedule/Tasks.h"

namespace halocline::stencil {

/// A task as `stencil-materialise` writes it: one statement, scan or reduction.
struct Member {
  TaskOp op;
  AxisSet axes;
  Order order;
  /// Along the axis of a scan, these are its levels.
  Box box;
  Accesses accesses;
  /// The numbers that it computes, in the graph of the pass.
  llvm::SmallVector<Ref> roots;
  /// A scan's sweep, and its axis.
  SweepOp sweep;
  int axis = kNoAxis;

  /// Whether it is a scan that keeps only its last level.
  bool reducesColumns() const { return sweep && sweep->getNextNode(); }
};

/// Tasks that run together at a point: in one sweep, or outside any.
struct Segment {
  bool sweep = false;
  std::optional<bool> reverse;
  Range levels;
  std::vector<const Member *> members;
};

struct Group {
  AxisSet axes;
  Order order;
  int sequential = kNoAxis;
  Box box;
  std::vector<Segment> segments;
  /// Those of all the segments, in order.
  std::vector<const Member *> members;
};

/// Replaces the members by one task over the hull of their boxes. Each goes on
/// writing and gathering only within its own box.
TaskOp mergeTasks(const Group &group, mlir::OpBuilder &builder,
                  Integers &integers);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_GROUPS_H
