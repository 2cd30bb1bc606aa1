// Finds the part of a row in which the guards of a loop's body all hold.

#ifndef HALOCLINE_CONVERSION_VECTOR_INTERIOR_H
#define HALOCLINE_CONVERSION_VECTOR_INTERIOR_H

#include "Conversion/Vector/LaneShapes.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/MapVector.h"

namespace halocline {

/// The iterations `from <= i < to`.
struct Span {
  mlir::Value from, to;
};

/// Emits at `builder`, which is before `loop`.
class Interior {
public:
  Interior(mlir::ImplicitLocOpBuilder &builder, mlir::scf::ParallelOp loop,
           const LaneShapes &shapes);

  /// Keeps to where `condition` holds, if that can be told beforehand.
  bool require(mlir::Value condition);
  /// Does so for the loop's guards, and returns each `scf.if` and each
  /// accumulation whose condition then holds.
  llvm::DenseSet<mlir::Operation *> requireGuards();
  /// Whether it is the whole row, which is quicker to tell than the span. Null
  /// if it always is.
  mlir::Value emitIsWhole();
  /// It lies within the loop's bounds, and `from` is not above `to`.
  Span emit();

private:
  /// A comparison of an integer that grows along the row with one that does
  /// not.
  struct Limit {
    mlir::Value moving, bound;
    /// Whether `moving` must be below the bound, and whether it may equal it.
    bool isUpper, isInclusive;
  };

  template <typename Op>
  mlir::Value make(mlir::Value a, mlir::Value b) {
    return builder.createOrFold<Op>(a, b);
  }
  mlir::Value constant(int64_t number);
  mlir::Value evaluate(mlir::Value value);
  mlir::Value evaluateIndex(mlir::Value value);
  bool split(mlir::Value condition, llvm::SmallVectorImpl<Limit> &limits,
             llvm::SmallVectorImpl<mlir::Value> &truths);

  mlir::ImplicitLocOpBuilder &builder;
  mlir::scf::ParallelOp loop;
  const LaneShapes &shapes;
  mlir::Value low, count;
  /// The body's values in the first iteration.
  mlir::IRMapping atLow;
  /// The tightest bound of each moving value, by `isUpper` and `isInclusive`.
  /// Bounds seldom differ from row to row, so a row pays for few of them.
  llvm::MapVector<std::tuple<mlir::Value, int, int>, mlir::Value> bounds;
  /// The conditions that hold for the whole row or for none of it.
  llvm::SetVector<mlir::Value> ofRow;
};

/// Turns each choice by several tests of indices, as in `0 < i && i < n && 0 <
/// j`, into one test of the iteration against a span that is found beforehand.
/// Returns whether there was any.
bool mergeIndexTests(mlir::scf::ParallelOp loop, const LaneShapes &shapes);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_VECTOR_INTERIOR_H
