// Drops the fills that would write what their halos already hold.

#include "Transforms/Passes.h"

#include "Transforms/Check/Order.h"
#include "dialect/HaloRules.h"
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

class RepeatFinder {
public:
  /// What holds at the head of a loop only shrinks, so the visits end.
  SmallVector<FillHaloOp> find(func::FuncOp function) {
    do {
      settled = true;
      repeats.clear();
      Filled filled;
      visit(function.front(), filled);
    } while (!settled);
    return repeats;
  }

private:
  void visit(Block &block, Filled &filled);
  void visit(FillHaloOp fill, Filled &filled);
  void visit(scf::ForOp loop, Filled &filled);

  llvm::DenseMap<Operation *, Filled> atHead;
  SmallVector<FillHaloOp> repeats;
  bool settled = true;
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

static void keepCommon(Filled &filled, const Filled &other) {
  forgetIf(filled, [&](Value field, FillHaloOp fill) {
    FillHaloOp match = other.lookup(field);
    return !match || !haveSameData(fill, match);
  });
}

void RepeatFinder::visit(FillHaloOp fill, Filled &filled) {
  FillHaloOp earlier = filled.lookup(fill.getField());
  if (earlier && haveSameData(earlier, fill))
    return repeats.push_back(fill);
  outdate(filled, fill.getField());
  // A second fold can flip the sign of a cell that is its own image.
  if (llvm::none_of(fill.getField().getType().getDimensions(), hasFold))
    filled[fill.getField()] = fill;
}

/// A loop may run no pass, so what holds after it is what holds at its head.
void RepeatFinder::visit(scf::ForOp loop, Filled &filled) {
  if (auto known = atHead.find(loop); known != atHead.end())
    keepCommon(filled, known->second);
  Filled afterPass = filled;
  visit(*loop.getBody(), afterPass);
  size_t assumed = filled.size();
  keepCommon(filled, afterPass);
  settled &= filled.size() == assumed;
  atHead[loop] = filled;
}

void RepeatFinder::visit(Block &block, Filled &filled) {
  for (Operation &op : block) {
    if (auto fill = dyn_cast<FillHaloOp>(op)) {
      visit(fill, filled);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      visit(loop, filled);
    } else if (auto store = dyn_cast<StoreOp>(op)) {
      outdate(filled, store.getField());
    } else if (auto swap = dyn_cast<SwapOp>(op)) {
      FillHaloOp first = filled.lookup(swap.getFirst());
      FillHaloOp second = filled.lookup(swap.getSecond());
      outdate(filled, swap.getFirst());
      outdate(filled, swap.getSecond());
      if (first)
        filled[swap.getSecond()] = first;
      if (second)
        filled[swap.getFirst()] = second;
    }
  }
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
      for (FillHaloOp fill : RepeatFinder().find(function))
        fill.erase();
    }
  }
};
} // namespace
