// Cuts across the slowest axes first, which keeps rows long and parts compact.

#include "Runtime/Cpu/Partition.h"

#include <algorithm>
#include <limits>

using namespace halocline;
using namespace halocline::cpu;

/// A few microseconds of work, which is what handing it over costs.
static constexpr double kWorkPerThread = 60'000;
/// Several parts a thread even out a busy machine, but each part warms up its
/// rolling buffers anew, so it has to be thick.
static constexpr int64_t kMostPartsPerThread = 4;
static constexpr int64_t kThickPart = 32, kLongPart = 1024;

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
      units[i] = ceilDiv(box.extent(kernel.order[i]), unitOf(i));

  double least = std::numeric_limits<double>::infinity();
  for (int64_t planes = threadCount; planes > 0; --planes) {
    if (threadCount % planes != 0)
      continue;
    int64_t left = threadCount / planes;
    for (int64_t rows = left; rows > 0; --rows) {
      if (left % rows != 0)
        continue;
      Triple tried = {left / rows, rows, planes};
      double time = 1;
      for (int i = 0; i < kNumAxes; ++i) {
        tried[i] = std::min(tried[i], units[i]);
        time *= estimatePart(i, tried[i]);
      }
      if (time < least) {
        least = time;
        cuts = tried;
      }
    }
  }
  for (int i = kNumAxes - 1; i >= 0; --i) {
    if (cuts[i] == 1)
      continue;
    int64_t thick = units[i] / (i == 0 ? kLongPart : kThickPart);
    cuts[i] *= std::clamp<int64_t>(thick / cuts[i], 1, kMostPartsPerThread);
    return;
  }
}

/// The points along one axis that the largest of `count` parts takes the time
/// of. A kernel that asks for thick tiles repeats about an eighth of one at the
/// start of each part. A cut also breaks the streams of memory: in each row, if
/// it is along the first axis, and in each plane if along the second.
double Partition::estimatePart(int depth, int64_t count) const {
  double restart = depth == 0   ? 2 * static_cast<double>(kernel.tile[0])
                   : depth == 1 ? 1
                                : 0;
  double points =
      count == 1
          ? static_cast<double>(box.extent(kernel.order[depth]))
          : static_cast<double>(ceilDiv(units[depth], count) * unitOf(depth)) +
                restart;
  return points + static_cast<double>(kernel.tile[depth] - 1) / 8;
}

Box Partition::part(int64_t index) const {
  Box part = box;
  for (int i = 0; i < kNumAxes; ++i) {
    if (cuts[i] == 1)
      continue;
    int axis = kernel.order[i];
    auto edge = [&](int64_t cut) {
      int64_t unit =
          units[i] / cuts[i] * cut + units[i] % cuts[i] * cut / cuts[i];
      return std::min(box.low[axis] + unit * unitOf(i), box.high[axis]);
    };
    part.low[axis] = edge(index % cuts[i]);
    part.high[axis] = edge(index % cuts[i] + 1);
    index /= cuts[i];
  }
  return part;
}
