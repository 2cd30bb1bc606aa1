// The sizes past which a program is refused.

#ifndef HALOCLINE_DIALECT_LIMITS_H
#define HALOCLINE_DIALECT_LIMITS_H

#include <cstdint>

namespace halocline::stencil::limits {

inline constexpr int64_t kHalo = 128;
inline constexpr int64_t kOffset = 1 << 20;
/// For static extents and strides, and the constants in bounds.
inline constexpr int64_t kSize = int64_t{1} << 48;
inline constexpr int64_t kArguments = 8192;
inline constexpr int64_t kOperations = 1'000'000;
inline constexpr int64_t kLoopDepth = 16;
/// The nesting of minima, maxima and products in a bound, and its terms.
inline constexpr unsigned kBoundDepth = 64;

} // namespace halocline::stencil::limits

#endif // HALOCLINE_DIALECT_LIMITS_H
