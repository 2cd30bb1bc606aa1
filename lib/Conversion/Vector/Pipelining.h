// Overlaps the steps of a vector loop whose divisions wait for one another.

#ifndef HALOCLINE_CONVERSION_VECTOR_PIPELINING_H
#define HALOCLINE_CONVERSION_VECTOR_PIPELINING_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace halocline {

/// A pipelined loop has this many steps under way at once.
inline constexpr unsigned kPipelineDepth = 3;

/// Whether `body` divides by, or takes the root of, the result of another such
/// operation. That chain is longer than a processor looks ahead.
bool hasChainedDivisions(mlir::Block &body);

/// Cuts the body before its divisions, and runs each part on a different step.
/// The steps must be independent, and there must be `kPipelineDepth` or more.
void pipeline(mlir::scf::ForOp loop);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_VECTOR_PIPELINING_H
