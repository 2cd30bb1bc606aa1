// Gathers full reductions in registers, and publishes them as a kernel ends.

#include "Conversion/Passes.h"

#include "Conversion/KernelFunction.h"
#include "Conversion/Math/Accumulator.h"
#include "Conversion/Math/BlockSum.h"
#include "Conversion/Math/Wide.h"
#include "dialect/Machine.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/MapVector.h"

#include <cmath>

namespace halocline {
#define GEN_PASS_DEF_EXPANDREDUCTIONS
#include "Conversion/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;
using namespace halocline::formula;
using stencil::AccumulateOp;
using stencil::Reduction;

/// Runs `body` on each lane of `x` as a scalar.
static void forEachLane(Num x, function_ref<void(Num)> body) {
  if (!isa<VectorType>(x.getValue().getType()))
    return body(x);
  repeat(x.getBuilder(), x.getLanes(), {}, [&](Num lane, const Nums &) {
    body(x.wrap(vector::ExtractOp::create(x.getBuilder(), x.getValue(),
                                          OpFoldResult(toIndex(lane)))));
    return Nums();
  });
}

/// The `x` of the thread that is `distance` lanes further along the warp.
static Num shuffleDown(Num x, Num distance, int64_t warp) {
  if (x.isFloat())
    return fromBits(shuffleDown(toBits(x), distance, warp));
  if (x.getWidth() == 64)
    return resize(shuffleDown(resize(x, 32), distance, warp), 64) |
           (resize(shuffleDown(resize(x >> 32, 32), distance, warp), 64) << 32);
  return x.wrap(gpu::ShuffleOp::create(
                    x.getBuilder(), x.getValue(), distance.getValue(),
                    distance.integer(warp).getValue(), gpu::ShuffleMode::DOWN)
                    .getShuffleResult());
}

namespace {
/// One thread's share of one reduction. Each lane holds a partial result. On a
/// GPU, that of a float sum is a few floats that add up to it exactly; whatever
/// does not fit in them spills to the shared words.
class Gatherer {
public:
  Gatherer(FunctionOpInterface kernel, Value words, Reduction kind)
      : builder(kernel.getLoc(), kernel.getContext()), kernel(kernel),
        words(words), kind(kind) {}

  void expand(ArrayRef<AccumulateOp> ops);
  /// Adds all that was gathered to `words`, before the kernel returns.
  void publish();

private:
  bool isExactSum(Num x) const { return kind == Reduction::Sum && x.isFloat(); }
  void expand(AccumulateOp op);
  Num identity(Num like) const;
  Nums combine(const Nums &partial, Num x);
  Nums addExactly(const Nums &partial, Num x);
  void spill(Num x);
  void update(arith::AtomicRMWKind how, Num word, Num amount);
  Nums combineWarp(const Nums &partial, Num lane);
  void publishPartial(const Nums &partial);
  ArrayRef<Value> slotsFor(Num x);
  Value ownWords();
  Nums load(ArrayRef<Value> slots);

  ImplicitLocOpBuilder builder;
  FunctionOpInterface kernel;
  Value words;
  Reduction kind;
  /// Stack slots, which LLVM promotes to registers, by the type that they hold.
  llvm::MapVector<Type, SmallVector<Value>> slotsByType;
  /// A CPU thread adds floats to words of its own, which need no atomics.
  Value privateWords;
};
} // namespace

Num Gatherer::identity(Num like) const {
  if (kind == Reduction::Sum)
    return Operand(0).like(like);
  if (like.isFloat())
    return like.real(kind == Reduction::Min ? HUGE_VAL : -HUGE_VAL);
  return like.integer(kind == Reduction::Min ? llvm::maxIntN(like.getWidth())
                                             : llvm::minIntN(like.getWidth()));
}

ArrayRef<Value> Gatherer::slotsFor(Num x) {
  Type type = x.getValue().getType();
  SmallVector<Value> &slots = slotsByType[type];
  if (!slots.empty())
    return slots;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&kernel.front());
  // Either way, about 50 bits are left for the terms to differ in size.
  int count = !isExactSum(x) ? 1 : x.getWidth() == 32 ? 3 : 2;
  for (int i = 0; i < count; ++i) {
    slots.push_back(
        memref::AllocaOp::create(builder, MemRefType::get({}, type)));
    memref::StoreOp::create(builder, identity(x).getValue(), slots.back());
  }
  return slots;
}

Value Gatherer::ownWords() {
  if (privateWords)
    return privateWords;
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(&kernel.front());
  privateWords = memref::AllocaOp::create(
      builder,
      MemRefType::get({stencil::kAccumulatorWords}, builder.getI64Type()));
  repeat(builder, stencil::kAccumulatorWords, {}, [&](Num word, const Nums &) {
    memref::StoreOp::create(builder, word.integer(0).getValue(), privateWords,
                            toIndex(word));
    return Nums();
  });
  return privateWords;
}

Nums Gatherer::load(ArrayRef<Value> slots) {
  Nums partial;
  for (Value slot : slots)
    partial.emplace_back(builder, memref::LoadOp::create(builder, slot));
  return partial;
}

void Gatherer::update(arith::AtomicRMWKind how, Num word, Num amount) {
  branch(amount != 0, {}, [&] {
    memref::AtomicRMWOp::create(builder, how, amount.getValue(), words,
                                toIndex(word));
    return Nums();
  });
}

void Gatherer::spill(Num x) {
  forEachLane(x, [&](Num term) {
    deposit(term, [&](Num word, Num amount) {
      update(arith::AtomicRMWKind::addi, word, amount);
    });
  });
}

Nums Gatherer::addExactly(const Nums &partial, Num x) {
  Nums sums;
  Num error = x;
  for (Num term : partial) {
    Wide sum = exactSum(term, error);
    sums.push_back(sum.high);
    error = sum.low;
  }
  return branch(anyLane(error != 0), sums, [&] {
    // After an overflow, or if `x` is not finite, all of `x` spills.
    Num valid = isFinite(error);
    spill(select(valid, error, x));
    Nums kept;
    for (auto [sum, old] : llvm::zip_equal(sums, partial))
      kept.push_back(select(valid, sum, old));
    return kept;
  });
}

Nums Gatherer::combine(const Nums &partial, Num x) {
  if (isExactSum(x))
    return addExactly(partial, x);
  Num old = partial[0];
  if (kind == Reduction::Sum)
    return {old + x};
  if (!x.isFloat())
    return {kind == Reduction::Min ? atMost(old, x) : atLeast(old, x)};
  return {kind == Reduction::Min ? floatMinimum(old, x)
                                 : -floatMinimum(-old, -x)};
}

void Gatherer::expand(AccumulateOp op) {
  builder.setInsertionPoint(op);
  Num x(builder, op.getValue());
  if (!x.isFloat())
    x = resize(x, kind == Reduction::Sum ? 64 : std::max(x.getWidth(), 32),
               /*isSigned=*/x.getWidth() > 1);
  if (op.getMask())
    x = select(x.wrap(op.getMask()), x, identity(x));
  ArrayRef<Value> slots = slotsFor(x);
  for (auto [term, slot] : llvm::zip_equal(combine(load(slots), x), slots))
    memref::StoreOp::create(builder, term.getValue(), slot);
  op.erase();
}

void Gatherer::expand(ArrayRef<AccumulateOp> ops) {
  llvm::MapVector<Type, SmallVector<AccumulateOp>> inBlocks;
  for (AccumulateOp op : ops) {
    Type element = getElementTypeOrSelf(op.getValue());
    if (isExactSum({builder, op.getValue()}) && !isa<gpu::GPUFuncOp>(kernel))
      inBlocks[element].push_back(op);
    else
      expand(op);
  }
  for (const auto &[element, sums] : inBlocks)
    expandInBlocks(kernel, sums, ownWords());
}

/// Leaves the whole warp's result in lane 0.
Nums Gatherer::combineWarp(const Nums &partial, Num lane) {
  int64_t warp = stencil::targetOf(kernel).getWarp();
  return repeat(
      builder, llvm::Log2_64(warp), partial, [&](Num step, const Nums &old) {
        Num distance = warp / 2 >> resize(step, 32);
        Nums merged = old;
        for (Num term : old)
          merged = combine(merged, select(lane < distance,
                                          shuffleDown(term, distance, warp),
                                          identity(term)));
        return merged;
      });
}

void Gatherer::publishPartial(const Nums &partial) {
  if (isExactSum(partial[0])) {
    for (Num term : partial)
      spill(term);
    return;
  }
  forEachLane(partial[0], [&](Num x) {
    bool isSum = kind == Reduction::Sum;
    Num amount = isSum ? x : extremeKey(x, kind);
    update(isSum ? arith::AtomicRMWKind::addi : arith::AtomicRMWKind::maxu,
           amount.integer(0), amount);
  });
}

static bool hasFullWarps(Operation *kernel) {
  auto function = dyn_cast<gpu::GPUFuncOp>(kernel);
  if (!function)
    return false;
  if (std::optional<ArrayRef<int32_t>> block = function.getKnownBlockSize())
    return llvm::product_of(*block) % stencil::targetOf(kernel).getWarp() == 0;
  auto geometry =
      function->getAttrOfType<stencil::GeometryAttr>(stencil::kGeometryAttr);
  return geometry && geometry.getFreeAxes() > 0;
}

void Gatherer::publish() {
  builder.setInsertionPoint(kernel.front().getTerminator());
  for (auto &[type, slots] : slotsByType) {
    Nums partial = load(slots);
    if (!hasFullWarps(kernel) || isa<VectorType>(type)) {
      publishPartial(partial);
      continue;
    }
    Num lane(builder, arith::IndexCastOp::create(
                          builder, builder.getI32Type(),
                          gpu::LaneIdOp::create(builder, IntegerAttr())));
    partial = combineWarp(partial, lane);
    branch(lane == 0, {}, [&] {
      publishPartial(partial);
      return Nums();
    });
  }
  if (!privateWords)
    return;
  repeat(builder, stencil::kAccumulatorWords, {}, [&](Num word, const Nums &) {
    update(arith::AtomicRMWKind::addi, word, loadWord(privateWords, word));
    return Nums();
  });
}

static LogicalResult expandAccumulates(FunctionOpInterface kernel) {
  llvm::MapVector<Value, SmallVector<AccumulateOp>> reductions;
  kernel->walk(
      [&](AccumulateOp op) { reductions[op.getInto()].push_back(op); });
  for (auto &[words, ops] : reductions) {
    if (!isa<MemRefType>(words.getType()) ||
        words.getParentBlock() != &kernel.front() ||
        !kernel.getFunctionBody().hasOneBlock())
      return ops[0].emitOpError("needs a memref that is defined at the top "
                                "level of a function of one block");
    Gatherer gatherer(kernel, words, ops[0].getKind());
    gatherer.expand(ops);
    gatherer.publish();
  }
  return success();
}

static LogicalResult expandTotal(stencil::TotalOp op) {
  if (!isa<MemRefType>(op.getFrom().getType()))
    return op.emitOpError("must be lowered to loops first");
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  op.replaceAllUsesWith(
      total(builder, op.getFrom(), op.getKind(), op.getType()).getValue());
  op.erase();
  return success();
}

namespace {
struct ExpandReductions
    : halocline::impl::ExpandReductionsBase<ExpandReductions> {
  void runOnOperation() override {
    WalkResult walk = getOperation()->walk([](Operation *op) -> WalkResult {
      if (auto kernel = dyn_cast<FunctionOpInterface>(op))
        return expandAccumulates(kernel);
      if (auto total = dyn_cast<stencil::TotalOp>(op))
        return expandTotal(total);
      return success();
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
