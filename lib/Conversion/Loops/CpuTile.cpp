// Opens the affine loops over one tile of a CPU kernel's box.

#include "Conversion/Loops/CpuTile.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace halocline;

Value halocline::viewWorkspace(KernelLowering &lowering, Type element,
                               int64_t start) {
  Value workspace = lowering.function.workspace();
  return memref::ViewOp::create(
      lowering.builder, MemRefType::get({0}, storageType(element)), workspace,
      lowering.function.constant(start), ValueRange());
}

static AffineMap plus(Builder &builder, int64_t distance) {
  return AffineMap::get(1, 0, builder.getAffineDimExpr(0) + distance);
}

Value CpuTile::getStart(int axis) {
  return starts[axis] ? starts[axis] : lowering.function.boxLow(axis);
}

AffineMap CpuTile::getEnd(int axis, int64_t extra,
                          SmallVectorImpl<Value> &operands) {
  Builder &builder = lowering.builder;
  operands.push_back(lowering.function.boxHigh(axis));
  SmallVector<AffineExpr> ends = {builder.getAffineDimExpr(0) + extra};
  if (starts[axis]) {
    operands.push_back(starts[axis]);
    ends.push_back(builder.getAffineDimExpr(1) + (sizes[axis] + extra));
  }
  return AffineMap::get(operands.size(), 0, ends, builder.getContext());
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
