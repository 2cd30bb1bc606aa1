// Opens the affine loops over one tile of a CPU kernel's box.

#include "Conversion/Loops/CpuTile.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

Value halocline::viewWorkspace(KernelLowering &lowering, Type element,
                               Value start) {
  Value workspace = lowering.function.workspace();
  return memref::ViewOp::create(lowering.builder,
                                MemRefType::get({0}, storageType(element)),
                                workspace, start, ValueRange());
}

static AffineMap plus(Builder &builder, int64_t distance) {
  return AffineMap::get(1, 0, builder.getAffineDimExpr(0) + distance);
}

Value CpuTile::getStart(int axis) {
  return starts[axis] ? starts[axis] : lowering.function.boxLow(axis);
}

Value CpuTile::getBoxEnd(int axis) {
  return ends[axis] ? ends[axis] : lowering.function.boxHigh(axis);
}

Value CpuTile::getExtent(int axis) {
  return arith::SubIOp::create(lowering.builder, getBoxEnd(axis),
                               lowering.function.boxLow(axis));
}

/// The field that `op` reads or writes, and the axes along which it moves.
static std::pair<Value, AxisSet> findField(Operation *op,
                                           const KernelFacts &facts) {
  if (auto read = dyn_cast<ReadOp>(op))
    return {read.getField(), facts.getSources()[facts.getSourceOf(op)].axes};
  if (auto write = dyn_cast<WriteOp>(op))
    return {write.getField(), write.getField().getType().getAxes()};
  return {};
}

/// Whether a step along `axis` could be taken as many steps along `lane`, for
/// all that `op` can tell.
static bool mayJoin(Operation *op, const KernelFacts &facts, int lane,
                    int axis) {
  if (auto index = dyn_cast<IndexOp>(op))
    return !llvm::is_contained({lane, axis}, static_cast<int>(index.getAxis()));
  auto [field, axes] = findField(op, facts);
  if (!axes[lane] || !axes[axis])
    return !axes[lane] && !axes[axis] && !isa<StageOp>(op);
  const Dimension *along = cast<FieldType>(field.getType()).find(lane);
  return along->halo[0] + along->halo[1] == 0 &&
         llvm::all_of(op->getOperands().drop_front(),
                      [&](Value bound) { return facts.isInvariant(bound); });
}

/// Whether no guard or bound of `op` along `axis` fails in the box, or null if
/// it has none.
static Value staysInside(KernelLowering &lowering, Operation *op, int axis) {
  KernelFunction &function = lowering.function;
  Value low = function.boxLow(axis), high = function.boxHigh(axis), inside;
  if (auto read = dyn_cast<ReadOp>(op)) {
    int64_t offset = read.getOffset()[axis];
    if (read.isGuarded(axis, 0))
      inside = lowering.atMost(function.low(read.getField(), axis),
                               lowering.add(low, offset));
    if (read.isGuarded(axis, 1))
      inside = lowering.both(
          inside, lowering.atMost(lowering.add(high, offset),
                                  function.high(read.getField(), axis)));
    return inside;
  }
  OperandRange bounds = cast<WriteOp>(op).getBounds(axis);
  if (bounds.empty())
    return {};
  PointEmitter emitter(lowering, {});
  inside = lowering.atMost(emitter.lookupIndex(bounds[0]), low);
  return lowering.both(inside,
                       lowering.atMost(high, emitter.lookupIndex(bounds[1])));
}

void CpuTile::joinRows() {
  const KernelFacts &facts = lowering.facts;
  ImplicitLocOpBuilder &builder = lowering.builder;
  KernelFunction &function = lowering.function;
  int lane = facts.getParallelAxis(0);
  Value follows;
  for (int axis : {facts.getParallelAxis(1), facts.getParallelAxis(2)}) {
    SmallVector<Operation *> accesses;
    auto check = [&](Operation *op) {
      if (findField(op, facts).second[lane])
        accesses.push_back(op);
      return WalkResult(success(mayJoin(op, facts, lane, axis)));
    };
    // Rows that overwrite what earlier ones have read must stay in order.
    if (axis == kNoAxis || facts.getOverwrittenAxes()[axis] ||
        facts.getKernel().walk(check).wasInterrupted() || accesses.empty())
      return;
    Value length = getExtent(lane);
    for (Operation *op : accesses) {
      Value field = findField(op, facts).first;
      Value pitch = builder.createOrFold<arith::MulIOp>(
          length, function.stride(field, lane));
      follows = lowering.both(
          follows, arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                         function.stride(field, axis), pitch));
      follows = lowering.both(follows, staysInside(lowering, op, axis));
      if (!lowering.rowsAreJoined)
        follows = lowering.both(follows, staysInside(lowering, op, lane));
    }
    if (!lowering.rowsAreJoined)
      lowering.rowsAreJoined = follows;
    Value joined = arith::AddIOp::create(
        builder, function.boxLow(lane),
        arith::MulIOp::create(builder, length, getExtent(axis)));
    ends[lane] =
        arith::SelectOp::create(builder, follows, joined, getBoxEnd(lane));
    ends[axis] = arith::SelectOp::create(builder, follows,
                                         lowering.add(function.boxLow(axis), 1),
                                         getBoxEnd(axis));
  }
}

AffineMap CpuTile::getEnd(int axis, int64_t extra,
                          SmallVectorImpl<Value> &operands) {
  Builder &builder = lowering.builder;
  operands.push_back(getBoxEnd(axis));
  SmallVector<AffineExpr> limits = {builder.getAffineDimExpr(0) + extra};
  if (starts[axis]) {
    operands.push_back(starts[axis]);
    limits.push_back(builder.getAffineDimExpr(1) + (sizes[axis] + extra));
  }
  return AffineMap::get(operands.size(), 0, limits, builder.getContext());
}

Value CpuTile::getLast(int axis) {
  SmallVector<Value> operands;
  AffineMap last = getEnd(axis, -1, operands);
  return affine::AffineMinOp::create(lowering.builder, last, operands);
}

void CpuTile::split(int axis, int64_t size) {
  if (axis == kNoAxis)
    return;
  starts[axis] = openLoop(axis);
  sizes[axis] = size;
  affine::getForInductionVarOwner(starts[axis]).setStep(size);
}

Value CpuTile::openLoop(int axis, int64_t early) {
  if (axis == kNoAxis)
    return {};
  ImplicitLocOpBuilder &builder = lowering.builder;
  Value start = getStart(axis);
  SmallVector<Value> operands;
  AffineMap end = getEnd(axis, 0, operands);
  auto loop = affine::AffineForOp::create(builder, ValueRange(start),
                                          plus(builder, -early), operands, end);
  builder.setInsertionPoint(loop.getBody()->getTerminator());
  return loop.getInductionVar();
}

Value CpuTile::openLanes(int axis, int64_t low, int64_t high) {
  if (axis == kNoAxis)
    return {};
  ImplicitLocOpBuilder &builder = lowering.builder;
  Value start = getStart(axis);
  SmallVector<Value> operands;
  AffineMap end = getEnd(axis, high, operands);
  auto loop = affine::AffineParallelOp::create(
      builder, TypeRange(), ArrayRef<arith::AtomicRMWKind>(),
      ArrayRef<AffineMap>(plus(builder, low)), ValueRange(start),
      ArrayRef<AffineMap>(end), operands, ArrayRef<int64_t>{1});
  builder.setInsertionPoint(loop.getBody()->getTerminator());
  return loop.getIVs().front();
}
