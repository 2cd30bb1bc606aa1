// Chooses the values that a kernel computes once and reads at several offsets.

#include "Transforms/Schedule/Stages.h"

#include <set>

using namespace mlir;

namespace halocline::stencil {

/// Visits what computing `root` once needs, while `visit` asks for operands.
static void walkCone(NodeId root, const Graph &graph,
                     function_ref<bool(Ref)> visit) {
  std::set<std::pair<NodeId, Offset>> seen;
  SmallVector<Ref> waiting = {{root, {}}};
  while (!waiting.empty()) {
    Ref ref = waiting.pop_back_val();
    if (graph[ref].uniform || !seen.emplace(ref.node, ref.offset).second ||
        !visit(ref))
      continue;
    for (Ref operand : graph[ref].operands)
      waiting.push_back(graph.shift(operand, ref.offset));
  }
}

/// The work that a stage for `root` saves each time, counted up to what a stage
/// must save. On the CPU, where a stage costs a loop, that leaves out the
/// formulas which `root` needs at several offsets: they can be stages instead.
static int32_t workOf(NodeId root, const Graph &graph, const Policy &policy) {
  DenseMap<NodeId, int32_t> offsets;
  int32_t visits = 0;
  if (!policy.gpu)
    walkCone(root, graph, [&](Ref ref) {
      return ++offsets[ref.node] == 1 && ++visits < 8 * policy.stageSaving;
    });
  int32_t work = 0;
  walkCone(root, graph, [&](Ref ref) {
    bool shared = offsets.lookup(ref.node) > 1;
    work += shared ? 1 : graph[ref].ownCost();
    return !shared && work < policy.stageSaving;
  });
  return work;
}

std::vector<Stage> chooseStages(const Graph &graph, ArrayRef<Ref> roots,
                                AxisSet axes, const Policy &policy) {
  // Users come first, and the first entry stands for the kernel's own point.
  std::vector<Stage> stages(1);
  stages[0].reach.add(Offset{});
  // Where each node is evaluated: in which stage, and at which offset there.
  DenseMap<NodeId, std::set<std::pair<size_t, Offset>>> places;
  for (Ref root : roots)
    places[root.node].emplace(0, root.offset);

  size_t count = 0;
  for (NodeId id : graph.cone(roots)) {
    const Node &node = graph[id];
    auto here = std::move(places[id]);
    if (!node.isFormula() || node.uniform)
      continue;
    OffsetRange reach;
    for (const auto &[stage, offset] : here)
      reach.add(stages[stage].reach, offset, node.axes);
    int64_t width = std::max({reach.width(0), reach.width(1), reach.width(2)});
    auto repeats = static_cast<int32_t>(here.size()) - 1;

    if (node.axes == axes && repeats > 0 && width > 0 &&
        width <= policy.stageWidth && count < policy.mostStages &&
        repeats * workOf(id, graph, policy) >= policy.stageSaving) {
      // Stages of one shape share a loop, if all their users come after it.
      Stage wanted;
      wanted.reach.add(reach, {-reach.low[0], -reach.low[1], -reach.low[2]},
                       node.axes);
      size_t index = here.rbegin()->first + 1;
      while (index < stages.size() &&
             stages[index].reach.high != wanted.reach.high)
        ++index;
      if (index == stages.size())
        stages.push_back(wanted);
      stages[index].results.push_back({id, reach.low});
      here = {{index, reach.low}};
      ++count;
    }
    for (Ref operand : node.operands)
      for (const auto &[stage, offset] : here)
        places[operand.node].emplace(stage,
                                     graph.shift(operand, offset).offset);
  }
  return {stages.rbegin(), stages.rend() - 1};
}

} // namespace halocline::stencil
