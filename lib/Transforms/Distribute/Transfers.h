// Writes the start of an exchange, with the kernels that pack and unpack it.

#ifndef HALOCLINE_TRANSFORMS_DISTRIBUTE_TRANSFERS_H
#define HALOCLINE_TRANSFORMS_DISTRIBUTE_TRANSFERS_H

#include "Transforms/KernelLibrary.h"

namespace halocline {

/// With a sign each, so many fields fit a kernel's 4 KiB of parameters.
inline constexpr size_t kMostTransferred = 240;

/// A field, and the fill whose rules the exchange applies to it, if any.
using Transferred = std::pair<mlir::Value, stencil::FillHaloOp>;

/// Whether there is a fill, and its exchange crosses a fold.
bool folds(stencil::FillHaloOp fill);

/// `fields` has the filled ones first.
stencil::ExchangeStartOp startExchange(mlir::ImplicitLocOpBuilder &builder,
                                       KernelLibrary &kernels,
                                       llvm::ArrayRef<Transferred> fields);

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_DISTRIBUTE_TRANSFERS_H
