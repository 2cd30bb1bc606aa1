// Turns the innermost parallel loops of CPU kernels into loops over vectors.

#include "Conversion/Passes.h"

#include "Conversion/KernelFunction.h"
#include "Conversion/Vector/Widener.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Iterators.h"

namespace halocline {
#define GEN_PASS_DEF_CONVERTLOOPSTOVECTOR
#include "Conversion/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;

/// Loops with this much arithmetic for each access that goes lane by lane gain
/// from vectors all the same.
static constexpr int64_t kArithmeticPerLaneAccess = 3;

/// A shorter row does not repay the masked steps that would align its stores.
static constexpr int64_t kAlignedLength = 128;
/// Up to this size, a step takes two registers of lanes: that hides latency and
/// fills a cache line. A larger body would only take longer to compile.
static constexpr int64_t kMostDoubled = 160;

namespace {
/// Iterations, counted from the first of the loop.
struct Span {
  Value from, to;
};

/// Replaces one loop by a loop over whole vectors, and one over what is left
/// before and after those.
class VectorLoop {
public:
  VectorLoop(scf::ParallelOp loop, const LaneShapes &shapes)
      : loop(loop), shapes(shapes), builder(loop.getLoc(), loop),
        low(loop.getLowerBound().front()), high(loop.getUpperBound().front()) {}

  void emit(unsigned bits);

private:
  Value constant(int64_t number) {
    return arith::ConstantIndexOp::create(builder, number);
  }
  template <typename Op>
  Value make(Value a, Value b) {
    return builder.createOrFold<Op>(a, b);
  }
  Value less(Value a, Value b) {
    return builder.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, a, b);
  }
  Value choose(Value condition, Value a, Value b) {
    return builder.createOrFold<arith::SelectOp>(condition, a, b);
  }
  Value roundDown(Value number, int64_t multiple) {
    return make<arith::AndIOp>(number, constant(-multiple));
  }
  Value evaluate(Value value, IRMapping &known);
  bool narrow(Value condition, Span &span);
  void keepToInterior(Span &span, LaneGroup &group);
  Value getBytesToLine(memref::StoreOp store, Value iteration);
  Value emitAlignment(LaneGroup &group, Value first, Value count);
  Value openLoop(Value count, int64_t step);
  void emitScalar(Value first);
  void emitMasked(int64_t lanes, Value start, Value rest);

  scf::ParallelOp loop;
  const LaneShapes &shapes;
  ImplicitLocOpBuilder builder;
  Value low, high;
  /// The body's values in the first iteration.
  IRMapping atLow;
};
} // namespace

/// Computes a value of the loop's body before the loop; null if it cannot be.
Value VectorLoop::evaluate(Value value, IRMapping &known) {
  if (known.contains(value) || loop.isDefinedOutsideOfLoop(value))
    return known.lookupOrDefault(value);
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumRegions() != 0 || !isPure(op) ||
      !llvm::all_of(op->getOperands(),
                    [&](Value operand) { return evaluate(operand, known); }))
    return {};
  builder.clone(*op, known);
  return known.lookup(value);
}

/// Cuts `span` down to where `condition` holds, if that can be told beforehand.
bool VectorLoop::narrow(Value condition, Span &span) {
  if (shapes.isUniform(condition)) {
    Value holds = evaluate(condition, atLow);
    if (holds)
      span.to = choose(holds, span.to, constant(0));
    return static_cast<bool>(holds);
  }
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return narrow(both.getLhs(), span) && narrow(both.getRhs(), span);
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare || !compare.getLhs().getType().isIndex())
    return false;
  bool strict = compare.getPredicate() == arith::CmpIPredicate::slt;
  if (!strict && compare.getPredicate() != arith::CmpIPredicate::sle)
    return false;
  bool below = shapes.isUniform(compare.getRhs());
  Value moving = below ? compare.getLhs() : compare.getRhs();
  Value bound = below ? compare.getRhs() : compare.getLhs();
  if (shapes.get(moving) != LaneShape::Consecutive || !shapes.isUniform(bound))
    return false;
  moving = evaluate(moving, atLow);
  bound = evaluate(bound, atLow);
  if (!moving || !bound)
    return false;
  // A bound may be any number at all, so it is clamped before the subtraction.
  Value origin = make<arith::SubIOp>(moving, constant(strict != below));
  bound = make<arith::MinSIOp>(make<arith::MaxSIOp>(bound, origin),
                               make<arith::AddIOp>(origin, span.to));
  Value edge = make<arith::SubIOp>(bound, origin);
  if (below)
    span.to = edge;
  else
    span.from = make<arith::MaxSIOp>(span.from, edge);
  return true;
}

/// Guards and bounds hold everywhere but near the edges of a box. The loop over
/// whole vectors keeps to where they all do, and so tests none of them.
void VectorLoop::keepToInterior(Span &span, LaneGroup &group) {
  atLow.map(loop.getInductionVars().front(), low);
  DenseMap<Value, bool> seen;
  loop.walk([&](scf::IfOp choice) {
    if (choice.elseBlock() && !llvm::hasSingleElement(*choice.elseBlock()))
      return;
    auto [holds, isNew] = seen.try_emplace(choice.getCondition());
    Span narrowed = span;
    if (isNew && (holds->second = narrow(choice.getCondition(), narrowed)))
      span = narrowed;
    if (holds->second)
      group.taken.insert(choice);
  });
  span.from = make<arith::MinSIOp>(span.from, span.to);
}

static int64_t getElementBytes(memref::StoreOp store) {
  return store.getMemRefType().getElementTypeBitWidth() / 8;
}

/// From what `store` writes in an iteration up to the start of a cache line.
Value VectorLoop::getBytesToLine(memref::StoreOp store, Value iteration) {
  IRMapping known;
  known.map(loop.getInductionVars().front(), iteration);
  Value index = evaluate(store.getIndices().front(), known);
  if (!index || !loop.isDefinedOutsideOfLoop(store.getMemRef()))
    return {};
  Value origin = memref::ExtractAlignedPointerAsIndexOp::create(
      builder, store.getMemRef());
  Value back = make<arith::MulIOp>(index, constant(-getElementBytes(store)));
  return make<arith::AndIOp>(make<arith::SubIOp>(back, origin),
                             constant(kCacheLine - 1));
}

/// Returns the iterations to leave out so that the last store fills cache
/// lines, and notes which of the non-temporal stores then do.
Value VectorLoop::emitAlignment(LaneGroup &group, Value first, Value count) {
  SmallVector<memref::StoreOp> stores;
  loop.walk([&](memref::StoreOp store) {
    if (shapes.get(store.getIndices().front()) == LaneShape::Consecutive)
      stores.push_back(store);
  });
  Value bytes = stores.empty() ? Value() : getBytesToLine(stores.back(), first);
  if (!bytes)
    return constant(0);
  Value skip =
      make<arith::DivUIOp>(bytes, constant(getElementBytes(stores.back())));
  skip = choose(less(count, constant(kAlignedLength)), constant(0), skip);
  Value start = make<arith::AddIOp>(first, skip);
  for (memref::StoreOp store : stores)
    if (store.getNontemporal() &&
        group.lanes * getElementBytes(store) >= kCacheLine)
      if (Value left = getBytesToLine(store, start))
        group.aligned[store] = less(left, constant(1));
  return skip;
}

Value VectorLoop::openLoop(Value count, int64_t step) {
  builder.setInsertionPoint(loop);
  Value zero = constant(0);
  auto opened = scf::ForOp::create(builder, zero, count, constant(step));
  builder.setInsertionPoint(opened.getBody()->getTerminator());
  return opened.getInductionVar();
}

/// Runs the iterations from `first` on, one by one.
void VectorLoop::emitScalar(Value first) {
  builder.setInsertionPoint(loop);
  auto scalar = scf::ForOp::create(builder, first, high, constant(1));
  IRRewriter rewriter(builder);
  rewriter.eraseOp(loop.getBody()->getTerminator());
  rewriter.inlineBlockBefore(loop.getBody(), scalar.getBody()->getTerminator(),
                             scalar.getInductionVar());
  // Lone elements would only flush the write buffers half empty.
  scalar.walk([](memref::StoreOp store) { store.setNontemporal(false); });
}

/// Runs the iterations before `start` and from `rest` on, with one copy of the
/// body.
void VectorLoop::emitMasked(int64_t lanes, Value start, Value rest) {
  builder.setInsertionPoint(loop);
  Value head = make<arith::SubIOp>(start, low);
  head = roundDown(make<arith::AddIOp>(head, constant(lanes - 1)), lanes);
  Value resume = make<arith::SubIOp>(rest, head);
  Value done = openLoop(make<arith::SubIOp>(high, resume), lanes);
  Value inHead = less(done, head);
  LaneGroup group;
  group.lanes = lanes;
  group.first = make<arith::AddIOp>(choose(inHead, low, resume), done);
  group.end = choose(inHead, start, high);
  emitLanes(builder, loop, shapes, group);
}

void VectorLoop::emit(unsigned bits) {
  int64_t lanes = bits / shapes.elementBits;
  if (lanes < 2 || shapes.laneAccesses * kArithmeticPerLaneAccess >
                       shapes.arithmetic + shapes.wholeAccesses) {
    emitScalar(low);
    return loop.erase();
  }
  // A mask over separate lanes would be a branch for each.
  bool masks = shapes.laneAccesses == 0;
  LaneGroup group;
  group.lanes = lanes * (masks && shapes.arithmetic <= kMostDoubled ? 2 : 1);
  Span span = {constant(0), make<arith::MaxSIOp>(make<arith::SubIOp>(high, low),
                                                 constant(0))};
  if (masks)
    keepToInterior(span, group);
  Value start = make<arith::AddIOp>(low, span.from);
  Value count = make<arith::SubIOp>(span.to, span.from);
  Value skip = masks ? emitAlignment(group, start, count) : constant(0);
  start = make<arith::AddIOp>(start, skip);
  count = roundDown(make<arith::SubIOp>(count, skip), group.lanes);
  Value rest = make<arith::AddIOp>(start, count);

  Value done = openLoop(count, group.lanes);
  group.first = make<arith::AddIOp>(start, done);
  emitLanes(builder, loop, shapes, group);
  if (masks)
    emitMasked(lanes, start, rest);
  else
    emitScalar(rest);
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
    getOperation().walk([&](scf::ParallelOp loop) {
      if (std::optional<LaneShapes> shapes = LaneShapes::analyse(loop))
        VectorLoop(loop, *shapes).emit(bits);
    });
    // The tests that the interior spares are left without users.
    getOperation().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (op->getNumRegions() == 0 && op->getParentOfType<scf::ForOp>() &&
              isOpTriviallyDead(op))
            op->erase();
        });
  }
};
} // namespace
