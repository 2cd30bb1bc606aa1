// Turns the innermost parallel loops of CPU kernels into loops over vectors.

#include "Conversion/Passes.h"

#include "Conversion/KernelFunction.h"
#include "Conversion/Vector/Pipelining.h"
#include "Conversion/Vector/SlidingLoads.h"
#include "Conversion/Vector/Widener.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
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

/// A row of fewer vectors does not repay the masked steps that would align its
/// stores.
static constexpr int64_t kAlignedVectors = 96;
/// Where a register spans a cache line, nor does a loop with more accesses: the
/// others stay unaligned, and their addresses must be worked out for each row.
static constexpr int64_t kAlignedAccesses = 4;
/// Up to this size, a step takes two registers of lanes if one is shorter than
/// a cache line: that hides latency and fills the line. Copies of a larger body
/// would only take longer to compile.
static constexpr int64_t kSmallBody = 160;
/// Below this size, the processor overlaps enough steps by itself.
static constexpr int64_t kPipelinedBody = 24;
/// With fewer offsets, sliding costs as much as the loads that it saves. Fewer
/// do where a register spans a cache line, as each unaligned load takes two.
static constexpr size_t kSlidingOffsets = 5, kSlidingOffsetsOfLines = 3;

namespace {
/// The iterations `from <= i < to`.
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
  Value evaluate(Value value, IRMapping &known) {
    return evaluateBefore(builder, loop, value, known);
  }
  bool spansLine(int64_t lanes) const {
    return lanes * shapes.elementBits >= 8 * kCacheLine;
  }
  bool narrow(Value condition, Span &span);
  Span findInterior(LaneGroup &group);
  Value countToAlignment(memref::StoreOp store, Value iteration, int64_t bytes);
  Value emitAlignment(LaneGroup &group, int64_t lanes, Span span);
  Value openLoop(Value count, int64_t step);
  void emitScalar(Value first);
  void emitEnds(int64_t lanes, Span middle);
  Span emitMiddle(LaneGroup group, Span span);

  scf::ParallelOp loop;
  const LaneShapes &shapes;
  ImplicitLocOpBuilder builder;
  Value low, high;
  /// The body's values in the first iteration.
  IRMapping atLow;
};
} // namespace

/// Cuts `span`, which counts from the loop's first iteration, down to where
/// `condition` holds, if that can be told beforehand.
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
Span VectorLoop::findInterior(LaneGroup &group) {
  Span span = {constant(0), make<arith::MaxSIOp>(make<arith::SubIOp>(high, low),
                                                 constant(0))};
  atLow.map(loop.getInductionVars().front(), low);
  DenseMap<Value, bool> seen;
  loop.walk([&](scf::IfOp choice) {
    if (choice.elseBlock() && !llvm::hasSingleElement(*choice.elseBlock()))
      return;
    // A hint is no guard.
    if (isa_and_nonnull<memref::PrefetchOp>(choice.thenYield()->getPrevNode()))
      return;
    auto [holds, isNew] = seen.try_emplace(choice.getCondition());
    Span narrowed = span;
    if (isNew && (holds->second = narrow(choice.getCondition(), narrowed)))
      span = narrowed;
    if (holds->second)
      group.taken.insert(choice);
  });
  return {make<arith::AddIOp>(low, make<arith::MinSIOp>(span.from, span.to)),
          make<arith::AddIOp>(low, span.to)};
}

static int64_t getElementBytes(memref::StoreOp store) {
  return storageBytes(store.getValue().getType());
}

/// The iterations until `store` reaches a multiple of `bytes`; null if that
/// cannot be told beforehand.
Value VectorLoop::countToAlignment(memref::StoreOp store, Value iteration,
                                   int64_t bytes) {
  IRMapping known;
  known.map(loop.getInductionVars().front(), iteration);
  Value index = evaluate(store.getIndices().front(), known);
  if (!index || !loop.isDefinedOutsideOfLoop(store.getMemRef()))
    return {};
  return halocline::countToAlignment(builder, store.getMemRef(), index, bytes);
}

/// Returns the first iteration at which the last store starts a register of
/// `lanes`. While stores are streamed, the last of those starts a cache line
/// instead, and `group` notes which others then do.
Value VectorLoop::emitAlignment(LaneGroup &group, int64_t lanes, Span span) {
  memref::StoreOp last;
  SmallVector<memref::StoreOp> streamed;
  loop.walk([&](memref::StoreOp store) {
    if (shapes.get(store.getIndices().front()) != LaneShape::Consecutive)
      return;
    last = store;
    if (store.getNontemporal() &&
        group.lanes * getElementBytes(store) >= kCacheLine)
      streamed.push_back(store);
  });
  Value skip =
      last ? countToAlignment(last, span.from, lanes * getElementBytes(last))
           : Value();
  if (!skip)
    return span.from;
  Value count = make<arith::SubIOp>(span.to, span.from);
  if (spansLine(lanes) && shapes.wholeAccesses > kAlignedAccesses)
    skip = constant(0);
  skip =
      choose(less(count, constant(kAlignedVectors * lanes)), constant(0), skip);

  auto choice = streamed.empty()
                    ? scf::IfOp()
                    : streamed.back()->getParentOfType<scf::IfOp>();
  Value toLine = choice && loop.isDefinedOutsideOfLoop(choice.getCondition())
                     ? countToAlignment(streamed.back(), span.from, kCacheLine)
                     : Value();
  if (!toLine)
    return make<arith::AddIOp>(span.from, skip);
  Value streams = choice.getCondition();
  skip = choose(streams, make<arith::MinSIOp>(toLine, count), skip);
  Value start = make<arith::AddIOp>(span.from, skip);
  for (memref::StoreOp store : streamed)
    if (Value left = countToAlignment(store, start, kCacheLine))
      group.aligned[store] =
          make<arith::AndIOp>(streams, less(left, constant(1)));
  return start;
}

Value VectorLoop::openLoop(Value count, int64_t step) {
  Value zero = constant(0);
  auto opened = scf::ForOp::create(builder, zero, count, constant(step));
  builder.setInsertionPoint(opened.getBody()->getTerminator());
  return opened.getInductionVar();
}

/// Runs the iterations from `first` on, one by one.
void VectorLoop::emitScalar(Value first) {
  auto scalar = scf::ForOp::create(builder, first, high, constant(1));
  IRRewriter rewriter(builder);
  rewriter.eraseOp(loop.getBody()->getTerminator());
  rewriter.inlineBlockBefore(loop.getBody(), scalar.getBody()->getTerminator(),
                             scalar.getInductionVar());
  // Lone elements would only flush the write buffers half empty.
  scalar.walk([](memref::StoreOp store) { store.setNontemporal(false); });
}

/// Runs the iterations before and after `middle`, with one copy of the body.
/// Their vectors abut it: even a lane that is masked off would fetch a line
/// that has just been streamed.
void VectorLoop::emitEnds(int64_t lanes, Span middle) {
  Value head = make<arith::SubIOp>(middle.from, low);
  head = roundDown(make<arith::AddIOp>(head, constant(lanes - 1)), lanes);
  Value origin = make<arith::SubIOp>(middle.from, head);
  Value resume = make<arith::SubIOp>(middle.to, head);
  Value done = openLoop(make<arith::SubIOp>(high, resume), lanes);
  LaneGroup group;
  group.lanes = lanes;
  group.first =
      make<arith::AddIOp>(choose(less(done, head), origin, resume), done);
  group.begin = low;
  group.end = high;
  emitLanes(builder, loop, shapes, group);
}

/// Runs the whole vectors that `span` holds, and returns what they cover.
Span VectorLoop::emitMiddle(LaneGroup group, Span span) {
  OpBuilder::InsertionGuard guard(builder);
  int64_t lanes = group.lanes;
  bool isSmall = shapes.laneAccesses == 0 && shapes.arithmetic <= kSmallBody;
  bool pipelines = isSmall && shapes.arithmetic >= kPipelinedBody &&
                   hasChainedDivisions(*loop.getBody());
  if (isSmall && !pipelines && !spansLine(lanes))
    group.lanes *= 2;
  Value start =
      shapes.laneAccesses == 0 ? emitAlignment(group, lanes, span) : span.from;
  Value count = roundDown(make<arith::SubIOp>(span.to, start), group.lanes);
  Value isLong =
      less(constant(pipelines ? (kPipelineDepth - 1) * lanes : 0), count);
  count = choose(isLong, count, constant(0));
  Span covered = {start, make<arith::AddIOp>(start, count)};
  builder.setInsertionPoint(
      scf::IfOp::create(builder, isLong, /*withElseRegion=*/false).thenYield());

  Value done = openLoop(count, group.lanes);
  group.first = make<arith::AddIOp>(start, done);
  emitLanes(builder, loop, shapes, group);
  scf::ForOp steps = scf::getForInductionVarOwner(done);
  if (pipelines)
    pipeline(steps);
  else if (isSmall)
    slideLoads(steps,
               spansLine(lanes) ? kSlidingOffsetsOfLines : kSlidingOffsets);
  return covered;
}

void VectorLoop::emit(unsigned bits) {
  LaneGroup group;
  group.lanes = bits / shapes.elementBits;
  if (group.lanes < 2 || shapes.laneAccesses * kArithmeticPerLaneAccess >
                             shapes.arithmetic + shapes.wholeAccesses)
    return emitScalar(low);
  // A mask over separate lanes would be a branch for each.
  if (shapes.laneAccesses != 0)
    return emitScalar(
        emitMiddle(group, {low, make<arith::MaxSIOp>(low, high)}).to);
  Span interior = findInterior(group);
  emitEnds(group.lanes, emitMiddle(group, interior));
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
    WalkResult forCpu =
        getOperation().walk([](scf::ParallelOp loop) -> WalkResult {
          if (loop.getNumLoops() == 1)
            return success();
          return emitError(loop.getLoc())
                 << "these loops were made for a GPU; a CPU needs "
                    "--convert-stencil-to-affine without 'gpu'";
        });
    if (forCpu.wasInterrupted())
      return signalPassFailure();
    getOperation().walk([&](scf::ParallelOp loop) {
      if (std::optional<LaneShapes> shapes = LaneShapes::analyse(loop)) {
        VectorLoop(loop, *shapes).emit(bits);
        loop.erase();
      }
    });
    // The tests that the interior spares are left without users.
    eraseUnused(getOperation());
  }
};
} // namespace
