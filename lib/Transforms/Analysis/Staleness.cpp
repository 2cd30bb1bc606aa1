// When a halo layer of a field is out of date as it is loaded.

#include "Transforms/Analysis/Staleness.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil {

/// Where patches would need more cells tried, they count as writing none.
static constexpr size_t kMostCells = 256;

bool Layer::isFilledIn(FieldType type) const {
  const Dimension *dimension = type.find(axis);
  if (!dimension || dimension->rule[side] == Rule::None)
    return false;
  return depth ? depth <= dimension->halo[side]
               : dimension->at == Stagger::Face &&
                     dimension->rule[side] == Rule::Value;
}

/// Positive if `range` holds `index`.
static Sym holds(Range range, Sym index) {
  return minimum(index + 1 - range.low, range.high - index);
}

/// What happens wherever each axis has a point between its two ends is taken to
/// happen on the smaller grids too, so that it is known before the call.
static Sym onAnyGrid(Sym test) {
  Sym onLarger = substitute(test, [](Sym atom) {
    return atom->kind == SymNode::Extent ? atom + 3 : Sym();
  });
  return provesAtLeast(onLarger, 1) ? test->context->constant(1) : test;
}

Staleness::Staleness(Facts &facts) : facts(facts) {
  facts.function.walk([&](StoreOp store) {
    if (llvm::count_if(kAxes, [&](int axis) {
          return !store.getBounds(axis).empty();
        }) > 1)
      patches.push_back(store);
  });
}

/// Positive if the range of `store` along the layer's axis holds the layer.
Sym Staleness::meets(StoreOp store, Layer layer) {
  Sym end = facts.shapes.endsOf(store.getField())[layer.axis];
  return holds(facts.bounds.boxOf(store)[layer.axis], layer.index(end));
}

/// Positive unless `store` writes the cell. Along the layer, a region that
/// moves with a loop counts as all that it sweeps.
Sym Staleness::misses(StoreOp store, Layer layer, const Cell &cell) {
  Sym one = facts.context.constant(1);
  if (!layer.depth || store.getBounds(layer.axis).empty())
    return one;
  Sym writes = meets(store, layer);
  for (int axis : kAxes) {
    if (axis == layer.axis || store.getBounds(axis).empty())
      continue;
    if (!cell[axis])
      return one;
    Range range = outside(facts.bounds.boxOf(store)[axis], nullptr);
    writes = minimum(writes, holds(range, cell[axis]));
  }
  return onAnyGrid(one - writes);
}

Origin Staleness::after(StoreOp store, Layer layer, const Cell &cell,
                        Origin before) {
  Box box = facts.bounds.boxOf(store);
  Ends ends = facts.shapes.endsOf(store.getField());
  Sym zero = facts.context.constant(0), one = facts.context.constant(1);
  Sym outdates = one;
  for (int axis : kAxes)
    if (!store.getBounds(axis).empty())
      outdates = provided(onAnyGrid(minimum(box[axis].high, ends[axis]) -
                                    maximum(box[axis].low, zero)),
                          outdates);
  if (!layer.depth && !store.getBounds(layer.axis).empty())
    outdates = provided(onAnyGrid(meets(store, layer)), outdates);

  auto place = store->getLoc()->findInstanceOf<FileLineColLoc>();
  Sym mark = one + (place ? place.getLine() : 0);
  before.stale = either(provided(outdates, mark), before.stale);
  if (provesAtLeast(before.stale, 1))
    before.kept.clear();
  Origin result = Origin::fresh(facts.context);
  result.add(misses(store, layer, cell), before);
  return result;
}

Effect Staleness::walk(Block &block, Layer layer, const Cell &cell,
                       History &history) {
  Effect effect = {&facts.context, {}};
  auto set = [&](Value field, Origin origin) {
    effect.origins[field] = std::move(origin);
  };
  for (Operation &op : block) {
    if (auto load = dyn_cast<LoadOp>(op)) {
      if (layer.isFilledIn(load.getField().getType()))
        history.loads[load] = effect.of(load.getField());
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      if (layer.isFilledIn(store.getField().getType()))
        set(store.getField(),
            after(store, layer, cell, effect.of(store.getField())));
    } else if (auto fill = dyn_cast<FillHaloOp>(op)) {
      set(fill.getField(), Origin::fresh(facts.context));
    } else if (auto swap = dyn_cast<SwapOp>(op)) {
      Origin first = effect.of(swap.getFirst());
      set(swap.getFirst(), effect.of(swap.getSecond()));
      set(swap.getSecond(), first);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      Effect pass = walk(*loop.getBody(), layer, cell, history);
      Effect before = effect;
      Sym counter = facts.bounds.of(loop.getInductionVar());
      for (Value field : llvm::make_first_range(pass.origins))
        set(field, afterPasses(field, pass, counter, counter->operands[0])
                       .through([&](Value each) { return before.of(each); }));
      history.loops[loop] = {std::move(before), std::move(pass)};
    }
  }
  return effect;
}

/// Stores may write a layer in patches. If they leave a gap in what is read,
/// its first cell lies where the read begins or a patch ends, on each axis.
SmallVector<Staleness::Cell> Staleness::cellsToTry(LoadOp load, Layer layer,
                                                   const Demand &demand) {
  SmallVector<Cell> cells = {{}};
  for (int axis : kAxes) {
    if (axis == layer.axis || !layer.depth)
      continue;
    SmallVector<Sym> starts;
    for (StoreOp store : patches)
      if (store.getField().getType() == load.getField().getType() &&
          !store.getBounds(axis).empty() &&
          !provesAtLeast(
              onAnyGrid(facts.context.constant(1) - meets(store, layer)), 1))
        starts.push_back(
            outside(facts.bounds.boxOf(store)[axis], nullptr).high);
    if (starts.empty())
      continue;
    // Each of the demand's offsets reads these points.
    Range read = outside(
        demand.box[axis].widen(demand.high[axis], demand.low[axis]), nullptr);
    Sym last =
        minimum(read.high, facts.shapes.extent(load.getField(), axis)) - 1;
    starts.push_back(read.low);
    std::set<Sym> indices;
    for (Sym start : starts)
      indices.insert(maximum(minimum(maximum(start, read.low), last),
                             facts.context.constant(0)));
    if (cells.size() * indices.size() > kMostCells)
      return {Cell{}};
    for (Cell cell : std::exchange(cells, {})) {
      for (Sym index : indices) {
        cell[axis] = index;
        cells.push_back(cell);
      }
    }
  }
  return cells;
}

Sym Staleness::ofCell(LoadOp load, Layer layer, const Cell &cell,
                      const Conditions &conditions) {
  auto [place, isNew] =
      histories.try_emplace({layer.axis, layer.side, layer.depth, cell});
  History &history = place->second;
  if (isNew)
    walk(facts.function.front(), layer, cell, history);

  Origin origin = history.loads.at(load);
  for (auto loop = load->getParentOfType<scf::ForOp>(); loop;
       loop = loop->getParentOfType<scf::ForOp>()) {
    auto counts = [&](Sym each) {
      return each->loop && loop->isAncestor(each->loop);
    };
    bool anyPass = llvm::none_of(conditions, counts) &&
                   llvm::none_of(llvm::make_second_range(origin.kept), counts);
    const std::pair<Effect, Effect> &around = history.loops.at(loop);
    Sym counter = facts.bounds.of(loop.getInductionVar());
    origin = origin.through([&](Value field) {
      return beforePass(field, around.second, counter, anyPass);
    });
    origin = origin.through([&](Value each) { return around.first.of(each); });
  }
  return origin.stale;
}

Sym Staleness::of(LoadOp load, Layer layer, const Demand &demand,
                  const Conditions &conditions) {
  Sym stale = facts.context.constant(0);
  if (!provesAtMost(ofCell(load, layer, {}, conditions), 0))
    for (const Cell &cell : cellsToTry(load, layer, demand))
      stale = either(stale, ofCell(load, layer, cell, conditions));
  return stale;
}

} // namespace halocline::stencil
