// The passes from stencil programs to plans and kernels.

#ifndef HALOCLINE_TRANSFORMS_PASSES_H
#define HALOCLINE_TRANSFORMS_PASSES_H

#include "dialect/Stencil.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace halocline {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "Transforms/Passes.h.inc"

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_PASSES_H
