// Copies between arrays on any devices.

#ifndef HALOCLINE_RUNTIME_COPYARRAY_H
#define HALOCLINE_RUNTIME_COPYARRAY_H

#include "Runtime/Array.h"

namespace halocline {

/// Checks both arrays, copies after the work on `stream`, and waits. They may
/// overlap: the source is then read whole first.
void copyArray(Array to, Array from, void *stream);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_COPYARRAY_H
