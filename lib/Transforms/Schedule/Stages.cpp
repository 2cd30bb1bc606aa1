// Chooses the values that a task computes once and reads at several offsets.

#include "Transforms/Schedule/Stages.h"

#include "dialect/Queries.h"

#include "llvm/ADT/DenseSet.h"

using namespace mlir;

namespace halocline::stencil {

/// Bounds the code of a kernel, since each stage has loops of its own.
static constexpr size_t kMostStages = 24;
/// The widest stage that rings, and a thread's registers, are made for.
static constexpr int64_t kWidestRing = 8, kWidestInRegisters = 4;
/// Bounds the search for the formulas that a candidate needs at several
/// offsets.
static constexpr int kMostVisits = 96;

bool mayStageOver(const OffsetRange &reach, const CostModel &model) {
  int64_t width = std::max({reach.width(0), reach.width(1), reach.width(2)});
  return width > 0 && width <= (model.stagesInRegisters() ? kWidestInRegisters
                                                          : kWidestRing);
}

namespace {

/// Where a node is evaluated: in which stage, and at which offset there.
using Place = std::pair<size_t, Offset>;
using Places = SmallVector<Place, 2>;

class Stager {
public:
  Stager(const Graph &graph, ArrayRef<int> order, const CostModel &model)
      : graph(graph), order(order), model(model) {
    for (int axis : order)
      axes.set(axis);
  }
  Staging run(ArrayRef<Ref> roots, bool mayStage);

  /// The shapes of the loops that there will be in any case, and of those that
  /// a candidate could not pay for alone.
  SmallVector<Offset> givenLoops, refusedLoops;

private:
  double countRows(const Places &here) const;
  double costOf(const Node &node) const;
  void walkCone(NodeId root, function_ref<bool(Ref)> visit) const;
  bool pays(NodeId id, double places, const Work &stage);
  void tryStage(NodeId id, Places &here);

  const Graph &graph;
  ArrayRef<int> order;
  const CostModel &model;
  AxisSet axes;
  /// Users come first, and the first entry stands for the task's own point.
  std::vector<Stage> stages;
  size_t staged = 0;
  /// The formulas that a candidate has left out of its count.
  DenseSet<NodeId> leftOut;
  /// How often each node is an operand.
  DenseMap<NodeId, int32_t> uses;
  Work work;
};

} // namespace

double Stager::countRows(const Places &here) const {
  Places rows = here;
  for (Place &row : rows)
    row.second[order.front()] = 0;
  llvm::sort(rows);
  return static_cast<double>(llvm::unique(rows) - rows.begin());
}

double Stager::costOf(const Node &node) const {
  bool varies = order.empty() || node.axes[order.front()] || node.carries;
  return node.cost * (varies ? 1 : model.getPrices().alongRow);
}

/// Visits what computing `root` once needs, while `visit` asks for operands.
void Stager::walkCone(NodeId root, function_ref<bool(Ref)> visit) const {
  llvm::SmallDenseSet<Ref::Key, 32> seen;
  SmallVector<Ref> waiting = {{root, {}}};
  while (!waiting.empty()) {
    Ref ref = waiting.pop_back_val();
    if (graph[ref].uniform || !seen.insert(ref.key()).second || !visit(ref))
      continue;
    for (Ref operand : graph[ref].operands)
      waiting.push_back(graph.shift(operand, ref.offset));
  }
}

/// Whether a stage is faster than a copy of the formula at each of its places.
bool Stager::pays(NodeId id, double places, const Work &stage) {
  // The stage computes the formula once too, so only the other copies count.
  double enough = model.time(stage) / (places - 1);

  // Where a stage costs a loop, a formula that is needed at several offsets is
  // left out, and so is an operand that has another use. Each can be a stage
  // instead. The parts of this candidate leave it out too, though each needs it
  // only once.
  llvm::SmallDenseMap<NodeId, int32_t, 32> offsets;
  int visits = 0;
  if (!model.stagesInRegisters()) {
    walkCone(id, [&](Ref ref) {
      return ++offsets[ref.node] == 1 && ++visits < kMostVisits;
    });
    for (Ref operand : graph[id].operands)
      if (uses.lookup(operand.node) > 1 && graph[operand].isFormula())
        leftOut.insert(operand.node);
  }
  for (auto [node, count] : offsets)
    if (count > 1)
      leftOut.insert(node);
  Work copy;
  walkCone(id, [&](Ref ref) {
    bool shared = ref.node != id && leftOut.contains(ref.node);
    (graph[ref].kind == Node::Read ? copy.accesses : copy.arithmetic) +=
        shared ? 1 : costOf(graph[ref]);
    return !shared && model.time(copy) < enough;
  });
  return model.time(copy) >= enough;
}

/// If the node becomes a stage, `here` becomes its one place there.
void Stager::tryStage(NodeId id, Places &here) {
  OffsetRange reach;
  for (const auto &[stage, offset] : here)
    reach.add(stages[stage].reach, offset, axes);
  if (!mayStageOver(reach, model))
    return;

  // Stages of one shape share a loop, if all their users come after it.
  Stage wanted;
  wanted.reach.add(reach, {-reach.low[0], -reach.low[1], -reach.low[2]}, axes);
  size_t index = here.back().first + 1;
  while (index < stages.size() && stages[index].reach.high != wanted.reach.high)
    ++index;
  bool ownLoop = model.stagesInRegisters() ||
                 (index == stages.size() &&
                  !llvm::is_contained(givenLoops, wanted.reach.high));
  auto places = static_cast<double>(here.size());
  Work own;
  own.stages = ownLoop ? 1 : 0.5;
  own.stageAccesses = places + 1;
  if (order.size() == 3 && reach.width(order[2]) > 0)
    own.planes = static_cast<double>(reach.width(order[2]) + 1);
  if (!pays(id, places, own)) {
    if (ownLoop && !model.stagesInRegisters())
      refusedLoops.push_back(wanted.reach.high);
    return;
  }
  work.stages += own.stages;
  work.stageAccesses += own.stageAccesses;
  work.planes += own.planes;
  work.rows += countRows(here);
  if (index == stages.size())
    stages.push_back(wanted);
  stages[index].results.push_back({id, reach.low});
  here = {{index, reach.low}};
  ++staged;
}

Staging Stager::run(ArrayRef<Ref> roots, bool mayStage) {
  stages.emplace_back().reach.add(Offset{});
  DenseMap<NodeId, Places> places;
  for (Ref root : roots)
    places[root.node].emplace_back(0, root.offset);

  Staging result;
  // By stage, the registers for the numbers that are used more than once.
  SmallVector<double> held(kMostStages + 1);
  std::vector<NodeId> cone = graph.cone(roots);
  for (NodeId id : cone)
    for (Ref operand : graph[id].operands)
      ++uses[operand.node];
  for (NodeId id : cone) {
    const Node &node = graph[id];
    Places here = std::move(places[id]);
    ++result.operations;
    result.numbers += node.kind == Node::Number || node.kind == Node::Take;
    llvm::sort(here);
    for (auto [place, next] : llvm::zip(here, llvm::drop_begin(here)))
      if (node.isFormula() && !node.uniform && place == next &&
          (&place == here.begin() || (&place)[-1] != place))
        held[place.first] += model.registersFor(node.type);
    here.erase(llvm::unique(here), here.end());
    if (mayStage && here.size() > 1 && node.isFormula() &&
        (node.axes & kSpace) == axes && staged < kMostStages)
      tryStage(id, here);

    auto count = static_cast<double>(here.size());
    if (node.kind == Node::Read) {
      work.accesses += count * costOf(node);
      if (!order.empty() && node.axes[order.front()])
        work.rows += countRows(here);
    } else {
      work.arithmetic += count * costOf(node);
    }
    if ((node.kind == Node::Read || node.kind == Node::Take) &&
        model.stagesInRegisters())
      work.live += count * model.registersFor(node.type);
    for (Ref operand : node.operands) {
      Places &there = places[operand.node];
      for (const auto &[stage, offset] : here)
        there.emplace_back(stage, graph.shift(operand, offset).offset);
    }
  }
  if (!model.stagesInRegisters())
    work.live = *llvm::max_element(held);
  result.stages = {stages.rbegin(), stages.rend() - 1};
  result.work = work;
  return result;
}

Staging chooseStages(const Graph &graph, ArrayRef<Ref> roots,
                     ArrayRef<int> order, bool sweeps, const CostModel &model) {
  SmallVector<int, 3> loops = inSpace(order);
  Stager first(graph, loops, model), second(graph, loops, model);
  Staging staging = first.run(roots, !sweeps);
  // A candidate may have come before the stage whose loop it could share. Where
  // there are planes, the first cache is too full for so slight a gain.
  for (const Stage &stage : staging.stages)
    if (llvm::is_contained(first.refusedLoops, stage.reach.high))
      second.givenLoops.push_back(stage.reach.high);
  if (!second.givenLoops.empty() && staging.work.planes == 0)
    staging = second.run(roots, true);
  staging.work.sweeps = sweeps;
  // A thread loads all that its stages need before it uses any, as if there
  // were no stages.
  if (model.stagesInRegisters() && !staging.stages.empty())
    staging.work.live = Stager(graph, loops, model).run(roots, false).work.live;
  return staging;
}

} // namespace halocline::stencil
