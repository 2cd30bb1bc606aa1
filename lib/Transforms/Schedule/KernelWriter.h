// Writes one step's tasks as a `stencil.kernel`.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_KERNELWRITER_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_KERNELWRITER_H

#include "Transforms/Schedule/Guards.h"
#include "Transforms/Schedule/Stages.h"

#include <variant>

namespace halocline::stencil {

/// What a launch passes: a buffer, a number argument or a plan's integer.
using LaunchOperand = std::variant<BufferId, mlir::Value, Sym>;

class KernelWriter {
public:
  KernelWriter(const Step &step, Schedule &schedule, Guards &guards);
  /// The kernel is not yet in a module.
  KernelOp write(llvm::StringRef name);
  /// One for each of the kernel's arguments.
  llvm::ArrayRef<LaunchOperand> getOperands() const { return operands; }

private:
  /// A block that computes values at each of its points.
  struct Scope {
    mlir::OpBuilder builder;
    Box box;
    Conditions known;
    std::map<std::pair<NodeId, Offset>, mlir::Value> values;
    /// The buffers that were written here, with their numbers at the point.
    std::map<BufferId, mlir::Value> written;
  };

  mlir::Value argument(LaunchOperand operand, mlir::Type type);
  mlir::Value buffer(BufferId id);
  mlir::Value integer(Sym value);
  mlir::Value constant(mlir::TypedAttr value);

  mlir::Value lookup(Ref ref, Scope &scope);
  mlir::Value evaluate(Ref ref, Scope &scope);
  mlir::Value compute(Ref ref, Scope &scope);
  mlir::Value read(Ref ref, Scope &scope);
  /// Whether the point is in the task's box, or null if it always is.
  mlir::Value inside(const Task &task, AxisSet axes, Scope &scope);
  void store(const Task &task, BufferId output, mlir::Value value,
             Scope &scope);

  void writeStage(const Stage &stage, Scope &point);
  void writeTask(const Task &task, Scope &scope);
  void writeSweep(const Segment &segment, Scope &column);

  const Step &step;
  const Kernel &kernel;
  Schedule &schedule;
  const Graph &graph;
  Guards &guards;
  mlir::Location loc;
  bool fast;
  llvm::SmallVector<int, 3> order;

  mlir::Block *body = nullptr;
  /// Inserts the numbers that do not vary, ahead of all else.
  mlir::OpBuilder head;
  std::vector<LaunchOperand> operands;
  llvm::DenseMap<mlir::Attribute, mlir::Value> constants;
  llvm::DenseMap<NodeId, mlir::Value> uniforms;
  llvm::DenseMap<BufferId, mlir::Value> columns;
  /// A stage's result, and the offset of the node that it holds.
  llvm::DenseMap<NodeId, std::pair<mlir::Value, Offset>> staged;
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_KERNELWRITER_H
