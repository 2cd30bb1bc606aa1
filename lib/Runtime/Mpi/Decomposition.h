// Which rank owns which cells.

#ifndef HALOCLINE_RUNTIME_MPI_DECOMPOSITION_H
#define HALOCLINE_RUNTIME_MPI_DECOMPOSITION_H

#include "Runtime/Frame.h"
#include "Runtime/Mpi/Communicator.h"

#include <optional>

namespace halocline::mpi {

/// A rank's place along each axis, counted from 0.
using Place = std::array<int32_t, kNumAxes>;

/// Straight cuts across x and y divide the grid into shares. Each rank holds
/// one, and a share that none holds is a hole. Every row and column of shares
/// has a rank, so a field that lacks x or y has no holes.
class Decomposition {
public:
  /// The cells of a whole grid along x and y.
  using Size = std::array<int64_t, 2>;

  /// Collective. `cells` is this rank's share, with z = [0, 1). All ranks throw
  /// unless the shares tile a grid from index 0, or else lie in the grid that
  /// `holesIn` gives.
  Decomposition(int64_t communicator, const Box &cells,
                std::optional<Size> holesIn = {});

  int32_t parts(int axis) const {
    return static_cast<int32_t>(cuts[axis].size()) - 1;
  }
  /// The first cell of a part; past the last part, the number of cells.
  int64_t cut(int axis, int32_t part) const { return cuts[axis][part]; }
  /// The indices that a part owns: its cells and, at an end, all beyond them.
  int64_t ownedLow(int axis, int32_t part) const {
    return part == 0 ? -kBeyondAll : cut(axis, part);
  }
  int64_t ownedHigh(int axis, int32_t part) const {
    return part + 1 == parts(axis) ? kBeyondAll : cut(axis, part + 1);
  }
  int32_t ownerOf(int axis, int64_t index) const;
  /// kNone at a hole.
  int32_t rankAt(const Place &place) const { return ranks[slotOf(place)]; }
  bool hasHoles() const {
    return static_cast<int64_t>(ranks.size()) > communicator.size();
  }
  /// The first rank that shares the parts of `place` along the `kept` axes.
  int32_t firstWith(const Place &place,
                    const std::array<bool, kNumAxes> &kept) const;

  const Communicator communicator;
  Place here = {};

private:
  void checkParts(const std::vector<Box> &shares, bool mayHaveHoles) const;
  size_t slotOf(const Place &place) const {
    return place[0] + static_cast<size_t>(parts(0)) * place[1];
  }

  std::array<std::vector<int64_t>, kNumAxes> cuts;
  std::vector<int32_t> ranks;
};

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_DECOMPOSITION_H
