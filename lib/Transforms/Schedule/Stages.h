// Chooses the values that a task computes once and reads at several offsets.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H

#include "Transforms/Cost/CostModel.h"
#include "Transforms/Schedule/Graph.h"

namespace halocline::stencil {

struct Stage {
  /// The offsets from the task's point at which the results are read.
  OffsetRange reach;
  llvm::SmallVector<Ref> results;
};

struct Staging {
  /// Each comes before those that read it.
  std::vector<Stage> stages;
  /// What the formulas then take. It leaves out writes and memory traffic.
  Work work;
  /// The operations of the formulas, and the numbers that they take from
  /// outside.
  int64_t operations = 0, numbers = 0;
};

/// Whether a stage can serve readers that lie so far apart.
bool mayStageOver(const OffsetRange &reach, const CostModel &model);

/// For a task that computes `roots`, with its loops in `order`. One that
/// `sweeps` gets no stages.
Staging chooseStages(const Graph &graph, llvm::ArrayRef<Ref> roots,
                     llvm::ArrayRef<int> order, bool sweeps,
                     const CostModel &model);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_STAGES_H
