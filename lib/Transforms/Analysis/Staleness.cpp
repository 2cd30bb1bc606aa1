// Which halo layers of a field are out of date when it is loaded.

#include "Transforms/Analysis/Staleness.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil {

Sym layerIndex(Sym extent, int side, int64_t layer) {
  return side ? extent + (layer - 1) : extent->context->constant(-layer);
}

namespace {

using State = DenseMap<Value, StaleLayers>;

class Tracker {
public:
  Tracker(Facts &facts, bool repeats) : facts(facts), repeats(repeats) {}
  void walk(Block &block, State &state);
  DenseMap<Operation *, StaleLayers> loads;

private:
  void visit(StoreOp store, StaleLayers &stale);
  void visit(scf::ForOp loop, State &state);

  Facts &facts;
  bool repeats;
  /// Kept between visits, so that nested loops settle in linear time.
  std::map<Operation *, State> heads;
};

} // namespace

/// Returns whether `into` grew.
static bool join(StaleLayers &into, const StaleLayers &other) {
  auto before = into.layers;
  for (int axis : kAxes)
    for (int side : kSides)
      into.layers[axis][side] |= other.layers[axis][side];
  if (into.layers == before)
    return false;
  into.store = other.store;
  return true;
}

static bool join(State &into, const State &other) {
  bool grew = false;
  for (const auto &[field, stale] : other)
    grew |= join(into[field], stale);
  return grew;
}

void Tracker::visit(StoreOp store, StaleLayers &stale) {
  Box box = facts.bounds.boxOf(store);
  Ends ends = facts.shapes.endsOf(store.getField());
  ArrayRef<Dimension> dimensions = store.getField().getType().getDimensions();
  if (neverHolds(whenVisited(box, nullptr, facts.bounds)))
    return;
  bool interior = llvm::all_of(dimensions, [&](const Dimension &dimension) {
    auto [low, high] = box[dimension.axis];
    Sym end = ends[dimension.axis];
    if (provesAtMost(high, 0) || provesAtMost(end, low))
      return false;
    return !(low->varies() || high->varies()) || provesAtLeast(low, 0) ||
           (!high->varies() && provesAtMost(high, end));
  });
  if (interior)
    stale.store = store;

  for (const Dimension &dimension : dimensions) {
    auto [low, high] = box[dimension.axis];
    Sym end = ends[dimension.axis];
    for (int side : kSides) {
      if (dimension.rule[side] == Rule::None)
        continue;
      auto &layers = stale.layers[dimension.axis][side];
      for (int64_t layer = 1; layer <= dimension.halo[side]; ++layer) {
        Sym index = layerIndex(end, side, layer);
        // A bound near one side says nothing of the other in a large field.
        bool missed = provesAtMost(high, index) ||
                      provesAtMost(index + 1, low) ||
                      (side ? high.asConstant() && !end.asConstant()
                            : !low->varies() && !low.asConstant() &&
                                  low->kind != SymNode::Min);
        layers[layer] = missed && (interior || layers[layer]);
      }
      if (interior && dimension.at == Stagger::Face &&
          dimension.rule[side] == Rule::Value &&
          (side ? provesAtMost(end, high) : provesAtMost(low, 0)))
        layers.set(0);
    }
  }
}

void Tracker::visit(scf::ForOp loop, State &state) {
  Sym count = facts.bounds.of(loop.getUpperBound());
  if (provesAtMost(count, 0))
    return;
  State &head = heads[loop];
  State exact = state;
  join(head, state);
  do {
    state = head;
    walk(*loop.getBody(), state);
  } while (repeats && !provesAtMost(count, 1) && join(head, state));

  // Swaps can make what is stale after a loop depend on its count. Only what
  // stays stale after each of the first few passes is certain.
  constexpr int kPassesCompared = 4;
  Block &body = *loop.getBody();
  if (provesAtMost(count, 1) || body.getOps<SwapOp>().empty() ||
      !body.getOps<scf::ForOp>().empty() || !repeats)
    return;
  for (int pass = 0; pass < kPassesCompared; ++pass) {
    walk(body, exact);
    for (auto &[field, stale] : state)
      for (int axis : kAxes)
        for (int side : kSides)
          stale.layers[axis][side] &= exact[field].layers[axis][side];
    if (provesAtMost(count, pass + 1))
      break;
  }
}

void Tracker::walk(Block &block, State &state) {
  for (Operation &op : block) {
    if (auto load = dyn_cast<LoadOp>(op)) {
      if (auto found = state.find(load.getField()); found != state.end())
        join(loads[load], found->second);
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      visit(store, state[store.getField()]);
    } else if (auto fill = dyn_cast<FillHaloOp>(op)) {
      state.erase(fill.getField());
    } else if (auto swap = dyn_cast<SwapOp>(op)) {
      StaleLayers first = state.lookup(swap.getFirst());
      StaleLayers second = state.lookup(swap.getSecond());
      state[swap.getFirst()] = second;
      state[swap.getSecond()] = first;
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      visit(loop, state);
    }
  }
}

DenseMap<Operation *, StaleLayers> computeStaleness(Facts &facts,
                                                    bool repeats) {
  Tracker tracker(facts, repeats);
  State state;
  tracker.walk(facts.function.front(), state);
  return std::move(tracker.loads);
}

} // namespace halocline::stencil
