// Chooses how the points of a kernel are dealt to a GPU's threads.

#include "Conversion/Configure/Configure.h"

#include "dialect/Accumulators.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// Two points of a costlier kernel would not fit a thread's registers.
static constexpr int64_t kUnrolledCost = 450;
/// A row of this many threads loads whole cache lines, and holds whole warps.
static constexpr int64_t kLanes = 32;

/// The samples of fields that so many neighbours along the second axis need,
/// through all of their stages.
static int64_t countReads(const KernelFacts &facts, int64_t points = 1) {
  std::set<Sample> seen;
  SmallVector<std::pair<Block *, Offset>> waiting;
  for (int64_t point = 0; point < points; ++point)
    waiting.emplace_back(facts.getKernel().getBody(),
                         along(facts.getParallelAxis(1), point));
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

static void setMarch(Config &config, int64_t most, int64_t least) {
  config.mostMarch = most;
  config.leastMarch = std::min(std::max<int64_t>(least, 1), most);
}

/// Whether the points of a march would gather into the same accumulators.
static bool reducesLastAxis(const KernelFacts &facts) {
  KernelOp kernel = facts.getKernel();
  return !kernel.getOps<AccumulateOp>().empty() &&
         !facts.getParallelAxes().empty() &&
         !keptAxesOf(kernel)[facts.getParallelAxes().back()];
}

static Config chooseFirst(const KernelFacts &facts) {
  KernelOp kernel = facts.getKernel();
  ArrayRef<int> axes = facts.getParallelAxes();
  Config config;
  config.shuffles = facts.getTarget().getWarp() > 1;
  config.lanes = kLanes;
  config.rows = 4;
  if (kernel.getSequential() || axes.empty())
    return config;

  // What a thread's points read stays in registers, two for a number, and each
  // write holds a number and an address. Over half of the registers must be
  // left for arithmetic and the addresses of reads.
  auto writes =
      static_cast<int64_t>(llvm::range_size(kernel.getOps<WriteOp>()));
  auto fits = [&](int64_t points) {
    return countReads(facts, points) + 2 * points * writes <=
           facts.getTarget().getRegisters() * 2 / 9;
  };
  int64_t depth = axes.size() > 1 ? depthAlong(facts, axes.back()) : 0;
  config.unroll = static_cast<int64_t>(kernel.getUnroll());
  if (config.unroll == 1 && axes.size() == 3 && fits(2) &&
      depthAlong(facts, axes[1]) > 0 &&
      KernelFacts::getCost(kernel) <= kUnrolledCost)
    config.unroll = 2;
  // A thread of a reduction ends with some 20 points' worth of shuffles, and
  // its warp with atomics that all warps queue for. Another march has at least
  // as many steps as one field's queues have entries.
  if (reducesLastAxis(facts))
    setMarch(config, 256, 32);
  else if (kernel.getMarch() || (fits(1) && depth > 0))
    setMarch(config, depth >= 4 ? 32 : 16, depth * config.unroll);
  if (config.unroll == 1 && (config.mostMarch == 0 || axes.size() == 1))
    config.rows = 8;
  return config;
}

Configs halocline::listGpuConfigs(const KernelFacts &facts) {
  KernelOp kernel = facts.getKernel();
  ArrayRef<int> axes = facts.getParallelAxes();
  const Config first = chooseFirst(facts);
  Configs configs = {first.get(kernel.getContext())};
  auto offer = [&](function_ref<void(Config &)> change) {
    Config config = first;
    change(config);
    if (!axes.empty() &&
        !llvm::is_contained(configs, config.get(kernel.getContext())))
      configs.push_back(config.get(kernel.getContext()));
  };
  // Longer rows, and more threads at once with fewer registers each.
  offer([](Config &config) {
    config.lanes *= 4;
    config.rows /= 4;
  });
  auto limitRegisters = [&](Config &config, int64_t wanted) {
    // A limit below what the reads and their addresses take would only spill.
    int64_t needed = 32 + 4 * countReads(facts) * config.unroll * config.steps;
    int64_t ofBlock = kMostBlockThreads * std::max(wanted, needed);
    config.blocks = std::clamp<int64_t>(
        facts.getTarget().getCoreRegisters() / ofBlock, 1, 16);
  };
  offer([&](Config &config) { limitRegisters(config, 80); });
  if (kernel.getSequential()) {
    offer([](Config &config) { config.rows = 2; });
    for (int64_t steps : {4, 8})
      offer([&](Config &config) { config.steps = steps; });
    return configs;
  }

  // A reduction always marches.
  bool mayStop = !reducesLastAxis(facts);
  for (int64_t unroll : {1, 2})
    offer([&](Config &config) {
      config.unroll = unroll;
      config.shuffles *= unroll - 1;
      config.rows = 8 / unroll;
      if (mayStop)
        setMarch(config, 0, 0);
    });
  for (int64_t steps : {1, 2})
    offer([&](Config &config) {
      config.unroll = 1;
      config.steps = steps;
      limitRegisters(config, 128);
      setMarch(config, mayStop ? 8 * steps : 32 * steps, 4 * steps);
    });
  if (axes.size() > 1 &&
      depthAlong(facts, axes[0]) + depthAlong(facts, axes[1]) > 0)
    for (int64_t lanes : {32, 64})
      offer([&](Config &config) {
        config.shared = 1;
        config.shuffles = 0;
        config.unroll = 1;
        config.lanes = lanes;
        config.rows = kMostBlockThreads / lanes;
        limitRegisters(config, lanes == 32 ? 128 : 64);
        if (depthAlong(facts, axes.back()) > 0)
          setMarch(config, 16, 4);
      });
  return configs;
}
