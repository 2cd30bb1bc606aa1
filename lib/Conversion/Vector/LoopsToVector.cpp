// Turns the innermost parallel loops of CPU kernels into loops over vectors.

#include "Conversion/Passes.h"

#include "Conversion/Vector/Widener.h"
#include "dialect/Stencil.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace halocline {
#define GEN_PASS_DEF_CONVERTLOOPSTOVECTOR
#include "Conversion/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;

/// Loops with this much arithmetic for each access that goes lane by lane gain
/// from vectors all the same.
static constexpr int64_t kArithmeticPerLaneAccess = 3;

/// Puts `loop` in order, from `first` on.
static void makeScalar(scf::ParallelOp loop, Value first) {
  IRRewriter rewriter(loop);
  auto scalar =
      scf::ForOp::create(rewriter, loop.getLoc(), first,
                         loop.getUpperBound().front(), loop.getStep().front());
  rewriter.eraseOp(loop.getBody()->getTerminator());
  rewriter.inlineBlockBefore(loop.getBody(), scalar.getBody()->getTerminator(),
                             scalar.getInductionVar());
  rewriter.eraseOp(loop);
}

static void vectorise(scf::ParallelOp loop, unsigned bits) {
  std::optional<LaneShapes> shapes = LaneShapes::analyse(loop);
  if (!shapes)
    return;
  Value low = loop.getLowerBound().front();
  Value high = loop.getUpperBound().front();
  int64_t lanes = bits / shapes->elementBits;
  if (lanes < 2 || shapes->laneAccesses * kArithmeticPerLaneAccess >
                       shapes->arithmetic + shapes->wholeAccesses)
    return makeScalar(loop, low);

  ImplicitLocOpBuilder builder(loop.getLoc(), loop);
  Value count = arith::SubIOp::create(builder, high, low);
  count = arith::MaxSIOp::create(builder, count,
                                 arith::ConstantIndexOp::create(builder, 0));
  count = arith::AndIOp::create(
      builder, count, arith::ConstantIndexOp::create(builder, -lanes));
  Value rest = arith::AddIOp::create(builder, low, count);
  auto whole = scf::ForOp::create(
      builder, low, rest, arith::ConstantIndexOp::create(builder, lanes));
  builder.setInsertionPoint(whole.getBody()->getTerminator());
  emitLanes(builder, loop, *shapes, lanes, whole.getInductionVar());

  // A mask over separate lanes would be a branch for each.
  if (shapes->laneAccesses > 0)
    return makeScalar(loop, rest);
  builder.setInsertionPoint(loop);
  Value any =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::slt, rest, high);
  builder.setInsertionPoint(
      scf::IfOp::create(builder, any, /*withElseRegion=*/false).thenYield());
  emitLanes(builder, loop, *shapes, lanes, rest, high);
  loop.erase();
}

namespace {
struct ConvertLoopsToVector
    : halocline::impl::ConvertLoopsToVectorBase<ConvertLoopsToVector> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::isPowerOf2_32(bits) || bits < 64 || bits > 1024) {
      getOperation().emitError() << "vectors need a power of two from 64 to "
                                 << "1024 bits, not " << bits.getValue();
      return signalPassFailure();
    }
    getOperation().walk([&](scf::ParallelOp loop) { vectorise(loop, bits); });
  }
};
} // namespace
