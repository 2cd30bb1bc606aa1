// Moves a vector whose elements lie a few apart, in whole registers.

#ifndef HALOCLINE_CONVERSION_VECTOR_INTERLEAVED_H
#define HALOCLINE_CONVERSION_VECTOR_INTERLEAVED_H

#include "mlir/IR/Builders.h"

namespace halocline {

/// The elements `first + step * lane` of a flat memref. `mask` may be null.
/// Nothing before the first lane or after the last is touched, and only the
/// lanes themselves are written.
struct Interleaved {
  mlir::Value memory, first;
  int64_t step, lanes;
  mlir::Value mask;

  mlir::Value load(mlir::ImplicitLocOpBuilder &builder) const;
  void store(mlir::ImplicitLocOpBuilder &builder, mlir::Value numbers) const;
};

} // namespace halocline

#endif // HALOCLINE_CONVERSION_VECTOR_INTERLEAVED_H
