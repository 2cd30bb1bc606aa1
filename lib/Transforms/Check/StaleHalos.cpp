// Checks that no halo is read between a store and the next fill.

#include "Transforms/Analysis/Staleness.h"
#include "Transforms/Check/Checks.h"

using namespace mlir;

namespace halocline::stencil {

namespace {

/// One reader of one side of a field.
struct SideCheck {
  LoadOp load;
  const Dimension &dimension;
  int side;
  const Demand &demand;
  Staleness &staleness;
  Facts &facts;
  Refusals &refusals;

  LogicalResult run();
  Layer layer(int64_t depth) const { return {dimension.axis, side, depth}; }
  Sym extent() { return facts.shapes.extent(load.getField(), dimension.axis); }
  /// How far `range` goes into the layers from `first` on, in a field to `end`.
  Sym depthIn(Range range, int64_t first, Sym end) const {
    Sym inner = layer(first).index(end);
    return side ? range.high - inner : inner + 1 - range.low;
  }
  /// That a read of `range` happens, and meets the layers `first` to `last`.
  Conditions meets(Range range, int64_t first, int64_t last);
  /// As `Staleness::of`, but 0 for a layer that `range` does not meet.
  Sym staleAt(Range range, int64_t depth);
  LogicalResult check(Range range, int64_t first, int64_t last, Sym stale);
};

} // namespace

Conditions SideCheck::meets(Range range, int64_t first, int64_t last) {
  Sym outer = layer(last).index(extent());
  Conditions conditions = demand.conditions;
  addCondition(conditions, depthIn(range, first, extent()));
  addCondition(conditions, side ? outer + 1 - range.low : range.high - outer);
  return conditions;
}

Sym SideCheck::staleAt(Range range, int64_t depth) {
  if (layer(depth).isFilledIn(load.getField().getType()))
    if (Conditions read = meets(range, depth, depth); !neverHolds(read))
      return staleness.of(load, layer(depth), demand, read);
  return facts.context.constant(0);
}

LogicalResult SideCheck::check(Range range, int64_t first, int64_t last,
                               Sym stale) {
  if (provesAtMost(stale, 0))
    return success();
  int axis = dimension.axis;
  Conditions conditions = meets(range, first, last);
  bool certain =
      (provesAtLeast(depthIn(range, first, extent()), 1) ||
       provesAtLeast(depthIn(range, first, demand.longest(dimension)), 1)) &&
      llvm::none_of(conditions, [](Sym each) { return each->varies(); }) &&
      provesAtLeast(stale, 1);
  addCondition(conditions, stale);
  return refusals.refuse(demand.reader[axis][side], conditions, certain, [&] {
    Message message;
    message << "the " << (side ? "high " : "low ")
            << (first ? "halo" : "wall face") << " of '"
            << nameOf(load.getField()) << "' along " << axisName(axis)
            << " is stale: index " << layer(first).index(extent())
            << " is read after the store";
    if (stale.asConstant() != 1)
      message << " on line " << stale - 1;
    return message << ", with no fill_halo between";
  });
}

LogicalResult SideCheck::run() {
  int axis = dimension.axis;
  Range range = demand.range(axis);
  // Neighbouring layers that are stale alike share a check.
  Sym stale = staleAt(range, 1);
  for (int64_t first = 1, last = 1; last <= dimension.halo[side]; ++last) {
    Sym next = staleAt(range, last + 1);
    if (next == stale)
      continue;
    if (failed(check(range, first, last, stale)))
      return failure();
    stale = next;
    first = last + 1;
  }
  for (int64_t offset : {demand.low[axis], demand.high[axis]}) {
    Range moved = demand.box[axis].widen(offset, offset);
    if (offset && failed(check(moved, 0, 0, staleAt(moved, 0))))
      return failure();
  }
  return success();
}

LogicalResult checkHalos(Facts &facts, Refusals &refusals) {
  Staleness staleness(facts);
  FailureOr<std::vector<Reading>> readings =
      staleness.hasUnevenLayers()
          ? computeReach(facts.function, facts.context, facts.shapes,
                         facts.bounds, /*offsetsApart=*/true)
          : FailureOr<std::vector<Reading>>(facts.readings);
  if (failed(readings))
    return failure();
  for (const Reading &reading : *readings) {
    auto load = dyn_cast<LoadOp>(reading.source);
    if (!load)
      continue;
    for (const Demand &demand : reading.demands)
      for (const Dimension &dimension :
           load.getField().getType().getDimensions())
        for (int side : kSides)
          if (failed(SideCheck{load, dimension, side, demand, staleness, facts,
                               refusals}
                         .run()))
            return failure();
  }
  return success();
}

} // namespace halocline::stencil
