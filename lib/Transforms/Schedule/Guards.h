// Decides which sides of a read may lie outside the buffer's storage.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_GUARDS_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_GUARDS_H

#include "Transforms/Schedule/Schedule.h"

namespace halocline::stencil {

/// A kernel computes both branches of a select, and all its tasks over the hull
/// of their boxes, so it may read where the program does not. A read needs no
/// guard if it is provably inside the storage, or inside a range that
/// `stencil-check` has tested.
class Guards {
public:
  explicit Guards(const Schedule &schedule);
  /// For a read of `range` by code that runs only where `known` holds.
  Sides along(int axis, BufferId buffer, Range range, const Conditions &known);

private:
  const Schedule &schedule;
  /// For each field, the indices that are inside it when conditions hold.
  std::map<BufferId, std::map<Conditions, Box>> tested;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_GUARDS_H
