// Gives a loop on ranks a second form, which trades exchanges for work that
// neighbouring ranks do too.

#include "Transforms/Check/Order.h"
#include "Transforms/Cost/CostModel.h"
#include "Transforms/Distribute/Exchanges.h"
#include "Transforms/Distribute/Transfers.h"
#include "Transforms/Distribute/Windows.h"
#include "Transforms/Fills/FillChecks.h"
#include "Transforms/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

namespace halocline {
#define GEN_PASS_DEF_WIDENLOOPSPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

using Span = PlanWriter::Span;

/// A longer axis counts as this long in a trade, so that no product overflows.
static constexpr int64_t kLongestWeighed = 1 << 16;

/// Whether `value` may differ between the passes of a loop.
static bool followsCounter(Value value) {
  llvm::SetVector<Value> values;
  values.insert(value);
  for (size_t next = 0; next < values.size(); ++next) {
    if (Operation *op = values[next].getDefiningOp())
      values.insert_range(op->getOperands());
    else if (scf::getForInductionVarOwner(values[next]))
      return true;
  }
  return false;
}

namespace {
class Widener {
public:
  Widener(const WideLoop &loop, const Radii &radii, const Exchanges &exchanges,
          KernelLibrary &kernels)
      : loop(loop), original(loop.op), radii(radii), exchanges(exchanges),
        kernels(kernels), writer(original.getLoc(), original),
        split(splitAxes(original->getParentOfType<func::FuncOp>())),
        depth(weigh()), windows(writer, loop, radii, depth) {}
  void run();

private:
  bool isRenewed(Value field) const {
    return loop.written.contains(field) && !radii.totals.contains(field);
  }
  SmallVector<Place> placesOf(Value field) const {
    if (!loop.fields.contains(field))
      return {0};
    return placesFor(loop.seams, typeOf(field).getAxes());
  }
  Value passesIfSeamsFit();
  Value bytesOf(Value field);
  Value weigh();

  scf::ForOp repeat(Value count, function_ref<void(Value)> body);
  void copy(Value field, bool isBack);
  void exchange(ArrayRef<Transferred> fields,
                function_ref<Span(Value, Place, int)> cells);
  void gather(ArrayRef<Value> fields, Value later);
  void crossSeams(const Exchange &wanted);
  void fill(ArrayRef<FillHaloOp> fills);
  void launch(LaunchOp op, Value later);
  void writePass(Value counter, Value later);

  const WideLoop &loop;
  scf::ForOp original;
  const Radii &radii;
  const Exchanges &exchanges;
  KernelLibrary &kernels;
  PlanWriter writer;
  AxisSet split;
  Value depth;
  Windows windows;
  /// From the numbers of the loop's body to those of the wide form's.
  IRMapping numbers;
};
} // namespace

//===----------------------------------------------------------------------===//
// The trade
//===----------------------------------------------------------------------===//

/// The windows take each seam to lie at one index for all fields. Where it does
/// not, the trade is offered no passes, and so is declined.
Value Widener::passesIfSeamsFit() {
  Value passes = original.getUpperBound();
  if (followsCounter(passes))
    passes = writer.number(static_cast<int64_t>(CostModel::kPasses));
  auto requireEqual = [&](const Fields &fields, int axis, bool isFold) {
    Value first;
    for (Value field : fields) {
      Value own = writer.sub(interiorExtent(writer, field, axis),
                             writer.number(isFold ? extraRowOf(field) : 0));
      if (first)
        passes = writer.choose(writer.createOrFold<arith::CmpIOp>(
                                   arith::CmpIPredicate::eq, first, own),
                               passes, writer.number(0));
      first = first ? first : own;
    }
  };
  for (int axis : {0, 1})
    requireEqual(loop.seams.periodic[axis], axis, false);
  requireEqual(loop.seams.folded, 1, true);
  return passes;
}

/// At one point of the split axes. A field that lacks one is too small to
/// count.
Value Widener::bytesOf(Value field) {
  FieldType type = typeOf(field);
  Value bytes = writer.number(
      splitAxesOf(field) == split
          ? static_cast<int64_t>(stencil::bytesOf(type.getStoredType()))
          : 0);
  for (int axis : kAxes) {
    if (split[axis] || !type.find(axis))
      continue;
    auto [low, high] = writer.whole(field, axis);
    bytes = writer.mul(
        bytes, writer.min(writer.max(writer.sub(high, low), writer.number(0)),
                          writer.number(kLongestWeighed)));
  }
  return bytes;
}

/// Ranks must choose alike even if they fuse differently, so a pass is taken to
/// read each field once, and to write once each that it changes.
Value Widener::weigh() {
  Value moved = writer.number(0), renewed = moved, kept = moved;
  Layers needed = {};
  for (Value field : loop.fields) {
    if (loop.temporary.contains(field))
      continue;
    Value bytes = bytesOf(field);
    moved = writer.add(
        moved, loop.written.contains(field) ? writer.add(bytes, bytes) : bytes);
    if (isRenewed(field))
      renewed = writer.add(renewed, bytes);
    else if (!loop.written.contains(field))
      kept = writer.add(kept, bytes);
    widen(needed, radii.needed.lookup(field)[0]);
  }
  int64_t count = 0;
  for (Operation &op : *original.getBody())
    count += exchanges.contains(&op);
  auto bothSides = [&](const Layers &layers) {
    return SmallVector<int64_t, 2>{split[0] ? layers[0][0] + layers[0][1] : 0,
                                   split[1] ? layers[1][0] + layers[1][1] : 0};
  };
  return DepthOp::create(writer, passesIfSeamsFit(), moved,
                         writer.add(moved, moved), renewed, kept, count,
                         bothSides(needed), bothSides(radii.growth));
}

//===----------------------------------------------------------------------===//
// Into the windows and out of them
//===----------------------------------------------------------------------===//

scf::ForOp Widener::repeat(Value count, function_ref<void(Value)> body) {
  Value zero = writer.number(0), one = writer.number(1);
  auto made = scf::ForOp::create(writer, zero, count, one);
  OpBuilder::InsertionGuard guard(writer);
  writer.setInsertionPointToStart(made.getBody());
  body(made.getInductionVar());
  return made;
}

/// Copies what the rank owns into its window, or all that it stores back.
void Widener::copy(Value field, bool isBack) {
  FieldType type = typeOf(field);
  SmallVector<Value> box;
  std::string order;
  for (int axis : inSpace(type.getOrder()))
    order += axisName(axis);
  if (type.find(kBatchAxis))
    order += axisName(kBatchAxis);
  for (int axis : ArrayRef(kAxes).drop_back(type.find(kBatchAxis) ? 0 : 1)) {
    Span cells = writer.whole(field, axis);
    if (splitAxesOf(field)[axis]) {
      auto [low, high] = writer.share(axis);
      auto halo = isBack ? type.find(axis)->halo : std::array<int64_t, 2>{};
      cells = writer.common(cells, {writer.sub(low, writer.number(halo[0])),
                                    writer.add(high, writer.number(halo[1]))});
    }
    box.append({cells.low, cells.high});
  }
  std::array<Value, 2> ends = {field, windows.at(0, field)};
  if (isBack)
    std::swap(ends[0], ends[1]);

  ImplicitLocOpBuilder inside(writer.getLoc(), writer.getContext());
  auto kernel = KernelOp::create(inside, "copy_share", order, AxisAttr());
  Block *body = inside.createBlock(&kernel.getRegion());
  Value from = body->addArgument(ends[0].getType(), inside.getLoc());
  Value to = body->addArgument(ends[1].getType(), inside.getLoc());
  Value value =
      ReadOp::create(inside, type.getElementType(), from, spatial(Offset{}),
                     Value(), Value(), Value(), Value(), Sides::None);
  WriteOp::create(inside, value, to, {}, {}, {}, {});
  auto use = [&](bool writes) -> Attribute {
    return UseAttr::get(writer.getContext(), !writes, writes, {}, {}, {});
  };
  LaunchOp::create(writer, kernels.add(kernel), box, ends,
                   writer.getArrayAttr({use(false), use(true)}));
}

/// `cells` narrows what a window stores along an axis that is cut.
void Widener::exchange(ArrayRef<Transferred> fields,
                       function_ref<Span(Value, Place, int)> cells) {
  SmallVector<Transferred> operands;
  SmallVector<Value> shown, bounds;
  SmallVector<bool> mirrored;
  for (auto [field, fill] : fields) {
    for (Place place : placesOf(field)) {
      Value window = windows.at(place, field);
      operands.emplace_back(window, fill);
      shown.push_back(field);
      mirrored.push_back(place & kAcrossFold);
      for (int axis : {0, 1}) {
        Span span = writer.whole(window, axis);
        if (cells && loop.seams.cut[axis] && typeOf(field).find(axis))
          span = writer.common(span, cells(field, place, axis));
        bounds.append({span.low, span.high});
      }
    }
  }
  if (operands.empty())
    return;
  ExchangeStartOp start = startExchange(writer, kernels, operands);
  start.getWindowsMutable().assign(shown);
  start.getCellsMutable().assign(bounds);
  start.setMirrored(mirrored);
  ExchangeWaitOp::create(writer);
}

void Widener::gather(ArrayRef<Value> fields, Value later) {
  SmallVector<Transferred> copied;
  for (Value field : fields)
    copied.emplace_back(field, nullptr);
  exchange(copied, [&](Value field, Place place, int axis) {
    return windows.span(place, axis, radii.needed.lookup(field),
                        radii.totals.contains(field) ? writer.number(0)
                                                     : later);
  });
}

//===----------------------------------------------------------------------===//
// A pass
//===----------------------------------------------------------------------===//

/// All that is left of an exchange is its periodic and folded halos.
void Widener::crossSeams(const Exchange &wanted) {
  SmallVector<Transferred> filled;
  for (const Transferred &entry : wanted)
    if (entry.second && loop.seams.isCrossedBy(entry.first))
      filled.push_back(entry);
  exchange(filled, nullptr);
}

/// The fills of one place are put side by side, to share a launch.
void Widener::fill(ArrayRef<FillHaloOp> fills) {
  for (Place place : placesFor(loop.seams, loop.seams.cut)) {
    for (FillHaloOp each : fills) {
      Value field = each.getField(), window = windows.at(place, field);
      if (!llvm::is_contained(placesOf(field), place))
        continue;
      SmallVector<Value> data;
      for (const Dimension &dimension : typeOf(window).getDimensions())
        for (int side : kSides)
          for (Value datum : each.getRuleData(dimension.axis, side))
            data.push_back(windows.at(place, numbers.lookupOrDefault(datum)));
      auto made = FillHaloOp::create(writer, each.getLoc(), window, data);
      if (window != field)
        made->setAttr(kSplitAttr,
                      writer.getStringAttr(
                          axisNames(loop.seams.cut & typeOf(field).getAxes())));
    }
  }
}

void Widener::launch(LaunchOp op, Value later) {
  KernelOp kernel = kernels.find(op.getKernel());
  AxisSet axes = axesIn(kernel.getOrder());
  if ((axes & split).none())
    return void(writer.clone(*op, numbers));
  KernelOp twin = kernel.clone();
  twin.setSymName((kernel.getSymName() + "_wide").str());
  for (auto [argument, given] :
       llvm::zip_equal(twin.getBody()->getArguments(), op.getArguments()))
    argument.setType(windows.at(0, given).getType());
  StringAttr name = kernels.add(twin);

  for (Place place : placesFor(loop.seams, axes)) {
    auto inForm = [&](Value value) {
      return windows.at(place, numbers.lookupOrDefault(value));
    };
    auto box = llvm::map_to_vector(op.getBox(), inForm);
    for (size_t axis : {0, 1}) {
      if (!loop.seams.cut[axis] || !axes[axis])
        continue;
      Span part = writer.common(
          {box[2 * axis], box[2 * axis + 1]},
          windows.span(place, axis, radii.computed.lookup(op), later));
      box[2 * axis] = part.low;
      box[2 * axis + 1] = part.high;
    }
    LaunchOp::create(writer, name, box,
                     llvm::map_to_vector(op.getArguments(), inForm),
                     op.getUses())
        ->setLoc(op.getLoc());
  }
}

/// `later` is the number of passes after this one in its round.
void Widener::writePass(Value counter, Value later) {
  numbers.map(original.getInductionVar(), counter);
  SmallVector<FillHaloOp> fills;
  for (Operation &op : *original.getBody()) {
    auto next = dyn_cast<FillHaloOp>(op);
    if (exchanges.contains(&op) || isa<LaunchOp, SwapOp, scf::YieldOp>(op) ||
        (next && llvm::any_of(fills, [&](FillHaloOp earlier) {
           return llvm::is_contained(earlier.getData(), next.getField());
         })))
      fill(std::exchange(fills, {}));
    crossSeams(exchanges.lookup(&op));
    if (next) {
      fills.push_back(next);
    } else if (auto launched = dyn_cast<LaunchOp>(op)) {
      launch(launched, later);
    } else if (auto swap = dyn_cast<SwapOp>(op)) {
      for (Place place : placesOf(swap.getFirst()))
        SwapOp::create(writer, windows.at(place, swap.getFirst()),
                       windows.at(place, swap.getSecond()));
    } else if (!isa<scf::YieldOp>(op)) {
      writer.clone(op, numbers);
    }
  }
}

void Widener::run() {
  Value zero = writer.number(0), one = writer.number(1);
  Value count = original.getUpperBound(), isWide = writer.less(zero, depth);
  original.setUpperBound(writer.choose(isWide, zero, count));
  count = writer.choose(isWide, writer.max(count, zero), zero);
  Value length = writer.max(depth, one), later = writer.sub(length, one);
  auto held = llvm::filter_to_vector(loop.fields, [&](Value field) {
    return !loop.temporary.contains(field);
  });

  auto writeRound = [&](Value round) {
    repeat(writer.min(round, one), [&](Value) {
      gather(llvm::filter_to_vector(
                 held, [&](Value field) { return isRenewed(field); }),
             later);
    });
    Value first = writer.mul(round, length);
    Value passes = writer.min(length, writer.sub(count, first));
    repeat(passes, [&](Value pass) {
      // The bound lets the rehearsal prove the last round with the others.
      writePass(writer.min(writer.add(first, pass), writer.sub(count, one)),
                writer.sub(writer.sub(passes, one), pass));
    });
  };
  writer.setInsertionPointAfter(original);
  repeat(writer.min(count, one), [&](Value) {
    for (Value field : held)
      copy(field, /*isBack=*/false);
    gather(held, later);
    repeat(writer.add(writer.createOrFold<arith::FloorDivSIOp>(
                          writer.sub(count, one), length),
                      one),
           writeRound);
    for (Value field : loop.written)
      copy(field, /*isBack=*/true);
  })->setAttr(kWideAttr, writer.getUnitAttr());
}

/// The loops that may repeat an exchange.
static SmallVector<scf::ForOp> findCandidates(func::FuncOp plan,
                                              const Exchanges &exchanges) {
  SmallVector<scf::ForOp> loops;
  plan.walk([&](scf::ForOp loop) {
    if (getConstantIntValue(loop.getUpperBound()).value_or(2) > 1 &&
        llvm::any_of(*loop.getBody(),
                     [&](Operation &op) { return exchanges.contains(&op); }))
      loops.push_back(loop);
  });
  return loops;
}

static void widenLoops(func::FuncOp plan, KernelLibrary &kernels) {
  if (plan.walk([](DepthOp) { return WalkResult::interrupt(); })
          .wasInterrupted())
    return;
  Exchanges exchanges = placeExchanges(plan);
  for (scf::ForOp candidate : findCandidates(plan, exchanges)) {
    std::optional<WideLoop> loop = surveyLoop(candidate, kernels);
    if (!loop ||
        loop->fields.size() * placesFor(loop->seams, loop->seams.cut).size() >
            kMostTransferred)
      continue;
    if (std::optional<Radii> radii = findRadii(*loop, kernels))
      Widener(*loop, *radii, exchanges, kernels).run();
  }
}

namespace {
struct WidenLoops : halocline::impl::WidenLoopsPassBase<WidenLoops> {
  void runOnOperation() override {
    for (auto plan : getOperation().getOps<func::FuncOp>()) {
      if (!awaitsDistribution(plan) || hasHoles(plan))
        continue;
      if (!plan->hasAttr(kPlanAttr)) {
        refuseOrder(plan, getArgument(), "stencil-schedule");
        return signalPassFailure();
      }
      KernelLibrary kernels(getOperation());
      if (failed(prepareSplit(plan, kernels)))
        return signalPassFailure();
      widenLoops(plan, kernels);
    }
  }
};
} // namespace
