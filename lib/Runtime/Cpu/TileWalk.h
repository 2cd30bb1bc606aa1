// Runs the tiles of a window on the threads, in an order that keeps its bits.
//
// Along an axis, each thread takes a segment and runs every launch on as much
// of it as needs nothing from its neighbours: a trapezoid, walked in slanted
// steps. The seams between the trapezoids follow. The two ends of the axis make
// one seam, which is how periodic fills fit in; an axis with one segment and no
// fill needs none. Two axes give the product. Ends at which messages pass are
// left to the caller, who runs them last.
// Every point is computed once, from the same values as without tiles.

#ifndef HALOCLINE_RUNTIME_CPU_TILEWALK_H
#define HALOCLINE_RUNTIME_CPU_TILEWALK_H

#include "Runtime/Cpu/Tiling.h"

#include <atomic>
#include <functional>

namespace halocline::cpu {

class TileWalk {
public:
  /// Takes a box that is not empty, and whether some of its data is expected to
  /// come from memory.
  using Run = std::function<void(const QueuedLaunch &, const Box &, bool isCold,
                                 int thread)>;

  TileWalk(int threads, Run run)
      : threads(threads), run(std::move(run)), segments(threads) {}

  /// Runs one member of the launches, counted from their first.
  void walk(const Tiling &tiling, const std::vector<QueuedLaunch> &launches,
            int64_t member);

private:
  struct Slab;

  /// Neighbouring segments of the walked axis are walked towards each other, so
  /// that the quicker thread takes more of the two.
  struct alignas(64) Segment {
    /// Where it begins, once its neighbour has stopped.
    int64_t edge = 0;
    /// In the first of a pair, what neither has taken yet.
    std::atomic<int64_t> unclaimed{0};
  };

  void walkSegment(const Cut &cut, int64_t task, const Slab &across,
                   int thread);
  void runTile(const Slab &along, const Slab &across, int thread) const;

  int threads;
  Run run;
  /// By task.
  std::vector<Segment> segments;
  const std::vector<QueuedLaunch> *queue = nullptr;
  int64_t walkedMember = 0;
};

} // namespace halocline::cpu

#endif // HALOCLINE_RUNTIME_CPU_TILEWALK_H
