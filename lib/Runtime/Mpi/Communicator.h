// A private MPI communicator, reached through the plug-in.

#ifndef HALOCLINE_RUNTIME_MPI_COMMUNICATOR_H
#define HALOCLINE_RUNTIME_MPI_COMMUNICATOR_H

#include "Runtime/Mpi/Minutes.h"
#include "Runtime/Mpi/Plugin.h"

#include <atomic>
#include <exception>
#include <functional>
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

  /// Which of their words all ranks passed alike.
  struct Likeness {
    bool fingerprint = true;
    bool meeting = true;
  };
  /// If any rank passes a failure, every rank throws that of the lowest one.
  Likeness agree(const std::exception_ptr &failure, uint64_t fingerprint = 0,
                 uint64_t meeting = 0) const;

  /// Runs `work`, and keeps all that it gathers and combines in `minutes`.
  void meet(Minutes &minutes, const std::function<void()> &work) const;
  /// Runs `work` on this rank alone, with the answers of that meeting. Returns
  /// the meeting's number, or 0 if `work` fails or has anything new to say.
  uint64_t recall(Minutes &minutes, const std::function<void()> &work) const;

  template <typename T>
  std::vector<T> gather(const T &own) const {
    std::vector<T> all(ranks);
    gatherBytes(&own, all.data(), sizeof own);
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
  void gatherBytes(const void *own, void *all, size_t bytes) const;
  /// `ask` turns what this rank gives into what it gets, which may replace it.
  template <typename Ask>
  void consult(const void *given, size_t givenBytes, void *got, size_t gotBytes,
               Ask ask) const;

  const hc_mpi &plugin;
  hc_mpi_group *group = nullptr;
  int32_t ownRank = 0;
  int32_t ranks = 0;
  /// This group alone, ready to be retired without an allocation.
  Groups record;
  mutable std::atomic<bool> isInSteps{false};
  /// Set during `meet` and `recall`.
  mutable Minutes *written = nullptr, *recalled = nullptr;
  mutable uint64_t meetings = 0;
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
