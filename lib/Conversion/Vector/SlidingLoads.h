// Replaces loads of neighbours along a row by shifts between registers.

#ifndef HALOCLINE_CONVERSION_VECTOR_SLIDINGLOADS_H
#define HALOCLINE_CONVERSION_VECTOR_SLIDINGLOADS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace halocline {

/// Where a step loads one row at `fewestOffsets` or more, leaves only the
/// furthest load, and takes the others from it and from that of the step
/// before. The loop must have a step to run, and its vector loads must move on
/// by their own length. Returns whether any load slides.
bool slideLoads(mlir::scf::ForOp loop, size_t fewestOffsets);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_VECTOR_SLIDINGLOADS_H
