// Makes a program's values 0 in the shares that no rank holds.
//
// A value that the scheduler stores is 0 there, since no rank writes it. One
// that it computes again at an offset would not be. With the masks, no result
// depends on that choice.

#include "Transforms/Check/Order.h"
#include "Transforms/Passes.h"
#include "dialect/Derive.h"
#include "dialect/Queries.h"

namespace halocline {
#define GEN_PASS_DEF_MASKHOLESPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

static bool isMap(Value value) {
  auto type = dyn_cast<TempType>(value.getType());
  return type && hasBothSplitAxes(type.getAxisSet());
}

/// An exchange gives such a field zeros for its copies of a hole.
static bool loadsSharedField(Value temp, func::FuncOp function) {
  auto load = temp.getDefiningOp<LoadOp>();
  return load && !function.getArgAttr(numberOf(load.getField()), kWholeAttr);
}

/// Whether `user` can tell what its operand is in a hole. The adjoint of a
/// store or a reduction can: it would hand a cotangent to the points there.
static bool seesHoles(Operation *user, bool isReversed) {
  if (auto access = dyn_cast<AccessOp>(user))
    return access.getOffset()[0] != 0 || access.getOffset()[1] != 0;
  if (isa<ReduceOp>(user))
    return isReversed && !isMap(user->getResult(0));
  return isReversed && isa<StoreOp>(user);
}

static SmallVector<Value> boxOf(Value temp) {
  Operation *producer = temp.getDefiningOp();
  AxisSet own = cast<TempType>(temp.getType()).getAxisSet(), given = own;
  if (auto reduce = dyn_cast<ReduceOp>(producer))
    given = reduce.getTemp().getType().getAxisSet();
  OperandRange bounds = producer->getOperands().take_back(2 * given.count());
  SmallVector<Value> box;
  for (int axis : kAxes) {
    if (own[axis])
      llvm::append_range(box, bounds.take_front(2));
    bounds = bounds.drop_front(given[axis] ? 2 : 0);
  }
  return box;
}

static void mask(Value temp) {
  ImplicitLocOpBuilder builder(temp.getLoc(), temp.getContext());
  builder.setInsertionPointAfterValue(temp);
  auto masked =
      ApplyOp::create(builder, TypeRange(temp.getType()), boxOf(temp));
  temp.replaceAllUsesWith(masked.getResult(0));
  builder.createBlock(&masked.getRegion());
  Type element = elementTypeOf(temp.getType());
  Value x = IndexOp::create(builder, static_cast<Axis>(0));
  Value y = IndexOp::create(builder, static_cast<Axis>(1));
  Value isHeld = HeldOp::create(builder, x, y);
  Value value = AccessOp::create(builder, element, temp,
                                 builder.getDenseI64ArrayAttr({0, 0, 0}));
  Value zero = arith::ConstantOp::create(builder, builder.getZeroAttr(element));
  value = arith::SelectOp::create(builder, isHeld, value, zero);
  YieldOp::create(builder, value);
}

/// Only the ranks near a point know whether it lies in a hole.
static LogicalResult checkIsNear(Operation *op) {
  bool isFar = isa<TakeOp>(op) && axisOf(op) < 2;
  if (auto lookup = dyn_cast<LookupOp>(op))
    isFar = llvm::any_of(lookup.getAxisList(), [](int a) { return a < 2; });
  if (!isFar || !isMap(op->getOperand(0)))
    return success();
  return emitError(op->getLoc())
         << "a grid with holes is split between ranks along x and y, so a take "
            "or a lookup along one cannot read a value that has both; give a "
            "table other axes, such as z and n";
}

static LogicalResult maskHoles(func::FuncOp function) {
  if (!hasBothSplitAxes(splitAxes(function)))
    return emitError(function.getLoc())
           << "'" << function.getName() << "' has " << kHolesAttr
           << ", which needs " << kSplitAttr << " = \"xy\"";
  bool isReversed = function->hasAttr(kReverseAttr);
  SmallVector<Value> seen;
  WalkResult walk = function.walk([&](Operation *op) -> WalkResult {
    for (Value result : op->getResults())
      if (isMap(result) && !loadsSharedField(result, function) &&
          llvm::any_of(result.getUsers(), [&](Operation *user) {
            return seesHoles(user, isReversed);
          }))
        seen.push_back(result);
    return checkIsNear(op);
  });
  if (walk.wasInterrupted())
    return failure();
  llvm::for_each(seen, mask);
  function->setAttr(kHolesAttr,
                    StringAttr::get(function.getContext(), kMasked));
  return success();
}

namespace {
struct MaskHoles : halocline::impl::MaskHolesPassBase<MaskHoles> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!awaitsMasks(function))
        continue;
      auto after = function->getAttrOfType<StringAttr>(kAfterAttr);
      if (!after || after != "infer-domains") {
        refuseOrder(function, getArgument(), "stencil-infer-domains");
        return signalPassFailure();
      }
      if (failed(maskHoles(function)))
        return signalPassFailure();
    }
  }
};
} // namespace
