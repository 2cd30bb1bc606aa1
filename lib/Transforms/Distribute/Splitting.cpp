// How a plan's storage is shared out, and what that forbids.

#include "Transforms/Distribute/Splitting.h"

#include "dialect/Derive.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

static func::FuncOp planOf(Value field) {
  return field.getParentRegion()->getParentOfType<func::FuncOp>();
}

AxisSet halocline::splitAxesOf(Value field) {
  func::FuncOp plan = planOf(field);
  auto argument = dyn_cast<BlockArgument>(field);
  if (argument ? plan.getArgAttr(argument.getArgNumber(), kWholeAttr)
               : field.getDefiningOp()->getAttr(kWholeAttr))
    return {};
  return splitAxes(plan) & typeOf(field).getAxes();
}

AxisSet halocline::wholeAxesOf(Value field) {
  if (!isa<BlockArgument>(field))
    return {};
  return splitAxes(planOf(field)) & typeOf(field).getAxes() &
         ~splitAxesOf(field);
}

bool halocline::isInWideForm(Operation *op) {
  for (; op; op = op->getParentOp())
    if (isa<scf::ForOp>(op) && op->hasAttr(kWideAttr))
      return true;
  return false;
}

bool halocline::widen(Layers &layers, const Layers &other) {
  Layers before = layers;
  for (int axis : {0, 1})
    for (int side : kSides)
      layers[axis][side] = std::max(layers[axis][side], other[axis][side]);
  return layers != before;
}

Layers halocline::haloOf(Value field) {
  Layers halo = {};
  for (int axis : {0, 1})
    if (const Dimension *dimension = typeOf(field).find(axis))
      halo[axis] = dimension->halo;
  return halo;
}

bool FieldUse::readsCopies() const {
  AxisSet split = splitAxesOf(field);
  return llvm::any_of(kAxes, [&](int axis) {
    return split[axis] && (reach[axis][0] > 0 || reach[axis][1] > 0);
  });
}

SmallVector<FieldUse> halocline::fieldUsesOf(LaunchOp launch) {
  SmallVector<FieldUse> uses;
  for (auto [value, given] : llvm::zip_equal(
           launch.getArguments(), launch.getUses().getAsRange<UseAttr>())) {
    if (!isa<FieldType>(value.getType()))
      continue;
    FieldUse &use = uses.emplace_back();
    use.field = value;
    use.writes = given.getWrites();
    for (int axis : kAxes) {
      auto along = [&](DenseI64ArrayAttr offsets) {
        return offsets && axis < offsets.size() ? offsets[axis] : 0;
      };
      use.reach[axis] = {std::max<int64_t>(-along(given.getLow()), 0),
                         std::max<int64_t>(along(given.getHigh()), 0)};
    }
    if (StringAttr names = given.getAnywhere())
      use.anywhere = axesIn(names);
  }
  return uses;
}

static LogicalResult checkSignature(func::FuncOp plan) {
  auto names = dyn_cast<StringAttr>(plan->getAttr(kSplitAttr));
  if (!names || !llvm::is_contained({"x", "y", "xy"}, names.getValue()))
    return emitError(plan.getLoc())
           << kSplitAttr << " is \"x\", \"y\" or \"xy\", not "
           << plan->getAttr(kSplitAttr);
  for (Value field : plan.getArguments()) {
    if (!isa<FieldType>(field.getType()))
      continue;
    for (const Dimension &dimension : typeOf(field).getDimensions())
      if (splitAxesOf(field)[dimension.axis] && dimension.extent != kUnknown)
        return emitError(plan.getLoc())
               << "'" << nameOf(field) << "' is split between ranks along "
               << Twine(axisName(dimension.axis))
               << ", so its extent there must be '?', not " << dimension.extent;
  }
  return success();
}

/// A store to a whole field makes every rank send its share to every other.
/// Only a derivative may ask for that, since it has no other place for its
/// result.
static LogicalResult checkWrite(Operation *op, Value field) {
  AxisSet copied = wholeAxesOf(field);
  if (copied.none() ||
      (isa<LaunchOp>(op) &&
       planOf(field).getArgAttr(numberOf(field), kCotangentAttr)))
    return success();
  return emitError(op->getLoc())
         << "'" << nameOf(field) << "' is written, but each rank holds all of "
         << "it along " << axisNames(copied)
         << ", where the grid is split; make it a field of the grid";
}

/// Where the kernel reads or writes its argument for `field`, which is closer
/// to the cause than the kernel's own line.
static Location locateUse(LaunchOp launch, KernelOp kernel, Value field) {
  auto arguments = launch.getArguments();
  size_t position = llvm::find(arguments, field) - arguments.begin();
  if (position < kernel.getBody()->getNumArguments())
    for (Operation *user : kernel.getBody()->getArgument(position).getUsers())
      return user->getLoc();
  return launch.getLoc();
}

static LogicalResult checkLaunch(LaunchOp launch, KernelOp kernel) {
  if (!kernel)
    return launch.emitOpError("names no kernel of the module @kernels");
  AxisSet split = splitAxes(launch->getParentOfType<func::FuncOp>());
  if (std::optional<Axis> axis = kernel.getSequential();
      axis && split[static_cast<int>(*axis)])
    return emitError(launch.getLoc())
           << "a scan, or a sum of floats in order, cannot run along "
           << stringifyAxis(*axis)
           << ", which is split between ranks; make the sum exact, or split "
              "only the other axis";

  for (const FieldUse &use : fieldUsesOf(launch)) {
    if (use.writes && failed(checkWrite(launch, use.field)))
      return failure();
    for (const Dimension &dimension : typeOf(use.field).getDimensions()) {
      int axis = dimension.axis;
      if (!splitAxesOf(use.field)[axis])
        continue;
      auto refuse = [&] {
        return emitError(locateUse(launch, kernel, use.field))
               << "'" << nameOf(use.field) << "' is split between ranks along "
               << Twine(axisName(axis));
      };
      if (use.anywhere[axis])
        return refuse() << ", so a take cannot read it at one index there, nor "
                           "can a lookup; "
                           "split only the other axis";
      for (int side : kSides)
        if (isa<BlockArgument>(use.field) &&
            use.reach[axis][side] > dimension.halo[side])
          return refuse() << ", so a read at an offset of "
                          << (side ? 1 : -1) * use.reach[axis][side]
                          << " needs a halo as wide even inside the grid, but "
                             "its halo is "
                          << dimension.halo[side];
    }
  }
  return success();
}

LogicalResult halocline::prepareSplit(func::FuncOp plan,
                                      const KernelLibrary &kernels) {
  if (failed(checkSignature(plan)))
    return failure();
  // The scheduler clears accumulators and nothing else.
  plan.walk([](ClearOp clear) {
    if (auto scratch = clear.getField().getDefiningOp<ScratchOp>())
      scratch->setAttr(kWholeAttr, UnitAttr::get(clear.getContext()));
  });
  WalkResult walk = plan.walk([&](Operation *op) -> WalkResult {
    return llvm::TypeSwitch<Operation *, LogicalResult>(op)
        .Case([&](LaunchOp launch) {
          return checkLaunch(launch, kernels.find(launch.getKernel()));
        })
        .Case([](FillHaloOp fill) { return checkWrite(fill, fill.getField()); })
        .Case([](SwapOp swap) {
          return success(succeeded(checkWrite(swap, swap.getFirst())) &&
                         succeeded(checkWrite(swap, swap.getSecond())));
        })
        .Default([](Operation *) { return success(); });
  });
  return failure(walk.wasInterrupted());
}
