// Finds the cuts of a grid from the shares that its ranks claim.

#include "Runtime/Mpi/Decomposition.h"

#include "Module/Error.h"
#include "Runtime/Arguments.h"

#include <algorithm>
#include <set>

using namespace halocline;
using namespace halocline::mpi;

static std::string describe(int32_t rank, const Box &share) {
  return concat({"the share of rank ", rank, ", x [", share.low[0], ", ",
                 share.high[0], ") y [", share.low[1], ", ", share.high[1],
                 "),"});
}

static constexpr const char *kRemedy =
    "; the shares must tile the grid from index 0, with straight cuts";

/// Every rank sees the same claims, so all throw or none does.
static void
checkSize(const std::vector<Box> &shares,
          const std::vector<std::optional<Decomposition::Size>> &sizes) {
  for (int32_t rank = 0; rank < static_cast<int32_t>(shares.size()); ++rank) {
    const std::optional<Decomposition::Size> &size = sizes[rank];
    if (size != sizes[0])
      fail(Fault::Argument,
           {"ranks 0 and ", rank,
            " disagree on the grid's size, or on whether it may have holes"});
    if (size && (shares[rank].high[0] > (*size)[0] ||
                 shares[rank].high[1] > (*size)[1]))
      fail(Fault::Argument,
           {describe(rank, shares[rank]), " does not lie in the grid of ",
            (*size)[0], " x ", (*size)[1], " cells"});
  }
}

Decomposition::Decomposition(int64_t handle, const Box &cells,
                             std::optional<Size> holesIn)
    : communicator(handle) {
  std::vector<Box> shares = communicator.gather(cells);
  checkSize(shares, communicator.gather(holesIn));
  for (int axis = 0; axis < kNumAxes; ++axis) {
    std::set<int64_t> edges = {0};
    if (holesIn && axis < 2)
      edges.insert((*holesIn)[axis]);
    for (int32_t rank = 0; rank < communicator.size(); ++rank) {
      const Box &share = shares[rank];
      if (share.isEmpty() || share.low[axis] < 0 ||
          share.high[axis] > kMostBytes)
        fail(Fault::Argument,
             {describe(rank, share),
              " must hold a cell, and indices from 0 to 2^56"});
      edges.insert({share.low[axis], share.high[axis]});
    }
    cuts[axis].assign(edges.begin(), edges.end());
  }

  int64_t slots = int64_t{parts(0)} * parts(1);
  if (!holesIn && slots != communicator.size())
    fail(Fault::Argument,
         {"the edges of ", communicator.size(), " shares cut the grid into ",
          parts(0), " x ", parts(1), " parts", kRemedy});
  checkParts(shares, holesIn.has_value());
  ranks.assign(slots, kNone);
  for (int32_t rank = 0; rank < communicator.size(); ++rank) {
    const Box &share = shares[rank];
    Place place;
    for (int axis = 0; axis < kNumAxes; ++axis)
      place[axis] = ownerOf(axis, share.low[axis]);
    int32_t &owner = ranks[slotOf(place)];
    if (owner != kNone)
      fail(Fault::Argument, {describe(rank, share), " is that of rank ", owner,
                             " too", kRemedy});
    owner = rank;
    if (rank == communicator.rank())
      here = place;
  }
}

/// Each share must be one part along each axis, and each part some share's.
void Decomposition::checkParts(const std::vector<Box> &shares,
                               bool mayHaveHoles) const {
  for (int axis : {0, 1}) {
    std::vector<bool> isHeld(parts(axis));
    for (int32_t rank = 0; rank < communicator.size(); ++rank) {
      const Box &share = shares[rank];
      int32_t part = ownerOf(axis, share.low[axis]);
      if (share.high[axis] != cut(axis, part + 1))
        fail(Fault::Argument,
             {describe(rank, share), " crosses the edge of another", kRemedy});
      isHeld[part] = true;
    }
    for (int32_t part = 0; part < parts(axis); ++part)
      if (mayHaveHoles && !isHeld[part])
        fail(Fault::Argument,
             {"no share has the cells ", axisName(axis), " [", cut(axis, part),
              ", ", cut(axis, part + 1),
              "); every row and every column of shares must keep a rank"});
  }
}

int32_t Decomposition::firstWith(const Place &place,
                                 const std::array<bool, kNumAxes> &kept) const {
  auto first = [&](int axis) { return kept[axis] ? place[axis] : 0; };
  auto end = [&](int axis) {
    return kept[axis] ? place[axis] + 1 : parts(axis);
  };
  for (int32_t row = first(1); row < end(1); ++row)
    for (int32_t column = first(0); column < end(0); ++column)
      if (int32_t rank = rankAt({column, row, 0}); rank != kNone)
        return rank;
  return kNone;
}

int32_t Decomposition::ownerOf(int axis, int64_t index) const {
  auto first = cuts[axis].begin() + 1;
  return static_cast<int32_t>(
      std::upper_bound(first, cuts[axis].end() - 1, index) - first);
}
