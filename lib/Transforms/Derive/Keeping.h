// Chooses between keeping a value on a loop's tape and computing it again.

#ifndef HALOCLINE_TRANSFORMS_DERIVE_KEEPING_H
#define HALOCLINE_TRANSFORMS_DERIVE_KEEPING_H

#include "Transforms/Derive/Activity.h"

namespace halocline::stencil::reverse {

/// Gives each Rewind in `adjoint` the values that its loop's passes keep for
/// it, if that is quicker than to make them all from the state.
void keepValues(Program &program, const Activity &activity, Block &adjoint);

} // namespace halocline::stencil::reverse

#endif // HALOCLINE_TRANSFORMS_DERIVE_KEEPING_H
