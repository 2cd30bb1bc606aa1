// Chooses how the points of a kernel are dealt to a GPU's threads.

#include "Conversion/Configure/Configure.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// The samples of fields that one point needs, through all of its stages.
static int64_t countReads(const KernelFacts &facts) {
  std::set<Sample> seen;
  SmallVector<std::pair<Block *, Offset>> waiting = {
      {facts.getKernel().getBody(), {}}};
  int64_t reads = 0;
  while (!waiting.empty()) {
    auto [block, shift] = waiting.pop_back_val();
    for (Operation &op : *block) {
      std::optional<Sample> sample = facts.getSample(&op, shift);
      if (!sample || !seen.insert(*sample).second)
        continue;
      if (auto stage = dyn_cast<StageOp>(facts.getSources()[sample->first].op))
        waiting.emplace_back(stage.getBody(), sample->second);
      else
        ++reads;
    }
  }
  return reads;
}

/// The widest span along `axis` of anything that the kernel takes at offsets.
static int64_t depthAlong(const KernelFacts &facts, int axis) {
  int64_t depth = 0;
  for (const Source &source : facts.getSources())
    if (axis != kNoAxis && source.axes[axis])
      depth = std::max(depth, source.reach.high[axis] - source.reach.low[axis]);
  return depth;
}

static Config chooseFirst(const KernelFacts &facts) {
  KernelOp kernel = facts.getKernel();
  ArrayRef<int> axes = facts.getParallelAxes();
  Config config;
  config.shuffles = 1;
  config.lanes = facts.getTarget().getWarp();
  config.rows = 4;
  if (kernel.getSequential() || axes.empty())
    return config;

  bool fits = countReads(facts) <= 56;
  int64_t depth = axes.size() > 1 ? depthAlong(facts, axes.back()) : 0;
  config.unroll = static_cast<int64_t>(kernel.getUnroll());
  if (config.unroll == 1 && fits && axes.size() == 3 &&
      depthAlong(facts, axes[1]) > 0 && KernelFacts::getCost(kernel) <= 450)
    config.unroll = 2;
  if (!kernel.getOps<AccumulateOp>().empty()) {
    // A thread of a reduction ends with some 20 points' worth of shuffles, and
    // its warp with atomics that all warps queue for.
    config.leastMarch = 32;
    config.mostMarch = 256;
  } else if (kernel.getMarch() || (fits && depth > 0)) {
    config.mostMarch = depth >= 4 ? 32 : 16;
    // A march has at least as many steps as one field's queues have entries.
    config.leastMarch =
        std::clamp<int64_t>(depth * config.unroll, 1, config.mostMarch);
  }
  if (config.unroll == 1 && (config.mostMarch == 0 || axes.size() == 1))
    config.rows = 8;
  return config;
}

Configs halocline::listGpuConfigs(const KernelFacts &facts) {
  KernelOp kernel = facts.getKernel();
  const Config first = chooseFirst(facts);
  Configs configs = {first.get(kernel.getContext())};
  bool sums = !kernel.getOps<AccumulateOp>().empty();
  if (facts.getParallelAxes().empty())
    return configs;
  // lanes, rows, unroll, march, shuffles, shared, blocks, steps
  static const int64_t table[][8] = {
      {32, 8, 1, 0, 0, 0, 1, 1},  {128, 2, 1, 0, 0, 0, 1, 2},
      {64, 4, 1, 0, 1, 0, 4, 4},  {32, 4, 2, 0, 1, 0, 1, 4},
      {64, 2, 4, 0, 1, 0, 2, 8},  {64, 2, 2, 0, 1, 0, 3, 2},
      {32, 2, 1, 0, 1, 0, 2, 8},  {64, 2, 1, 4, 1, 0, 1, 1},
      {64, 2, 1, 16, 1, 0, 1, 1}, {64, 2, 1, 16, 1, 0, 1, 2},
      {64, 2, 1, 16, 1, 0, 1, 4}, {32, 8, 1, 16, 1, 0, 4, 1},
      {32, 4, 1, 8, 1, 0, 2, 1},  {32, 4, 1, 8, 1, 0, 3, 1},
      {32, 4, 2, 8, 1, 0, 2, 1},  {32, 4, 2, 16, 1, 0, 3, 1},
      {32, 4, 1, 8, 0, 0, 2, 1},  {128, 1, 1, 8, 1, 0, 2, 2},
      {32, 8, 1, 0, 0, 1, 2, 1},  {32, 8, 1, 16, 0, 1, 2, 1},
      {32, 8, 1, 8, 0, 1, 4, 1},  {64, 4, 1, 16, 0, 1, 3, 1}};
  for (const auto &row : table) {
    Config config = first;
    config.lanes = row[0];
    config.rows = row[1];
    config.unroll = kernel.getSequential() ? 1 : row[2];
    if (!kernel.getSequential() && (!sums || row[3])) {
      config.mostMarch = row[3] * (sums ? 4 : 1);
      config.leastMarch = std::min<int64_t>(config.mostMarch, sums ? 8 : 4);
    }
    config.shuffles = row[4];
    config.shared = row[5];
    config.blocks = row[6];
    config.steps = row[7];
    configs.push_back(config.get(kernel.getContext()));
  }
  return configs;
}
