// Refuses fills whose rules do not fit their fields.

#include "Transforms/Fills/FillChecks.h"

#include "dialect/HaloRules.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;
using llvm::formatv;

ArrayRef<int64_t> halocline::windowOf(Value field) {
  auto scratch = field.getDefiningOp<ScratchOp>();
  auto numbers = scratch
                     ? scratch->getAttrOfType<DenseI64ArrayAttr>(kWindowAttr)
                     : nullptr;
  return numbers && numbers.size() == 2 ? numbers.asArrayRef()
                                        : ArrayRef<int64_t>();
}

/// The argument that `field` is, or is a window on.
static Value argumentOf(Value field) {
  ArrayRef<int64_t> window = windowOf(field);
  if (window.empty())
    return field;
  auto plan = field.getDefiningOp()->getParentOfType<func::FuncOp>();
  return plan.getArgument(window.front());
}

Value halocline::interiorExtent(ImplicitLocOpBuilder &builder, Value field,
                                int axis) {
  field = argumentOf(field);
  int64_t extent = cast<FieldType>(field.getType()).find(axis)->extent;
  if (extent != kUnknown)
    return arith::ConstantIntOp::create(builder, extent, 64);
  return ExtentOp::create(builder, builder.getI64Type(), field,
                          static_cast<Axis>(axis));
}

/// A field has an address, and a stride and two bounds on each axis.
size_t halocline::countParameters(TypeRange operands) {
  size_t count = 0;
  for (Type type : operands) {
    auto field = dyn_cast<FieldType>(type);
    count += 1 + (field ? 3 * field.getDimensions().size() : 0);
  }
  return count;
}

namespace {
class FillChecker {
public:
  explicit FillChecker(FillHaloOp fill)
      : fill(fill), type(fill.getField().getType()),
        name(nameOf(argumentOf(fill.getField()))),
        builder(fill.getLoc(), fill) {
    isEmpty = arith::ConstantIntOp::create(builder, 0, 1);
    for (int axis : type.getOrder()) {
      extents[axis] = interiorExtent(builder, fill.getField(), axis);
      isEmpty = either(isEmpty, equal(extents[axis], number(0)));
    }
  }

  LogicalResult check() {
    for (const Dimension &dimension : type.getDimensions()) {
      if (failed(checkPoints(dimension)) ||
          (splitAxes(fill)[dimension.axis] && failed(checkShare(dimension))) ||
          (hasFold(dimension) && failed(checkFold(dimension))))
        return failure();
    }
    for (Value datum : llvm::SetVector<Value>(llvm::from_range, fill.getData()))
      if (isa<FieldType>(datum.getType()) && failed(checkData(datum)))
        return failure();
    return success();
  }

private:
  Value number(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 64);
  }
  Value equal(Value left, Value right) {
    return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, left,
                                               right);
  }
  Value either(Value left, Value right) {
    return builder.createOrFold<arith::OrIOp>(left, right);
  }

  /// An empty field is never refused, since filling it does nothing.
  LogicalResult require(Value condition, ArrayRef<std::string> text,
                        ArrayRef<Value> values) {
    condition = either(condition, isEmpty);
    if (matchPattern(condition, m_One()))
      return success();
    if (!matchPattern(condition, m_Zero())) {
      RequireOp::create(
          builder, condition,
          builder.getStrArrayAttr(llvm::to_vector_of<StringRef>(text)), values);
      return success();
    }
    InFlightDiagnostic error = emitError(fill.getLoc()) << text.front();
    for (auto [value, piece] : llvm::zip_equal(values, text.drop_front()))
      error << *getConstantIntValue(value) << piece;
    return error;
  }

  LogicalResult checkPoints(const Dimension &dimension) {
    int side = pointsNeeded(dimension, 1) > pointsNeeded(dimension, 0) ? 1 : 0;
    int64_t needed = pointsNeeded(dimension, side);
    char axis = axisName(dimension.axis);
    std::string need = formatv(
        "the {0} on the {1} side of '{2}' along {3} needs {4} interior points "
        "for a halo of {5}",
        side == 1 && hasFold(dimension) ? "fold" : "wall",
        side ? "high" : "low", name, axis, needed, dimension.halo[side]);
    if (needed < 2 && writesEdge(dimension, 0) && writesEdge(dimension, 1)) {
      needed = 2;
      need = formatv("the rules of '{0}' along {1} need 2 interior points, one "
                     "for each side",
                     name, axis);
    }
    if (needed < 2)
      return success();
    Value extent = extents[dimension.axis];
    return require(builder.createOrFold<arith::CmpIOp>(
                       arith::CmpIPredicate::sle, number(needed), extent),
                   {need + ", but the field has ", ""}, {extent});
  }

  /// A wall is mirrored from the cells of the rank that stands at it.
  LogicalResult checkShare(const Dimension &dimension) {
    auto share = ShareOp::create(builder, static_cast<Axis>(dimension.axis));
    Value extent = extents[dimension.axis];
    auto less = [&](Value left, Value right) {
      return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt,
                                                 left, right);
    };
    for (int side : kSides) {
      int64_t needed = pointsNeeded(dimension, side);
      if (needed < 2 || (side == 1 && hasFold(dimension)))
        continue;
      Value elsewhere = side ? less(share.getHigh(), extent)
                             : less(number(0), share.getLow());
      Value held =
          side ? builder.createOrFold<arith::SubIOp>(extent, share.getLow())
               : share.getHigh();
      if (failed(require(
              either(elsewhere, less(number(needed - 1), held)),
              {formatv("the wall on the {0} side of '{1}' along {2} needs {3} "
                       "interior points on one rank, but its share has ",
                       side ? "high" : "low", name, axisName(dimension.axis),
                       needed),
               "; use fewer ranks along that axis"},
              {held})))
        return failure();
    }
    return success();
  }

  LogicalResult checkFold(const Dimension &y) {
    auto refuse = [&] {
      return emitError(fill.getLoc()) << "the fold of '" << name << "' ";
    };
    if (y.rule[0] == Rule::Periodic)
      return refuse() << "needs a wall or no rule on the low side of y, but "
                         "that side is periodic";
    auto sign = dyn_cast<FieldType>(fill.getRuleData(1, 1).front().getType());
    if (sign && sign.getAxes().any())
      return refuse() << "takes one number as its sign, not a field along \""
                      << axisNames(sign.getAxes()) << "\"";
    const Dimension *x = type.find(0);
    if (!x)
      return success();
    for (int side : kSides)
      if (x->rule[side] != Rule::Periodic &&
          (x->rule[side] != Rule::None || x->halo[side] > 0))
        return refuse() << "needs x to be periodic, but its "
                        << (side ? "high" : "low") << " side has the rule '"
                        << ruleName(x->rule[side]) << "'";
    Value half =
        builder.createOrFold<arith::FloorDivSIOp>(extents[0], number(2));
    return require(
        equal(builder.createOrFold<arith::AddIOp>(half, half), extents[0]),
        {formatv("the fold of '{0}' needs an even number of points along x, "
                 "but the field has ",
                 name),
         ""},
        {extents[0]});
  }

  /// Data span the wall, give or take the extra point of a face field.
  LogicalResult checkData(Value datum) {
    for (const Dimension &own :
         cast<FieldType>(datum.getType()).getDimensions()) {
      Stagger at = type.find(own.axis)->at;
      Value given = interiorExtent(builder, datum, own.axis);
      Value wanted = extents[own.axis];
      Value excess = builder.createOrFold<arith::SubIOp>(given, wanted);
      Value fits = equal(excess, number(0));
      if (own.at != Stagger::Centre && own.axis != kBatchAxis)
        fits = either(fits, equal(excess, number(1)));
      if (own.at == Stagger::Centre && at == Stagger::Face) {
        Value hasPoints = builder.createOrFold<arith::CmpIOp>(
            arith::CmpIPredicate::slt, number(0), given);
        fits = either(fits, builder.createOrFold<arith::AndIOp>(
                                hasPoints, equal(excess, number(-1))));
      }
      if (failed(require(fits,
                         {formatv("the boundary data '{0}' has ",
                                  nameOf(argumentOf(datum))),
                          formatv(" points along {0}, but '{1}' has ",
                                  axisName(own.axis), name),
                          ""},
                         {given, wanted})))
        return failure();
    }
    return success();
  }

  FillHaloOp fill;
  FieldType type;
  std::string name;
  ImplicitLocOpBuilder builder;
  PerAxis<Value> extents;
  Value isEmpty;
};
} // namespace

LogicalResult halocline::checkFill(FillHaloOp fill) {
  return FillChecker(fill).check();
}
