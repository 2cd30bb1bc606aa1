// Unrolls the loops over the widths of halos.

#include "Conversion/Fills/LowerFill.h"
#include "Conversion/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/LoopUtils.h"

namespace halocline {
#define GEN_PASS_DEF_UNROLLHALOS
#include "Conversion/Passes.h.inc"
} // namespace halocline

using namespace mlir;

namespace {
struct UnrollHalos : halocline::impl::UnrollHalosBase<UnrollHalos> {
  void runOnOperation() override {
    SmallVector<affine::AffineForOp> loops;
    getOperation().walk([&](affine::AffineForOp loop) {
      if (loop->hasAttr(halocline::kHaloLoopAttr))
        loops.push_back(loop);
    });
    for (affine::AffineForOp loop : loops) {
      if (succeeded(affine::loopUnrollFull(loop)))
        continue;
      loop.emitOpError("over a halo needs a constant width above 0");
      return signalPassFailure();
    }
  }
};
} // namespace
