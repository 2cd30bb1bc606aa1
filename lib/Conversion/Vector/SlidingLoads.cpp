// Finds the rows that a vector loop loads at many offsets, and carries them.

#include "Conversion/Vector/SlidingLoads.h"

#include "Conversion/KernelFunction.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

#include <map>

using namespace mlir;
using namespace halocline;

/// The loads from one row, by their offsets along it.
using Row = std::multimap<int64_t, vector::LoadOp>;

/// Leaves out the memory that the loop stores to.
static SmallVector<Row> findRows(scf::ForOp loop) {
  DenseSet<Value> stored;
  loop.walk([&](Operation *op) {
    if (isa<vector::StoreOp, vector::MaskedStoreOp, vector::ScatterOp,
            memref::StoreOp>(op))
      stored.insert_range(op->getOperands());
  });
  llvm::MapVector<std::pair<Value, Value>, Row> rows;
  for (vector::LoadOp load : loop.getOps<vector::LoadOp>()) {
    if (stored.contains(load.getBase()))
      continue;
    Value index = load.getIndices().front();
    int64_t offset = 0;
    while (auto sum = index.getDefiningOp<arith::AddIOp>()) {
      std::optional<int64_t> term = getConstantIntValue(sum.getRhs());
      if (!term)
        break;
      offset += *term;
      index = sum.getLhs();
    }
    rows[{load.getBase(), index}].emplace(offset, load);
  }
  return llvm::to_vector(llvm::make_second_range(rows));
}

static scf::ForOp slide(scf::ForOp loop, const Row &row) {
  auto [low, lowest] = *row.begin();
  int64_t high = row.rbegin()->first;
  VectorType type = lowest.getVectorType();
  int64_t lanes = type.getNumElements();
  if (high - low > lanes)
    return loop;
  IRRewriter rewriter(loop);
  Location location = lowest.getLoc();
  IRMapping known;
  known.map(loop.getInductionVar(), loop.getLowerBound());
  Value start =
      evaluateBefore(rewriter, loop, lowest.getIndices().front(), known);
  if (!start)
    return loop;
  auto shift = [&](Value before, Value after, int64_t distance) -> Value {
    return vector::ShuffleOp::create(
        rewriter, location, before, after,
        llvm::to_vector(llvm::seq(distance, distance + lanes)));
  };
  // Nothing may be loaded below the lowest offset, and nothing there is used.
  Value first =
      vector::LoadOp::create(rewriter, location, type, lowest.getBase(), start);
  first = shift(first, first, high - low);

  auto [ofEarliest, earliest] = *llvm::min_element(
      row, [](auto a, auto b) { return a.second->isBeforeInBlock(b.second); });
  rewriter.setInsertionPoint(earliest);
  Value index = arith::AddIOp::create(
      rewriter, location, earliest.getIndices().front(),
      arith::ConstantIndexOp::create(rewriter, location, high - ofEarliest));
  Value newest =
      vector::LoadOp::create(rewriter, location, type, lowest.getBase(), index);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
      rewriter, first, /*replaceInitOperandUsesInLoop=*/false,
      [&](auto &&...) { return SmallVector<Value>{newest}; }));
  for (auto [offset, load] : row) {
    rewriter.setInsertionPoint(load);
    rewriter.replaceOp(load, shift(loop.getRegionIterArgs().back(), newest,
                                   lanes - (high - offset)));
  }
  return loop;
}

bool halocline::slideLoads(scf::ForOp loop, size_t fewestOffsets) {
  // Loads from one row then share all of their index but a constant.
  IRRewriter rewriter(loop);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, loop);
  unsigned carries = loop.getNumResults();
  for (const Row &row : findRows(loop))
    if (row.size() >= fewestOffsets)
      loop = slide(loop, row);
  return loop.getNumResults() > carries;
}
