// Fits one rank's arrays into the global index space of a call.

#ifndef HALOCLINE_RUNTIME_MPI_SHARES_H
#define HALOCLINE_RUNTIME_MPI_SHARES_H

#include "Runtime/Arguments.h"
#include "Runtime/Mpi/Decomposition.h"

namespace halocline::mpi {

class Shares {
public:
  Shares(Frame &frame, const Decomposition &decomposition);

  /// Collective. Checks the arguments on every rank, and that the ranks make
  /// the same call. Then gives the frame global extents and indices. `failure`
  /// is what has gone wrong on this rank already, if anything.
  void settle(Arguments &arguments, const std::exception_ptr &failure);

private:
  template <typename Visit>
  void forEachDimension(Visit visit) const;
  void checkSizes(const Arguments &arguments) const;
  uint64_t fingerprint() const;
  void findExtents(Arguments &arguments);

  Frame &frame;
  const Entry &entry;
  const Decomposition &decomposition;
  /// Of all that the ranks must have compiled alike.
  uint64_t planHash = 0;
  /// The integer parameters that bounds and loop counts depend on.
  std::vector<int32_t> planIntegers;
  /// Two words for each dimension of each field, now and in the last call.
  std::vector<uint64_t> extents, lastExtents;
};

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_SHARES_H
