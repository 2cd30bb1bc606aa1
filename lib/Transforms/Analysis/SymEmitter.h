// Writes symbolic integers as the arithmetic of a plan.

#ifndef HALOCLINE_TRANSFORMS_ANALYSIS_SYMEMITTER_H
#define HALOCLINE_TRANSFORMS_ANALYSIS_SYMEMITTER_H

#include "Transforms/Analysis/Symbolic.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace halocline::stencil {

/// Each value is computed once, at the head of the innermost loop that it
/// depends on, or of the function.
class SymEmitter : mlir::OpBuilder::Listener {
public:
  /// A plan needs no `stencil.excess`, but the scheduler's proofs do.
  enum Excess : uint8_t { FoldExcess, KeepExcess };

  explicit SymEmitter(mlir::func::FuncOp function, Excess excess = FoldExcess)
      : function(function), excess(excess) {}
  mlir::Value emit(Sym value);
  /// The low and the high bound of each of `axes`.
  llvm::SmallVector<mlir::Value, 6> emit(const Box &box, AxisSet axes);
  /// Takes `value`, which stands at such a head, as emitted.
  void adopt(Sym symbol, mlir::Value value) {
    values.try_emplace(symbol.id(), value);
    notifyOperationInserted(value.getDefiningOp(), {});
  }
  /// Inserts after all that has been emitted at the head of `loop`, which is
  /// null for the function.
  mlir::OpBuilder &head(mlir::Operation *loop);

private:
  mlir::Value compute(Sym value);
  void notifyOperationInserted(mlir::Operation *op,
                               mlir::OpBuilder::InsertPoint) override {
    lasts[op->getBlock()] = op;
  }

  mlir::func::FuncOp function;
  Excess excess;
  std::map<mlir::Operation *, mlir::OpBuilder> heads;
  llvm::DenseMap<mlir::Block *, mlir::Operation *> lasts;
  llvm::DenseMap<unsigned, mlir::Value> values;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_ANALYSIS_SYMEMITTER_H
