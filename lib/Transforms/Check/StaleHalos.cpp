// Checks that no halo is read between a store and the next fill.

#include "Transforms/Analysis/Staleness.h"
#include "Transforms/Check/Checks.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil {

namespace {

/// One reader of one side of a field that has stale layers.
struct SideCheck {
  Value field;
  const Dimension &dimension;
  int side;
  const Demand &demand;
  Operation *load;
  /// In any pass of the loops around the load, and already in their first.
  const StaleLayers &stale, &staleAtFirst;
  Facts &facts;
  Refusals &refusals;

  LogicalResult run();
  /// Refuses a read of `range` that meets the layers `first` to `last`.
  LogicalResult check(Range range, int64_t first, int64_t last);
};

} // namespace

LogicalResult SideCheck::check(Range range, int64_t first, int64_t last) {
  int axis = dimension.axis;
  Sym extent = facts.shapes.extent(field, axis);
  // How far the range goes into the layers, and how near it stays to them.
  auto depthIn = [&](Sym end) {
    Sym inner = layerIndex(end, side, first);
    return side ? range.high - inner : inner + 1 - range.low;
  };
  Sym outer = layerIndex(extent, side, last);
  Sym nearness = side ? outer + 1 - range.low : range.high - outer;
  Conditions conditions = demand.conditions;
  addCondition(conditions, depthIn(extent));
  addCondition(conditions, nearness);

  bool certain = (provesAtLeast(depthIn(extent), 1) ||
                  provesAtLeast(depthIn(demand.longest(dimension)), 1)) &&
                 llvm::none_of(demand.box, [](Range each) {
                   return each.low->varies() || each.high->varies();
                 });
  if (!certain && !staleAtFirst.layers[axis][side][first]) {
    // Without a counter in it, the test runs once for the whole loop.
    bool perPass =
        llvm::any_of(conditions, [](Sym each) { return each->loop; });
    Sym later = facts.context.constant(0);
    for (auto loop = load->getParentOfType<scf::ForOp>(); loop;
         loop = loop->getParentOfType<scf::ForOp>()) {
      Sym counter = facts.bounds.of(loop.getInductionVar());
      later = maximum(later, perPass ? counter : counter->operands[0] - 1);
    }
    addCondition(conditions, later);
  }
  return refusals.refuse(demand.reader[axis][side], conditions, certain, [&] {
    Message message;
    message << "the " << (side ? "high " : "low ")
            << (first ? "halo" : "wall face") << " of '" << nameOf(field)
            << "' along " << axisName(axis) << " is stale: index "
            << layerIndex(extent, side, first) << " is read after the store";
    if (auto place = stale.store->getLoc()->findInstanceOf<FileLineColLoc>())
      message << " on line " << int64_t{place.getLine()};
    return message << ", with no fill_halo between";
  });
}

LogicalResult SideCheck::run() {
  int axis = dimension.axis;
  const auto &layers = stale.layers[axis][side];
  for (int64_t first = 1, last; first <= dimension.halo[side];
       first = last + 1) {
    for (last = first;
         last < dimension.halo[side] && layers[first] && layers[last + 1];)
      ++last;
    if (layers[first] && failed(check(demand.range(axis), first, last)))
      return failure();
  }
  if (layers[0])
    for (int64_t offset : {demand.low[axis], demand.high[axis]})
      if (offset && failed(check(demand.box[axis].widen(offset, offset), 0, 0)))
        return failure();
  return success();
}

LogicalResult checkHalos(Facts &facts, Refusals &refusals) {
  auto loads = computeStaleness(facts, /*repeats=*/true);
  auto firstLoads = computeStaleness(facts, /*repeats=*/false);
  for (const Reading &reading : facts.readings) {
    auto found = loads.find(reading.source);
    if (found == loads.end())
      continue;
    TypedValue<FieldType> field = cast<LoadOp>(reading.source).getField();
    for (const Demand &demand : reading.demands)
      for (const Dimension &dimension : field.getType().getDimensions())
        for (int side : kSides)
          if (failed(SideCheck{field, dimension, side, demand, reading.source,
                               found->second, firstLoads[reading.source], facts,
                               refusals}
                         .run()))
            return failure();
  }
  return success();
}

} // namespace halocline::stencil
