// Decides where a plan's ranks exchange which fields.

#ifndef HALOCLINE_TRANSFORMS_DISTRIBUTE_EXCHANGES_H
#define HALOCLINE_TRANSFORMS_DISTRIBUTE_EXCHANGES_H

#include "Transforms/Distribute/Splitting.h"
#include "llvm/ADT/MapVector.h"

namespace halocline {

/// The fields of one exchange, each with the fill that asks for it. A field
/// with none only has its copies brought up to date.
using Exchange = llvm::MapVector<mlir::Value, stencil::FillHaloOp>;

/// Each exchange, by the operation that it comes before.
using Exchanges = llvm::DenseMap<mlir::Operation *, Exchange>;

/// Whether other ranks must hear of `fill`.
bool needsExchange(stencil::FillHaloOp fill);

Exchanges placeExchanges(mlir::func::FuncOp plan);

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_DISTRIBUTE_EXCHANGES_H
