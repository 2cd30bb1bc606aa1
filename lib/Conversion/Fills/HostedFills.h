// Lowers the fills that a GPU kernel does beside its own work.

#ifndef HALOCLINE_CONVERSION_FILLS_HOSTEDFILLS_H
#define HALOCLINE_CONVERSION_FILLS_HOSTEDFILLS_H

#include "Conversion/Loops/PointEmitter.h"

namespace halocline {

/// Reports a kernel that is not as `stencil-host-fills` leaves it. This and the
/// next two do nothing for a kernel without fills.
mlir::LogicalResult verifyHostedFills(stencil::KernelOp kernel, bool forGpu);

/// Before the kernel's loops are made: has each read of a filled field give
/// what the fill leaves there, from cells that the fill does not write.
void readThroughRules(KernelLowering &lowering);

/// When the function is complete: has its first threads fill the halos.
void emitHostedFills(KernelLowering &lowering);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_FILLS_HOSTEDFILLS_H
