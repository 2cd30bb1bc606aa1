// Chooses the values that a kernel computes once and reads at several offsets.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H

#include "Transforms/Schedule/Graph.h"
#include "Transforms/Schedule/Policy.h"

namespace halocline::stencil {

struct Stage {
  /// The offsets from the kernel's point at which the results are read.
  OffsetRange reach;
  llvm::SmallVector<Ref> results;
};

/// The stages of a task over `axes` that computes `roots`, each before those
/// that read it.
std::vector<Stage> chooseStages(const Graph &graph, llvm::ArrayRef<Ref> roots,
                                AxisSet axes, const Policy &policy);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H
