// Finds the cells of one field that a rank takes from others.

#ifndef HALOCLINE_RUNTIME_MPI_FIELDROUTER_H
#define HALOCLINE_RUNTIME_MPI_FIELDROUTER_H

#include "Runtime/Mpi/Decomposition.h"

namespace halocline::mpi {

inline constexpr int kX = 0, kY = 1, kZ = 2;
using Transposed = ExchangeStart::Transposed;

/// Indices along one axis whose sources lie in a row, with one owner.
struct Strip {
  int64_t target = 0;
  int64_t source = 0;
  int64_t count = 0;
  /// Of the source: 1 or -1.
  int64_t step = 1;
  int32_t owner = 0;
  /// The owner of the first target, and of them all if there are holes.
  int32_t home = 0;
  /// Along y: the halo of a fold, and its pivot row.
  bool isFolded = false;
  bool isPivot = false;
  /// Along x: the half of the pivot row that a fold overwrites.
  bool isSecondHalf = false;

  /// The part whose sources lie from `low` up to `high`. Its count may be
  /// negative.
  Strip withSourcesIn(int64_t low, int64_t high) const;
};

/// A box of one member: along x, y, z and the batch.
using Strips = std::array<Strip, kMostDimensions>;

/// When a piece is added to its source: whether it lies in the high halo, and
/// how many periods away.
using Round = std::pair<bool, int64_t>;

/// What one axis of a field stores, over all ranks, and the rules that apply.
struct Line {
  bool exists = false;
  int64_t low = 0, high = 1;
  /// How far a rank stores past what it owns.
  int64_t marginLow = 0, marginHigh = 0;
  int64_t extent = 0;
  bool onFaces = false;
  /// Each rank stores all of it.
  bool isWhole = false;
  RuleKind ruleLow = RuleKind::None, ruleHigh = RuleKind::None;

  bool folds() const { return ruleHigh >= RuleKind::FoldU; }
  bool foldsOnRow() const { return (ruleHigh == RuleKind::FoldF) == onFaces; }
};

/// The cells of one field that one rank takes from another.
class FieldRouter {
public:
  FieldRouter(BufferId id, bool isFilled, const Frame &frame,
              const Decomposition &decomposition);

  /// Leaves the copies that lie within `margin` of each share.
  void keepOnly(const Margin &margin);
  /// Gives each part the box that `boxes` has for it, in place of its share and
  /// copies. Only a first window holds what the rank owns already.
  void aimAt(const std::vector<Box> &boxes, bool isFirstWindow);
  /// Leaves the cells that one pass writes, each at its owner alone.
  void keepOnly(Transposed pass);
  /// For a box of that pass.
  Round roundOf(const Strips &strips, Transposed pass) const;

  /// The parts along `axis` that may take cells from this rank.
  std::vector<int32_t> findTakers(int axis) const;

  /// The rank that holds the field's cells at `place`, or kNone. If the field
  /// lacks x or y, a rank in line with a hole stands in for it.
  int32_t holderOf(const Place &place) const;
  /// The rank that gives a box its values, or kNone if they are 0.
  int32_t giverOf(const Strips &strips) const;
  /// The ranks at the source of a box whose own taker is a hole, for which this
  /// rank stands in.
  std::vector<int32_t> findOrphans(const Strips &strips) const;

  /// Calls `visit(strips, isNegated)` for each box that `place` takes of each
  /// member, in an order that every rank agrees on.
  template <typename Visit>
  void forEachBox(const Place &place, Visit visit) const {
    Strip z{lines[kZ].low, lines[kZ].low, lines[kZ].high - lines[kZ].low};
    if (z.count <= 0)
      return;
    std::vector<Strip> columns[] = {findStrips(kX, place[kX], false),
                                    findStrips(kX, place[kX], true)};
    for (const Strip &y : findStrips(kY, place[kY], false)) {
      for (bool folded : {false, true}) {
        for (const Strip &x : columns[folded]) {
          if (folded != (y.isFolded || (y.isPivot && x.isSecondHalf)))
            continue;
          bool stays = !folded && x.source == x.target && y.source == y.target;
          if (stays && holdsOwn && x.owner == place[kX] && y.owner == place[kY])
            continue;
          for (int64_t n = lines[kBatchAxis].low; n < lines[kBatchAxis].high;
               ++n)
            visit(Strips{x, y, z, Strip{n, n, 1}}, folded);
        }
      }
    }
  }

private:
  std::vector<Strip> findStrips(int axis, int32_t part, bool reversed) const;
  Strip findStrip(int axis, int64_t index, int64_t end, bool reversed) const;

  const Decomposition &decomposition;
  std::array<Line, kMostDimensions> lines;
  /// By part along either axis; empty unless the router serves a window.
  std::vector<Box> wanted;
  bool holdsOwn = true;
};

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_FIELDROUTER_H
