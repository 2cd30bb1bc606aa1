// The order of the scheduler's passes.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_STEPS_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_STEPS_H

#include "Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace halocline::stencil {

enum class Step : uint8_t {
  InferDomains,
  Materialise,
  Fuse, ///< May be left out.
  AssignStorage,
  PlaceStages,
  UpdateInPlace, ///< May be left out.
  GuardReads,
  OutlineKernels,
};

/// Calls `rewrite` on each function that has not had `step`, erases the numbers
/// that are then unused, and notes the step in `stencil.after`. It refuses a
/// function that lacks an earlier step.
mlir::LogicalResult
runStep(mlir::ModuleOp module, Step step,
        llvm::function_ref<mlir::LogicalResult(mlir::func::FuncOp)> rewrite);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_STEPS_H
