// Refuses the operations, types and sizes that a program may not hold.

#include "Transforms/Check/Checks.h"
#include "Transforms/Check/Locals.h"
#include "Transforms/Derive/Request.h"
#include "dialect/Limits.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;

namespace halocline::stencil {

#define ARITHMETIC(Op, name, meaning)                                          \
  static_assert(std::string_view(Op::getOperationName()) == name);
#include "Transforms/Check/Arithmetic.def"
#undef ARITHMETIC

bool isArithmetic(Operation *op) {
#define ARITHMETIC(Op, name, meaning)                                          \
  if (isa<Op>(op))                                                             \
    return true;
#include "Transforms/Check/Arithmetic.def"
#undef ARITHMETIC
  return false;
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

/// Whether `op` has the types and the bounds of an inferred program, if it is
/// one that can have them.
static std::optional<bool> isInferred(Operation *op) {
  if (isa<ZerosLikeOp, ClearOp>(op))
    return false;
  if (isa<InspectOp, WarnIfOp, HeldOp>(op))
    return true;
  if (isa<EndOp, SpanOp, DeltaOp, MeanOp>(op))
    return false;
  if (auto fill = dyn_cast<FillHaloOp>(op); fill && fill.isTransposed())
    return true;
  if (auto lookup = dyn_cast<LookupOp>(op))
    return !lookup.getSpans().empty();
  if (isa<ExcessOp, AlikeOp, InsideOp, GivenOp, BufferOp, ScratchOp, RecordOp,
          RewindOp, ReplayOp, ScatterOp>(op))
    return true;
  if (auto store = dyn_cast<StoreOp>(op))
    return store.getValue().getType().isInferred() &&
           op->getNumOperands() ==
               2 + 2 * store.getField().getType().getDimensions().size();
  for (Type type : op->getResultTypes())
    if (auto temp = dyn_cast<TempType>(type))
      return temp.isInferred();
  return std::nullopt;
}

/// Whether `op` is one that makes a field, leaves a loop or watches a run, in a
/// form that a program may hold.
static bool isControl(Operation *op) {
  if (auto clear = dyn_cast<ClearOp>(op))
    return isLocal(clear.getField());
  if (isa<BreakIfOp, WarnIfOp>(op))
    return llvm::none_of(op->getOperandTypes(), llvm::IsaPred<FieldType>);
  return isa<ZerosLikeOp, InspectOp>(op);
}

static LogicalResult checkOperation(Operation *op, bool inferred) {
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
  if (isInferred(op) == !inferred)
    return error() << (inferred ? "is not as stencil-infer-domains leaves it"
                                : "has a form that only the scheduler may use");
  if (isa<SolveOp>(op))
    return error() << "must first go through stencil-expand-solves";
  if (isa<func::CallOp>(op))
    return error() << "must first go through stencil-inline-calls";
  if (isa_and_present<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return error() << "is not supported in a stencil program; the manual's "
                      "reference/formulas.md lists the arithmetic that is";
  if (isa<EndOp, GivenOp, NumberOp, YieldOp>(op))
    return success();
  if (isa<AccessOp, LookupOp, DeltaOp, MeanOp, IndexOp, HeldOp>(op))
    return inBody ? success()
                  : error() << "belongs in the body of an apply or a scan";
  if (!isControl(op) &&
      !isa<LoadOp, StoreOp, ApplyOp, TakeOp, SpanOp, ScanOp, ReduceOp,
           PositionOp, FillHaloOp, SwapOp, ExtentOp, RequireOp, ExcessOp,
           AlikeOp, InsideOp, BufferOp, ScratchOp, RecordOp, RewindOp, ReplayOp,
           ScatterOp, scf::ForOp, scf::YieldOp, func::ReturnOp>(op))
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
      return error()
             << "takes only fields and f32, f64, i32, i64 or i1, not " << type
             << (isa<TempType>(type)
                     ? "; if it is only to be called by others, make it private"
                     : "");
  for (Type type : function.getResultTypes())
    if (!isElementType(type))
      return error() << "returns only f32, f64, i32, i64 or i1, not " << type;
  if (Attribute math = function->getAttr(kMathAttr)) {
    auto name = dyn_cast<StringAttr>(math);
    if (!name || (name != "strict" && name != "fast"))
      return error() << "needs \"strict\" or \"fast\" as its " << kMathAttr
                     << ", not " << math;
  }
  if (Attribute debug = function->getAttr(kDebugAttr);
      debug && !isa<UnitAttr, BoolAttr>(debug))
    return error() << "needs true, false or nothing as its " << kDebugAttr
                   << ", not " << debug;
  if (auto flag = function->getAttrOfType<IntegerAttr>(kHolesAttr);
      flag && flag.getValue().isZero())
    return error() << "cannot have " << flag << " as its " << kHolesAttr
                   << "; leave it out";
  if (failed(checkTuning(function)) || failed(checkLocals(function)) ||
      failed(checkRequest(function)))
    return failure();

  int64_t count = 0;
  bool inferred = function->hasAttr(kAfterAttr);
  auto visit = [&](Operation *op) -> WalkResult {
    if (!inferred && ++count > limits::kOperations)
      return error() << "has more operations than the limit of "
                     << limits::kOperations;
    return checkOperation(op, inferred);
  };
  return failure(
      function.getBody().walk<WalkOrder::PreOrder>(visit).wasInterrupted());
}

LogicalResult refuseManyValues(Location loc) {
  return emitError(loc) << "with each take and end written out, the program is "
                           "past the limit of "
                        << 2 * limits::kOperations << " values";
}

} // namespace halocline::stencil
