// Lays out all the storage that the runtime owns for a call, in one block.

#ifndef HALOCLINE_RUNTIME_SCRATCHLAYOUT_H
#define HALOCLINE_RUNTIME_SCRATCHLAYOUT_H

#include "Runtime/Arguments.h"

namespace halocline {

/// Describes the scratch buffers in `frame` as parts of a block at `base`, and
/// returns the block's size. `base` is a multiple of 256. Empty arrays get a
/// part too, since a kernel may read them where it ignores the result.
int64_t layOutScratch(Frame &frame, const Arguments &arguments, uintptr_t base);

/// The results of `entry` fill this many bytes at the start of that block.
int64_t resultBytes(const Entry &entry);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_SCRATCHLAYOUT_H
