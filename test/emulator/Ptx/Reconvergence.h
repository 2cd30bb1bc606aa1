// Orders a kernel's blocks so that diverged lanes meet again.

#ifndef HALOCLINE_EMULATOR_PTX_RECONVERGENCE_H
#define HALOCLINE_EMULATOR_PTX_RECONVERGENCE_H

#include "Ptx/Program.h"

namespace halocline::emulator {

/// Sets `rank` and `startsBlock`. A block ranks below all that follow it, back
/// edges aside, and a whole loop below its exits. Running the lowest rank first
/// then joins paths where a GPU does, however the text lays the blocks out.
void rankBlocks(Kernel &kernel);

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_PTX_RECONVERGENCE_H
