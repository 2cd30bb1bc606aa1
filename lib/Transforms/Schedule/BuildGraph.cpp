// Numbers a program's statements, and makes a task of each.

#include "Transforms/Schedule/Formulas.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil {

/// The fields whose contents `op` changes, itself or in its body.
static SmallVector<Value> changedBy(Operation *op) {
  SmallVector<Value> fields;
  op->walk([&](Operation *each) {
    if (isa<StoreOp>(each))
      fields.push_back(each->getOperand(1));
    else if (isa<FillHaloOp>(each))
      fields.push_back(each->getOperand(0));
    else if (isa<SwapOp>(each))
      llvm::append_range(fields, each->getOperands());
  });
  return fields;
}

namespace {

/// Finds when each loaded value is overwritten. Both ends of a loop count as
/// changing every field that its body changes.
struct Timeline {
  explicit Timeline(Schedule &schedule) : schedule(schedule) {}
  void visit(Block &block, Operation *scope);
  void tick(Operation *op, Operation *scope, ArrayRef<Value> changed);

  Schedule &schedule;
  std::vector<std::pair<Operation *, Time>> statements;
  DenseMap<Operation *, Lifetime> loads;
  DenseMap<Value, Time> changes;
  DenseMap<Value, SmallVector<Operation *>> living;
};

} // namespace

void Timeline::tick(Operation *op, Operation *scope, ArrayRef<Value> changed) {
  auto now = static_cast<Time>(schedule.scopes.size());
  schedule.scopes.push_back(scope);
  statements.emplace_back(op, now);
  for (Value field : changed) {
    for (Operation *load : std::exchange(living[field], {}))
      loads[load].dies = now;
    changes[field] = now;
  }
}

void Timeline::visit(Block &block, Operation *scope) {
  for (Operation &op : block) {
    if (auto load = dyn_cast<LoadOp>(op)) {
      loads[load].born = changes.lookup(load.getField());
      living[load.getField()].push_back(load);
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      SmallVector<Value> changed = changedBy(loop);
      tick(loop, scope, changed);
      schedule.starts[loop] = statements.back().second;
      visit(*loop.getBody(), loop);
      tick(loop.getBody()->getTerminator(), loop, changed);
    } else if (isa<StoreOp, FillHaloOp, SwapOp, func::ReturnOp>(op)) {
      tick(&op, scope, changedBy(&op));
    }
  }
}

static void addArguments(Schedule &schedule) {
  std::map<Order, int64_t> votes;
  for (Value argument : schedule.facts.function.getArguments()) {
    auto type = dyn_cast<FieldType>(argument.getType());
    Buffer &buffer = schedule.buffers.emplace_back();
    buffer.home = Buffer::Home::Argument;
    if (!type)
      continue;
    buffer.type = type.getElementType();
    buffer.axes = type.getAxes();
    buffer.order = withAllAxes(type.getOrder());
    buffer.storage = schedule.unitBox();
    for (int axis : type.getOrder())
      buffer.storage[axis] = schedule.facts.shapes.storage(argument, axis);
    // A field with more axes outweighs any number with fewer.
    votes[buffer.order] += int64_t{1} << (16 * buffer.axes.count());
  }
  if (!votes.empty())
    schedule.usualOrder = llvm::max_element(votes, llvm::less_second())->first;
}

static LogicalResult addStore(StoreOp store, Time time, Schedule &schedule,
                              Formulas &formulas) {
  Task task(Task::Write, time, store.getLoc());
  task.outputs = {numberOf(store.getField())};
  const Buffer &buffer = schedule.buffers[task.outputs[0]];
  task.axes = buffer.axes;
  task.order = buffer.order;
  task.box = schedule.facts.bounds.boxOf(store);
  if (neverHolds(whenVisited(task.box, store, schedule.facts.bounds)))
    return success();
  // An empty region may lie anywhere, and must not stretch what it shares.
  for (auto [range, storage] : llvm::zip(task.box, buffer.storage))
    if (range.low->varies() || range.high->varies())
      range = {maximum(range.low, storage.low),
               minimum(range.high, storage.high)};

  FailureOr<Ref> value = formulas.translate(
      store.getValue(), schedule.facts.shapes.endsOf(store.getField()));
  if (failed(value))
    return failure();
  task.values = {*value};
  schedule.tasks.push_back(task);
  return success();
}

static LogicalResult addResult(Value result, Time time, Schedule &schedule,
                               Formulas &formulas) {
  FailureOr<Ref> value = formulas.translate(result, {});
  if (failed(value))
    return failure();
  Task &task = schedule.tasks.emplace_back(Task::Write, time, result.getLoc());
  task.box = schedule.unitBox();
  task.values = {*value};
  task.outputs = {schedule.addBuffer(result.getType(), {}, task.order)};
  schedule.buffers.back().returned = true;
  schedule.results.push_back(task.outputs[0]);
  return success();
}

LogicalResult buildGraph(Schedule &schedule) {
  addArguments(schedule);
  Timeline timeline(schedule);
  timeline.visit(schedule.facts.function.front(), nullptr);
  Formulas formulas(schedule, timeline.loads);

  for (auto [op, time] : timeline.statements) {
    if (auto store = dyn_cast<StoreOp>(op)) {
      if (failed(addStore(store, time, schedule, formulas)))
        return failure();
    } else if (isa<func::ReturnOp>(op)) {
      for (Value result : op->getOperands())
        if (failed(addResult(result, time, schedule, formulas)))
          return failure();
    } else {
      Task &task =
          schedule.tasks.emplace_back(Task::Marker, time, op->getLoc());
      task.op = op;
      for (Value operand : op->getOperands()) {
        if (!isa<FieldType>(operand.getType()))
          continue;
        Access &access = task.accesses[numberOf(operand)];
        access.reads.add(Offset{});
        access.writes |= isa<SwapOp>(op) || operand == op->getOperand(0);
      }
    }
  }
  return success();
}

} // namespace halocline::stencil
