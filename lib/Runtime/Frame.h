// The state of one call: its numbers, its buffers and its expressions' values.

#ifndef HALOCLINE_RUNTIME_FRAME_H
#define HALOCLINE_RUNTIME_FRAME_H

#include "Runtime/Array.h"
#include "Runtime/Depth.h"
#include "Runtime/Plan.h"

namespace halocline {

/// The indices `low <= i < high` along each axis, and then the batch.
struct Box {
  Box() = default;
  /// It has member 0 alone.
  Box(const Triple &from, const Triple &to)
      : low{from[0], from[1], from[2], 0}, high{to[0], to[1], to[2], 1} {}

  Quad low = {};
  Quad high = {1, 1, 1, 1};

  int64_t extent(int axis) const { return high[axis] - low[axis]; }
  bool isEmpty() const {
    return high[0] <= low[0] || high[1] <= low[1] || high[2] <= low[2] ||
           high[3] <= low[3];
  }
  int64_t members() const { return extent(kBatchAxis); }
  /// The same points, for `count` members from `first` on.
  Box withMembers(int64_t first, int64_t count = 1) const {
    Box part = *this;
    part.low[kBatchAxis] = first;
    part.high[kBatchAxis] = first + count;
    return part;
  }
};

/// Storage as a kernel sees it. An axis that it lacks has stride 0.
struct Buffer {
  /// The address of index (0, 0, 0) of member 0.
  uintptr_t origin = 0;
  /// In elements, by axis.
  Quad strides = {};
  /// The stored indices. It is never empty, so clamped reads stay inside.
  Box box;
  std::array<bool, kMostDimensions> hasAxis = {};
  ElementType type = ElementType::F64;
  /// The buffer that had this storage when the call began; swaps move it. The
  /// spare storage of tapes is numbered on from the buffers.
  BufferId home = 0;

  Array asArray(Device device) const;
  /// The size of its elements together.
  double bytes() const { return bytesIn(box); }
  /// The same for those in `part`, of which only its own axes count.
  double bytesIn(const Box &part) const;
};

/// The values that an expression may have, from `low` to `high` inclusive.
struct Interval {
  int64_t low = 0;
  int64_t high = 0;
};

struct Frame {
  explicit Frame(const Plan &plan);

  /// Evaluates the expressions of `block` with its counter anywhere in
  /// `counter`. False if one might overflow or divide by zero.
  bool evaluate(const Block &block, Interval counter);
  /// The value of an expression that was evaluated for one pass.
  int64_t value(ExprId id) const { return values[id].low; }
  Box boxOf(const Launch &launch) const;
  /// `ranges` has one for each axis, and then the batch.
  Box boxOf(const std::vector<ExprRange> &ranges) const;
  /// Fills the slots of the launch's kernel, except those of `placeSlots`.
  void fillSlots(const Launch &launch, uint64_t *slots) const;

  const Plan &plan;
  /// By parameter: the slot of a number, with integers sign-extended.
  std::vector<uint64_t> numbers;
  /// By parameter: the interior points of a field along each axis.
  std::vector<Quad> extents;
  std::vector<Buffer> buffers;
  /// How many more values a `Buffer::home` may have.
  int64_t spareHomes = 0;
  std::vector<Interval> values;
  /// The indices that this rank owns, for every member.
  Box share = {{-kBeyondAll, -kBeyondAll, -kBeyondAll},
               {kBeyondAll, kBeyondAll, kBeyondAll}};
  Cluster cluster;
  /// The addresses that the operands of kind Exchange stand for.
  std::array<uintptr_t, ExchangeStart::kFirstField> exchangeMemory = {};
};

/// What a CPU kernel may expect of the cache.
struct CacheHints {
  bool prefetch = false;
  bool stream = false;
};

/// What an executor decides for one call of a kernel, beside its box.
struct Placement {
  uintptr_t workspace = 0;
  CacheHints hints;
  int64_t march = 1;
  uintptr_t gate = 0;
};

/// Fills the slots of `kernel` that hold its box and its placement.
void placeSlots(const Kernel &kernel, const Box &box, uint64_t *slots,
                const Placement &placement);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_FRAME_H
