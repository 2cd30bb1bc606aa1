// Divides the body and the stages of a CPU kernel among several loops along a
// row.

#ifndef HALOCLINE_CONVERSION_LOOPS_STRANDS_H
#define HALOCLINE_CONVERSION_LOOPS_STRANDS_H

#include "Conversion/Loops/PointEmitter.h"

namespace halocline {

/// Operations of one block, in an order in which they can run.
struct Strand {
  mlir::Block *block = nullptr;
  llvm::SmallVector<mlir::Operation *> ops;
  /// For a stage: the numbers of the results that they compute.
  llvm::SmallVector<unsigned> results = {};

  int64_t getCost() const;
};

/// A stage in at least one part, each with some of its results. The parts
/// repeat the little that they share.
llvm::SmallVector<Strand> splitStage(const KernelFacts &facts,
                                     stencil::StageOp stage);

/// All that varies with the point in the kernel's body.
Strand strandOfBody(const KernelFacts &facts);

/// The body in at least one part. The parts share only stages and fields that
/// are not written, so each may run over a row alone.
llvm::SmallVector<Strand> splitBody(const KernelFacts &facts);

/// Whether too many of a strand's fields start at like offsets in their pages
/// for it to run as one loop.
mlir::Value emitCrowdingTest(KernelLowering &lowering, const Strand &strand);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_LOOPS_STRANDS_H
