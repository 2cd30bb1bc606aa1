// Decides whether a loop can be widened, and finds the seams that its wide halo
// may cross.

#include "Transforms/Distribute/Seams.h"

#include "Transforms/Distribute/Exchanges.h"
#include "Transforms/Fills/FillChecks.h"
#include "dialect/FillPasses.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

static bool isShared(Value value) {
  return isa<FieldType>(value.getType()) && splitAxesOf(value).any();
}

int64_t halocline::extraRowOf(Value folded) {
  const Dimension &y = *typeOf(folded).find(1);
  return y.at == Stagger::Face && y.rule[1] == Rule::FoldF;
}

/// Any other step needs all ranks, or the tape of a gradient.
static bool canRepeat(Operation &op) {
  if (auto fill = dyn_cast<FillHaloOp>(op))
    return !fill.isTransposed();
  return isa<LaunchOp, SwapOp, RequireOp, scf::YieldOp>(op) ||
         (isPure(&op) && op.getNumRegions() == 0);
}

/// Nothing if a seam of one field is a wall of another. A wall would then turn
/// the cells that lie across the seam away from the share.
static std::optional<Seams> findSeams(scf::ForOp loop, AxisSet split) {
  Seams seams;
  seams.cut = split;
  std::array<std::array<bool, 2>, 2> walls = {};
  for (FillHaloOp fill : loop.getOps<FillHaloOp>()) {
    Value field = fill.getField();
    for (int axis : {0, 1}) {
      const Dimension *own = typeOf(field).find(axis);
      if (!own || !isShared(field))
        continue;
      for (int side : kSides) {
        if (own->rule[side] == Rule::Periodic)
          seams.periodic[axis].insert(field);
        else if (side == 1 && hasFold(*own))
          seams.folded.insert(field);
        else
          walls[axis][side] |= writesAnything(*own, side);
      }
    }
  }
  for (Value field : seams.folded) {
    if (!typeOf(field).find(0) || seams.wraps(1) || walls[1][1])
      return std::nullopt;
    seams.periodic[0].insert(field);
    seams.cut.set(1);
  }
  for (int axis : {0, 1}) {
    if (!split[axis])
      seams.periodic[axis].clear();
    if (seams.wraps(axis) && (walls[axis][0] || walls[axis][1]))
      return std::nullopt;
  }
  return seams;
}

/// Whether each point of a launch can be computed in any window that holds the
/// cells round it.
static bool staysNear(LaunchOp launch, KernelOp kernel, AxisSet cut) {
  AxisSet own = axesIn(kernel.getOrder());
  AxisSet split = splitAxes(launch->getParentOfType<func::FuncOp>());
  if ((own & split).none())
    return llvm::none_of(launch.getArguments(), isShared);
  if (std::optional<Axis> axis = kernel.getSequential();
      axis && cut[static_cast<int>(*axis)])
    return false;
  return countParameters(launch.getArguments().getTypes()) <=
             kMostFlatParameters &&
         llvm::all_of(fieldUsesOf(launch), [&](const FieldUse &use) {
           AxisSet axes = typeOf(use.field).getAxes() & cut;
           if (!isShared(use.field))
             return !use.writes;
           return (axes & (use.anywhere | ~own)).none() &&
                  (!use.writes || axes == (own & cut));
         });
}

/// Whether `launch` reads `field` before it writes it, as a gradient's running
/// total does.
static bool continuesWith(LaunchOp launch, KernelOp kernel, Value field) {
  auto arguments = launch.getArguments();
  Value own = kernel.getBody()->getArgument(llvm::find(arguments, field) -
                                            arguments.begin());
  Operation *first = nullptr;
  kernel.walk([&](Operation *op) {
    if (!first && llvm::is_contained(op->getOperands(), own))
      first = op;
  });
  return !isa_and_present<WriteOp>(first);
}

std::optional<WideLoop> halocline::surveyLoop(scf::ForOp loop,
                                              const KernelLibrary &kernels) {
  if (!llvm::all_of(*loop.getBody(), canRepeat))
    return std::nullopt;
  std::optional<Seams> seams =
      findSeams(loop, splitAxes(loop->getParentOfType<func::FuncOp>()));
  if (!seams)
    return std::nullopt;
  WideLoop wide{loop, *seams, {}, {}, {}, {}};
  Fields swapped;
  for (Operation &op : *loop.getBody()) {
    auto launch = dyn_cast<LaunchOp>(op);
    KernelOp kernel = launch ? kernels.find(launch.getKernel()) : KernelOp();
    if (launch && !staysNear(launch, kernel, seams->cut))
      return std::nullopt;
    auto fill = dyn_cast<FillHaloOp>(op);
    // A fill that changes nothing must not make its field a written one.
    if (fill && !needsExchange(fill) &&
        passesOf(fill.getField().getType()) == FillPasses::None) {
      wide.fields.insert_range(
          llvm::make_filter_range(op.getOperands(), isShared));
      continue;
    }
    for (Value field : fieldsWrittenBy(&op)) {
      if (!isShared(field))
        continue;
      if (isa<BlockArgument>(field))
        wide.written.insert(field);
      else if (wide.temporary.insert(field) &&
               (wide.fields.contains(field) ||
                (launch && continuesWith(launch, kernel, field))))
        return std::nullopt;
    }
    if (!launch && !fill && !isa<SwapOp>(op))
      continue;
    wide.fields.insert_range(
        llvm::make_filter_range(op.getOperands(), isShared));
    if (fill)
      wide.data.insert_range(llvm::make_filter_range(fill.getData(), isShared));
    else if (!launch)
      swapped.insert_range(op.getOperands());
  }
  // The windows on data end where the data do, so no two need be alike.
  if (llvm::any_of(swapped,
                   [&](Value each) { return wide.data.contains(each); }))
    return std::nullopt;
  return wide;
}
