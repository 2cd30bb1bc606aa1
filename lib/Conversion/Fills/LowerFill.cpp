// Deals the cells of a fill kernel to CPU loops or to GPU threads.

#include "Conversion/Fills/LowerFill.h"

#include "Conversion/Fills/FieldFill.h"
#include "Conversion/Fills/ThreadPool.h"
#include "Conversion/Fills/TransposedFill.h"
#include "dialect/HaloRules.h"
#include "dialect/Machine.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::fills;
using namespace halocline::stencil;

/// How far ahead the ends of rows are prefetched. A row in a halo is filled
/// whole, so it takes longer.
static constexpr int64_t kPlainRowsAhead = 48, kHaloRowsAhead = 2;

namespace {
class FillLowering {
public:
  explicit FillLowering(KernelOp kernel)
      : ops(kernel.getOps<FillHaloOp>()),
        order(inSpace(*parseAxes(kernel.getOrder()))), function(kernel),
        builder(function.atEnd()) {
    llvm::append_range(geometry.order, withAllAxes(order));
    for (int axis : kSpaceAxes)
      box[axis] = {term(function.boxLow(axis)), term(function.boxHigh(axis))};
    geometry.cost = 0;
  }

  void lowerForCpu();
  void lowerForGpu();
  func::FuncOp getFunction() const { return function.getFunction(); }

private:
  Term term(Value value) { return {builder, value}; }
  Term number(int64_t constant) { return term(function.constant(constant)); }
  void fillRows(const FieldFill &field);
  void prefetchEnds(const FieldFill &field, const Cell &cell, int64_t rows);
  void fillRun(const FieldFill &field, Cell cell, Span span);
  void fillRowMiddle(const FieldFill &field, Cell cell);
  void fillRowEnd(const FieldFill &field, Cell cell, int side);

  SmallVector<FillHaloOp> ops;
  SmallVector<int, 3> order;
  KernelFunction function;
  ImplicitLocOpBuilder builder;
  Geometry geometry;
  Box box;
};
} // namespace

//===----------------------------------------------------------------------===//
// CPU: the cells in the box, row by row
//===----------------------------------------------------------------------===//

/// Fills cells of a row that no rule of its own axis writes.
void FillLowering::fillRun(const FieldFill &field, Cell cell, Span span) {
  int axis = field.getOrder()[0];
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

/// The offset of the row that `cell` is written to.
static Term rowOf(const FieldFill &field, const Cell &cell) {
  Point point = field.origin();
  for (int axis : {field.getOrder()[1], field.getOrder()[2]})
    point[axis] = cell[axis].target;
  return field.offset(point);
}

/// Where the runtime says so, whole cache lines are streamed. The cells before
/// and after those share one copy of the code.
void FillLowering::fillRowMiddle(const FieldFill &field, Cell cell) {
  int axis = field.getOrder()[0];
  int64_t lanes = field.vectorLanes();
  Span span = field.untouched(axis).within(box[axis]);
  if (lanes == 1)
    return fillRun(field, cell, span);

  Term streams = term(function.streams());
  Term first = span.low + field.countToLine(rowOf(field, cell) + span.low);
  first = streams.choose(first.min(span.high), span.high);
  Term end = first + (span.high - first) / (2 * lanes) * (2 * lanes);
  first.countTo(end, number(lanes), [&](Term index) {
    cell[axis] = field.trace(axis, index, Zone::Untouched);
    field.fill(cell, lanes, /*streamed=*/true);
  });
  number(0).countTo(
      streams.choose(number(2), number(1)), number(1), [&](Term side) {
        Term isLow = side == number(0);
        fillRun(field, cell,
                {isLow.choose(span.low, end), isLow.choose(first, span.high)});
      });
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

/// The ends of rows lie too far apart for the processor to foresee them.
void FillLowering::prefetchEnds(const FieldFill &field, const Cell &cell,
                                int64_t rows) {
  if (field.getRank() < 2)
    return;
  int inner = field.getOrder()[0];
  Term row = rowOf(field, cell);
  term(function.prefetches()).then([&] {
    Point ahead;
    ahead[field.getOrder()[1]] = number(rows);
    for (int side : kSides) {
      int64_t width = filledWidth(field.dimension(inner), side);
      if (width == 0)
        continue;
      Term edge = side ? field.extent(inner) : number(0);
      for (int64_t step : {-width, width - 1}) {
        ahead[inner] = edge + step;
        field.prefetch(row + field.offset(ahead));
      }
    }
  });
}

/// Most rows lie in no halo. They get a loop of their own, in which the rules
/// of the other two axes cost nothing.
void FillLowering::fillRows(const FieldFill &field) {
  int middle = field.getOrder()[1], outer = field.getOrder()[2];
  Span planes = field.padded(outer).within(box[outer]);
  Span rows = field.padded(middle).within(box[middle]);
  Span untouched = field.untouched(middle).within(rows);
  planes.low.countTo(planes.high, number(1), [&](Term plane) {
    Cell cell, plain;
    cell[outer] = field.trace(outer, plane);
    plain[outer] = field.trace(outer, plane, Zone::Untouched);
    Term skipped = cell[outer].written.choose(number(0), untouched.size());
    untouched.low.countTo(untouched.low + skipped, number(1), [&](Term row) {
      plain[middle] = field.trace(middle, row, Zone::Untouched);
      prefetchEnds(field, plain, kPlainRowsAhead);
      for (int side : kSides)
        fillRowEnd(field, plain, side);
    });
    if (!field.writesAlong(middle) && !field.writesAlong(outer))
      return;
    rows.low.countTo(rows.high - skipped, number(1), [&](Term row) {
      cell[middle] =
          field.trace(middle, (row < untouched.low).choose(row, row + skipped));
      prefetchEnds(field, cell, kHaloRowsAhead);
      fillRowEnd(field, cell, 0);
      fillRowMiddle(field, cell);
      fillRowEnd(field, cell, 1);
    });
  });
}

void FillLowering::lowerForCpu() {
  geometry.whole.set(geometry.order[0]);
  function.setGeometry(geometry);
  for (FillHaloOp op : ops) {
    builder.setLoc(op.getLoc());
    if (op.isTransposed()) {
      TransposedFill(op, box, function, builder).runInRows(geometry.order[0]);
      continue;
    }
    FieldFill field(op, function, builder);
    field.hasPoints().then([&] { fillRows(field); });
    if (field.hasSeam())
      field.fillSeam(box, number(0), number(1), [] {});
  }
}

//===----------------------------------------------------------------------===//
// GPU: a team of threads for each field
//===----------------------------------------------------------------------===//

/// The grid is only a pool of threads. Its tiles give each field a few threads
/// a row, and fewest where there are planes enough to fill a device.
void FillLowering::lowerForGpu() {
  constexpr int64_t kRowLength = 1024, kBatch = 8;
  int64_t threadsPerRow = order.size() == kSpaceAxes.size() ? 1 : 4;
  // A transposed fill takes its cells one by one, and not in batches.
  if (llvm::any_of(ops, [](FillHaloOp op) { return op.isTransposed(); }))
    threadsPerRow = kBatch;
  // Each team of whole warps takes other fields, so that their loads overlap.
  // A block must fit one core, with 128 registers for each thread.
  int64_t mostTeams = std::clamp<int64_t>(
      targetOf(ops.front()).getCoreRegisters() / (64 * 128), 1, 8);
  int64_t teams = std::min<int64_t>(ops.size(), mostTeams);
  int64_t teamSize = teams == 1 ? 128 : 64;
  geometry.block = {teamSize, teams, 1};
  geometry.tile = {kRowLength, teamSize / threadsPerRow, 1};
  function.setGeometry(geometry);
  GpuNest nest = function.openGpuNest(builder);

  auto [block, blocks] = placeInGrid(builder);
  Term member = term(nest.thread[0]), team = term(nest.thread[1]);
  Term thread = block * teamSize + member, threads = blocks * teamSize;

  // A box that is too large for one grid is launched in parts. Along an axis
  // that is not split between ranks, the first part does the work of all.
  AxisSet split = splitAxes(ops.front());
  Term isFirst = team.truth(true);
  for (int axis : ArrayRef(order).drop_front())
    if (!split[axis])
      isFirst = isFirst & (number(0) >= box[axis].low);

  for (auto [position, op] : llvm::enumerate(ops)) {
    builder.setLoc(op.getLoc());
    Term isMine = teams == 1 ? team.truth(true)
                             : team == number(int64_t(position) % teams);
    if (op.isTransposed()) {
      isMine.then([&, op = op] {
        TransposedFill(op, box, function, builder).runInCells(thread, threads);
      });
      continue;
    }
    FieldFill field(op, function, builder);
    (isMine & isFirst).then([&] {
      ThreadPool(thread, threads, kBatch, box, split).fill(field);
    });
    if (!field.hasSeam())
      continue;
    (block == number(0)).then([&] {
      field.fillSeam(box, team * teamSize + member, number(teams * teamSize),
                     [&] { gpu::BarrierOp::create(builder); });
    });
  }
}

bool halocline::hasExtents(FillHaloOp fill) {
  size_t rank = fill.getField().getType().getDimensions().size();
  auto extents = fill->getBlock()
                     ->getArguments()
                     .drop_front(numberOf(fill.getField()) + 1)
                     .take_front(rank);
  auto isExtent = [](Value extent) { return extent.getType().isInteger(64); };
  return extents.size() == rank && llvm::all_of(extents, isExtent);
}

LogicalResult halocline::verifyFills(KernelOp kernel) {
  for (FillHaloOp fill : kernel.getOps<FillHaloOp>()) {
    if (addsToPivotRow(fill))
      return fill.emitOpError("needs a launch for its fold, and a later one "
                              "for the wall that may reach the pivot row");
    if (!hasExtents(fill))
      return fill.emitOpError()
             << "needs its field's "
             << fill.getField().getType().getDimensions().size()
             << " extents as the kernel's next arguments";
  }
  return success();
}

LogicalResult halocline::lowerFillKernel(KernelOp kernel, bool forGpu) {
  for (Operation &op : kernel.getOps())
    if (!isa<FillHaloOp, arith::ConstantOp>(op))
      return op.emitOpError("cannot share a kernel with a fill");
  if (failed(verifyFills(kernel)))
    return failure();
  FillLowering lowering(kernel);
  if (forGpu)
    lowering.lowerForGpu();
  else
    lowering.lowerForCpu();
  // Terms are built whether or not a rule turns out to need them.
  eraseUnused(lowering.getFunction());
  kernel.erase();
  return success();
}
