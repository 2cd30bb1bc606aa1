// Cuts a window of launches into skewed tiles that stay in the cache.

#ifndef HALOCLINE_RUNTIME_CPU_TILING_H
#define HALOCLINE_RUNTIME_CPU_TILING_H

#include "Runtime/Cpu/Window.h"

#include <algorithm>
#include <optional>

namespace halocline::cpu {

struct TilingPolicy {
  /// From the sizes of the caches, and HALOCLINE_TEST_TILE.
  static TilingPolicy forHost(int threads);
  /// Whether tiles would save the window more than they cost it.
  bool pays(const WindowFacts &facts) const;
  /// Whether the window has several members, and one stays in the cache whole.
  bool holdsMember(const WindowFacts &facts) const {
    return facts.members > 1 && facts.bytes < std::max(leastBytes, tileBytes);
  }
  /// For tests: every store that can be streamed is, in tiles too.
  bool alwaysStreams() const { return forcedStep % 2 == 1; }

  int threads = 1;
  /// Launches that touch less than this are as quick without tiles.
  double leastBytes = 0;
  /// A launch that touches this much leaves none of its results in the cache.
  double streamingBytes = 0;
  /// The cache that one thread's tile may fill.
  double tileBytes = 0;
  /// For tests. If not 0, tiles are this thick, and used wherever they are
  /// legal.
  int64_t forcedStep = 0;
};

/// How one axis is cut.
struct Cut {
  int axis = 0;
  /// Its place in WindowFacts::axes.
  int index = 0;
  bool isWhole = true;
  /// What the segments cover. The rest belongs to the seam of the ends.
  int64_t low = 0, high = 0;
  int64_t segments = 1;
  /// The seams at both ends of a segment this long are independent.
  int64_t shortest = 1;
  /// If above 0, there is no seam: the one segment runs on by this much, so
  /// that the last launch reaches the end too.
  int64_t runOut = 0;
  int64_t step = 1;
  /// Messages pass at its ends, so these are no part of any tile.
  bool isExchanged = false;

  bool hasSeams() const { return !isWhole && runOut == 0; }
  /// Where a segment begins, if all are equal.
  int64_t edge(int64_t segment) const;
  /// How many steps the longest of those takes.
  int64_t steps() const;
  /// The part of a launch's box that the segments leave at one end.
  Box atEnd(Box box, const QueuedLaunch &queued, int side) const;
};

class Tiling {
public:
  /// Nothing if no tiles are both legal and small enough.
  static std::optional<Tiling> choose(const WindowFacts &facts,
                                      const TilingPolicy &policy);

  /// The axis along which a tile finds its predecessor's results in the cache.
  const Cut &walked() const { return cuts[cuts[0].isWhole]; }
  const Cut &other() const { return cuts[!cuts[0].isWhole]; }
  /// The one at this place in WindowFacts::axes.
  const Cut &cut(int index) const { return cuts[index]; }

private:
  bool chooseSegments(const WindowFacts &facts, const TilingPolicy &policy);
  bool chooseSteps(const WindowFacts &facts, const TilingPolicy &policy);

  std::array<Cut, 2> cuts;
};

} // namespace halocline::cpu

#endif // HALOCLINE_RUNTIME_CPU_TILING_H
