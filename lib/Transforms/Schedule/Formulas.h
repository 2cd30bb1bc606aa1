// Translates a program's values to nodes of the graph.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAS_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAS_H

#include "Transforms/Schedule/Drafts.h"

namespace halocline::stencil {

/// The times between which a loaded field keeps its contents.
struct Lifetime {
  Time born = 0, dies = kNever;
};

class Formulas {
public:
  Formulas(Drafts &drafts,
           const llvm::DenseMap<mlir::Operation *, Lifetime> &loads);
  /// It fails, with a message, if the graph grows past its limit.
  mlir::FailureOr<Ref> translate(mlir::Value value);

private:
  /// A value, and the number of the indices that a `take` has fixed. Those move
  /// down to the reads, so a take needs no storage.
  using Key = std::pair<mlir::Value, unsigned>;

  Key keyOf(mlir::Value value, Ends fixed);
  /// Gives the node if it is built, or asks for it and sets `waiting`.
  Ref need(mlir::Value value, const Ends &fixed);
  /// The result means nothing if `waiting` is set.
  Ref build(mlir::Value value, Ends fixed);
  Ref buildScan(ScanOp scan, unsigned result, const Ends &fixed);
  Ref buildReduce(ReduceOp reduce, const Ends &fixed);
  Ref buildPosition(PositionOp position);
  Ref buildLookup(LookupOp lookup, const Ends &fixed);
  Ref buildScatter(ScatterOp scatter, const Ends &fixed);
  Ref buildHeld(HeldOp held);
  Ref buildArithmetic(mlir::Operation *op, const Ends &fixed);

  /// Reduces the axes of `operand` that have a range, in any order.
  Ref total(Reduction kind, Ref operand, const Box &box);
  /// Has `node` span the axes on which `box` has a range.
  void span(Node &node, const Box &box);
  /// The indices that a lookup puts in the place of the point's.
  struct Substitution;
  /// A copy of the formula `ref` that reads at those indices.
  Ref substitute(Ref ref, Substitution &how);
  /// Reads `source` at those indices, so it must be in memory.
  Ref gather(Ref source, const Substitution &how);

  template <typename OpTy>
  Ref apply(mlir::Type type, llvm::ArrayRef<Ref> operands,
            mlir::Attribute predicate = {}) {
    Node node(Node::Op, type, loc);
    node.name =
        mlir::OperationName(OpTy::getOperationName(), builder.getContext());
    node.operands.assign(operands);
    node.attribute = predicate;
    return graph.add(node);
  }
  Ref compare(mlir::arith::CmpIPredicate predicate, Ref left, Ref right);
  Ref constant(mlir::TypedAttr value);
  Ref integer(Sym value);
  Ref index(int axis, const Ends &fixed);
  Ref carry(mlir::Value value, mlir::Type type, int axis);
  Ref fix(Ref stored, const Ends &fixed);

  Drafts &drafts;
  Graph &graph;
  Integers &integers;
  const llvm::DenseMap<mlir::Operation *, Lifetime> &loads;
  mlir::Builder builder;
  bool fast;
  mlir::Location loc;
  std::vector<Ends> settings = {{}};
  std::map<Ends, unsigned> settingNames;
  llvm::DenseMap<Key, Ref> built;
  std::vector<Key> wanted;
  bool waiting = false;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAS_H
