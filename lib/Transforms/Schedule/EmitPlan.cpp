// Rewrites a function as the plan that launches its kernels.

#include "Transforms/Analysis/SymEmitter.h"
#include "Transforms/Schedule/KernelWriter.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace halocline::stencil {

namespace {

class PlanWriter {
public:
  PlanWriter(Schedule &schedule, SymbolTable &kernels)
      : schedule(schedule), kernels(kernels), function(schedule.facts.function),
        builder(function.front().getTerminator()), emitter(function),
        guards(schedule) {}
  void run();

private:
  Value buffer(BufferId id);
  UseAttr describe(const Access &access);
  void launch(const Step &step);
  void keep(Operation *op);

  Schedule &schedule;
  SymbolTable &kernels;
  func::FuncOp function;
  OpBuilder builder;
  SymEmitter emitter;
  Guards guards;
  std::vector<Value> scratch;
  unsigned launches = 0;
};

} // namespace

/// A name that PTX, C and linkers accept.
static std::string plainName(StringRef name) {
  std::string plain = name.take_front(40).str();
  for (char &letter : plain)
    if (!llvm::isAlnum(letter))
      letter = '_';
  return !plain.empty() && llvm::isAlpha(plain[0]) ? plain : "kernel" + plain;
}

Value PlanWriter::buffer(BufferId id) {
  const Buffer &stored = schedule.buffers[id];
  return stored.home == Buffer::Home::Argument ? function.getArgument(id)
                                               : scratch[stored.allocation];
}

UseAttr PlanWriter::describe(const Access &access) {
  auto offsets = [&](const Offset &offset) {
    return offset == Offset{} ? nullptr : builder.getDenseI64ArrayAttr(offset);
  };
  return UseAttr::get(builder.getContext(), !access.reads.empty, access.writes,
                      offsets(access.reads.low), offsets(access.reads.high),
                      access.anywhere.any()
                          ? builder.getStringAttr(axisNames(access.anywhere))
                          : nullptr);
}

void PlanWriter::launch(const Step &step) {
  KernelWriter writer(step, schedule, guards);
  KernelOp kernel = writer.write(plainName(entryNameOf(function)) + "_" +
                                 std::to_string(launches++));
  StringAttr name = kernels.insert(kernel);

  SmallVector<Value> box, arguments;
  SmallVector<Attribute> uses;
  for (Range range : step.kernel->box)
    box.append({emitter.emit(range.low), emitter.emit(range.high)});
  for (const LaunchOperand &operand : writer.getOperands()) {
    Access access;
    if (const auto *id = std::get_if<BufferId>(&operand)) {
      arguments.push_back(buffer(*id));
      access = step.accesses.at(*id);
      if (schedule.buffers[*id].accumulator && access.writes) {
        ClearOp::create(builder, kernel.getLoc(), arguments.back());
        access.reads.add(Offset{});
      }
    } else if (const auto *integer = std::get_if<Sym>(&operand)) {
      arguments.push_back(emitter.emit(*integer));
    } else {
      arguments.push_back(std::get<Value>(operand));
    }
    uses.push_back(describe(access));
  }
  LaunchOp::create(builder, kernel.getLoc(), name, box, arguments,
                   builder.getArrayAttr(uses));
}

/// Moves a fill, a swap or a loop to its place among the launches.
void PlanWriter::keep(Operation *op) {
  if (isa<scf::YieldOp>(op))
    return builder.setInsertionPoint(
        op->getParentOp()->getBlock()->getTerminator());
  op->moveBefore(builder.getBlock()->getTerminator());
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    SymContext &context = schedule.facts.context;
    loop.setLowerBound(emitter.emit(context.constant(0)));
    loop.setUpperBound(
        emitter.emit(schedule.facts.bounds.of(loop.getUpperBound())));
    loop.setStep(emitter.emit(context.constant(1)));
    builder.setInsertionPoint(loop.getBody()->getTerminator());
  }
}

/// Erases the program's operations, and whatever only they used.
static void eraseProgram(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      eraseProgram(*loop.getBody());
    else if (isa<StoreOp>(op) || (op.getNumResults() && op.use_empty()))
      op.erase();
  }
}

void PlanWriter::run() {
  for (const Allocation &allocation : schedule.allocations) {
    SmallVector<Value> bounds;
    for (const Dimension &dimension : allocation.type.getDimensions()) {
      Range range = allocation.box[dimension.axis];
      bounds.append({emitter.emit(range.low), emitter.emit(range.high)});
    }
    scratch.push_back(
        ScratchOp::create(builder, function.getLoc(), allocation.type, bounds));
  }
  for (const Step &step : schedule.steps) {
    if (step.kernel)
      launch(step);
    for (Operation *op : step.ops)
      keep(op);
  }
  Operation *last = function.front().getTerminator();
  for (auto [index, result] : llvm::enumerate(schedule.results))
    last->setOperand(index, ResultOp::create(builder, last->getLoc(),
                                             schedule.buffers[result].type,
                                             buffer(result)));
  eraseProgram(function.front());
  function->setAttr(kPlanAttr, builder.getUnitAttr());
}

void emitPlan(Schedule &schedule, SymbolTable &kernels) {
  PlanWriter(schedule, kernels).run();
}

} // namespace halocline::stencil
