// Turns each run of adjacent fills in a plan into one launch.

#include "Transforms/Check/Order.h"
#include "Transforms/Fills/FillChecks.h"
#include "Transforms/KernelLibrary.h"
#include "Transforms/Passes.h"

#include "dialect/FillPasses.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Iterators.h"

namespace halocline {
#define GEN_PASS_DEF_OUTLINEFILLSPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

static bool writesAnyCell(FillHaloOp fill) {
  if (fill.isTransposed())
    return localPassesOf(fill) != FillPasses::None;
  return llvm::any_of(withLocalRules(fill.getField().getType().getDimensions(),
                                     splitAxes(fill)),
                      [](const Dimension &dimension) {
                        return writesAnything(dimension, 0) ||
                               writesAnything(dimension, 1);
                      });
}

/// Moves the passes up to the fold to an earlier fill, if they need a launch of
/// their own.
static void separateFold(FillHaloOp fill) {
  if (!addsToPivotRow(fill))
    return;
  FillPasses later = FillPasses::WallsY | FillPasses::WallsZ;
  cast<FillHaloOp>(OpBuilder(fill).clone(*fill))
      .setTransposed(fill.getTransposed() & ~later);
  fill.setTransposed(fill.getTransposed() & later);
}

/// Fills of windows can share a box only if those lie on one place of the grid.
static int64_t placeOf(FillHaloOp fill) {
  ArrayRef<int64_t> window = windowOf(fill.getField());
  return window.empty() ? -1 : window.back();
}

namespace {
/// Fills that may run at once.
struct Run {
  SmallVector<FillHaloOp> fills;
  size_t parameters = 0;

  bool admits(FillHaloOp next) const {
    return parameters + countParameters(next->getOperandTypes()) <=
               kMostFlatParameters &&
           splitAxes(next) == splitAxes(fills.front()) &&
           placeOf(next) == placeOf(fills.front()) &&
           llvm::none_of(fills, [&](FillHaloOp fill) {
             return llvm::is_contained(next->getOperands(), fill.getField()) ||
                    llvm::is_contained(fill.getData(), next.getField());
           });
  }
};
} // namespace

static SmallVector<Run> findRuns(Block &block) {
  SmallVector<Run> runs;
  bool open = false;
  for (Operation &op : block) {
    auto fill = dyn_cast<FillHaloOp>(op);
    if (!fill) {
      open &= isa<RequireOp, ScratchOp>(op) || isMemoryEffectFree(&op);
      continue;
    }
    if (!open || !runs.back().admits(fill))
      runs.emplace_back();
    open = true;
    runs.back().fills.push_back(fill);
    runs.back().parameters += countParameters(fill->getOperandTypes());
  }
  return runs;
}

static bool hasBatch(ArrayRef<FillHaloOp> fills) {
  return llvm::any_of(fills, [](FillHaloOp fill) {
    return fill.getField().getType().find(kBatchAxis);
  });
}

/// The indices along a split axis that this rank fills: those that it owns, or
/// those that the windows hold.
static std::pair<Value, Value> ownedBy(ImplicitLocOpBuilder &builder,
                                       ArrayRef<FillHaloOp> fills, int axis) {
  if (placeOf(fills.front()) < 0) {
    auto share = ShareOp::create(builder, static_cast<Axis>(axis));
    return {share.getLow(), share.getHigh()};
  }
  Value low, high;
  for (FillHaloOp fill : fills) {
    auto window = fill.getField().getDefiningOp<ScratchOp>();
    FieldType type = window.getType();
    OperandRange own = window.getBounds().drop_front(
        2 * (type.find(axis) - type.getDimensions().data()));
    low = low ? builder.createOrFold<arith::MinSIOp>(low, own[0]) : own[0];
    high = high ? builder.createOrFold<arith::MaxSIOp>(high, own[1]) : own[1];
  }
  return {low, high};
}

/// The smallest box round all the fields, halos included, that this rank fills.
/// A field counts as lying at index 0 of an axis that it lacks.
static SmallVector<Value> enclose(ImplicitLocOpBuilder &builder,
                                  ArrayRef<FillHaloOp> fills) {
  auto number = [&](int64_t value) -> Value {
    return arith::ConstantIntOp::create(builder, value, 64);
  };
  SmallVector<Value> box;
  for (int axis : ArrayRef(kAxes).drop_back(hasBatch(fills) ? 0 : 1)) {
    int64_t low = 0;
    Value high;
    for (FillHaloOp fill : fills) {
      Value end = number(1);
      if (const Dimension *dimension = fill.getField().getType().find(axis)) {
        low = std::min(low, -dimension->halo[0]);
        end = builder.createOrFold<arith::AddIOp>(
            interiorExtent(builder, fill.getField(), axis),
            number(dimension->halo[1]));
      }
      high = high ? builder.createOrFold<arith::MaxSIOp>(high, end) : end;
    }
    Value first = number(low);
    if (splitAxes(fills.front())[axis]) {
      auto [ownLow, ownHigh] = ownedBy(builder, fills, axis);
      first = arith::MaxSIOp::create(builder, first, ownLow);
      high = arith::MinSIOp::create(builder, high, ownHigh);
    }
    box.append({first, high});
  }
  return box;
}

/// The loop order of the field with the most axes, then any other axes.
static std::string chooseOrder(ArrayRef<FillHaloOp> fills) {
  std::string names;
  for (size_t rank = kSpaceAxes.size(); rank > 0; --rank) {
    for (FillHaloOp fill : fills) {
      SmallVector<int, 3> order = inSpace(fill.getField().getType().getOrder());
      for (int axis : order)
        if (order.size() == rank && !llvm::is_contained(names, axisName(axis)))
          names += axisName(axis);
    }
  }
  return hasBatch(fills) ? names + axisName(kBatchAxis) : names;
}

static void outline(ArrayRef<FillHaloOp> fills, KernelLibrary &kernels) {
  FillHaloOp last = fills.back();
  MLIRContext *context = last.getContext();
  ImplicitLocOpBuilder plan(fills.front()->getLoc(), last);
  ImplicitLocOpBuilder builder(plan.getLoc(), context);
  auto kernel =
      KernelOp::create(builder, "fill_halos", chooseOrder(fills), AxisAttr());
  Block *body = builder.createBlock(&kernel.getRegion());

  SmallVector<Value> arguments;
  SmallVector<Attribute> uses;
  IRMapping inKernel;
  auto pass = [&](Value value, bool written) {
    bool isField = isa<FieldType>(value.getType());
    arguments.push_back(value);
    uses.push_back(UseAttr::get(context, isField, written, {}, {},
                                isField ? plan.getStringAttr("xyz") : nullptr));
    inKernel.map(value, body->addArgument(value.getType(), plan.getLoc()));
  };
  for (FillHaloOp fill : fills) {
    pass(fill.getField(), /*written=*/true);
    for (const Dimension &dimension : fill.getField().getType().getDimensions())
      pass(interiorExtent(plan, fill.getField(), dimension.axis), false);
    for (Value datum : fill.getData()) {
      if (inKernel.contains(datum))
        continue;
      if (Operation *constant = datum.getDefiningOp())
        builder.clone(*constant, inKernel);
      else
        pass(datum, /*written=*/false);
    }
    builder.clone(*fill, inKernel);
  }
  LaunchOp::create(plan, kernels.add(kernel), enclose(plan, fills), arguments,
                   plan.getArrayAttr(uses));
  for (FillHaloOp fill : fills)
    fill.erase();
}

namespace {
struct OutlineFills : halocline::impl::OutlineFillsPassBase<OutlineFills> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<func::FuncOp> plans;
    llvm::SetVector<Block *> blocks;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (!function->hasAttr(kPlanAttr))
        continue;
      if (awaitsDistribution(function)) {
        refuseOrder(function, getArgument(), "stencil-distribute");
        return signalPassFailure();
      }
      plans.push_back(function);
      WalkResult walk = function.walk([&](FillHaloOp fill) {
        if (failed(checkFill(fill)))
          return WalkResult::interrupt();
        separateFold(fill);
        if (writesAnyCell(fill))
          blocks.insert(fill->getBlock());
        else
          fill.erase();
        return WalkResult::advance();
      });
      if (walk.wasInterrupted())
        return signalPassFailure();
    }

    if (!blocks.empty()) {
      KernelLibrary kernels(module);
      for (Block *block : blocks)
        for (const Run &run : findRuns(*block))
          outline(run.fills, kernels);
    }

    // A plan has no place for the floating-point constants that were data.
    for (func::FuncOp plan : plans)
      plan.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
        if (isPure(op) && isOpTriviallyDead(op))
          op->erase();
      });
  }
};
} // namespace
