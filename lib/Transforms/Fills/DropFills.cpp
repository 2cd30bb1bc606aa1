// Drops the fills that would write what their halos already hold.

#include "Transforms/Passes.h"

#include "Transforms/Analysis/MustHold.h"
#include "Transforms/Check/Order.h"
#include "dialect/Derive.h"
#include "dialect/FillPasses.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace halocline {
#define GEN_PASS_DEF_DROPFILLSPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;

namespace {
/// The fields that a fill would not change, each with a fill that says with
/// which data.
using Filled = llvm::DenseMap<Value, FillHaloOp>;

class RepeatFinder : public MustHold<Filled> {
public:
  SmallVector<FillHaloOp> repeats;

private:
  void restart() override { repeats.clear(); }
  void visit(Operation *op, Filled &filled) override;
  void keepCommon(Filled &filled, const Filled &other) override;
};
} // namespace

static bool haveSameData(FillHaloOp left, FillHaloOp right) {
  return getAsOpFoldResult(left.getData()) ==
         getAsOpFoldResult(right.getData());
}

static void forgetIf(Filled &filled,
                     function_ref<bool(Value, FillHaloOp)> isOutdated) {
  for (auto &[field, fill] : llvm::make_early_inc_range(filled))
    if (isOutdated(field, fill))
      filled.erase(field);
}

/// Forgets the fills of `written`, and those that read it as data.
static void outdate(Filled &filled, Value written) {
  forgetIf(filled, [&](Value field, FillHaloOp fill) {
    return field == written || llvm::is_contained(fill.getData(), written);
  });
}

void RepeatFinder::keepCommon(Filled &filled, const Filled &other) {
  forgetIf(filled, [&](Value field, FillHaloOp fill) {
    FillHaloOp match = other.lookup(field);
    return !match || !haveSameData(fill, match);
  });
}

void RepeatFinder::visit(Operation *op, Filled &filled) {
  if (isa<scf::ForOp, ApplyOp, ScanOp>(op))
    return;
  // What holds of the fields that `op` writes, once it has run.
  SmallVector<std::pair<Value, FillHaloOp>, 2> after;
  if (auto fill = dyn_cast<FillHaloOp>(op)) {
    FillHaloOp earlier = filled.lookup(fill.getField());
    if (earlier && haveSameData(earlier, fill))
      return repeats.push_back(fill);
    // A second fold can flip the sign of a cell that is its own image.
    if (llvm::none_of(fill.getField().getType().getDimensions(), hasFold))
      after = {{fill.getField(), fill}};
  } else if (auto swap = dyn_cast<SwapOp>(op)) {
    after = {{swap.getFirst(), filled.lookup(swap.getSecond())},
             {swap.getSecond(), filled.lookup(swap.getFirst())}};
  }
  for (Value field : fieldsWrittenBy(op))
    outdate(filled, field);
  for (auto [field, fill] : after)
    if (fill)
      filled[field] = fill;
}

namespace {
struct DropFills : halocline::impl::DropFillsPassBase<DropFills> {
  void runOnOperation() override {
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (function.isDeclaration() || function->hasAttr(kPlanAttr) ||
          function->hasAttr(kAfterAttr))
        continue;
      if (failed(requireMergedArguments(function, getArgument())))
        return signalPassFailure();
      // A fill without rules only brings other ranks' cells to the caller,
      // whose fields a gradient leaves alone. It would change the order of the
      // adjoint's sums.
      if (function->hasAttr(kReverseAttr))
        function.walk([](FillHaloOp fill) {
          if (passesOf(fill.getField().getType()) == FillPasses::None)
            fill.erase();
        });
      RepeatFinder finder;
      finder.run(function);
      for (FillHaloOp fill : finder.repeats)
        fill.erase();
    }
  }
};
} // namespace
