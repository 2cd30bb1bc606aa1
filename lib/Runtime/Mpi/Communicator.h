// A private MPI communicator, reached through the plug-in.

#ifndef HALOCLINE_RUNTIME_MPI_COMMUNICATOR_H
#define HALOCLINE_RUNTIME_MPI_COMMUNICATOR_H

#include "Runtime/Mpi/Plugin.h"

#include <atomic>
#include <exception>
#include <map>
#include <vector>

namespace halocline::mpi {

/// Each group with its number of ranks, under a name that they all know.
using Groups = std::map<uint64_t, std::pair<hc_mpi_group *, int32_t>>;

/// All that can wait for another rank is collective, and throws if MPI fails.
class Communicator {
public:
  /// Duplicates the communicator that has this Fortran handle.
  explicit Communicator(int64_t handle);
  Communicator(const Communicator &) = delete;
  /// Calls no MPI function, since freeing is collective and a garbage collector
  /// is not. The next communicator of the same ranks frees this one.
  ~Communicator();

  int32_t rank() const { return ownRank; }
  int32_t size() const { return ranks; }
  /// Whether messages may lie in CUDA memory.
  bool takesDeviceMemory() const;

  /// If any rank passes a failure, every rank throws that of the lowest one.
  /// Otherwise, says whether all passed the same `fingerprint`.
  bool agree(const std::exception_ptr &failure, uint64_t fingerprint = 0) const;

  template <typename T>
  std::vector<T> gather(const T &own) const {
    std::vector<T> all(ranks);
    check(plugin.gather(group, &own, all.data(), sizeof own));
    return all;
  }
  void combine(uint64_t *words, size_t count, bool isSum) const;
  void start(const std::vector<hc_mpi_message> &messages) const;
  void wait() const { check(plugin.wait(group)); }

  /// These enclose the steps of a run. One that fails between them leaves the
  /// ranks out of step, so `agree` refuses from then on.
  void enterSteps() const { isInSteps = true; }
  void leaveSteps() const { isInSteps = false; }

private:
  static void check(const char *failure);
  void freeRetired() const;

  const hc_mpi &plugin;
  hc_mpi_group *group = nullptr;
  int32_t ownRank = 0;
  int32_t ranks = 0;
  /// This group alone, ready to be retired without an allocation.
  Groups record;
  mutable std::atomic<bool> isInSteps{false};
};

/// Runs `work`, and returns what it throws, if anything.
template <typename Work>
std::exception_ptr attempt(Work &&work) noexcept {
  try {
    work();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

} // namespace halocline::mpi

#endif // HALOCLINE_RUNTIME_MPI_COMMUNICATOR_H
