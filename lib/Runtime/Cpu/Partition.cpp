// Cuts across the slowest axes first, which keeps rows long and parts compact.

#include "Runtime/Cpu/Partition.h"

#include <algorithm>
#include <numeric>

using namespace halocline;
using namespace halocline::cpu;

/// A few microseconds of work, which is what handing it over costs.
static constexpr double kWorkPerThread = 60'000;
/// Several parts a thread even out a busy machine, but each part warms up its
/// rolling buffers anew, so it has to be thick.
static constexpr int64_t kMostPartsPerThread = 4;
static constexpr int64_t kThickPart = 32;

/// What an operation costs against one on 64 bits: a vector takes as many
/// points as it holds of the widest elements.
static double relativeCost(const Frame &frame, const Launch &launch) {
  int64_t widest = sizeOf(ElementType::F32);
  for (const Operand &operand : launch.operands)
    if (operand.kind == Operand::Kind::Buffer)
      widest = std::max(widest, sizeOf(frame.buffers[operand.index].type));
  return static_cast<double>(widest) / sizeof(double);
}

double cpu::estimateWork(const Frame &frame, const Launch &launch,
                         const Box &box) {
  const Kernel &kernel = frame.plan.module.kernels[launch.kernel];
  auto x = static_cast<double>(box.extent(0));
  auto y = static_cast<double>(box.extent(1));
  auto z = static_cast<double>(box.extent(2));
  auto operands = static_cast<double>(launch.operands.size());
  if (kernel.cost > 0)
    return x * y * z * std::max(static_cast<double>(kernel.cost), operands) *
           relativeCost(frame, launch);
  // A fill touches a cache line at both ends of each row of each field.
  constexpr double kWorkPerRow = 50;
  double rows = x * y * z / static_cast<double>(box.extent(kernel.order[0]));
  return rows * operands * kWorkPerRow;
}

Partition::Partition(const Kernel &kernel, const Box &box, double work,
                     int mostThreads)
    : kernel(kernel), box(box) {
  if (mostThreads < 2 || work < 2 * kWorkPerThread)
    return;
  threadCount =
      static_cast<int>(std::min<double>(mostThreads, work / kWorkPerThread));
  for (int i = 0; i < kNumAxes; ++i)
    if (!kernel.wholeAxes[kernel.order[i]])
      tiles[i] = ceilDiv(box.extent(kernel.order[i]), kernel.tile[i]);

  int64_t wanted = threadCount;
  for (int i = kNumAxes - 1; i >= 0; --i) {
    // With this many tiles, the largest part is at most a quarter above the
    // mean.
    if (tiles[i] >= 4 * wanted) {
      int64_t thick = std::min(box.extent(kernel.order[i]) / kThickPart,
                               i == 0 ? tiles[i] / 1024 : tiles[i]);
      cuts[i] =
          wanted * std::clamp<int64_t>(thick / wanted, 1, kMostPartsPerThread);
      return;
    }
    cuts[i] = std::gcd(tiles[i], wanted);
    if ((wanted /= cuts[i]) == 1)
      return;
  }
  int longest = 0;
  for (int i = 1; i < kNumAxes; ++i)
    if (tiles[i] / cuts[i] >= tiles[longest] / cuts[longest])
      longest = i;
  cuts[longest] = std::min(tiles[longest], cuts[longest] * wanted);
}

Box Partition::part(int64_t index) const {
  Box part = box;
  for (int i = 0; i < kNumAxes; ++i) {
    if (cuts[i] == 1)
      continue;
    int axis = kernel.order[i];
    auto edge = [&](int64_t cut) {
      int64_t tile =
          tiles[i] / cuts[i] * cut + tiles[i] % cuts[i] * cut / cuts[i];
      return std::min(box.low[axis] + tile * kernel.tile[i], box.high[axis]);
    };
    part.low[axis] = edge(index % cuts[i]);
    part.high[axis] = edge(index % cuts[i] + 1);
    index /= cuts[i];
  }
  return part;
}
