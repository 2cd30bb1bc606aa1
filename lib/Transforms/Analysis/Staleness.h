// Which halo layers of a field are out of date when it is loaded.

#ifndef HALOCLINE_TRANSFORMS_ANALYSIS_STALENESS_H
#define HALOCLINE_TRANSFORMS_ANALYSIS_STALENESS_H

#include "Transforms/Analysis/Facts.h"
#include "dialect/Limits.h"

namespace halocline::stencil {

struct StaleLayers {
  /// By axis and side. Bit m is the halo's layer m, counted outwards from 1,
  /// and bit 0 is a wall face that has a `value` rule.
  std::array<std::array<std::bitset<limits::kHalo + 1>, 2>, 3> layers;
  /// A store that outdated them.
  mlir::Operation *store = nullptr;
};

/// The index of a layer, in a field of the given extent.
Sym layerIndex(Sym extent, int side, int64_t layer);

/// An entry for each `load` that sees a stale layer. A loop whose count is not
/// known is taken to run once, or with `repeats` several times. A store whose
/// region may miss the interior outdates nothing.
llvm::DenseMap<mlir::Operation *, StaleLayers> computeStaleness(Facts &facts,
                                                                bool repeats);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_ANALYSIS_STALENESS_H
