// Chooses the tiles and the loops of a CPU kernel.

#include "Conversion/Configure/Configure.h"

#include "Conversion/Loops/Rings.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// The hardware prefetches within a page, so each cut in a row costs about as
/// much as a page of it takes.
static constexpr int64_t kPage = 4096;
/// The instructions that a processor looks ahead, roughly.
static constexpr int64_t kWindow = 192;

/// Whether to finish each level of a strip before the next. That streams
/// through memory and overlaps the columns' recurrences, at the price of
/// keeping the carries in memory. It does not pay where the columns are
/// themselves contiguous.
static bool prefersLevels(const KernelFacts &facts) {
  int64_t votes = 0;
  facts.getKernel().walk([&](Operation *op) {
    if (!isa<ReadOp, WriteOp>(op) || !isa<SweepOp>(op->getParentOp()))
      return;
    Value field = op->getOperand(isa<WriteOp>(op) ? 1 : 0);
    if (const Dimension *across =
            cast<FieldType>(field.getType()).find(facts.getParallelAxis(0)))
      votes += across->stride >= 1 && across->stride <= kSmallStride ? 1 : -1;
  });
  return votes >= 0;
}

static void chooseStrips(bool byLevels, Config &config) {
  // Half a page of each level is a stream, and the columns of so many fit the
  // second cache. Carries in registers take one line of the narrowest floats.
  config.width = byLevels ? kPage / 2 / 8 : kCacheLine / 4;
  // Further levels of one vector would only wait for its recurrence.
  config.sweepWork = byLevels ? kWindow / 2 : 0;
}

/// Every cut in a row breaks a stream of memory, so tiles are as wide as their
/// rings allow. Those may be a few times the second cache, as only a few of
/// their rows are in use at once.
static void chooseWidth(const KernelFacts &facts, Config &config) {
  int64_t bytes = RingShapes(facts, config.height).getBytesPerPoint();
  config.width = kPage;
  while (config.width > kPage / 8 &&
         config.width * bytes > 4 * facts.getTarget().getSecondCache())
    config.width /= 2;
}

Configs halocline::listCpuConfigs(const KernelFacts &facts) {
  TargetAttr target = facts.getTarget();
  bool spansLine = target.getVectorBits() >= 8 * kCacheLine;
  Config best;
  // Large arrays tend to start at the same offset in a page, so their rows meet
  // in one set of the first cache. An unaligned row takes two of its ways.
  best.loopFields = std::max<int64_t>(target.getWays() / 2, 1);
  // About every fifth operation leaves a constant or an address in a register.
  best.loopWork = 5 * target.getRegisters();
  // A second register hides the latency of the first, until the processor no
  // longer has both in sight.
  best.pairedWork = std::max<int64_t>(kWindow - 2 * target.getRegisters(), 0);
  // A shift costs as much as a load that crosses a line. Where a register spans
  // a line all unaligned loads cross one, and otherwise half of them do.
  best.sliding = spansLine ? 3 : 5;
  best.prefetch = 8 * kCacheLine;
  best.streams = 1;
  bool sweeps = facts.getSequentialAxis() != kNoAxis;
  if (sweeps)
    chooseStrips(prefersLevels(facts), best);
  else
    chooseWidth(facts, best);

  MLIRContext *context = target.getContext();
  Configs configs = {best.get(context)};
  auto offer = [&](function_ref<void(Config &)> change) {
    Config config = best;
    change(config);
    if (!llvm::is_contained(configs, config.get(context)))
      configs.push_back(config.get(context));
  };
  offer([](Config &config) { config.prefetch = config.streams = 0; });
  offer([&](Config &config) {
    if (spansLine)
      config.vectorBits = target.getVectorBits() / 2;
    else
      config.pairedWork = 0;
  });
  if (sweeps) {
    offer([](Config &config) { config.sweepWork = config.sweepWork ? 1 : 0; });
    offer([](Config &config) { config.width /= config.sweepWork ? 4 : 1; });
    return configs;
  }
  offer([](Config &config) {
    config.loopFields *= 8;
    config.loopWork *= 4;
  });
  if (reusesPlanes(facts))
    offer([](Config &config) { config.height /= 4; });
  return configs;
}
