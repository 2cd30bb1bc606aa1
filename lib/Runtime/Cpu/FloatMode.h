// Gives kernels the default floating-point mode, whatever the host has set.

#ifndef HALOCLINE_RUNTIME_CPU_FLOATMODE_H
#define HALOCLINE_RUNTIME_CPU_FLOATMODE_H

#include <xmmintrin.h>

namespace halocline::cpu {

/// Rounding to nearest, no flushing and no traps, for as long as this lives.
/// Flushing would change the bits, and a trap could fire on the branch of a
/// `where` that is not taken.
class DefaultFloatMode {
public:
  DefaultFloatMode() { _mm_setcsr(_MM_MASK_MASK); }
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  ~DefaultFloatMode() { _mm_setcsr(saved); }

private:
  unsigned saved = _mm_getcsr();
};

} // namespace halocline::cpu

#endif // HALOCLINE_RUNTIME_CPU_FLOATMODE_H
