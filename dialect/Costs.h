// What an operation on numbers costs, in instructions, roughly.

#ifndef HALOCLINE_DIALECT_COSTS_H
#define HALOCLINE_DIALECT_COSTS_H

#include "mlir/IR/OperationSupport.h"
#include "llvm/ADT/StringSwitch.h"

namespace halocline::stencil {

inline constexpr int32_t kDivisionCost = 8;
inline constexpr int32_t kTranscendentalCost = 32;

inline int32_t costOf(mlir::OperationName name) {
  return llvm::StringSwitch<int32_t>(name.stripDialect())
      .Cases({"divf", "sqrt", "floordiv", "mod"}, kDivisionCost)
      .Cases({"absf", "absi", "floor", "ceil", "trunc", "roundeven", "copysign",
              "isnan", "isinf", "isfinite", "fma"},
             1)
      .Cases({"minimumf", "maximumf"}, 3)
      .Case("accumulate", 16)
      .Default(name.getDialectNamespace() == "math" ? kTranscendentalCost : 1);
}

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_COSTS_H
