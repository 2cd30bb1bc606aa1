// Finds how many layers of copies each exchange must renew.

#ifndef HALOCLINE_TRANSFORMS_DISTRIBUTE_MARGINS_H
#define HALOCLINE_TRANSFORMS_DISTRIBUTE_MARGINS_H

#include "Transforms/Distribute/Exchanges.h"

namespace halocline {

/// By the operation that an exchange comes before, and by field.
using Margins =
    llvm::DenseMap<std::pair<mlir::Operation *, mlir::Value>, Layers>;

/// The layers that may be read before the field is next written or exchanged.
/// The caller may read all the halo that a last fill leaves in an argument.
Margins findMargins(mlir::func::FuncOp plan, const Exchanges &exchanges);

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_DISTRIBUTE_MARGINS_H
