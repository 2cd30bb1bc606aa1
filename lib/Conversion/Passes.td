// The passes that turn kernels into loops for a target.

#ifndef HALOCLINE_CONVERSION_PASSES_TD
#define HALOCLINE_CONVERSION_PASSES_TD

include "mlir/Pass/PassBase.td"

def ConvertLoopsToGpu : Pass<"convert-loops-to-gpu", "::mlir::ModuleOp"> {
  let summary = "Map the parallel loops of kernels to GPU blocks and threads";
  let description = [{
    Replaces `module @kernels` by a `gpu.module` of that name, and each of its
    functions by a `gpu.func` kernel whose `known_block_size` is the block of
    its geometry. A function holds one three-dimensional `scf.parallel` over
    the blocks with one over the threads inside; their counters become
    `gpu.block_id` and `gpu.thread_id`. All else is kept as it is. The pass
    neither tiles loops nor looks for parallelism.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect"];
}

#endif // HALOCLINE_CONVERSION_PASSES_TD
