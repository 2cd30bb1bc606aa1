// Moves a vector whose elements lie a few apart, in whole registers.

#include "Conversion/Vector/Interleaved.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace halocline;

namespace {
/// As many consecutive elements as the vector has lanes.
struct Piece {
  Value index;
  /// For each element, the lane that it is; or else the number of lanes.
  SmallVector<int64_t> owners;
};
} // namespace

/// The last piece moves back, so that it ends with the last lane.
static SmallVector<Piece> cut(ImplicitLocOpBuilder &builder,
                              const Interleaved &row) {
  SmallVector<Piece> pieces;
  for (int64_t lane = 0; lane < row.lanes;) {
    int64_t start = std::min(lane * row.step, (row.lanes - 1) * (row.step - 1));
    Piece &piece = pieces.emplace_back();
    piece.index = builder.createOrFold<arith::AddIOp>(
        row.first, arith::ConstantIndexOp::create(builder, start));
    piece.owners.assign(row.lanes, row.lanes);
    for (; lane * row.step < start + row.lanes; ++lane)
      piece.owners[lane * row.step - start] = lane;
  }
  return pieces;
}

/// Puts the lanes of `vector` where a piece has them, with zeros between.
static Value spread(ImplicitLocOpBuilder &builder, Value vector,
                    const Piece &piece) {
  Value zeros =
      arith::ConstantOp::create(builder, builder.getZeroAttr(vector.getType()));
  return builder.createOrFold<vector::ShuffleOp>(vector, zeros, piece.owners);
}

Value Interleaved::load(ImplicitLocOpBuilder &builder) const {
  auto type = VectorType::get({lanes}, getElementTypeOrSelf(memory));
  Value zeros = arith::ConstantOp::create(builder, builder.getZeroAttr(type));
  Value numbers = zeros;
  for (const Piece &piece : cut(builder, *this)) {
    Value loaded;
    if (mask)
      loaded =
          vector::MaskedLoadOp::create(builder, type, memory, piece.index,
                                       spread(builder, mask, piece), zeros);
    else
      loaded = vector::LoadOp::create(builder, type, memory, piece.index);
    auto sources = llvm::to_vector(llvm::seq(lanes));
    for (auto [element, lane] : llvm::enumerate(piece.owners))
      if (lane < lanes)
        sources[lane] = lanes + static_cast<int64_t>(element);
    numbers = vector::ShuffleOp::create(builder, numbers, loaded, sources);
  }
  return numbers;
}

void Interleaved::store(ImplicitLocOpBuilder &builder, Value numbers) const {
  Value wanted = mask;
  if (!wanted)
    wanted = arith::ConstantOp::create(
        builder, DenseElementsAttr::get(
                     VectorType::get({lanes}, builder.getI1Type()), true));
  for (const Piece &piece : cut(builder, *this)) {
    // What lies between the lanes is not stored, so any number will do.
    SmallVector<int64_t> sources = piece.owners;
    llvm::replace(sources, lanes, vector::ShuffleOp::kPoisonIndex);
    vector::MaskedStoreOp::create(
        builder, memory, piece.index, spread(builder, wanted, piece),
        vector::ShuffleOp::create(builder, numbers, numbers, sources));
  }
}
