// Decides whether strided arrays share an element.

#ifndef HALOCLINE_RUNTIME_OVERLAP_H
#define HALOCLINE_RUNTIME_OVERLAP_H

#include "Runtime/Array.h"

namespace halocline {

/// The question is hard in general, so contrived strides may go undecided.
enum class Overlap { No, Yes, Undecided };

/// Both arrays are aligned to their elements.
Overlap findOverlap(const Array &a, const Array &b);

/// Whether two different subscripts of `array` name the same memory.
Overlap findSelfOverlap(const Array &array);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_OVERLAP_H
