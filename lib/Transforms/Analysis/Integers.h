// The integers of a scheduled function, read as symbols and written back.

#ifndef HALOCLINE_TRANSFORMS_ANALYSIS_INTEGERS_H
#define HALOCLINE_TRANSFORMS_ANALYSIS_INTEGERS_H

#include "Transforms/Analysis/SymEmitter.h"

namespace halocline::stencil {

/// Boxes pass from one of the scheduler's passes to the next as arithmetic at
/// the head of the function, or of the loop that they depend on.
class Integers {
public:
  explicit Integers(mlir::func::FuncOp function);

  /// What the arithmetic does not explain is a symbol of its own.
  Sym read(mlir::Value value);
  Range readRange(mlir::Value low, mlir::Value high) {
    return {read(low), read(high)};
  }
  /// `bounds` has two for each of `axes`.
  Box readBox(mlir::ValueRange bounds, AxisSet axes);
  Sym constant(int64_t value) { return context.constant(value); }
  /// A box of one point.
  Box unitBox() { return readBox({}, {}); }

  /// Uses the arithmetic that is there, and adds what is missing.
  mlir::Value emit(Sym value) { return emitter.emit(value); }
  llvm::SmallVector<mlir::Value, 6> emit(const Box &box, AxisSet axes) {
    return emitter.emit(box, axes);
  }

  /// `value` as a sum, if extents that are alike are equal, and far larger than
  /// any argument or constant. It guides choices, and proves nothing.
  Sym roughly(Sym value);
  /// Whether the ends of the two ranges are roughly within `slack` points of
  /// each other, and one loop over both wastes at most half of the shorter.
  bool areSimilar(Range left, Range right, int64_t slack);
  bool areSimilar(const Box &left, const Box &right, AxisSet axes,
                  int64_t slack);

private:
  void adoptHead(mlir::Block &block, mlir::Operation *loop);
  Sym evaluate(mlir::Value value);
  Sym simplify(Sym atom);

  SymContext context;
  SymEmitter emitter;
  llvm::DenseMap<mlir::Value, Sym> symbols;
  /// By the id of an atom.
  llvm::DenseMap<unsigned, Sym> roughAtoms;
};

/// Whether a sum that `Integers::roughly` gave is the larger, the larger the
/// grid is.
bool growsWithGrid(Sym sum);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_ANALYSIS_INTEGERS_H
