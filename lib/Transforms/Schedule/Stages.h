// Chooses the values that a kernel computes once and reads at several offsets.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H

#include "Transforms/Schedule/Schedule.h"

namespace halocline::stencil {

struct Stage {
  /// The offsets from the kernel's point at which the results are read.
  OffsetRange reach;
  llvm::SmallVector<Ref> results;
};

/// The stages of `kernel`, each before those that read it.
std::vector<Stage> chooseStages(const Kernel &kernel, const Schedule &schedule);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H
