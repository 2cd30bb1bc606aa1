// Divides a CPU kernel of fills into a kernel for each field.

#ifndef HALOCLINE_CONVERSION_FILLS_SPLITFILLS_H
#define HALOCLINE_CONVERSION_FILLS_SPLITFILLS_H

#include "dialect/Stencil.h"

namespace halocline {

struct FillPart {
  /// It is in no block.
  mlir::OwningOpRef<stencil::KernelOp> kernel;
  /// For each of its arguments, the number that the whole kernel gives it.
  llvm::SmallVector<int32_t> operands;
};

/// Running the parts in turn on a box does what `kernel` does, and each has its
/// geometry. A model's launches fill a few kinds of field in many groupings, so
/// most parts are equal. Empty unless `kernel` holds several sound fills.
llvm::SmallVector<FillPart> splitFills(stencil::KernelOp kernel);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_FILLS_SPLITFILLS_H
