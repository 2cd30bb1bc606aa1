// The passes from a stencil program to the LLVM dialect, in three stages.
#ifndef HALOCLINE_COMPILER_PIPELINE_H
#define HALOCLINE_COMPILER_PIPELINE_H

#include "Compiler/Options.h"

namespace mlir {
class OpPassManager;
} // namespace mlir

namespace halocline {

/// Checks each function, and turns it into a plan and kernels. Later stages
/// leave the plans as they are.
void addScheduleStage(mlir::OpPassManager &passes, const Options &options);

/// Turns each kernel into a function of flat parameters that holds the
/// target's loops.
void addLoopStage(mlir::OpPassManager &passes, const Options &options);

/// Takes the kernels to the LLVM and NVVM dialects.
void addLLVMStage(mlir::OpPassManager &passes, const Options &options);

/// Registers `stencil-to-cpu` and `stencil-to-nvvm`, which run all the stages.
void registerPipelines();

} // namespace halocline

#endif // HALOCLINE_COMPILER_PIPELINE_H
