// Writes nodes of a graph as the operations of a task.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAWRITER_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAWRITER_H

#include "Transforms/Schedule/Tasks.h"

namespace halocline::stencil {

/// Whether `function` allows contraction, reassociation and reciprocals.
bool isFast(mlir::func::FuncOp function);

/// Operands are written just before their first user, which keeps few numbers
/// alive. Those that are the same at every point go to the head of the task.
class FormulaWriter {
public:
  /// What becomes of a formula that is needed at a second offset.
  enum Repeats : uint8_t { Shift, Copy };

  /// A block, with the numbers that are available in it.
  struct Scope {
    explicit Scope(mlir::Block &block)
        : builder(mlir::OpBuilder::atBlockEnd(&block)) {}
    /// A block that is nested in that of `outer`.
    Scope(mlir::Block &block, const Scope &outer) : Scope(outer) {
      builder.setInsertionPointToEnd(&block);
    }
    void define(Ref ref, mlir::Value value) { values[ref.key()] = value; }

    mlir::OpBuilder builder;
    llvm::DenseMap<Ref::Key, mlir::Value> values;
    /// Each formula's first number, and its offset.
    llvm::DenseMap<NodeId, std::pair<mlir::Value, Offset>> firsts;
  };

  FormulaWriter(const Graph &graph, Integers &integers, TaskOp task,
                Repeats repeats);
  ~FormulaWriter();

  mlir::Value evaluate(Ref root, Scope &scope);
  /// From now on, the node of `ref` is read from `result`, which holds `ref`.
  void addStage(Ref ref, mlir::Value result) {
    staged[ref.node] = {result, ref.offset};
  }

private:
  mlir::Value constant(mlir::TypedAttr value);
  mlir::Value integer(Sym value);
  mlir::Value lookup(Ref ref, Scope &scope);
  mlir::Value reuse(Ref ref, Scope &scope);
  mlir::Value read(Ref ref, Scope &scope);
  mlir::Value compute(Ref ref, Scope &scope);

  const Graph &graph;
  Integers &integers;
  TaskOp task;
  Repeats repeats;
  bool fast;
  mlir::Block invariants;
  mlir::OpBuilder head;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  llvm::DenseMap<NodeId, mlir::Value> uniforms;
  llvm::DenseMap<NodeId, std::pair<mlir::Value, Offset>> staged;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_FORMULAWRITER_H
