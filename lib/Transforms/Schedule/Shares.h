// What each node of a graph is to blame for, if users share their operands.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_SHARES_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_SHARES_H

#include "Transforms/Schedule/Drafts.h"

namespace halocline::stencil {

/// A node's own cost, and an equal part of that of each operand with the
/// operand's other users. That counts what only this node needs in full, and
/// takes linear time where exact cones would take quadratic time.
struct Share {
  /// At one point, if operands that it needs at several offsets are stages, and
  /// if they are not.
  double arithmetic = 0, unstaged = 0;
  /// What it reads and no other formula does, over all the points.
  double bytes = 0;
  /// Whether storing it is the cheapest way to keep it past the change of an
  /// input. Otherwise it is better computed late, from stored operands.
  bool isWorthKeeping = false;
};

/// One for each node.
std::vector<Share> computeShares(const Drafts &drafts);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_SHARES_H
