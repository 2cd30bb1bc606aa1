// Expands floor, ceil, trunc and roundeven for CPUs that lack SSE4.1.
#include "Compiler/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"

namespace halocline {
#define GEN_PASS_DEF_EXPANDROUNDING
#include "Compiler/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using Predicate = arith::CmpFPredicate;

static Value expand(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value x = op->getOperand(0);
  auto type = cast<FloatType>(getElementTypeOrSelf(x));
  APFloat unit = APFloat::getOne(type.getFloatSemantics());
  auto constant = [&](const APFloat &value) {
    return createScalarOrSplatConstant(b, b.getLoc(), x.getType(), value);
  };
  auto choose = [&](Value left, Predicate predicate, Value right, Value then,
                    Value otherwise) -> Value {
    Value holds = arith::CmpFOp::create(b, predicate, left, right);
    return arith::SelectOp::create(b, holds, then, otherwise);
  };
  Value one = constant(unit);
  // From here up every number is an integer.
  Value whole = constant(scalbn(unit, int(type.getFPMantissaWidth()) - 1,
                                APFloat::rmNearestTiesToEven));

  Value size = math::AbsFOp::create(b, x);
  Value shifted = arith::AddFOp::create(b, size, whole);
  Value rounded = arith::SubFOp::create(b, shifted, whole);
  Value exact = size;
  if (isa<math::FloorOp, math::CeilOp>(op)) {
    rounded = math::CopySignOp::create(b, rounded, x);
    exact = x;
  }
  if (isa<math::FloorOp, math::TruncOp>(op))
    rounded = choose(rounded, Predicate::OGT, exact,
                     arith::SubFOp::create(b, rounded, one), rounded);
  if (isa<math::CeilOp>(op))
    rounded = choose(rounded, Predicate::OLT, exact,
                     arith::AddFOp::create(b, rounded, one), rounded);
  rounded = math::CopySignOp::create(b, rounded, x);
  return choose(size, Predicate::OLT, whole, rounded, x);
}

namespace {
struct ExpandRounding : halocline::impl::ExpandRoundingBase<ExpandRounding> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (!isa<math::FloorOp, math::CeilOp, math::TruncOp, math::RoundEvenOp>(
              op))
        return;
      op->getResult(0).replaceAllUsesWith(expand(op));
      op->erase();
    });
  }
};
} // namespace
