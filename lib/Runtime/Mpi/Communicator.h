// A private MPI communicator, reached through the plug-in.

#ifndef HALOCLINE_RUNTIME_MPI_COMMUNICATOR_H
#define HALOCLINE_RUNTIME_MPI_COMMUNICATOR_H

#include "Runtime/Mpi/Plugin.h"

#include <exception>
#include <vector>

namespace halocline::mpi {

/// All that can wait for another rank is collective, and throws if MPI fails.
class Communicator {
public:
  /// Duplicates the communicator that has this Fortran handle.
  explicit Communicator(int64_t handle);
  Communicator(const Communicator &) = delete;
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

private:
  static void check(const char *failure);

  const hc_mpi &plugin;
  hc_mpi_group *group = nullptr;
  int32_t ownRank = 0;
  int32_t ranks = 0;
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
