// Works out how far beyond its share a rank must hold and compute each field,
// to run several passes of a loop without hearing from another rank.

#ifndef HALOCLINE_TRANSFORMS_DISTRIBUTE_RADII_H
#define HALOCLINE_TRANSFORMS_DISTRIBUTE_RADII_H

#include "Transforms/Distribute/Seams.h"

namespace halocline {

/// The layers round the share, and those round its mirror image across a fold.
/// Both count in the share's own directions, as if the grid were unfolded.
using Radius = std::array<Layers, 2>;

/// Each radius is that of the last pass before an exchange. Every earlier pass
/// needs `growth` more than the next.
struct Radii {
  Layers growth = {};
  /// By launch: where it computes.
  llvm::DenseMap<mlir::Operation *, Radius> computed;
  /// By field: where it must be right as a pass begins.
  llvm::DenseMap<mlir::Value, Radius> needed;
  /// The written fields that feed nothing but their own points, as a running
  /// total does. Their radius does not grow, and they stay right within it.
  Fields totals;
  /// What any launch or fill touches, right or not.
  Layers touched = {};
};

/// Nothing if a pass reaches so far that no round of them could pay.
std::optional<Radii> findRadii(const WideLoop &loop,
                               const KernelLibrary &kernels);

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_DISTRIBUTE_RADII_H
