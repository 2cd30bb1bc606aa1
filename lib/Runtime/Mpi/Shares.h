// Fits one rank's arrays into the global index space of a call.

#ifndef HALOCLINE_RUNTIME_MPI_SHARES_H
#define HALOCLINE_RUNTIME_MPI_SHARES_H

#include "Runtime/Arguments.h"
#include "Runtime/Mpi/Decomposition.h"

namespace halocline::mpi {

class Shares {
public:
  Shares(Frame &frame, const Decomposition &decomposition);

  /// Checks that this rank's arguments fit one another and its share.
  void check(Arguments &arguments) const;
  /// Equal on ranks that make the same call.
  uint64_t fingerprint() const;
  /// Collective. Gives the frame global extents and indices, and its cluster.
  void findExtents(const Arguments &arguments);

private:
  template <typename Visit>
  void forEachDimension(Visit visit) const;

  Frame &frame;
  const Entry &entry;
  const Decomposition &decomposition;
  /// Of all that the ranks must have compiled alike.
  uint64_t planHash = 0;
  /// Of all that they must have compiled alike to exchange wide halos.
  uint64_t wideHash = 0;
  /// As far as this rank knows by itself.
  Cluster cluster;
  /// The integer parameters that bounds and loop counts depend on.
  std::vector<int32_t> planIntegers;
  /// Two words for each dimension of each field, and then the cluster's.
  std::vector<uint64_t> extents;
};

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_SHARES_H
