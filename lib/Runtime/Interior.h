// Finds a field in an array whose halos are wider than the field's.

#ifndef HALOCLINE_RUNTIME_INTERIOR_H
#define HALOCLINE_RUNTIME_INTERIOR_H

#include "Runtime/Arguments.h"

namespace halocline {

/// The cells `low <= i < high` along the first `axes` of x, y and z, in the
/// caller's own indices.
struct Interior {
  int axes = 0;
  Triple low = {}, high = {};
  /// Whether another rank owns the face that follows the last cell.
  std::array<bool, kNumAxes> continues = {};
};

/// The part of `array` that is the argument at `index`: its interior and its
/// halos. `lower` holds the indices of the array's first element. An array that
/// is unfit in another way is given back as it is, for `setArray` to refuse.
Array cutToInterior(const Arguments &arguments, const Entry &entry,
                    int32_t index, Array array, const int64_t *lower,
                    const Interior &interior);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_INTERIOR_H
