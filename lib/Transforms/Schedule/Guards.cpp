// Decides which sides of a read may lie outside the buffer's storage.

#include "Transforms/Schedule/Guards.h"

#include "dialect/Queries.h"

using namespace mlir;

namespace halocline::stencil {

/// Bounds the proofs for one read; an untried range costs only a guard.
static constexpr size_t kMostRanges = 32;

Guards::Guards(const Schedule &schedule) : schedule(schedule) {
  for (const Reading &reading : schedule.facts.readings) {
    auto load = dyn_cast<LoadOp>(reading.source);
    if (!load)
      continue;
    auto &ranges = tested[numberOf(load.getField())];
    for (const Demand &demand : reading.demands) {
      if (ranges.size() >= kMostRanges && !ranges.count(demand.conditions))
        continue;
      Box &box = ranges[demand.conditions];
      for (int axis : kAxes) {
        Range range = demand.range(axis), &kept = box[axis];
        if (!kept.low || provesAtMost(range.low, kept.low))
          kept.low = range.low;
        if (!kept.high || provesAtMost(kept.high, range.high))
          kept.high = range.high;
      }
    }
  }
}

Sides Guards::along(int axis, BufferId buffer, Range range,
                    const Conditions &known) {
  auto implied = [&](Sym condition) {
    return llvm::any_of(
        known, [&](Sym each) { return provesAtMost(each, condition); });
  };
  unsigned sides = 0;
  for (int side : kSides) {
    auto within = [&](const Box &box) {
      return side ? provesAtMost(range.high, box[axis].high)
                  : provesAtMost(box[axis].low, range.low);
    };
    if (!within(schedule.buffers[buffer].storage) &&
        llvm::none_of(tested[buffer], [&](const auto &entry) {
          return within(entry.second) && llvm::all_of(entry.first, implied);
        }))
      sides |= 1U << (2 * axis + side);
  }
  return static_cast<Sides>(sides);
}

} // namespace halocline::stencil
