// Refuses the operations and types that must not reach LLVM's back ends.
#include "Compiler/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace halocline {
#define GEN_PASS_DEF_CHECKKERNELLEGALITY
#include "Compiler/Passes.h.inc"
} // namespace halocline

using namespace mlir;

static bool isLegal(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    if (vector.getRank() != 1 || vector.isScalable())
      return false;
  if (isa<TensorType, ComplexType>(type))
    return false;
  Type element = getElementTypeOrSelf(type);
  if (isa<FloatType>(element))
    return element.isF32() || element.isF64();
  if (auto integer = dyn_cast<IntegerType>(element))
    return integer.getWidth() >= 1 && integer.getWidth() <= 64;
  return true;
}

static bool needsLibrary(Operation *op, bool hasFma) {
  if (auto function = dyn_cast<func::FuncOp>(op))
    return function.isDeclaration();
  if (auto cut = dyn_cast<arith::TruncFOp>(op))
    return cut.getRoundingmode().has_value();
  if (isa<math::FmaOp>(op))
    return !hasFma;
  if (isa_and_present<math::MathDialect>(op->getDialect()))
    return !isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp,
                math::CountLeadingZerosOp, math::CountTrailingZerosOp,
                math::CtPopOp, math::FloorOp, math::IsFiniteOp, math::IsNaNOp,
                math::RoundEvenOp, math::SqrtOp, math::TruncOp>(op);
  return isa<arith::RemFOp, memref::AllocOp, memref::CopyOp, memref::DeallocOp>(
      op);
}

static LogicalResult check(Operation *op, bool hasFma) {
  if (needsLibrary(op, hasFma))
    return emitError(op->getLoc())
           << "'" << op->getName()
           << "' is not supported: the target has no exact instruction for it";
  SmallVector<Type> types(op->getOperandTypes());
  llvm::append_range(types, op->getResultTypes());
  for (Type type : types)
    if (!isLegal(type))
      return emitError(op->getLoc())
             << "type " << type
             << " is not supported: kernels compute with f32, f64 and integers "
                "of up to 64 bits";
  return success();
}

namespace {
struct CheckKernelLegality
    : halocline::impl::CheckKernelLegalityBase<CheckKernelLegality> {
  using Base::Base;

  void runOnOperation() override {
    WalkResult walk = getOperation()->walk(
        [&](Operation *op) { return WalkResult(check(op, hasFma)); });
    if (walk.wasInterrupted())
      signalPassFailure();
    markAllAnalysesPreserved();
  }
};
} // namespace
