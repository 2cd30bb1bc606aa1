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

/// Whether `op` does the same if a step along `axis` is taken as many steps
/// along `lane`. Notes in `fields` the one whose strides must agree with that.
static bool mayJoin(Operation *op, const KernelFacts &facts, int lane, int axis,
                    llvm::SetVector<Value> &fields) {
  if (auto index = dyn_cast<IndexOp>(op))
    return !llvm::is_contained({lane, axis}, static_cast<int>(index.getAxis()));
  Value field;
  AxisSet axes;
  bool hasEdges = false;
  if (auto read = dyn_cast<ReadOp>(op)) {
    field = read.getField();
    axes = facts.getSources()[facts.getSourceOf(op)].axes;
    for (int side : kSides)
      hasEdges |= read.isGuarded(lane, side) || read.isGuarded(axis, side);
  } else if (auto write = dyn_cast<WriteOp>(op)) {
    field = write.getField();
    axes = write.getField().getType().getAxes();
    hasEdges = !write.getBounds(lane).empty() || !write.getBounds(axis).empty();
  }
  if (!axes[lane] || !axes[axis])
    return !axes[lane] && !axes[axis] && !isa<StageOp>(op);
  fields.insert(field);
  const Dimension *along = cast<FieldType>(field.getType()).find(lane);
  return !hasEdges && along->halo[0] + along->halo[1] == 0;
}

void CpuTile::joinRows() {
  const KernelFacts &facts = lowering.facts;
  ImplicitLocOpBuilder &builder = lowering.builder;
  KernelFunction &function = lowering.function;
  int lane = facts.getParallelAxis(0);
  for (int axis : {facts.getParallelAxis(1), facts.getParallelAxis(2)}) {
    llvm::SetVector<Value> fields;
    auto check = [&](Operation *op) {
      return WalkResult(success(mayJoin(op, facts, lane, axis, fields)));
    };
    if (axis == kNoAxis || facts.getKernel().walk(check).wasInterrupted() ||
        fields.empty())
      return;
    Value length = getExtent(lane), follows;
    for (Value field : fields)
      follows = lowering.both(
          follows,
          arith::CmpIOp::create(builder, arith::CmpIPredicate::eq,
                                function.stride(field, axis),
                                builder.createOrFold<arith::MulIOp>(
                                    length, function.stride(field, lane))));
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
