// Sizes the segments and the tiles of a window.

#include "Runtime/Cpu/Tiling.h"

#include "Runtime/Cpu/Processor.h"

#include <algorithm>
#include <cstdlib>
#include <unistd.h>

using namespace halocline;
using namespace halocline::cpu;

/// A kernel warms up its rolling buffers at every step, so steps are not thin.
static constexpr int64_t kStep = 8;
/// A segment is this many times as long as its seam is wide at the last launch.
static constexpr int64_t kSegmentsPerSeam = 2;
/// A tile is this many times as wide as its lag.
static constexpr int64_t kWidthPerLag = 2;
/// Thin steps reach the same width with this much of the cache, and then fewer
/// of the planes that trail a launch have left it.
static constexpr double kThinStepShare = 0.75;

TilingPolicy TilingPolicy::forHost(int threads) {
  auto atLeast = [](int64_t found, double least) {
    return std::max(static_cast<double>(found), least);
  };
  static const double second = atLeast(cacheBytes(2), 1 << 18);
  static const double third = atLeast(cacheBytes(3), second);
  static const double cores = atLeast(sysconf(_SC_NPROCESSORS_ONLN), 1);
  // The last cache is shared, in a virtual machine with cores that are unseen.
  constexpr double kLargestShare = 8 << 20;
  TilingPolicy policy;
  policy.threads = threads;
  policy.tileBytes =
      std::max(std::min(third / cores / 2, kLargestShare), second);
  policy.leastBytes = 1.5 * policy.tileBytes * threads;
  policy.streamingBytes = std::max(policy.tileBytes * threads,
                                   std::min(third / 2, 2 * kLargestShare));
  if (const char *text = std::getenv("HALOCLINE_TEST_TILE"); text && *text) {
    policy.forcedStep = std::clamp<int64_t>(std::atoll(text), 0, kMostBytes);
    policy.leastBytes =
        policy.forcedStep ? 0 : std::numeric_limits<double>::infinity();
    if (policy.alwaysStreams())
      policy.streamingBytes = 0;
  }
  return policy;
}

bool TilingPolicy::pays(const WindowFacts &facts) const {
  // Kernels with more arithmetic than this do not wait for memory, and would
  // only repeat their warm-up in every tile.
  constexpr double kMostWorkPerSavedByte = 4;
  return forcedStep ||
         (facts.bytes >= leastBytes && facts.reusedBytes >= facts.bytes / 8 &&
          facts.work <= kMostWorkPerSavedByte * facts.reusedBytes);
}

/// Gives each thread a segment, along the slower axis as far as it has room.
/// Seams are independent while segments are as long as the lags add up to.
bool Tiling::chooseSegments(const WindowFacts &facts,
                            const TilingPolicy &policy) {
  std::array<int64_t, 2> most = {1, 1};
  for (int i = 0; i < 2; ++i) {
    const AxisFacts &along = facts.along[i];
    Cut &cut = cuts[i];
    cut.axis = facts.axes[i];
    cut.index = i;
    cut.isExchanged = i == facts.exchanged;
    cut.low = std::max(along.low, along.coreLow);
    cut.high = std::min(along.high, along.coreHigh);
    int64_t seam = along.lag.low + along.lag.high;
    cut.shortest = std::max<int64_t>(seam, 1);
    int64_t length = policy.forcedStep
                         ? cut.shortest
                         : std::max(kSegmentsPerSeam * seam, kStep);
    cut.isWhole = !along.canCut || cut.high - cut.low < length;
    if (cut.isWhole && cut.isExchanged)
      return false;
    if (!cut.isWhole)
      most[i] = (cut.high - cut.low) / length;
  }
  if (cuts[0].isWhole && cuts[1].isWhole)
    return false;
  int64_t outer = std::min<int64_t>(most[0], policy.threads);
  while (policy.threads % outer != 0)
    --outer;
  cuts[0].segments = outer;
  cuts[1].segments = std::min(policy.threads / outer, most[1]);
  for (int i = 0; i < 2; ++i)
    if (cuts[i].segments == 1 && !cuts[i].isExchanged &&
        facts.along[i].coreLow == -kMostBytes)
      cuts[i].runOut = facts.along[i].lag.high;
  return policy.forcedStep || outer * cuts[1].segments == policy.threads;
}

/// Data is live from the step that first touches it until the last launch that
/// uses it has passed.
bool Tiling::chooseSteps(const WindowFacts &facts, const TilingPolicy &policy) {
  cuts[0].step = cuts[1].step = policy.forcedStep ? policy.forcedStep : kStep;
  if (policy.forcedStep)
    return true;
  auto extent = [&](int i) {
    return static_cast<double>(facts.along[i].high - facts.along[i].low);
  };
  int walked = cuts[0].isWhole ? 1 : 0;
  auto liveWith = [&](int64_t step) {
    return (facts.bytes * static_cast<double>(step) +
            facts.along[walked].trailingBytes) /
           extent(walked);
  };
  if (cuts[0].isWhole || cuts[1].isWhole) {
    int64_t &step = cuts[walked].step;
    for (step = 2 * kStep; step >= kStep / 2; step /= 2)
      if (liveWith(step) <= policy.tileBytes)
        return true;
    return false;
  }

  double share = facts.keepsPlanes ? 1 : kThinStepShare;
  cuts[0].step = facts.keepsPlanes ? kStep : kStep / 2;
  // What the lag spans along the inner axis is fetched again by the next tile.
  int64_t lag = facts.along[1].lag.high;
  int64_t length =
      ceilDiv(cuts[1].high - cuts[1].low, cuts[1].segments) + cuts[1].runOut;
  double fits = share * policy.tileBytes / liveWith(cuts[0].step) * extent(1) -
                static_cast<double>(lag);
  if (fits < static_cast<double>(
                 std::min(kWidthPerLag * std::max(lag, kStep), length)))
    return false;
  auto widest = static_cast<int64_t>(std::min(fits, extent(1)));
  cuts[1].step = ceilDiv(length, ceilDiv(length, widest));
  return true;
}

std::optional<Tiling> Tiling::choose(const WindowFacts &facts,
                                     const TilingPolicy &policy) {
  Tiling tiling;
  if (tiling.chooseSegments(facts, policy) && tiling.chooseSteps(facts, policy))
    return tiling;
  return std::nullopt;
}

int64_t Cut::edge(int64_t segment) const {
  int64_t length = high - low;
  return low + length / segments * segment +
         length % segments * segment / segments;
}

Box Cut::atEnd(Box box, const QueuedLaunch &queued, int side) const {
  Lag lag = queued.lags[index];
  if (side == 0)
    box.high[axis] = std::min(box.high[axis], low + lag.low);
  else
    box.low[axis] = std::max(box.low[axis], high - lag.high);
  return box;
}

int64_t Cut::steps() const {
  return isWhole ? 1 : ceilDiv(ceilDiv(high - low, segments) + runOut, step);
}
