// Asks the host, now and then, whether a long call should stop.

#ifndef HALOCLINE_RUNTIME_INTERRUPT_H
#define HALOCLINE_RUNTIME_INTERRUPT_H

#include <cstdint>
#include <ctime>

namespace halocline {

class Interrupt {
public:
  int32_t (*callback)(void *) = nullptr;
  void *context = nullptr;
  /// One of many ranks cannot stop alone: the others would wait for it.
  bool isMuted = false;
  /// Whether the callback is running, and the plan's steps have begun.
  bool isAsking = false;
  bool hasSteps = false;

  void startCall() {
    askedAt = settledAt = kNever;
    isAsking = hasSteps = false;
  }

  /// Call this between passes. A run would rather stop between the passes of an
  /// outermost loop, which are a model's whole steps, so an inner loop asks
  /// only when one such pass takes very long.
  bool shouldStop(bool isOutermost) {
    if (!callback || isMuted)
      return false;
    timespec clock;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &clock);
    int64_t now = clock.tv_sec * 1000 + clock.tv_nsec / 1'000'000;
    if (isOutermost || settledAt == kNever)
      settledAt = now;
    if (askedAt == kNever)
      askedAt = now;
    if (now - askedAt < kAskEveryMs ||
        (!isOutermost && now - settledAt < kPatienceMs))
      return false;
    askedAt = now;
    isAsking = true;
    int32_t answer = callback(context);
    isAsking = false;
    return answer != 0;
  }

private:
  static constexpr int64_t kNever = -1;
  /// Asking can be slow: Python has to take its interpreter lock.
  static constexpr int64_t kAskEveryMs = 50;
  static constexpr int64_t kPatienceMs = 2000;

  int64_t askedAt = kNever;
  int64_t settledAt = kNever;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_INTERRUPT_H
