// Deals the cells of a fill kernel to CPU loops or to GPU threads.

#include "Conversion/Fills/LowerFill.h"

#include "Conversion/Fills/FieldFill.h"
#include "dialect/HaloRules.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Iterators.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::fills;
using namespace halocline::stencil;

namespace {
/// Both targets write the cells that lie in the kernel's box.
class FillLowering {
public:
  explicit FillLowering(KernelOp kernel)
      : ops(kernel.getOps<FillHaloOp>()), function(kernel),
        builder(function.atEnd()) {
    geometry.order = *parseAxes(kernel.getOrder());
    for (int axis : kAxes) {
      if (!llvm::is_contained(geometry.order, axis))
        geometry.order.push_back(axis);
      box[axis] = {term(function.boxLow(axis)), term(function.boxHigh(axis))};
    }
    geometry.cost = 0;
  }

  void lowerForCpu();
  void lowerForGpu();
  void removeDeadCode();

private:
  Term term(Value value) { return {builder, value}; }
  Term number(int64_t constant) { return term(function.constant(constant)); }
  void fillRows(const FieldFill &field);
  void fillRowMiddle(const FieldFill &field, Cell cell);
  void fillRowEnd(const FieldFill &field, Cell cell, int side);
  void fillShell(const FieldFill &field, Term thread, Term threads);

  SmallVector<FillHaloOp> ops;
  KernelFunction function;
  ImplicitLocOpBuilder builder;
  Geometry geometry;
  Box box;
};
} // namespace

//===----------------------------------------------------------------------===//
// CPU: row by row
//===----------------------------------------------------------------------===//

void FillLowering::fillRowMiddle(const FieldFill &field, Cell cell) {
  int axis = field.getOrder()[0];
  Span span = field.untouched(axis).within(box[axis]);
  auto fillAt = [&](Term index, int64_t lanes) {
    cell[axis] = field.trace(axis, index, Zone::Untouched);
    field.fill(cell, lanes);
  };
  if (int64_t lanes = field.vectorLanes(); lanes > 1) {
    // The last vector overlaps the one before, so only short rows are left.
    Term last = span.high - lanes;
    Term isLong = last >= span.low;
    Term end = isLong.choose(span.high, span.low);
    span.low.countTo(end, number(lanes),
                     [&](Term index) { fillAt(index.min(last), lanes); });
    span.low = end;
  }
  span.low.countTo(span.high, number(1), [&](Term index) { fillAt(index, 1); });
}

/// An end is filled whole, by the part of the box that holds its outer cell.
void FillLowering::fillRowEnd(const FieldFill &field, Cell cell, int side) {
  int axis = field.getOrder()[0];
  int64_t width = filledWidth(field.dimension(axis), side);
  if (width == 0 && !field.writesEdge(axis, side))
    return;
  Term edge = side ? field.extent(axis) - 1 : number(0);
  box[axis].contains(side ? edge + width : edge - width).then([&] {
    if (field.writesEdge(axis, side)) {
      cell[axis] = field.trace(axis, edge, Zone::Interior);
      field.fill(cell);
    }
    if (width == 0)
      return;
    Term first = side ? field.extent(axis) : number(-width);
    auto layers = affine::AffineForOp::create(builder, 0, width);
    layers->setAttr(kHaloLoopAttr, builder.getUnitAttr());
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(layers.getBody());
    cell[axis] = field.trace(axis, first + term(layers.getInductionVar()),
                             side ? Zone::HighHalo : Zone::LowHalo);
    field.fill(cell);
  });
}

void FillLowering::fillRows(const FieldFill &field) {
  std::array<int, 3> order = field.getOrder();
  Cell cell;
  auto along = [&](int axis, function_ref<void()> body) {
    Span span = field.padded(axis).within(box[axis]);
    span.low.countTo(span.high, number(1), [&](Term index) {
      cell[axis] = field.trace(axis, index);
      body();
    });
  };
  along(order[2], [&] {
    along(order[1], [&] {
      fillRowEnd(field, cell, 0);
      (cell[order[1]].written | cell[order[2]].written).then([&] {
        fillRowMiddle(field, cell);
      });
      fillRowEnd(field, cell, 1);
    });
  });
}

void FillLowering::lowerForCpu() {
  geometry.whole.set(geometry.order[0]);
  function.setGeometry(geometry);
  for (FillHaloOp op : ops) {
    builder.setLoc(op.getLoc());
    FieldFill field(op, function, builder);
    field.hasPoints().then([&] { fillRows(field); });
    if (field.hasSeam())
      field.fillSeam(box, number(0), number(1), [] {});
  }
}

//===----------------------------------------------------------------------===//
// GPU: a thread for each cell
//===----------------------------------------------------------------------===//

namespace {
/// `count` indices from `first`, which skip `gap` more after the first
/// `before`.
struct Run {
  Term first, count, before, gap;

  Term at(Term step) const {
    return first + step + (step < before).choose(step.number(0), gap);
  }
};
} // namespace

/// Numbers the written cells, and deals them out in turn. Each axis has a slab:
/// its two ends, across the whole of the faster axes and the untouched part of
/// the slower ones. So the slabs are disjoint, and neighbouring lanes get
/// neighbouring cells, also at the ends of a row.
void FillLowering::fillShell(const FieldFill &field, Term thread,
                             Term threads) {
  std::array<int, 3> order = field.getOrder();
  Term zero = number(0);
  std::array<Run, 3> whole, ends, middle;
  for (auto [rank, axis] : llvm::enumerate(order)) {
    Span all = field.padded(axis).within(box[axis]);
    Span kept = field.untouched(axis).within(box[axis]);
    Term count = all.size(), gap = kept.size();
    whole[rank] = {all.low, count, zero, zero};
    middle[rank] = {kept.low, gap, zero, zero};
    ends[rank] = {all.low, count - gap, kept.low - all.low, gap};
  }

  SmallVector<std::pair<Term, std::array<Run, 3>>, 3> slabs;
  Term cells = zero;
  for (auto [rank, axis] : llvm::enumerate(order)) {
    if (!writesAnything(field.dimension(axis), 0) &&
        !writesAnything(field.dimension(axis), 1))
      continue;
    std::array<Run, 3> runs = middle;
    std::copy_n(whole.begin(), rank, runs.begin());
    runs[rank] = ends[rank];
    slabs.emplace_back(cells, runs);
    cells = cells + runs[0].count * runs[1].count * runs[2].count;
  }
  if (slabs.empty())
    return;

  thread.countTo(
      field.hasPoints().choose(cells, zero), threads, [&](Term item) {
        auto [start, runs] = slabs.front();
        for (auto &[next, nextRuns] : llvm::drop_begin(slabs)) {
          Term reached = item >= next;
          start = reached.choose(next, start);
          for (auto [run, nextRun] : llvm::zip_equal(runs, nextRuns))
            for (Term Run::*part :
                 {&Run::first, &Run::count, &Run::before, &Run::gap})
              run.*part = reached.choose(nextRun.*part, run.*part);
        }
        Term rest = item - start;
        Cell cell;
        for (auto [rank, axis] : llvm::enumerate(order)) {
          Term above =
              rank + 1 < field.getRank() ? rest / runs[rank].count : zero;
          cell[axis] =
              field.trace(axis, runs[rank].at(rest - above * runs[rank].count));
          rest = above;
        }
        field.fill(cell);
      });
}

/// The grid is only a pool of threads. Its tiles give each field about 16
/// threads a row, which is close to the number of cells on a compact grid.
void FillLowering::lowerForGpu() {
  constexpr int64_t kThreadsPerRow = 16, kRowLength = 1024, kMostTeams = 8;
  // Each team of whole warps takes other fields, so that their loads overlap.
  int64_t teams = std::min<int64_t>(ops.size(), kMostTeams);
  int64_t teamSize = teams == 1 ? 128 : 64;
  geometry.block = {teamSize, teams, 1};
  geometry.tile = {kRowLength, teamSize / kThreadsPerRow, 1};
  function.setGeometry(geometry);
  GpuNest nest = function.openGpuNest(builder);

  Term block = number(0), blocks = number(1);
  for (auto [rank, axis] : llvm::enumerate(geometry.order)) {
    int64_t tile = geometry.tile[rank];
    block = block + term(nest.block[rank]) * blocks;
    blocks = blocks * ((box[axis].high - box[axis].low + (tile - 1)) / tile);
  }
  Term member = term(nest.thread[0]), team = term(nest.thread[1]);
  Term thread = block * teamSize + member, threads = blocks * teamSize;

  for (auto [position, op] : llvm::enumerate(ops)) {
    builder.setLoc(op.getLoc());
    FieldFill field(op, function, builder);
    Term isMine = teams == 1 ? team.truth(true)
                             : team == number(int64_t(position) % teams);
    isMine.then([&] { fillShell(field, thread, threads); });
    if (!field.hasSeam())
      continue;
    (block == number(0)).then([&] {
      field.fillSeam(box, team * teamSize + member, number(teams * teamSize),
                     [&] { gpu::BarrierOp::create(builder); });
    });
  }
}

/// Terms are built whether or not a rule turns out to need them.
void FillLowering::removeDeadCode() {
  function.getFunction().walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (op->getNumRegions() == 0 && isOpTriviallyDead(op))
          op->erase();
      });
}

bool halocline::isFillKernel(KernelOp kernel) {
  return !kernel.getOps<FillHaloOp>().empty();
}

static LogicalResult verifyFillKernel(KernelOp kernel) {
  for (Operation &op : kernel.getOps()) {
    if (isa<arith::ConstantOp>(op))
      continue;
    auto fill = dyn_cast<FillHaloOp>(op);
    if (!fill)
      return op.emitOpError("cannot share a kernel with a fill");
    auto field = cast<BlockArgument>(Value(fill.getField()));
    size_t rank = fill.getField().getType().getDimensions().size();
    auto extents = kernel.getBody()
                       ->getArguments()
                       .drop_front(field.getArgNumber() + 1)
                       .take_front(rank);
    auto isExtent = [](Value extent) { return extent.getType().isInteger(64); };
    if (extents.size() != rank || !llvm::all_of(extents, isExtent))
      return fill.emitOpError() << "needs its field's " << rank
                                << " extents as the kernel's next arguments";
  }
  return success();
}

LogicalResult halocline::lowerFillKernel(KernelOp kernel, bool forGpu) {
  if (failed(verifyFillKernel(kernel)))
    return failure();
  FillLowering lowering(kernel);
  if (forGpu)
    lowering.lowerForGpu();
  else
    lowering.lowerForCpu();
  lowering.removeDeadCode();
  kernel.erase();
  return success();
}
