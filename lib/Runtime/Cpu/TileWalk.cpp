// Gives each launch its share of a tile, and each thread its tiles.

#include "Runtime/Cpu/TileWalk.h"

#include "Runtime/Cpu/Pool.h"

#include <algorithm>

using namespace halocline;
using namespace halocline::cpu;

/// What a tile covers along one axis.
struct TileWalk::Slab {
  enum class Kind { Rising, Falling, Seam, Ends };

  const Cut &cut;
  Kind kind;
  /// What a launch without lag covers; for the ends, what it leaves out.
  int64_t from, to;
  /// Where the walk through its trapezoid began.
  int64_t origin = 0;

  static Slab seam(const Cut &cut, int64_t edge) {
    return edge == cut.low ? Slab{cut, Kind::Ends, cut.low, cut.high}
                           : Slab{cut, Kind::Seam, edge, edge};
  }
  static Slab step(const Cut &cut, int64_t segment, int64_t number) {
    int64_t origin = cut.edge(segment), from = origin + number * cut.step;
    return {cut, Kind::Rising, from,
            std::min(from + cut.step, cut.edge(segment + 1) + cut.runOut),
            origin};
  }

  int sides() const { return kind != Kind::Ends ? 1 : cut.isExchanged ? 0 : 2; }
  /// Narrows `box` to one side. False if nothing is left.
  bool clip(Box &box, const QueuedLaunch &queued, int side) const;
};

bool TileWalk::Slab::clip(Box &box, const QueuedLaunch &queued,
                          int side) const {
  if (cut.isWhole)
    return true;
  Lag lag = queued.lags[cut.index];
  int64_t &low = box.low[cut.axis], &high = box.high[cut.axis];
  switch (kind) {
  case Kind::Rising:
    low = std::max({low, from - lag.high,
                    cut.hasSeams() ? origin + lag.low : -kMostBytes});
    high = std::min(high, to - lag.high);
    break;
  case Kind::Falling:
    low = std::max(low, from + lag.low);
    high = std::min({high, to + lag.low, origin - lag.high});
    break;
  case Kind::Seam:
    low = std::max(low, from - lag.high);
    high = std::min(high, to + lag.low);
    break;
  case Kind::Ends:
    box = cut.atEnd(box, queued, side);
  }
  return low < high;
}

void TileWalk::runTile(const Slab &along, const Slab &across,
                       int thread) const {
  // Each launch takes rows from the slice before, which was walked long ago.
  bool hasColdEdge = !across.cut.isWhole;
  for (const QueuedLaunch &queued : *queue)
    for (int a = 0; a < along.sides() && !queued.isAtEnds; ++a)
      for (int b = 0; b < across.sides(); ++b)
        if (Box box = queued.boxOf(walkedMember);
            along.clip(box, queued, a) && across.clip(box, queued, b))
          run(queued, box, queued.isCold || hasColdEdge, thread);
}

void TileWalk::walkSegment(const Cut &cut, int64_t task, const Slab &across,
                           int thread) {
  int64_t segment = task % cut.segments;
  bool falls = segment % 2 == 1;
  if (!falls && segment + 1 == cut.segments) {
    for (int64_t step = 0; step < cut.steps(); ++step)
      runTile(Slab::step(cut, segment, step), across, thread);
    return;
  }

  std::atomic<int64_t> &unclaimed = segments[task - falls].unclaimed;
  int64_t origin = cut.edge(segment + falls);
  int64_t owned = cut.shortest;
  for (int64_t done = 0;;) {
    if (int64_t wanted = done + cut.step - owned; wanted > 0)
      owned += std::clamp<int64_t>(unclaimed.fetch_sub(wanted), 0, wanted);
    int64_t next = std::min(done + cut.step, owned);
    if (next == done)
      break;
    runTile(falls ? Slab{cut, Slab::Kind::Falling, origin - next, origin - done,
                         origin}
                  : Slab{cut, Slab::Kind::Rising, origin + done, origin + next,
                         origin},
            across, thread);
    done = next;
  }
  if (falls)
    segments[task].edge = origin - owned;
}

void TileWalk::walk(const Tiling &tiling,
                    const std::vector<QueuedLaunch> &launches, int64_t member) {
  queue = &launches;
  walkedMember = member;
  const Cut &along = tiling.walked(), &across = tiling.other();
  int64_t tasks = along.segments * across.segments;
  // After the steps across come the seams across.
  for (int64_t step = 0; step < across.steps() + across.hasSeams(); ++step) {
    auto slabOf = [&](int64_t task) {
      int64_t segment = task / along.segments;
      return step < across.steps() ? Slab::step(across, segment, step)
                                   : Slab::seam(across, across.edge(segment));
    };
    for (int64_t task = 0; task < tasks; ++task) {
      int64_t segment = task % along.segments;
      segments[task].edge = along.edge(segment);
      segments[task].unclaimed =
          along.edge(segment + 2) - along.edge(segment) - 2 * along.shortest;
    }
    parallelFor(threads, tasks, [&](int64_t task, int thread) {
      walkSegment(along, task, slabOf(task), thread);
    });
    if (along.hasSeams())
      parallelFor(threads, tasks, [&](int64_t task, int thread) {
        runTile(Slab::seam(along, segments[task].edge), slabOf(task), thread);
      });
  }
}
