// How many configurations of a kernel there are for tuning to try.

#ifndef HALOCLINE_DIALECT_VARIANTS_H
#define HALOCLINE_DIALECT_VARIANTS_H

namespace halocline::stencil {

/// `stencil-configure` knows no more than these, its first choice included.
inline constexpr int kCpuVariants = 6, kGpuVariants = 9;

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_VARIANTS_H
