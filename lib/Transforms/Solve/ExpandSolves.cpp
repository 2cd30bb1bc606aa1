// Writes each solve out as a loop of conjugate gradients.

#include "Transforms/Passes.h"
#include "Transforms/Solve/Linearise.h"
#include "Transforms/Solve/Members.h"
#include "Transforms/Solve/SolveWriter.h"
#include "dialect/Derive.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace halocline {
#define GEN_PASS_DEF_EXPANDSOLVESPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;
using namespace mlir::arith;

namespace {
class Expansion : SolveWriter {
public:
  explicit Expansion(SolveOp solve)
      : SolveWriter(solve), product(solve.getProduct()),
        preconditioner(solve.getPreconditioner()) {}
  void run();

private:
  Value dot(Value left, Value right);
  Value worst(Value field);

  Value powerOfTwoBelow(Value size);
  void begin();
  void measure(Value moved);
  void turn(Value next);
  Value precondition();
  Value advanced();
  void iterate();

  LinearMap product, preconditioner;
  /// The residual, the search direction and its image, in multiples of `unit`.
  Value r, p, q;
  /// Fields of a member: r.z, its ratio to the one before, the last step along
  /// `p`, the two results, and whether the member goes on.
  Value rho, beta, owed, count, residual, going;
  /// Values of a member. `unit` is near the largest right-hand side, so that no
  /// square leaves the range of floats. As a power of two, it changes no digit.
  Value unit, hasRhs, rhsSquared;
};
} // namespace

Value Expansion::dot(Value left, Value right) {
  return overGrid(Reduction::Sum, map({left, right}, [&](ValueRange at) {
                    return make<MulFOp>(resize(at[0], f64), resize(at[1], f64));
                  }));
}

/// The greatest number in a field of a member.
Value Expansion::worst(Value field) {
  Value value = load(field);
  if (type.find(kBatchAxis))
    value = make<ReduceOp>(Reduction::Max, value, StringAttr());
  return make<NumberOp>(elementTypeOf(field.getType()), value);
}

/// Both it and its reciprocal are normal numbers, whatever `size` is.
Value Expansion::powerOfTwoBelow(Value size) {
  unsigned bits = real.getIntOrFloatBitWidth();
  int64_t least = int64_t{1}
                  << (cast<FloatType>(real).getFPMantissaWidth() - 1);
  int64_t exponent = APInt::getSignedMaxValue(bits).getSExtValue() & -least;
  Value word = make<BitcastOp>(Type(builder.getIntegerType(bits)), size);
  word = make<AndIOp>(word, integer(exponent, bits));
  word = make<MaxSIOp>(word, integer(least, bits));
  word = make<MinSIOp>(word, integer(exponent - 2 * least, bits));
  return make<BitcastOp>(real, word);
}

/// Finds the residual of the first guess.
void Expansion::begin() {
  r = addField("residual");
  p = addField("direction");
  q = addField("image");
  rho = addField("product", f64);
  beta = addField("ratio", f64);
  owed = addField("step", real);
  count = addField("iterations", builder.getI64Type());
  residual = addField("norm", f64);
  going = addField("going", builder.getI1Type());

  // The store gives the right-hand side all of the unknown's axes.
  store(onUnknowns(solve.getRhs()), r);
  Value b = load(r);
  Value largest = largestOf(b);
  hasRhs = isAboveZero(largest);
  unit = map({largest}, [&](ValueRange at) { return powerOfTwoBelow(at[0]); });
  Value scale = map({unit}, [&](ValueRange at) {
    return make<DivFOp>(number(1, real), at[0]);
  });
  Value scaled = map({b, scale},
                     [&](ValueRange at) { return make<MulFOp>(at[0], at[1]); });
  rhsSquared = dot(scaled, scaled);

  FillHaloOp::create(builder, x, solve.getData());
  Value image = onUnknowns(product.applyTo(builder, x));
  store(map({b, image, scale, hasRhs},
            [&](ValueRange at) {
              Value rest = make<MulFOp>(make<SubFOp>(at[0], at[1]), at[2]);
              return make<SelectOp>(at[3], rest, number(0, real));
            }),
        r);
  measure(hasRhs);
}

/// Takes the norm of a new residual. Only members that have `moved` may go on,
/// and a NaN stops one.
void Expansion::measure(Value moved) {
  Value now = load(r);
  Value squared = dot(now, now);
  Value norm = map({squared, rhsSquared, hasRhs}, [&](ValueRange at) {
    Value ratio = make<math::SqrtOp>(make<DivFOp>(at[0], at[1]));
    return make<SelectOp>(at[2], ratio, number(0, f64));
  });
  // Here, a pointwise preconditioner shares the pass that made the residual.
  if (preconditioner.isIdentity())
    turn(squared);
  else if (preconditioner.isPointwise())
    turn(dot(now, precondition()));
  store(norm, residual);
  store(map({norm, moved},
            [&](ValueRange at) {
              Value isLarge = make<CmpFOp>(CmpFPredicate::OGT, at[0],
                                           Value(solve.getTolerance()));
              return make<AndIOp>(isLarge, at[1]);
            }),
        going);
}

/// Gives z, the preconditioned residual.
Value Expansion::precondition() {
  if (preconditioner.readsAround())
    fillWithZeroData(r);
  return onUnknowns(preconditioner.applyTo(builder, r));
}

/// Takes a new r.z, which says how much of the old direction to keep.
void Expansion::turn(Value next) {
  store(map({next, load(rho)},
            [&](ValueRange at) {
              return make<SelectOp>(isNotZero(at[1]),
                                    make<DivFOp>(at[0], at[1]), number(0, f64));
            }),
        beta);
  store(next, rho);
}

/// The unknown, with the step that it is owed. It takes that step an iteration
/// late, in the pass that reads the direction anyway.
Value Expansion::advanced() {
  return map({load(x), load(owed), load(p)}, [&](ValueRange at) {
    Value moved = make<AddFOp>(at[0], make<MulFOp>(at[1], at[2]));
    return make<SelectOp>(isNotZero(at[1]), moved, at[0]);
  });
}

void Expansion::iterate() {
  BreakIfOp::create(builder, make<XOrIOp>(worst(going), integer(1, 1)));
  Value z = precondition();
  if (!preconditioner.isPointwise())
    turn(dot(load(r), z));
  store(advanced(), x);
  store(map({z, load(beta), load(p)},
            [&](ValueRange at) {
              return make<AddFOp>(at[0],
                                  make<MulFOp>(resize(at[1], real), at[2]));
            }),
        p);
  fillWithZeroData(p);
  store(onUnknowns(product.applyTo(builder, p)), q);
  Value curvature = dot(load(p), load(q));

  // A direction that the operator or the preconditioner takes to 0 is the end.
  Value moves = map({load(going), load(rho), curvature}, [&](ValueRange at) {
    return make<AndIOp>(at[0],
                        make<AndIOp>(isNotZero(at[1]), isNotZero(at[2])));
  });
  Value alpha = map({moves, load(rho), curvature}, [&](ValueRange at) {
    return make<SelectOp>(at[0], make<DivFOp>(at[1], at[2]), number(0, f64));
  });
  store(map({alpha, unit},
            [&](ValueRange at) {
              return resize(make<MulFOp>(at[0], resize(at[1], f64)), real);
            }),
        owed);
  store(map({moves, load(r), alpha, load(q)},
            [&](ValueRange at) {
              Value change = make<MulFOp>(resize(at[2], real), at[3]);
              return make<SelectOp>(at[0], make<SubFOp>(at[1], change), at[1]);
            }),
        r);
  store(map({load(count), moves},
            [&](ValueRange at) {
              return make<AddIOp>(at[0], make<ExtUIOp>(at[0].getType(), at[1]));
            }),
        count);
  measure(moves);
}

void Expansion::run() {
  begin();
  auto loop =
      scf::ForOp::create(builder, integer(0), solve.getLimit(), integer(1));
  builder.setInsertionPointToStart(loop.getBody());
  iterate();
  builder.setInsertionPoint(solve);
  store(map({hasRhs, advanced()},
            [&](ValueRange at) {
              return make<SelectOp>(at[0], at[1], number(0, real));
            }),
        x);
  // An empty batch has no greatest.
  solve->replaceAllUsesWith(
      ValueRange{make<MaxSIOp>(worst(count), integer(0)),
                 make<MaximumFOp>(worst(residual), number(0, f64))});
  solve.erase();
}

namespace {
struct ExpandSolvesPass
    : halocline::impl::ExpandSolvesPassBase<ExpandSolvesPass> {
  void runOnOperation() override {
    if (failed(checkMembersStayApart(getOperation())))
      return signalPassFailure();
    for (auto function : getOperation().getOps<func::FuncOp>())
      if (function->hasAttr(kReverseAttr) && failed(lineariseSolves(function)))
        return signalPassFailure();
    // A solve inside a region goes first, so the copies hold none.
    WalkResult walked = getOperation().walk([](SolveOp solve) {
      if (failed(prepareMaps(solve)))
        return WalkResult::interrupt();
      Expansion(solve).run();
      return WalkResult::advance();
    });
    if (walked.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
