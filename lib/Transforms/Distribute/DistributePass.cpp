// Rewrites a plan as the one that each of many ranks runs.

#include "Transforms/Check/Order.h"
#include "Transforms/Distribute/Margins.h"
#include "Transforms/Distribute/Transfers.h"
#include "Transforms/Distribute/Transposes.h"
#include "Transforms/Fills/FillChecks.h"
#include "Transforms/Passes.h"

namespace halocline {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// The low and the high bound of x, then of y and z, and perhaps of n.
using Bounds = SmallVector<Value, 6>;

namespace {
class PlanSplitter {
public:
  PlanSplitter(func::FuncOp plan, KernelLibrary &kernels)
      : plan(plan), kernels(kernels), split(splitAxes(plan)),
        builder(plan.getLoc(), plan.getContext()) {}
  void run();

private:
  Value number(int64_t value) {
    return arith::ConstantIntOp::create(builder, value, 64);
  }
  Value min(Value left, Value right) {
    return builder.createOrFold<arith::MinSIOp>(left, right);
  }
  Value max(Value left, Value right) {
    return builder.createOrFold<arith::MaxSIOp>(left, right);
  }
  ShareOp share(int axis) {
    return ShareOp::create(builder, static_cast<Axis>(axis));
  }

  bool startAll(const Exchange &exchange, Operation *place);
  void launchOver(LaunchOp launch, const Bounds &box);
  bool overlap(LaunchOp launch, const Bounds &box, const Exchange &exchange);
  void rewrite(LaunchOp launch, const Exchange &exchange);

  func::FuncOp plan;
  KernelLibrary &kernels;
  AxisSet split;
  Margins margins;
  ImplicitLocOpBuilder builder;
};
} // namespace

/// True if that leaves an exchange to wait for. A transposed one has no
/// `place`, and no margins.
bool PlanSplitter::startAll(const Exchange &exchange, Operation *place) {
  SmallVector<Transferred> entries;
  for (bool isFilled : {true, false})
    for (const auto &entry : exchange)
      if (bool(entry.second) == isFilled)
        entries.push_back(entry);
  for (ArrayRef<Transferred> rest = entries; !rest.empty();) {
    ArrayRef<Transferred> part = rest.take_front(kMostTransferred);
    ExchangeStartOp start = startExchange(builder, kernels, part);
    SmallVector<int64_t> layers;
    for (Value field : llvm::make_first_range(part))
      for (const auto &sides : margins.lookup({place, field}))
        llvm::append_range(layers, sides);
    if (place)
      start.setMargins(layers);
    if (rest.size() <= kMostTransferred)
      return true;
    rest = rest.drop_front(kMostTransferred);
    ExchangeWaitOp::create(builder);
  }
  return false;
}

void PlanSplitter::launchOver(LaunchOp launch, const Bounds &box) {
  cast<LaunchOp>(builder.clone(*launch)).getBoxMutable().assign(box);
}

/// Launches the points that touch no cell on its way, waits, and launches the
/// rim round them. False, with nothing done, if the kernel cannot be divided
/// so.
bool PlanSplitter::overlap(LaunchOp launch, const Bounds &box,
                           const Exchange &exchange) {
  KernelOp kernel = kernels.find(launch.getKernel());
  AxisSet divisible = axesIn(kernel.getOrder());
  if (std::optional<Axis> axis = kernel.getSequential())
    divisible.reset(static_cast<int>(*axis));

  // By axis: the fields that arrive along it, and how far they are read.
  std::array<SmallVector<Value>, 2> arriving;
  std::array<std::array<int64_t, 2>, 2> margin = {};
  for (const FieldUse &use : fieldUsesOf(launch)) {
    if (!exchange.contains(use.field))
      continue;
    bool folded = folds(exchange.lookup(use.field));
    for (int axis : {0, 1}) {
      if (!(folded || split[axis]) ||
          !cast<FieldType>(use.field.getType()).find(axis))
        continue;
      if (use.anywhere[axis] || !divisible[axis])
        return false;
      arriving[axis].push_back(use.field);
      // A fold may overwrite the last row.
      int64_t pivot = folded && axis == 1 ? 1 : 0;
      margin[axis] = {std::max(margin[axis][0], use.reach[axis][0]),
                      std::max(margin[axis][1], use.reach[axis][1] + pivot)};
    }
  }

  Bounds inner = box;
  SmallVector<Bounds> rims;
  for (int axis : {1, 0}) {
    if (arriving[axis].empty())
      continue;
    ShareOp owned = share(axis);
    Value low = max(owned.getLow(), number(0)), high = owned.getHigh();
    for (Value field : arriving[axis])
      if (isa<BlockArgument>(field))
        high = min(high, interiorExtent(builder, field, axis));
    low = builder.createOrFold<arith::AddIOp>(low, number(margin[axis][0]));
    high = builder.createOrFold<arith::SubIOp>(high, number(margin[axis][1]));
    Value &first = inner[2 * axis], &end = inner[2 * axis + 1];
    low = min(max(low, first), end);
    high = max(min(high, end), low);
    rims.emplace_back(inner)[2 * axis + 1] = low;
    rims.emplace_back(inner)[2 * axis] = high;
    first = low;
    end = high;
  }
  launchOver(launch, inner);
  ExchangeWaitOp::create(builder);
  for (const Bounds &rim : rims)
    launchOver(launch, rim);
  return true;
}

void PlanSplitter::rewrite(LaunchOp launch, const Exchange &exchange) {
  KernelOp kernel = kernels.find(launch.getKernel());
  AxisSet shared = split & axesIn(kernel.getOrder());
  Bounds box = launch.getBox();
  for (int axis : kAxes) {
    if (!shared[axis])
      continue;
    ShareOp owned = share(axis);
    box[2 * axis] = max(box[2 * axis], owned.getLow());
    box[2 * axis + 1] = min(box[2 * axis + 1], owned.getHigh());
  }
  if (!startAll(exchange, launch)) {
    launchOver(launch, box);
  } else if (!overlap(launch, box, exchange)) {
    ExchangeWaitOp::create(builder);
    launchOver(launch, box);
  }
  kernel.walk([&](AccumulateOp accumulate) {
    CombineOp::create(builder, accumulate.getKind(),
                      launch.getArguments()[numberOf(accumulate.getInto())],
                      axisNames(shared));
  });
  launch.erase();
}

void PlanSplitter::run() {
  Crossings crossings = separateCrossings(plan);
  Exchanges exchanges = placeExchanges(plan);
  margins = findMargins(plan, exchanges);
  SmallVector<Operation *> ops;
  plan.getBody().walk([&](Operation *op) {
    if (!isInWideForm(op))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    builder.setLoc(op->getLoc());
    builder.setInsertionPoint(op);
    if (auto launch = dyn_cast<LaunchOp>(op)) {
      rewrite(launch, exchanges.lookup(op));
      continue;
    }
    if (startAll(exchanges.lookup(op), op))
      ExchangeWaitOp::create(builder);
    Exchange transposed;
    for (FillHaloOp fill : crossings.lookup(op))
      transposed[fill.getField()] = fill;
    if (startAll(transposed, nullptr))
      ExchangeWaitOp::create(builder);
    if (auto fill = dyn_cast<FillHaloOp>(op))
      if (AxisSet axes = splitAxesOf(fill.getField()); axes.any())
        fill->setAttr(kSplitAttr, builder.getStringAttr(axisNames(axes)));
  }
}

namespace {
struct Distribute : halocline::impl::DistributePassBase<Distribute> {
  void runOnOperation() override {
    SmallVector<func::FuncOp> plans;
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!awaitsDistribution(function))
        continue;
      if (!function->hasAttr(kPlanAttr)) {
        refuseOrder(function, getArgument(), "stencil-schedule");
        return signalPassFailure();
      }
      plans.push_back(function);
    }
    if (plans.empty())
      return markAllAnalysesPreserved();
    KernelLibrary kernels(getOperation());
    for (func::FuncOp plan : plans) {
      if (failed(prepareSplit(plan, kernels)))
        return signalPassFailure();
      PlanSplitter(plan, kernels).run();
      plan->setAttr(kDistributedAttr, UnitAttr::get(plan.getContext()));
    }
  }
};
} // namespace
