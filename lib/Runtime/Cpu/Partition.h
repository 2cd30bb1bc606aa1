// Decides how many threads a launch is worth, and cuts its box for them.

#ifndef HALOCLINE_RUNTIME_CPU_PARTITION_H
#define HALOCLINE_RUNTIME_CPU_PARTITION_H

#include "Runtime/Frame.h"

namespace halocline::cpu {

/// Roughly the time of a launch, in operations on 64-bit numbers.
double estimateWork(const Frame &frame, const Launch &launch, const Box &box);

/// A grid of parts that cover a box exactly once.
class Partition {
public:
  Partition(const Kernel &kernel, const Box &box, double work, int mostThreads);

  int threads() const { return threadCount; }
  int64_t size() const { return cuts[0] * cuts[1] * cuts[2]; }
  Box part(int64_t index) const;

private:
  const Kernel &kernel;
  const Box &box;
  int threadCount = 1;
  /// These follow the kernel's order.
  Triple tiles = {1, 1, 1};
  Triple cuts = {1, 1, 1};
};

} // namespace halocline::cpu

#endif // HALOCLINE_RUNTIME_CPU_PARTITION_H
