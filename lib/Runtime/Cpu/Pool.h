// The process's worker threads.

#ifndef HALOCLINE_RUNTIME_CPU_POOL_H
#define HALOCLINE_RUNTIME_CPU_POOL_H

#include <cstdint>

namespace halocline::cpu {

inline constexpr int kMostThreads = 1024;

/// HALOCLINE_NUM_THREADS, else OMP_NUM_THREADS, else the affinity mask.
int defaultThreadCount();

using TaskFunction = void (*)(const void *context, int64_t task, int thread);

/// Runs the tasks 0 to `count - 1` on at most `threads` threads, the caller's
/// among them, and returns when all are done. Tasks that run at once have
/// different `thread` numbers, all below `threads`. A task must not throw, or
/// wait for another: the caller works alone while the pool serves someone else.
void runTasks(int threads, int64_t count, TaskFunction function,
              const void *context);

/// The same for `body(task, thread)`.
template <typename Body>
void parallelFor(int threads, int64_t count, const Body &body) {
  runTasks(
      threads, count,
      [](const void *context, int64_t task, int thread) {
        (*static_cast<const Body *>(context))(task, thread);
      },
      &body);
}

} // namespace halocline::cpu

#endif // HALOCLINE_RUNTIME_CPU_POOL_H
