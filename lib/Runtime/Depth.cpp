// Weighs the exchanges that a wide halo saves against the work that it adds.

#include "Runtime/Depth.h"

#include "Runtime/Frame.h"

#include <algorithm>
#include <cmath>

using namespace halocline;

namespace {
/// Each is a time, given as the bytes that a rank could move through its own
/// memory meanwhile.
struct Prices {
  double exchange, sentByte;
};
} // namespace

/// An exchange is taken to cost 20 microseconds. A CPU rank moves 25 GB/s
/// through its cache and sends an eighth of that. A GPU moves 2.5 TB/s, and
/// sends 25 GB/s.
static constexpr Prices kCpu = {20e-6 * 25e9, 8}, kGpu = {20e-6 * 2.5e12, 100};
/// The windows are a second copy of the loop's fields, so they must save at
/// least this part of its time. That keeps them from large shares.
static constexpr double kLeastSaving = 0.1;
/// Bounds the search. Rounds that are this long have made exchanges rare.
static constexpr int64_t kDeepest = 256;

int64_t halocline::chooseDepth(const Trade &trade, const Frame &frame) {
  const Cluster &cluster = frame.cluster;
  int64_t deepest = std::clamp<int64_t>(frame.value(trade.passes), 0, kDeepest);
  if (cluster.forcedDepth != kNone)
    return std::min(cluster.forcedDepth, deepest);

  auto real = [](int64_t number) { return static_cast<double>(number); };
  auto valueOf = [&](ExprId id) { return real(frame.value(id)); };
  // The points of a share with so many times the first layers and the growth.
  auto points = [&](double layers, double growth) {
    double product = 1;
    for (int axis : {0, 1})
      product *= real(cluster.widestShare[axis]) +
                 layers * real(trade.layers[axis]) +
                 growth * real(trade.growth[axis]);
    return product;
  };
  Prices prices = cluster.hasGpu ? kGpu : kCpu;
  double passes = valueOf(trade.passes), share = points(0, 0);
  double renewed = prices.sentByte * valueOf(trade.renewedBytes);
  double kept = prices.sentByte * valueOf(trade.keptBytes);

  double least =
      (1 - kLeastSaving) * passes *
      (real(trade.exchanges) * prices.exchange +
       renewed * (points(0, 1) - share) + valueOf(trade.passBytes) * share);
  int64_t best = 0;
  for (int64_t depth = 1; depth <= deepest; ++depth) {
    double rounds = std::ceil(passes / real(depth)), later = real(depth - 1);
    double halo = points(1, later) - share;
    double time = rounds * (prices.exchange + renewed * halo) + kept * halo +
                  passes * valueOf(trade.passBytes) * points(1, later / 2) +
                  valueOf(trade.copiedBytes) * share;
    if (time < least) {
      least = time;
      best = depth;
    }
  }
  return best;
}
