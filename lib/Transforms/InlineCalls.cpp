// Writes each called function out where it is called.

#include "Transforms/Passes.h"
#include "dialect/Derive.h"
#include "dialect/Limits.h"
#include "dialect/Machine.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"

namespace halocline {
#define GEN_PASS_DEF_INLINECALLSPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;

static constexpr unsigned kCallDepth = 64;

/// `place` with `call` as its outermost caller.
static Location calledFrom(Location place, Location call) {
  if (auto site = dyn_cast<CallSiteLoc>(place))
    return CallSiteLoc::get(site.getCallee(),
                            calledFrom(site.getCaller(), call));
  return CallSiteLoc::get(place, call);
}

static bool isScheduled(func::FuncOp function) {
  return function->hasAttr(kPlanAttr) || function->hasAttr(kAfterAttr);
}

static InFlightDiagnostic refuse(func::CallOp call) {
  return emitError(call.getLoc())
         << "'" << call.getCallee() << "' cannot be called: ";
}

static LogicalResult checkCallee(func::CallOp call, func::FuncOp callee) {
  if (!callee.getBody().hasOneBlock() ||
      !isa<func::ReturnOp>(callee.getBody().front().back()))
    return refuse(call) << "it needs a body of one block, in this file";
  if (isScheduled(callee))
    return refuse(call) << "it is scheduled already";
  if (callee->hasAttr(kReverseAttr) || callee->hasAttr(kForwardAttr))
    return refuse(call) << "it is a derivative";
  for (BlockArgument argument : callee.getArguments()) {
    unsigned number = argument.getArgNumber();
    auto same = callee.getArgAttrOfType<IntegerAttr>(number, kSameAsAttr);
    uint64_t first = same ? same.getValue().getLimitedValue() : number;
    if (first > number || call.getOperand(first) != call.getOperand(number))
      return refuse(call) << "its argument '" << nameOf(argument) << "' has "
                          << kSameAsAttr << ", but gets another field here";
  }
  return success();
}

namespace {
class Inliner {
public:
  explicit Inliner(ModuleOp program) : functions(program) {}

  /// Leaves `function`, and all that it calls, without calls.
  LogicalResult flatten(func::FuncOp function) {
    if (depths.contains(function))
      return success();
    SmallVector<func::CallOp> calls;
    function.walk([&](func::CallOp call) { calls.push_back(call); });
    callers.push_back(function);
    unsigned depth = 0;
    for (func::CallOp call : calls) {
      auto callee = functions.lookup<func::FuncOp>(call.getCallee());
      if (failed(checkCallee(call, callee)) || failed(checkChain(call, callee)))
        return failure();
      if (failed(flatten(callee)) || failed(replace(call, callee)))
        return failure();
      depth = std::max(depth, depths.lookup(callee) + 1);
    }
    callers.pop_back();
    depths[function] = depth;
    return success();
  }

  /// Whether `function` is there only to be called.
  bool isHelper(func::FuncOp function) const {
    if (function.isPublic() || function->hasAttr(kAdjointAttr) ||
        function->hasAttr(kTangentAttr))
      return false;
    return called.contains(function) ||
           llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<TempType>) ||
           llvm::any_of(function.getResultTypes(), llvm::IsaPred<TempType>);
  }

private:
  LogicalResult checkChain(func::CallOp call, func::FuncOp callee) {
    if (auto *first = llvm::find(callers, callee); first != callers.end()) {
      InFlightDiagnostic error = refuse(call);
      for (func::FuncOp each : llvm::make_range(first, callers.end()))
        error << "'" << each.getName() << "' calls ";
      return error << "'" << callee.getName()
                   << "', and a program may not be recursive; repeat with "
                      "scf.for";
    }
    if (callers.size() + depths.lookup(callee) > kCallDepth)
      return refuse(call) << "calls are nested past the limit of "
                          << kCallDepth;
    return success();
  }

  LogicalResult replace(func::CallOp call, func::FuncOp callee) {
    Block &body = callee.getBody().front();
    OpBuilder builder(call);
    IRMapping values;
    values.map(body.getArguments(), call.getOperands());
    for (Operation &op : body.without_terminator())
      builder.clone(op, values)->walk([&](Operation *copy) {
        copy->setLoc(calledFrom(copy->getLoc(), call.getLoc()));
        ++copied;
      });
    if (copied > limits::kOperations)
      return refuse(call) << "with each call written out, the program has more "
                             "operations than the limit of "
                          << limits::kOperations;
    for (auto [result, value] :
         llvm::zip_equal(call.getResults(), body.back().getOperands()))
      result.replaceAllUsesWith(values.lookup(value));
    call.erase();
    called.insert(callee);
    return success();
  }

  SymbolTable functions;
  /// The functions that are being flattened, outermost first.
  SmallVector<func::FuncOp> callers;
  /// For those that are flat: how deeply their calls were nested.
  DenseMap<Operation *, unsigned> depths;
  DenseSet<Operation *> called;
  int64_t copied = 0;
};

struct InlineCallsPass : halocline::impl::InlineCallsPassBase<InlineCallsPass> {
  void runOnOperation() override {
    Inliner inliner(getOperation());
    auto functions = llvm::to_vector(getOperation().getOps<func::FuncOp>());
    for (func::FuncOp function : functions)
      if (!isScheduled(function) && failed(inliner.flatten(function)))
        return signalPassFailure();
    auto isHelper = [&](func::FuncOp each) { return inliner.isHelper(each); };
    if (!functions.empty() && llvm::all_of(functions, isHelper)) {
      emitError(functions.front().getLoc())
          << "the program has only private functions that serve others; an "
             "entry takes fields and numbers";
      return signalPassFailure();
    }
    for (func::FuncOp function : llvm::make_filter_range(functions, isHelper))
      function.erase();
  }
};
} // namespace
