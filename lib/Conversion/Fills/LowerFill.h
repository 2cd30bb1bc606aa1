// Lowers the kernels that fill and exchange halos to loops.

#ifndef HALOCLINE_CONVERSION_FILLS_LOWERFILL_H
#define HALOCLINE_CONVERSION_FILLS_LOWERFILL_H

#include "dialect/Queries.h"

namespace halocline {

/// Marks an `affine.for` over the width of a halo, for `stencil-unroll-halos`.
inline constexpr llvm::StringLiteral kHaloLoopAttr = "stencil.halo";

/// Whether the kernel's arguments after the filled field are its extents.
bool hasExtents(stencil::FillHaloOp fill);

/// Checks that of each fill.
mlir::LogicalResult verifyFills(stencil::KernelOp kernel);

/// Replaces the kernel by a function of flat parameters.
mlir::LogicalResult lowerFillKernel(stencil::KernelOp kernel, bool forGpu);

/// The same for the kernels that pack and unpack an exchange.
bool isTransferKernel(stencil::KernelOp kernel);
mlir::LogicalResult lowerTransferKernel(stencil::KernelOp kernel, bool forGpu);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_FILLS_LOWERFILL_H
