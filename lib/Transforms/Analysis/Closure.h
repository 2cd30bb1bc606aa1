// Finds the cheapest set of choices that holds all that its members imply.

#ifndef HALOCLINE_TRANSFORMS_ANALYSIS_CLOSURE_H
#define HALOCLINE_TRANSFORMS_ANALYSIS_CLOSURE_H

#include "llvm/ADT/SmallVector.h"

#include <vector>

namespace halocline::stencil {

/// The answer is the source's side of a least cut, in a network that feeds each
/// gain from the source and drains each cost to the sink.
class Closure {
public:
  using Choice = uint32_t;

  /// A negative cost is a gain.
  Choice add(int64_t cost);
  void imply(Choice cause, Choice effect) { join(cause, effect, kUnbounded); }
  void require(Choice choice) { imply(kSource, choice); }

  /// Finds the smallest of the cheapest sets, and gives its cost.
  int64_t solve();
  bool isChosen(Choice choice) const { return depths[choice] >= 0; }

private:
  static constexpr Choice kSource = 0, kSink = 1;
  static constexpr int64_t kUnbounded = INT64_MAX / 2;

  /// Each is next to its opposite, whose number differs in the last bit.
  struct Edge {
    Choice to;
    int64_t room;
  };

  void join(Choice from, Choice to, int64_t room);
  bool measureDepths();
  int64_t saturate();

  std::vector<Edge> edges;
  std::vector<llvm::SmallVector<uint32_t, 4>> exits{2};
  /// From the source, along edges that have room; -1 if there is no way.
  std::vector<int32_t> depths;
  int64_t gains = 0;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_ANALYSIS_CLOSURE_H
