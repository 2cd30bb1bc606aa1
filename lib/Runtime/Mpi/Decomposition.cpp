// Finds the cuts of a grid from the shares that its ranks claim.

#include "Runtime/Mpi/Decomposition.h"

#include "Module/Error.h"

#include <algorithm>
#include <set>

using namespace halocline;
using namespace halocline::mpi;

static std::string describe(int32_t rank, const Box &share) {
  return concat({"the share of rank ", rank, ", x [", share.low[0], ", ",
                 share.high[0], ") y [", share.low[1], ", ", share.high[1],
                 "),"});
}

Decomposition::Decomposition(int64_t handle, const Box &cells)
    : communicator(handle) {
  std::vector<Box> shares = communicator.gather(cells);
  for (int axis = 0; axis < kNumAxes; ++axis) {
    std::set<int64_t> edges = {0};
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

  constexpr const char *kRemedy =
      "; the shares must tile the grid from index 0, with straight cuts";
  if (int64_t{parts(0)} * parts(1) != communicator.size())
    fail(Fault::Argument,
         {"the edges of ", communicator.size(), " shares cut the grid into ",
          parts(0), " x ", parts(1), " parts", kRemedy});
  ranks.assign(shares.size(), kNone);
  for (int32_t rank = 0; rank < communicator.size(); ++rank) {
    const Box &share = shares[rank];
    Place place;
    for (int axis = 0; axis < kNumAxes; ++axis) {
      place[axis] = ownerOf(axis, share.low[axis]);
      if (share.high[axis] != cut(axis, place[axis] + 1))
        fail(Fault::Argument,
             {describe(rank, share), " crosses the edge of another", kRemedy});
    }
    int32_t &owner = ranks[slotOf(place)];
    if (owner != kNone)
      fail(Fault::Argument, {describe(rank, share), " is that of rank ", owner,
                             " too", kRemedy});
    owner = rank;
    if (rank == communicator.rank())
      here = place;
  }
}

int32_t Decomposition::ownerOf(int axis, int64_t index) const {
  auto first = cuts[axis].begin() + 1;
  return static_cast<int32_t>(
      std::upper_bound(first, cuts[axis].end() - 1, index) - first);
}
