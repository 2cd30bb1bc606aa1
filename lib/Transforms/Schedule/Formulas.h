// Translates a program's values to nodes of the graph.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAS_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAS_H

#include "Transforms/Schedule/Schedule.h"

namespace halocline::stencil {

/// The times between which a loaded field keeps its contents.
struct Lifetime {
  Time born = 0, dies = kNever;
};

class Formulas {
public:
  Formulas(Schedule &schedule,
           const llvm::DenseMap<mlir::Operation *, Lifetime> &loads);
  /// The node of `value` for a user whose `stencil.end`s are `ends`. It fails,
  /// with a message, if the graph grows past its limit.
  mlir::FailureOr<Ref> translate(mlir::Value value, const Ends &ends);

private:
  /// What a value means depends on its user: the ends, and the indices that a
  /// `take` has fixed, which move down to the reads.
  struct Setting {
    Ends ends, fixed;
  };
  using Key = std::pair<mlir::Value, unsigned>;

  Key keyOf(mlir::Value value, Setting setting);
  /// Gives the node if it is built, or asks for it and sets `waiting`.
  Ref need(mlir::Value value, const Setting &setting);
  Ref needShifted(mlir::Value value, Setting setting, Offset offset);
  /// The result means nothing if `waiting` is set.
  Ref build(mlir::Value value, Setting setting);
  Ref buildScan(ScanOp scan, unsigned result, const Setting &setting);
  Ref buildReduce(ReduceOp reduce, const Setting &setting);
  Ref buildArithmetic(mlir::Operation *op, const Setting &setting);

  template <typename OpTy>
  Ref apply(mlir::Type type, llvm::ArrayRef<Ref> operands,
            mlir::Attribute predicate = {});
  Ref compare(mlir::arith::CmpIPredicate predicate, Ref left, Ref right);
  Ref constant(mlir::TypedAttr value);
  Ref integer(Sym value);
  Ref index(int axis, const Setting &setting);
  Ref carry(mlir::Value value, mlir::Type type, int axis);
  Ref fix(Ref stored, const Ends &fixed);

  Schedule &schedule;
  Graph &graph;
  Shapes &shapes;
  const llvm::DenseMap<mlir::Operation *, Lifetime> &loads;
  mlir::Builder builder;
  bool fast;
  mlir::Location loc;
  std::vector<Setting> settings;
  std::map<std::pair<Ends, Ends>, unsigned> settingNames;
  llvm::DenseMap<Key, Ref> built;
  std::vector<Key> wanted;
  bool waiting = false;
};

/// Whether `function` allows contraction, reassociation and reciprocals.
bool isFast(mlir::func::FuncOp function);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAS_H
