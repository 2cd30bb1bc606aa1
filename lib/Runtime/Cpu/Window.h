// Gathers consecutive launches, and works out how far each must lag the others
// if all are to pass over a tile while it is in the cache.

#ifndef HALOCLINE_RUNTIME_CPU_WINDOW_H
#define HALOCLINE_RUNTIME_CPU_WINDOW_H

#include "Runtime/Executor.h"

namespace halocline::cpu {

/// Where the first launch of a window covers [a, b), a later one can cover
/// [a + low, b - high) with nothing outside that range having run.
struct Lag {
  int64_t low = 0;
  int64_t high = 0;
};

/// What the launches of a window allow along one axis.
struct AxisFacts {
  bool canCut = true;
  /// The largest of any launch.
  Lag lag;
  /// The sum of each storage's size, times how far its last use trails its
  /// first.
  double trailingBytes = 0;
  /// The hull of the boxes.
  int64_t low = kMostBytes, high = -kMostBytes;
  /// Outside these, a halo fill may join one end of the axis to the other, and
  /// an exchange may join them to other ranks.
  int64_t coreLow = -kMostBytes, coreHigh = kMostBytes;
};

/// Of one member, since each goes through all the launches by itself.
struct WindowFacts {
  /// The members that each launch has.
  int64_t members = 1;
  /// The kernels' slowest axis, then their middle one. Rows are never cut.
  std::array<int, 2> axes = {};
  std::array<AxisFacts, 2> along;
  /// If the window holds a transfer, the place in `axes` of the axis at whose
  /// ends it works. Those ends run last, and whole along the other axes.
  int exchanged = kNone;
  /// The size of the storage that the launches touch, and how much of it a
  /// sweep, which is any launch but a fill or the copy of a rim, finds touched
  /// by an earlier sweep.
  double bytes = 0;
  double reusedBytes = 0;
  /// The operations of the sweeps.
  double work = 0;
  /// Whether a sweep repeats work wherever its slowest axis is cut.
  bool keepsPlanes = false;
};

/// A launch of the plan's, a copy, or a part of a transfer.
struct Job {
  const Launch &launch;
  const Kernel &kernel;
  /// What the launch's operands index.
  const Buffer *buffers;
  /// Otherwise it touches little more than the surface of its box.
  bool isSweep;
  /// With this, its box is that of the transfer's table, and not of cells.
  const Transfer *transfer = nullptr;
  /// If it is set, it runs in place of the transfer's kernel.
  const Errand *errand = nullptr;
};

struct QueuedLaunch {
  const Launch *launch = nullptr;
  const Kernel *kernel = nullptr;
  /// With all its members.
  Box box;
  const uint64_t *slots = nullptr;
  /// Along WindowFacts::axes.
  std::array<Lag, 2> lags = {};
  /// Whether it is the first sweep of its window to touch one of its operands.
  bool isCold = true;
  /// Whether all of it belongs to the ends of WindowFacts::exchanged.
  bool isAtEnds = false;
  const Errand *errand = nullptr;

  /// The box of one member, counted from the launch's first.
  Box boxOf(int64_t member) const {
    return box.withMembers(box.low[kBatchAxis] + member);
  }
};

class Window {
public:
  /// No job has more than `mostSlots`.
  Window(const Frame &frame, size_t mostSlots);
  /// Makes room for all of the frame's storage.
  void reserve() { histories.resize(frame.buffers.size() + frame.spareHomes); }

  const WindowFacts &facts() const { return present; }
  const std::vector<QueuedLaunch> &launches() const { return queue; }

  /// Whether there is room, and each member could run `job` straight after
  /// its own part of the launches so far, whatever the other members have done.
  bool accepts(const Job &job, const Box &box) const;
  /// The facts if `job` were added.
  WindowFacts preview(const Job &job, const Box &box) const;
  /// Returns the job's slots, for the caller to fill.
  uint64_t *add(const Job &job, const Box &box);
  void clear();

private:
  /// What the launches so far have done to one piece of storage.
  struct History {
    bool isTouched = false;
    bool isSwept = false;
    bool isWritten = false;
    /// By axis: whether it was touched far from a launch's own index.
    std::array<bool, 2> isRemote = {};
    /// By axis: the lags of its last writer, and those that its next one needs.
    std::array<Lag, 2> written, overwritable;
    /// By axis: the least and the greatest high lag at which it was touched.
    std::array<int64_t, 2> first = {}, last = {};

    /// How much longer it is in use, if a launch with this lag touches it too.
    int64_t extension(int place, int64_t lag) const {
      return isTouched ? std::max<int64_t>(first[place] - lag, 0) +
                             std::max<int64_t>(lag - last[place], 0)
                       : 0;
    }
  };

  /// Also gives `queued` its place in the tiles.
  WindowFacts analyse(const Job &job, QueuedLaunch &queued) const;

  const Frame &frame;
  size_t mostSlots;
  size_t mostLaunches;
  WindowFacts present;
  std::vector<QueuedLaunch> queue;
  std::vector<uint64_t> slots;
  /// By Buffer::home.
  std::vector<History> histories;
  std::vector<BufferId> touched;
};

} // namespace halocline::cpu

#endif // HALOCLINE_RUNTIME_CPU_WINDOW_H
