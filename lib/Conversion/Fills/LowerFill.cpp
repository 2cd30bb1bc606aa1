// Deals the cells of a fill kernel to CPU loops or to GPU threads.

#include "Conversion/Fills/LowerFill.h"

#include "Conversion/Fills/FieldFill.h"
#include "dialect/HaloRules.h"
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

static bool isWritten(const FieldFill &field, int axis) {
  return writesAnything(field.dimension(axis), 0) ||
         writesAnything(field.dimension(axis), 1);
}

namespace {
/// Both targets write the cells that lie in the kernel's box.
class FillLowering {
public:
  explicit FillLowering(KernelOp kernel)
      : ops(kernel.getOps<FillHaloOp>()), function(kernel),
        builder(function.atEnd()) {
    llvm::append_range(geometry.order,
                       withAllAxes(*parseAxes(kernel.getOrder())));
    for (int axis : kAxes)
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
  void fillSlab(const FieldFill &field, size_t slab, Term thread, Term threads);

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
  Point point;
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
    if (!isWritten(field, middle) && !isWritten(field, outer))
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
    FieldFill field(op, function, builder);
    field.hasPoints().then([&] { fillRows(field); });
    if (field.hasSeam())
      field.fillSeam(box, number(0), number(1), [] {});
  }
}

//===----------------------------------------------------------------------===//
// GPU: a thread for each cell
//===----------------------------------------------------------------------===//

/// Deals out, in turn, the cells at the two ends of one axis: across the whole
/// of the faster axes and the untouched part of the slower ones. So the slabs
/// of the axes are disjoint, and neighbouring lanes get neighbouring cells,
/// also at the ends of a row.
void FillLowering::fillSlab(const FieldFill &field, size_t slab, Term thread,
                            Term threads) {
  std::array<int, 3> order = field.getOrder();
  std::array<Span, 3> spans;
  std::array<Term, 3> counts;
  for (auto [rank, axis] : llvm::enumerate(order)) {
    spans[rank] = (rank > slab ? field.untouched(axis) : field.padded(axis))
                      .within(box[axis]);
    counts[rank] = spans[rank].size();
  }
  Span gap = field.untouched(order[slab]).within(box[order[slab]]);
  Term skipped = gap.size();
  counts[slab] = counts[slab] - skipped;

  thread.countTo(counts[0] * counts[1] * counts[2], threads, [&](Term rest) {
    Cell cell;
    for (auto [rank, axis] : llvm::enumerate(order)) {
      Term above = rank + 1 < field.getRank() ? rest / counts[rank] : number(0);
      Term index = spans[rank].low + (rest - above * counts[rank]);
      if (rank == slab)
        index = (index < gap.low).choose(index, index + skipped);
      cell[axis] = field.trace(axis, index,
                               rank > slab ? Zone::Untouched : Zone::Anywhere);
      rest = above;
    }
    field.fill(cell);
  });
}

/// The grid is only a pool of threads. Its tiles give each field 4 threads a
/// row: on a compact grid, each then has a few cells to spread its set-up over.
void FillLowering::lowerForGpu() {
  constexpr int64_t kThreadsPerRow = 4, kRowLength = 1024, kMostTeams = 8;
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
    (isMine & field.hasPoints()).then([&] {
      for (auto [rank, axis] : llvm::enumerate(field.getOrder()))
        if (isWritten(field, axis))
          fillSlab(field, rank, thread, threads);
    });
    if (!field.hasSeam())
      continue;
    (block == number(0)).then([&] {
      field.fillSeam(box, team * teamSize + member, number(teams * teamSize),
                     [&] { gpu::BarrierOp::create(builder); });
    });
  }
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
  // Terms are built whether or not a rule turns out to need them.
  eraseUnused(lowering.getFunction());
  kernel.erase();
  return success();
}
