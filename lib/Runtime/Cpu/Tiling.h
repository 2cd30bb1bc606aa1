// Cuts a window of launches into skewed tiles that stay in the cache.
//
// Along an axis, each thread takes a segment and runs every launch on as much
// of it as needs nothing from its neighbours: a trapezoid, walked in slanted
// steps. The seams between the trapezoids follow. The two ends of the axis make
// one seam, which is how periodic fills fit in; an axis with one segment and no
// fill needs none. Two axes give the product.
// Every point is computed once, from the same values as without tiles.

#ifndef HALOCLINE_RUNTIME_CPU_TILING_H
#define HALOCLINE_RUNTIME_CPU_TILING_H

#include "Runtime/Cpu/Window.h"

#include <optional>

namespace halocline::cpu {

struct TilingPolicy {
  /// From the sizes of the caches, and HALOCLINE_TEST_TILE.
  static TilingPolicy forHost(int threads);
  /// Whether tiles would save the window more than they cost it.
  bool pays(const WindowFacts &facts) const;

  int threads = 1;
  /// Launches that touch less than this are as quick without tiles.
  double leastBytes = 0;
  /// A launch that touches this much leaves none of its results in the cache.
  double streamingBytes = 0;
  /// The cache that one thread's tile may fill.
  double tileBytes = 0;
  /// If not 0, tiles are this thick, and used wherever they are legal. An odd
  /// number also sets `streamingBytes` to 0.
  int64_t forcedStep = 0;
};

class Tiling {
public:
  /// Nothing if no tiles are both legal and small enough.
  static std::optional<Tiling> choose(const WindowFacts &facts,
                                      const TilingPolicy &policy);

  /// Phases run one after another; the tasks of a phase may run at once.
  static constexpr int kPhases = 4;
  int64_t taskCount(int phase) const;

  /// Calls `run(launch, box)` on the task's non-empty boxes, in a valid order.
  template <typename Run>
  void runTask(const std::vector<QueuedLaunch> &launches, int phase,
               int64_t task, Run run) const {
    Piece outer{cuts[0], (phase & 2) != 0, task / cuts[1].segments};
    Piece inner{cuts[1], (phase & 1) != 0, task % cuts[1].segments};
    for (int64_t j = 0; j < inner.steps(); ++j)
      for (int64_t k = 0; k < outer.steps(); ++k)
        for (const QueuedLaunch &queued : launches)
          for (int a = 0; a < outer.sides(); ++a)
            for (int b = 0; b < inner.sides(); ++b)
              if (Box box = queued.box; outer.clip(box, queued.lags[0], k, a) &&
                                        inner.clip(box, queued.lags[1], j, b))
                run(queued, box);
  }

private:
  /// How one axis is cut.
  struct Cut {
    int axis = 0;
    bool isWhole = true;
    /// What the segments cover. The rest belongs to the seam of the ends.
    int64_t low = 0, high = 0;
    int64_t segments = 1;
    /// If above 0, there is no seam: the one segment runs on by this much, so
    /// that the last launch reaches the end too.
    int64_t runOut = 0;
    int64_t step = 1;

    bool hasSeams() const { return !isWhole && runOut == 0; }
    int64_t edge(int64_t segment) const;
  };

  /// The trapezoid of a segment, or the seam at its low edge.
  struct Piece {
    const Cut &cut;
    bool isSeam;
    int64_t segment;

    int64_t steps() const;
    int sides() const { return isSeam && segment == 0 ? 2 : 1; }
    /// Narrows `box` to one step and side. False if nothing is left.
    bool clip(Box &box, Lag lag, int64_t step, int side) const;
  };

  bool chooseSegments(const WindowFacts &facts, const TilingPolicy &policy);
  bool chooseSteps(const WindowFacts &facts, const TilingPolicy &policy);

  std::array<Cut, 2> cuts;
};

} // namespace halocline::cpu

#endif // HALOCLINE_RUNTIME_CPU_TILING_H
