// Expands floor, ceil, trunc and roundeven for CPUs that lack SSE4.1.
#include "Compiler/Passes.h"

#include "Conversion/Math/Formula.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace halocline {
#define GEN_PASS_DEF_EXPANDROUNDING
#include "Compiler/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::formula;

static Value expand(Operation *op) {
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  Num x(builder, op->getOperand(0));
  // From here up every number is an integer.
  double whole = std::ldexp(1, x.getFractionBits());
  Num size = abs(x);
  Num rounded = size + whole - whole;
  Num exact = size;
  if (isa<math::FloorOp, math::CeilOp>(op)) {
    rounded = copySign(rounded, x);
    exact = x;
  }
  if (isa<math::FloorOp, math::TruncOp>(op))
    rounded = select(rounded > exact, rounded - 1, rounded);
  if (isa<math::CeilOp>(op))
    rounded = select(rounded < exact, rounded + 1, rounded);
  return select(size < whole, copySign(rounded, x), x).getValue();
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
