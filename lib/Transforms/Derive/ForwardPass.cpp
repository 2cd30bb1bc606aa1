// Forward mode: a function's arguments and results, around its tangents.

#include "Transforms/Check/Checks.h"
#include "Transforms/Derive/Tangents.h"
#include "Transforms/Passes.h"
#include "Transforms/Solve/LinearMap.h"
#include "Transforms/Solve/Linearise.h"
#include "dialect/Control.h"
#include "dialect/Derive.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/Support/FormatVariadic.h"

namespace halocline {
#define GEN_PASS_DEF_FORWARDPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;

/// Whether the two differ in nothing but their strides.
static bool areAlike(Type left, Type right) {
  auto one = dyn_cast<FieldType>(left), other = dyn_cast<FieldType>(right);
  if (!one || !other)
    return left == right;
  return one.getStoredType() == other.getStoredType() &&
         llvm::equal(one.getDimensions(), other.getDimensions(),
                     [](Dimension own, const Dimension &given) {
                       own.stride = given.stride;
                       own.rank = given.rank;
                       return own == given;
                     });
}

static void requireEqualSizes(ImplicitLocOpBuilder &builder, Value field,
                              Value tangent) {
  for (const Dimension &dimension :
       cast<FieldType>(field.getType()).getDimensions()) {
    if (dimension.extent != kUnknown)
      continue;
    SmallVector<Value> extents;
    for (Value each : {tangent, field})
      extents.push_back(ExtentOp::create(builder, builder.getI64Type(), each,
                                         static_cast<Axis>(dimension.axis)));
    std::string before = "the tangent '" + nameOf(tangent) + "' has ";
    std::string between =
        llvm::formatv(" interior points along {0}, but '{1}' has ",
                      axisName(dimension.axis), nameOf(field));
    RequireOp::create(builder,
                      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                            extents[0], extents[1]),
                      builder.getStrArrayAttr({before, between, ""}), extents);
  }
}

/// Takes the `stencil.tangent_of` off the arguments.
static FailureOr<TangentMap> readTangents(ImplicitLocOpBuilder &builder,
                                          func::FuncOp function) {
  TangentMap tangents;
  for (BlockArgument tangent : function.getArguments()) {
    unsigned own = tangent.getArgNumber();
    Attribute given = function.removeArgAttr(own, kTangentOfAttr);
    if (!given)
      continue;
    auto error = [&] {
      return emitError(function.getLoc())
             << "the tangent '" << nameOf(tangent) << "' ";
    };
    auto number = dyn_cast<IntegerAttr>(given);
    if (!number || number.getType().isInteger(1) || number.getValue().uge(own))
      return error() << "needs the position of an earlier argument as its "
                     << kTangentOfAttr << ", not " << given;
    unsigned position = number.getValue().getZExtValue();
    if (auto same =
            function.getArgAttrOfType<IntegerAttr>(position, kSameAsAttr))
      position = same.getValue().getZExtValue();
    Value value = function.getArgument(position);
    if (!isa<FloatType>(elementTypeOf(value.getType())))
      return error() << "is that of '" << nameOf(value)
                     << "', which holds no floats";
    if (!areAlike(value.getType(), tangent.getType()) ||
        bool(function.getArgAttr(own, kWholeAttr)) !=
            bool(function.getArgAttr(position, kWholeAttr)))
      return error() << "may differ from '" << nameOf(value)
                     << "' only in its strides";
    bool isField = isa<FieldType>(value.getType());
    if (isField && (function.getArgAttr(own, kSameAsAttr) ||
                    llvm::any_of(tangent.getUsers(), [](Operation *user) {
                      return !isa<ExtentOp>(user);
                    })))
      return error() << "needs a field of its own, which the body does not use";
    if (!tangents.try_emplace(value, tangent).second)
      return error() << "is the second that '" << nameOf(value) << "' has";
    if (isField)
      requireEqualSizes(builder, value, tangent);
  }
  return tangents;
}

/// A local field like `model`, which begins with `contents` and fresh halos.
static Value addInitialised(ImplicitLocOpBuilder &builder, Value model,
                            const Twine &name, Value contents) {
  Value local = ZerosLikeOp::create(builder, model.getType(), model,
                                    builder.getStringAttr(name));
  PerAxis<SmallVector<Value, 2>> bounds;
  for (const Dimension &each :
       cast<FieldType>(model.getType()).getDimensions()) {
    if (!each.halo[0] && !each.halo[1])
      continue;
    Value low = arith::ConstantIntOp::create(builder, -each.halo[0], 64);
    Value end = EndOp::create(builder, static_cast<Axis>(each.axis));
    Value beyond = arith::ConstantIntOp::create(builder, each.halo[1], 64);
    bounds[each.axis] = {low, arith::AddIOp::create(builder, end, beyond)};
  }
  StoreOp::create(builder, contents, local, bounds[0], bounds[1], bounds[2],
                  bounds[3])
      ->setAttr(kInitialAttr, builder.getUnitAttr());
  return local;
}

/// Makes the statements from the builder's place on work on a copy of `field`.
static void workOnCopy(ImplicitLocOpBuilder &builder, Value field) {
  Operation *first = &*builder.getInsertionPoint();
  Value copy =
      addInitialised(builder, field, nameOf(field), loadField(builder, field));
  field.replaceUsesWithIf(copy, [&](OpOperand &use) {
    return !first->getBlock()
                ->findAncestorOpInBlock(*use.getOwner())
                ->isBeforeInBlock(first);
  });
}

static void returnTangents(func::FuncOp function, const TangentMap &tangents) {
  Operation *last = function.front().getTerminator();
  ImplicitLocOpBuilder builder(last->getLoc(), last);
  for (Value result : llvm::to_vector_of<Value>(last->getOperands())) {
    if (!isa<FloatType>(result.getType()))
      continue;
    Value tangent = tangents.lookup(result);
    last->insertOperands(last->getNumOperands(),
                         tangent ? tangent
                                 : floatConstant(builder, result.getType(), 0));
    (void)function.insertResult(function.getNumResults(), result.getType(), {});
  }
}

static LogicalResult differentiate(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return checkLegality(function);
  if (function->hasAttr(kReverseAttr) || function->hasAttr(kAfterAttr) ||
      function->hasAttr(kPlanAttr) || function->hasAttr(kCheckedAttr))
    return emitError(function.getLoc())
           << "'" << function.getName() << "' has " << kForwardAttr
           << ", so it must be a program as it was written, without "
           << kReverseAttr;
  // Only the scheduler may give values their axes and boxes.
  if (function
          .walk([](Operation *op) {
            return WalkResult(
                failure(llvm::any_of(op->getResultTypes(), [](Type type) {
                  return isa<TempType>(type) &&
                         cast<TempType>(type).isInferred();
                })));
          })
          .wasInterrupted())
    return checkLegality(function);
  if (failed(mergeSameArguments(function)))
    return failure();
  function->removeAttr(kForwardAttr);
  makeFailuresFatal(function);
  bool keeps = bool(function->removeAttr(kKeepsAttr));
  DenseSet<Value> written(llvm::from_range, fieldsWrittenBy(function));

  // What comes first goes before this, since the body's own may be replaced.
  ImplicitLocOpBuilder builder(function.getLoc(), function.getContext());
  builder.setInsertionPointToStart(&function.front());
  Operation *start = arith::ConstantIntOp::create(builder, 0, 64);
  builder.setInsertionPoint(start);
  FailureOr<TangentMap> tangents = readTangents(builder, function);
  if (failed(tangents) || failed(lineariseSolves(function)))
    return failure();
  DenseSet<Value> active = findActive(function, *tangents);

  for (Value field : function.getArguments())
    if (active.contains(field) && !tangents->contains(field))
      (*tangents)[field] =
          addInitialised(builder, field, "the tangent of " + nameOf(field),
                         zeroValue(builder, elementTypeOf(field.getType())));
  if (failed(writeTangents(function, active, *tangents)))
    return failure();
  returnTangents(function, *tangents);
  for (Value field : function.getArguments())
    if (keeps && written.contains(field))
      workOnCopy(builder, field);
  start->erase();
  return success();
}

namespace {
struct ForwardPass : halocline::impl::ForwardPassBase<ForwardPass> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function->hasAttr(kForwardAttr) && failed(differentiate(function)))
        return signalPassFailure();
  }
};
} // namespace
