// The passes that turn kernels into loops for a target; see Passes.td.

#ifndef HALOCLINE_CONVERSION_PASSES_H
#define HALOCLINE_CONVERSION_PASSES_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace halocline {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Conversion/Passes.h.inc"
} // namespace halocline

#endif // HALOCLINE_CONVERSION_PASSES_H
