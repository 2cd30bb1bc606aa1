// Deals the cells that fills write to any number of GPU threads.

#include "Conversion/Fills/ThreadPool.h"

#include "dialect/HaloRules.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::fills;
using namespace halocline::stencil;

template <typename IdOp, typename SizeOp>
static Position place(ImplicitLocOpBuilder &builder) {
  auto along = [&](gpu::Dimension dimension) {
    return Position{{builder, IdOp::create(builder, dimension)},
                    {builder, SizeOp::create(builder, dimension)}};
  };
  Position whole = along(gpu::Dimension::z);
  for (gpu::Dimension dimension : {gpu::Dimension::y, gpu::Dimension::x}) {
    Position part = along(dimension);
    whole = {whole.number * part.count + part.number, whole.count * part.count};
  }
  return whole;
}

Position fills::placeInGrid(ImplicitLocOpBuilder &builder) {
  return place<gpu::BlockIdOp, gpu::GridDimOp>(builder);
}

Position fills::placeInBlock(ImplicitLocOpBuilder &builder) {
  return place<gpu::ThreadIdOp, gpu::BlockDimOp>(builder);
}

/// The indices that the rules of `axis` write.
static int64_t countLayers(const FieldFill &field, int axis) {
  int64_t count = 0;
  for (int side : kSides)
    count += filledWidth(field.dimension(axis), side) +
             (field.writesEdge(axis, side) ? 1 : 0);
  return count;
}

/// `cell` at each of those indices.
static std::vector<Cell> inEachLayer(const FieldFill &field, Cell cell,
                                     int axis) {
  std::vector<Cell> cells;
  Term extent = field.extent(axis);
  for (int side : kSides) {
    int64_t width = filledWidth(field.dimension(axis), side);
    for (int64_t depth = field.writesEdge(axis, side) ? 0 : 1; depth <= width;
         ++depth) {
      Zone halo = side ? Zone::HighHalo : Zone::LowHalo;
      cell[axis] =
          field.trace(axis, side ? extent + (depth - 1) : extent.number(-depth),
                      depth == 0 ? Zone::Interior : halo);
      cells.push_back(cell);
    }
  }
  return cells;
}

void ThreadPool::fillSlab(const FieldFill &field, size_t slab) {
  std::array<int, 3> order = field.getOrder();
  size_t last = field.getRank() - 1;
  int ends = order[slab], slowest = order[last];
  Term zero = next.number(0);

  std::array<Term, 3> lows, counts;
  for (size_t rank = 0; rank <= last; ++rank) {
    int axis = order[rank];
    Span span = rank > slab ? field.untouched(axis) : field.padded(axis);
    span = clip(span, axis);
    lows[rank] = span.low;
    counts[rank] = clipped[axis] ? span.size() : span.high - span.low;
  }
  Span gap = clip(field.untouched(ends), ends);
  Term skipped = clipped[ends] ? gap.size() : gap.high - gap.low;
  int64_t layers = countLayers(field, ends);
  counts[slab] = clipped[ends] ? counts[slab] - skipped : zero.number(layers);

  // In the last slab an item takes every layer. In the others, the first
  // `batches` indices each take a batch that many apart, and the rest one cell.
  bool takesLayers =
      slab == last && batch > 1 && layers <= batch && !clipped[ends];
  bool takesBatches = slab < last && batch > 1;
  Term batches = takesBatches ? counts[last] / batch : zero;
  Term inBatches = batches * (batch - 1);
  counts[last] = takesLayers ? zero.number(1) : counts[last] - inBatches;

  Term items = counts[0];
  for (size_t rank = 1; rank <= last; ++rank)
    items = items * counts[rank];
  items = field.hasPoints().choose(items, zero);

  auto fillItem = [&](Term rest) {
    Cell cell;
    for (auto [rank, axis] : llvm::enumerate(order)) {
      if (rank >= last) {
        cell[axis] = field.trace(axis, zero, Zone::Untouched);
        continue;
      }
      // LLVM divides in 32 bits wherever both numbers fit.
      Term above = rank + 1 == last && takesLayers ? zero : rest / counts[rank];
      Term index = lows[rank] + (rest - above * counts[rank]);
      if (rank == slab)
        index = (index < gap.low).choose(index, index + skipped);
      cell[axis] = field.trace(axis, index,
                               rank > slab ? Zone::Untouched : Zone::Anywhere);
      rest = above;
    }
    if (takesLayers)
      return field.fillTogether(inEachLayer(field, cell, slowest));

    Term index = lows[last] + rest;
    if (slab == last) {
      cell[slowest] = field.trace(
          slowest, (index < gap.low).choose(index, index + skipped));
      return field.fill(cell);
    }
    auto moved = [&](Term distance) {
      cell[slowest] = field.trace(slowest, index + distance, Zone::Untouched);
      return cell;
    };
    Term isBatch = takesBatches ? rest < batches : zero.truth(false);
    isBatch.then([&] {
      std::vector<Cell> cells;
      for (int64_t each : llvm::seq(batch))
        cells.push_back(moved(batches * each));
      field.fillTogether(cells);
    });
    (!isBatch).then([&] { field.fill(moved(inBatches)); });
  };
  next = next.countPast(items, threads, fillItem) - items;
}

void ThreadPool::fill(const FieldFill &field) {
  for (auto [rank, axis] : llvm::enumerate(field.getOrder()))
    if (countLayers(field, axis) > 0)
      fillSlab(field, rank);
}
