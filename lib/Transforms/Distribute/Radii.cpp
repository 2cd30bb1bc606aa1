// A step of a pass that must leave a field right within some radius needs its
// sources right within that radius and its reach. Going backwards through a
// pass thus takes radii R to P(R). Where P(R) <= R + growth, the pass that has
// n more after it needs at most P(R) + n growth, so one R serves every depth.

#include "Transforms/Distribute/Radii.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// The most layers on one side that a pass may add. A rank that held two such
/// passes would do more work round its share than in a usual one.
static constexpr int64_t kMostGrowth = 32;

namespace {
/// `target` is computed from the cells of `source` that lie within `reach`.
struct Dependence {
  Value target, source;
  Layers reach;
};
using Needs = llvm::DenseMap<Value, Radius>;

class RadiusFinder {
public:
  RadiusFinder(const WideLoop &loop, const KernelLibrary &kernels);
  std::optional<Radii> run();

private:
  Needs findLeastNeeds() const;
  Fields findTotals() const;
  void crossFold(Value field, Radius &radius) const;
  /// Changes what is needed after a pass into what is needed before it.
  void undoPass(Needs &needs);
  std::optional<Needs> settle(std::array<std::array<bool, 2>, 2> &unsettled);

  const WideLoop &loop;
  Block &body;
  llvm::DenseMap<Operation *, SmallVector<Dependence>> dependences;
  Radii radii;
};
} // namespace

/// What `source` needs, if its cells within `reach` make those within `radius`.
/// Across the fold, a kernel's directions are turned round.
static Radius reachFrom(Radius radius, const Layers &reach, Value source) {
  for (int axis : {0, 1})
    for (int side : kSides)
      for (int sheet : {0, 1}) {
        int64_t &layers = radius[sheet][axis][side];
        layers =
            typeOf(source).find(axis) ? layers + reach[axis][side ^ sheet] : 0;
      }
  return radius;
}

static void include(Radius &radius, const Radius &other) {
  for (int sheet : {0, 1})
    widen(radius[sheet], other[sheet]);
}

static Layers reachOf(ReadOp read) {
  Layers reach;
  auto stage = read->getParentOfType<StageOp>();
  for (int axis : {0, 1}) {
    int64_t offset = read.getOffset()[axis];
    reach[axis] = {-offset - (stage ? stage.getLow()[axis] : 0),
                   offset + (stage ? stage.getHigh()[axis] : 0)};
  }
  return reach;
}

/// The arguments of a kernel that its writes to `target` depend on, each with
/// its reach. Fusion puts many statements in a kernel, and the launch's uses
/// would make each depend on the sources of all.
static llvm::MapVector<Value, Layers> findSources(Value target) {
  llvm::MapVector<Value, Layers> sources;
  llvm::SetVector<Value> values;
  values.insert(target);
  for (size_t next = 0; next < values.size(); ++next) {
    Value value = values[next];
    Operation *op = value.getDefiningOp();
    if (isa<FieldType>(value.getType())) {
      for (Operation *user : value.getUsers())
        if (isa<WriteOp>(user))
          values.insert_range(user->getOperands());
    } else if (auto stage = dyn_cast_if_present<StageOp>(op)) {
      values.insert(stage.getBody()->back().getOperand(
          cast<OpResult>(value).getResultNumber()));
    } else {
      // The carry of a sweep may come from anything in that sweep.
      op = op ? op : value.getParentBlock()->getParentOp();
      if (isa<KernelOp>(op))
        continue;
      op->walk([&](Operation *each) {
        values.insert_range(each->getOperands());
        if (auto read = dyn_cast<ReadOp>(each))
          widen(sources[read.getField()], reachOf(read));
      });
    }
  }
  return sources;
}

RadiusFinder::RadiusFinder(const WideLoop &loop, const KernelLibrary &kernels)
    : loop(loop), body(*scf::ForOp(loop.op).getBody()) {
  for (LaunchOp launch : body.getOps<LaunchOp>()) {
    auto inPlan = [&](Value field) {
      return isa<BlockArgument>(field) ? launch.getArguments()[numberOf(field)]
                                       : Value();
    };
    KernelOp kernel = kernels.find(launch.getKernel());
    for (auto [target, use] :
         llvm::zip_equal(kernel.getBody()->getArguments(),
                         launch.getUses().getAsRange<UseAttr>())) {
      if (!use.getWrites())
        continue;
      for (auto [source, reach] : findSources(target))
        if (loop.fields.contains(inPlan(source)))
          dependences[launch].push_back(
              {inPlan(target), inPlan(source), reach});
    }
  }
  for (FillHaloOp fill : body.getOps<FillHaloOp>())
    for (Value datum : fill.getData())
      if (loop.fields.contains(datum))
        dependences[fill].push_back({fill.getField(), datum, {}});
}

/// A round leaves each written field right in all that the rank stores of it.
/// Past a periodic side, that may include a face beyond the last cell.
Needs RadiusFinder::findLeastNeeds() const {
  Needs needs;
  for (Value field : loop.written) {
    Layers &layers = needs[field][0] = haloOf(field);
    for (int axis : {0, 1})
      if (const Dimension *own = typeOf(field).find(axis))
        layers[axis][1] += loop.seams.wraps(axis) &&
                           own->at != Stagger::Centre &&
                           !loop.seams.periodic[axis].contains(field);
  }
  return needs;
}

Fields RadiusFinder::findTotals() const {
  Fields totals = loop.written;
  for (Operation &op : body) {
    if (isa<FillHaloOp, SwapOp>(op))
      for (Value field : op.getOperands())
        totals.remove(field);
    for (const Dependence &each : dependences.lookup(&op))
      if (each.source != each.target || each.reach != Layers{})
        totals.remove(each.source);
  }
  return totals;
}

/// Once the grid is unfolded, a cell of the halo and its source lie at the same
/// place, but for a shift by the field's location. The top ranks own the whole
/// halo, whatever their radius.
void RadiusFinder::crossFold(Value field, Radius &radius) const {
  const Dimension &y = *typeOf(field).find(1);
  std::array<int64_t, 2> shift = {
      typeOf(field).find(0)->at == Stagger::Face ? -1 : 0,
      (mirrorsOnPoint(y, 1) ? 1 : 0) - 2 * extraRowOf(field)};
  Radius sources = {radius[1], radius[0]};
  sources[1][1][1] = std::max(sources[1][1][1], y.halo[1] + extraRowOf(field));
  for (int axis : {0, 1})
    for (int side : kSides)
      for (int sheet : {0, 1})
        sources[sheet][axis][side] +=
            side == sheet ? shift[axis] : -shift[axis];
  include(radius, sources);
}

/// A write ends no need, since it may leave some cells alone. Walls need
/// nothing more, since they take their cells from nearer the share, and neither
/// do periodic sides.
void RadiusFinder::undoPass(Needs &needs) {
  for (Operation &op : llvm::reverse(body)) {
    if (auto swap = dyn_cast<SwapOp>(op)) {
      Radius first = needs.lookup(swap.getFirst());
      Radius second = std::exchange(needs[swap.getSecond()], first);
      needs[swap.getFirst()] = second;
    } else if (auto fill = dyn_cast<FillHaloOp>(op)) {
      if (loop.seams.folded.contains(fill.getField()))
        crossFold(fill.getField(), needs[fill.getField()]);
    } else if (isa<LaunchOp>(op)) {
      Radius &computed = radii.computed[&op] = {};
      for (Value field : fieldsWrittenBy(&op))
        include(computed, needs.lookup(field));
    }
    auto own = dependences.find(&op);
    if (own == dependences.end())
      continue;
    Needs after = needs;
    for (const Dependence &each : own->second)
      include(needs[each.source],
              reachFrom(after.lookup(each.target), each.reach, each.source));
  }
  for (Value field : loop.temporary)
    needs.erase(field);
}

/// The least R for the present growth. A longest chain of needs visits no field
/// twice on one sheet, so the sides that still rise after that never stop.
std::optional<Needs>
RadiusFinder::settle(std::array<std::array<bool, 2>, 2> &unsettled) {
  Needs least = findLeastNeeds();
  for (size_t visit = 0; visit <= 2 * loop.fields.size() + 1; ++visit) {
    Needs before = least;
    undoPass(before);
    unsettled = {};
    for (auto &[field, radius] : before)
      for (int sheet : {0, 1})
        for (int axis : {0, 1})
          for (int side : kSides) {
            int64_t wanted =
                radius[sheet][axis][side] - radii.growth[axis][side];
            int64_t &given = least[field][sheet][axis][side];
            unsettled[axis][side] |= given < wanted;
            given = std::max(given, wanted);
          }
    if (unsettled == std::remove_reference_t<decltype(unsettled)>{})
      return before;
  }
  return std::nullopt;
}

std::optional<Radii> RadiusFinder::run() {
  std::array<std::array<bool, 2>, 2> unsettled;
  std::optional<Needs> needed;
  while (!(needed = settle(unsettled)))
    for (int axis : {0, 1})
      for (int side : kSides)
        if (unsettled[axis][side] && ++radii.growth[axis][side] > kMostGrowth)
          return std::nullopt;
  radii.needed = std::move(*needed);
  radii.totals = findTotals();

  Radius touched = {};
  for (const Radius &radius : llvm::make_second_range(radii.needed))
    include(touched, radius);
  for (LaunchOp launch : body.getOps<LaunchOp>())
    for (const FieldUse &use : fieldUsesOf(launch))
      if (loop.fields.contains(use.field))
        include(touched, reachFrom(radii.computed[launch],
                                   {use.reach[0], use.reach[1]}, use.field));
  radii.touched = touched[0];
  if (loop.seams.folds())
    widen(radii.touched, touched[1]);
  // A wall fills its whole halo or none of it.
  Layers walls = {};
  for (FillHaloOp fill : body.getOps<FillHaloOp>())
    widen(walls, haloOf(fill.getField()));
  for (int axis : {0, 1})
    for (int64_t &layers : radii.touched[axis])
      if (!loop.seams.wraps(axis))
        layers += *llvm::max_element(walls[axis]) + 1;
  return std::move(radii);
}

std::optional<Radii> halocline::findRadii(const WideLoop &loop,
                                          const KernelLibrary &kernels) {
  return RadiusFinder(loop, kernels).run();
}
