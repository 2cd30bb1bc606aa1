// Gives each solve the derivative of its exact solution.
//
// With the solution y held fixed, that is the derivative of the correction
// A^-1 (b - A y). So the unknown gets the value of y, like that correction.
// Nothing needs the correction's value, and its solve is a symmetric linear
// map, so it runs only on a tangent or a cotangent. The checks see it as they
// do any other statement.

#include "Transforms/Solve/Linearise.h"

#include "Transforms/Solve/SolveWriter.h"
#include "dialect/Derive.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

#include <cmath>

using namespace mlir;
using namespace halocline::stencil;
using namespace mlir::arith;

namespace {
class Linearisation : SolveWriter {
public:
  explicit Linearisation(SolveOp solve) : SolveWriter(solve) {}
  void run();

private:
  Value copy(Value field, const Twine &role);
  Value scrambled();
  Value imageOf(Value value, const Twine &role);
  void findNullSpace();
  Value meanInNullSpace(Value value);
  Value project(Value value);
  Value vouchFor(Value solution, Value rhs, Value ownResidual);
  Value ifExact(Value value, Value otherwise = {});
  Value withImagesOfFold(Value value);
  Value subtract(Value left, Value right) {
    return map({left, right},
               [&](ValueRange at) { return make<SubFOp>(at[0], at[1]); });
  }

  /// The solve of the correction.
  SolveOp second;
  /// Where the operator's row is not zero. Of a member: how many such points
  /// there are, and whether the operator takes constants to zero.
  Value isLive, count, ignoresMean;
  /// Of a member. It is false if `b` is 0 but the first guess or the rules'
  /// data are not. The solution is then 0 despite those, and moves with `b`
  /// alone.
  Value isExact;
};
} // namespace

/// A local field with the cells of `field` that no fill writes.
Value Linearisation::copy(Value field, const Twine &role) {
  auto own = cast<FieldType>(field.getType());
  Value local = ZerosLikeOp::create(
      builder, own, field, builder.getStringAttr(nameOf(field) + role));
  PerAxis<SmallVector<Value, 2>> bounds;
  for (const Dimension &each : own.getDimensions()) {
    Value low = integer(filledWidth(each, 0) - each.halo[0]);
    Value end = make<EndOp>(static_cast<Axis>(each.axis));
    bounds[each.axis] = {
        low, make<AddIOp>(end, integer(each.halo[1] - filledWidth(each, 1)))};
  }
  StoreOp::create(builder, load(field), local, bounds[0], bounds[1], bounds[2],
                  bounds[3]);
  return local;
}

/// Numbers of a size from 1 to 2 that follow no pattern, with the signs of a
/// chequerboard. The terms of a diffusion's row then all have one sign, and
/// those of another cancel only by a rare chance.
Value Linearisation::scrambled() {
  Value hash = integer(1), parity = integer(0);
  for (int axis : kSpaceAxes) {
    if (!type.find(axis))
      continue;
    Value index = make<IndexOp>(static_cast<Axis>(axis));
    parity = make<AddIOp>(parity, index);
    hash = make<AddIOp>(hash, index);
    hash = make<MulIOp>(hash, integer(0x2545F4914F6CDD1D));
    hash = make<XOrIOp>(hash, make<ShRUIOp>(hash, integer(29)));
  }
  Value digits = make<TruncIOp>(Type(builder.getI32Type()),
                                make<ShRUIOp>(hash, integer(34)));
  Value size = make<SIToFPOp>(real, digits);
  size = make<MulFOp>(size, number(0x1p-30, real));
  size = make<AddFOp>(size, number(1, real));
  parity = make<AndIOp>(parity, integer(1));
  Value isEven = make<CmpIOp>(CmpIPredicate::eq, parity, integer(0));
  return make<SelectOp>(isEven, size, make<NegFOp>(size));
}

/// The size of what the operator makes of `value`, at each point.
Value Linearisation::imageOf(Value value, const Twine &role) {
  Value field = addField(role), image = addField(role + ".image");
  store(onUnknowns(value), field);
  fillWithZeroData(field);
  store(onUnknowns(LinearMap(second.getProduct()).applyTo(builder, field)),
        image);
  return map({load(image)},
             [&](ValueRange at) { return make<math::AbsFOp>(at[0]); });
}

/// Conjugate gradients need a right-hand side with no part in the null space,
/// but a cotangent may have one. Land and a closed basin's mean are found.
void Linearisation::findNullSpace() {
  Value rough =
      imageOf(map({}, [&](ValueRange) { return scrambled(); }), "probe");
  Value flat =
      imageOf(map({}, [&](ValueRange) { return number(1, real); }), "ones");
  isLive = map({rough}, [&](ValueRange at) { return isNotZero(at[0]); });
  count = overGrid(Reduction::Sum, map({isLive}, [&](ValueRange at) {
                     return make<UIToFPOp>(real, at[0]);
                   }));
  Value largest = overGrid(Reduction::Max, rough);
  ignoresMean =
      map({overGrid(Reduction::Max, flat), largest}, [&](ValueRange at) {
        Value rounding = number(real.isF64() ? 0x1p-51 : 0x1p-22, real);
        return make<CmpFOp>(CmpFPredicate::OLE, at[0],
                            make<MulFOp>(rounding, at[1]));
      });
}

/// The mean of `value` over the live points if the operator ignores it, or 0.
Value Linearisation::meanInNullSpace(Value value) {
  Value live = map({isLive, value}, [&](ValueRange at) {
    return make<SelectOp>(at[0], at[1], number(0, real));
  });
  return map({ignoresMean, overGrid(Reduction::Sum, live), count},
             [&](ValueRange at) {
               Value mean = make<DivFOp>(at[1], at[2]);
               return make<SelectOp>(at[0], mean, number(0, real));
             });
}

Value Linearisation::project(Value value) {
  Value rest = subtract(value, meanInNullSpace(value));
  return map({isLive, rest}, [&](ValueRange at) {
    return make<SelectOp>(at[0], at[1], number(0, real));
  });
}

/// The second solve's `solution`, or NaN where nobody could tell that it has
/// failed: `rhs` is not finite, or it lacks half the digits that the program's
/// own solve has reached.
Value Linearisation::vouchFor(Value solution, Value rhs, Value ownResidual) {
  Value tolerance = solve.getTolerance(), residual = second.getResidual();
  Value hasFailed =
      make<AndIOp>(make<CmpFOp>(CmpFPredicate::OLT, ownResidual, tolerance),
                   make<CmpFOp>(CmpFPredicate::OGT,
                                make<MulFOp>(residual, residual), tolerance));
  return map({solution, largestOf(rhs)}, [&](ValueRange at) {
    Value isWild =
        make<CmpFOp>(CmpFPredicate::UEQ, at[1], number(INFINITY, real));
    return make<SelectOp>(make<OrIOp>(hasFailed, isWild), number(NAN, real),
                          at[0]);
  });
}

/// `value` in the members whose solution is exact; by default 0 elsewhere.
Value Linearisation::ifExact(Value value, Value otherwise) {
  if (!otherwise)
    otherwise = map({}, [&](ValueRange) { return number(0, real); });
  return map({isExact, value, otherwise}, [&](ValueRange at) {
    return make<SelectOp>(at[0], at[1], at[2]);
  });
}

/// Half of a folded row is no unknown, but moves with the other half.
Value Linearisation::withImagesOfFold(Value value) {
  const Dimension *rows = type.find(1);
  if (!rows || (rows->rule[1] != Rule::FoldU && rows->rule[1] != Rule::FoldF))
    return value;
  Value field = addField("folded"), bare = addField("bare");
  store(value, field);
  store(value, bare);
  FillHaloOp::create(builder, field, solve.getData());
  fillWithZeroData(bare);
  return ifExact(load(field), load(bare));
}

void Linearisation::run() {
  // What the regions write stays as the program's own solve leaves it.
  IRMapping copies;
  for (Value field : fieldsWrittenBy(solve))
    if (field != x && !copies.contains(field) &&
        !solve->isAncestor(field.getParentBlock()->getParentOp()))
      copies.map(field, copy(field, ".copy"));
  Value y = copy(x, ""), fixed = copy(x, ".solution");
  FillHaloOp::create(builder, x, solve.getData());
  Value first = load(x);
  solve.getFieldMutable().set(y);

  builder.setInsertionPointAfter(solve);
  Value residual = solve.getResidual();
  auto stopped = StopGradientOp::create(builder, f64, residual, Value());
  residual.replaceAllUsesExcept(stopped.getResult(), stopped.getOperation());
  Value solution = map({load(y)}, [&](ValueRange at) {
    return make<StopGradientOp>(real, at[0], Value());
  });
  second = cast<SolveOp>(solve->clone(copies));
  findNullSpace();

  store(solution, fixed);
  FillHaloOp::create(builder, fixed, solve.getData());
  Value image = LinearMap(second.getProduct()).applyTo(builder, fixed);
  Value correction = addField("correction");
  store(onUnknowns(solve.getRhs()), correction);
  Value rest = map({first, onUnknowns(image)}, [&](ValueRange at) {
    return make<AddFOp>(make<math::AbsFOp>(at[0]), make<math::AbsFOp>(at[1]));
  });
  isExact = map(
      {isAboveZero(largestOf(load(correction))), isAboveZero(largestOf(rest))},
      [&](ValueRange at) {
        return make<OrIOp>(at[0], make<XOrIOp>(at[1], integer(1, 1)));
      });
  first = ifExact(first);
  store(onUnknowns(subtract(load(correction), ifExact(image))), correction);
  store(project(load(correction)), correction);
  {
    Value zero = integer(0), one = integer(1);
    auto once = scf::ForOp::create(builder, zero, one, one);
    once->setAttr(kSelfAdjointAttr, builder.getUnitAttr());
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(once.getBody());
    Value unknown = addField("adjoint");
    second.getFieldMutable().set(unknown);
    second.getRhsMutable().set(load(correction));
    second.getDataMutable().assign(zeroDataOf(builder, solve));
    builder.insert(second);
    store(vouchFor(load(unknown), second.getRhs(), stopped), correction);
  }

  // In the null space, the solution keeps the first guess.
  Value moved = load(correction);
  Value kept = meanInNullSpace(subtract(first, moved));
  Value like = map({isLive, moved, kept, first}, [&](ValueRange at) {
    return make<SelectOp>(at[0], make<AddFOp>(at[1], at[2]), at[3]);
  });
  store(map({solution, withImagesOfFold(like)},
            [&](ValueRange at) {
              return make<StopGradientOp>(real, at[0], at[1]);
            }),
        x);
}

LogicalResult halocline::stencil::lineariseSolves(func::FuncOp function) {
  SmallVector<SolveOp> solves;
  function.walk([&](SolveOp solve) { solves.push_back(solve); });
  for (SolveOp solve : solves) {
    if (failed(prepareMaps(solve)))
      return failure();
    Linearisation(solve).run();
  }
  return success();
}
