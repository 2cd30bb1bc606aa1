// Refuses the operations, types and sizes that a program may not hold.

#include "Transforms/Check/Checks.h"
#include "dialect/Limits.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace halocline::stencil {

static bool isArithmetic(Operation *op) {
  using namespace arith;
  using namespace math;
  return isa<ConstantOp, AddFOp, SubFOp, MulFOp, DivFOp, NegFOp, MinimumFOp,
             MaximumFOp, CmpFOp, AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp,
             ShLIOp, ShRSIOp, ShRUIOp, MinSIOp, MaxSIOp, CmpIOp, SelectOp,
             ExtFOp, TruncFOp, ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp, UIToFPOp,
             FPToSIOp, BitcastOp>(op) ||
         isa<SqrtOp, AbsFOp, AbsIOp, FloorOp, CeilOp, TruncOp, RoundEvenOp,
             CopySignOp, IsNaNOp, IsInfOp, IsFiniteOp, FmaOp, ExpOp, Exp2Op,
             ExpM1Op, LogOp, Log2Op, Log10Op, Log1pOp, SinOp, CosOp, TanOp,
             TanhOp, SinhOp, CoshOp, AsinOp, AcosOp, AtanOp, Atan2Op, CbrtOp,
             ErfOp, PowFOp, IPowIOp, FloorDivOp, ModOp>(op);
}

static LogicalResult checkLoop(scf::ForOp loop) {
  if (!loop.getInductionVar().getType().isInteger(64) ||
      !matchPattern(loop.getLowerBound(), m_Zero()) ||
      !matchPattern(loop.getStep(), m_One()) || loop.getUnsignedCmp())
    return emitError(loop.getLoc())
           << "a loop must count a signed i64 from 0 in steps of 1";
  if (loop.getNumResults())
    return emitError(loop.getLoc())
           << "only fields carry between the passes of a loop, not iter_args";
  int64_t depth = 0;
  for (Operation *op = loop; isa<scf::ForOp>(op); op = op->getParentOp())
    ++depth;
  if (depth > limits::kLoopDepth)
    return emitError(loop.getLoc())
           << "loops are nested past the limit of " << limits::kLoopDepth;
  return success();
}

static LogicalResult checkOperation(Operation *op) {
  auto error = [&] { return emitError(op->getLoc()) << op->getName() << " "; };
  bool inBody = isa<ApplyOp, ScanOp>(op->getParentOp());
  if (isArithmetic(op)) {
    for (TypeRange types :
         {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())})
      for (Type type : types)
        if (!isElementType(type))
          return error() << "must work on f32, f64, i32, i64 or i1, not "
                         << type;
    if (auto trunc = dyn_cast<arith::TruncFOp>(op);
        trunc && trunc.getRoundingmode())
      return error() << "always rounds to nearest, and takes no mode";
    if (isa<arith::ConstantOp>(op) &&
        !isa<IntegerAttr, FloatAttr>(op->getAttr("value")))
      return error() << "must be a plain number";
    return success();
  }
  if (isa<EndOp, NumberOp, YieldOp>(op))
    return success();
  if (isa<AccessOp, DeltaOp, MeanOp, IndexOp>(op))
    return inBody ? success()
                  : error() << "belongs in the body of an apply or a scan";
  if (!isa<LoadOp, StoreOp, ApplyOp, TakeOp, ScanOp, ReduceOp, FillHaloOp,
           SwapOp, ExtentOp, RequireOp, scf::ForOp, scf::YieldOp,
           func::ReturnOp>(op))
    return error() << "is not supported in a stencil program";
  if (inBody)
    return error() << "cannot stand in the body of an apply or a scan";
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop ? checkLoop(loop) : success();
}

LogicalResult checkLegality(func::FuncOp function) {
  auto error = [&] {
    return emitError(function.getLoc()) << "'" << function.getName() << "' ";
  };
  if (function.getName().empty() || function.getName().contains('\0'))
    return emitError(function.getLoc())
           << "a function's name may not be empty or hold a NUL character";
  if (function->hasAttr(kEntryAttr))
    return error() << "has " << kEntryAttr << ", which only a plan may have";
  if (!function.getBody().hasOneBlock())
    return error() << "needs a body of one block";
  if (function.getNumArguments() > limits::kArguments)
    return error() << "has " << function.getNumArguments()
                   << " arguments, past the limit of " << limits::kArguments;
  for (Type type : function.getArgumentTypes())
    if (!isa<FieldType>(type) && !isElementType(type))
      return error() << "takes only fields and f32, f64, i32, i64 or i1, not "
                     << type;
  for (Type type : function.getResultTypes())
    if (!isElementType(type))
      return error() << "returns only f32, f64, i32, i64 or i1, not " << type;
  if (Attribute math = function->getAttr(kMathAttr)) {
    auto name = dyn_cast<StringAttr>(math);
    if (!name || (name != "strict" && name != "fast"))
      return error() << "needs \"strict\" or \"fast\" as its " << kMathAttr
                     << ", not " << math;
  }

  int64_t count = 0;
  auto visit = [&](Operation *op) -> WalkResult {
    if (++count > limits::kOperations)
      return error() << "has more operations than the limit of "
                     << limits::kOperations;
    return checkOperation(op);
  };
  return failure(
      function.getBody().walk<WalkOrder::PreOrder>(visit).wasInterrupted());
}

} // namespace halocline::stencil
