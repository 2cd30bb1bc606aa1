// Lets a graph of formulas hold those that differ by a shift as one node.

#ifndef HALOCLINE_TRANSFORMS_ANALYSIS_OFFSETS_H
#define HALOCLINE_TRANSFORMS_ANALYSIS_OFFSETS_H

#include "dialect/Stencil.h"

namespace halocline::stencil {

/// `offset` moved by `by`, along `axes` alone.
inline Offset shiftAlong(AxisSet axes, Offset offset, const Offset &by) {
  for (int axis : kAxes)
    if (axes[axis])
      offset[axis] += by[axis];
  return offset;
}

/// Measures the offsets of a formula's `operands`, along each axis from the
/// first that has it, and gives where that one was. `graph[operand].axes` are
/// an operand's axes.
///
/// A value that is stored or summed is lost in a hole, where no rank has the
/// cells. So with holes, a formula that has both x and y stays in its column.
template <typename Graph, typename Refs>
Offset measureFromFirst(const Graph &graph, Refs &operands, bool hasHoles) {
  AxisSet seen, all;
  for (const auto &operand : operands)
    all |= graph[operand].axes;
  if (hasHoles && hasBothSplitAxes(all))
    seen.set(0).set(1);
  Offset origin = {};
  for (auto &operand : operands) {
    for (int axis : kAxes) {
      if (!graph[operand].axes[axis])
        continue;
      if (!seen[axis])
        origin[axis] = operand.offset[axis];
      seen.set(axis);
      operand.offset[axis] -= origin[axis];
    }
  }
  return origin;
}

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_ANALYSIS_OFFSETS_H
