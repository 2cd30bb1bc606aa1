// Writes the drafts of `stencil-materialise` as tasks.

#include "Transforms/Schedule/Drafts.h"
#include "Transforms/Schedule/FormulaWriter.h"
#include "dialect/Accumulators.h"
#include "dialect/Limits.h"
#include "dialect/Machine.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil {

namespace {

class TaskWriter {
public:
  explicit TaskWriter(Drafts &drafts)
      : drafts(drafts), graph(drafts.graph), integers(drafts.integers),
        builder(drafts.function.front().getTerminator()) {}
  LogicalResult write(const Draft &draft);

private:
  TaskOp addTask(const Draft &draft, int sequential, const Box &box) {
    return createTask(builder, draft.loc, among(draft.order, draft.axes),
                      sequential, box, integers);
  }
  TaskOp writeStatement(const Draft &draft);
  TaskOp writeScan(const Draft &draft);
  /// Where the accumulators of a reduction lie among its words.
  struct Accumulators {
    Value words;
    /// Null ranges along the axes that are not kept.
    Box box;
    Ends strides;
  };
  Accumulators addAccumulators(const Draft &draft);
  Value locate(const Accumulators &all, const PerAxis<Value> &given,
               bool clamps, OpBuilder &inside, Location loc);
  TaskOp writeReduction(const Draft &draft);
  void keep(Operation *op);

  Drafts &drafts;
  const Graph &graph;
  Integers &integers;
  OpBuilder builder;
};

} // namespace

static WriteOp store(OpBuilder &builder, Location loc, Value value,
                     Value field) {
  return WriteOp::create(builder, loc, value, field, {}, {}, {}, {});
}

TaskOp TaskWriter::writeStatement(const Draft &draft) {
  TaskOp task = addTask(draft, kNoAxis, draft.box);
  FormulaWriter writer(graph, integers, task, FormulaWriter::Shift);
  FormulaWriter::Scope scope(*task.getBody());
  for (auto [value, output] : llvm::zip_equal(draft.values, draft.outputs))
    store(scope.builder, draft.loc, writer.evaluate(value, scope), output);
  return task;
}

TaskOp TaskWriter::writeScan(const Draft &draft) {
  const Node &scan = graph[draft.node];
  Box box = draft.box;
  Range levels = box[scan.axis];
  // A reduction has a result even in a column that has no level.
  if (scan.onlyLast)
    box[scan.axis].high = maximum(levels.high, levels.low + 1);
  TaskOp task = addTask(draft, scan.axis, box);
  FormulaWriter writer(graph, integers, task, FormulaWriter::Shift);

  size_t count = draft.outputs.size();
  ArrayRef<Ref> values = draft.values;
  FormulaWriter::Scope column(*task.getBody());
  SmallVector<Value> starts, nexts;
  for (Ref start : values.take_front(count))
    starts.push_back(writer.evaluate(start, column));
  Value low = integers.emit(levels.low), high = integers.emit(levels.high);
  auto sweep =
      SweepOp::create(column.builder, draft.loc, ValueRange(starts).getTypes(),
                      low, high, scan.reverse, starts);

  Block &block = sweep.getRegion().emplaceBlock();
  FormulaWriter::Scope level(block, column);
  for (Ref carry : values.slice(count, count))
    level.define(carry, block.addArgument(graph[carry].type, draft.loc));
  for (Ref next : values.take_back(count))
    nexts.push_back(writer.evaluate(next, level));
  for (auto [index, output] : llvm::enumerate(draft.outputs)) {
    if (scan.onlyLast)
      store(column.builder, draft.loc, sweep.getResult(index), output);
    else
      store(level.builder, draft.loc, nexts[index], output);
  }
  YieldOp::create(level.builder, draft.loc, nexts);
  return task;
}

TaskWriter::Accumulators TaskWriter::addAccumulators(const Draft &draft) {
  const Node &node = graph[draft.node];
  Accumulators all;
  if (node.axes.none()) {
    all.words = drafts.addBuffer(builder.getI64Type(), {0}, kAccumulatorWords);
    return all;
  }
  Sym count = integers.constant(wordsFor(node.reduction, node.type));
  // Ranks add up their words, and their arrays may lie in different orders.
  bool isShared = splitAxes(drafts.function).any();
  for (int axis : among(isShared ? kAxes : draft.order, node.axes)) {
    all.box[axis] =
        outside(node.spans[axis] ? Range{integers.constant(0), node.spans[axis]}
                                 : draft.box[axis],
                nullptr);
    all.strides[axis] = count;
    count = count * maximum(all.box[axis].size(), integers.constant(1));
  }
  // No task's box gives the size of these words, so they are scratch at once.
  Dimension line;
  line.stride = 1;
  Value bounds[] = {integers.emit(integers.constant(0)), integers.emit(count)};
  OpBuilder last(drafts.function.front().getTerminator());
  all.words = ScratchOp::create(
      last, draft.loc,
      FieldType::get(last.getContext(), line, last.getI64Type(), ""), bounds);
  return all;
}

/// The first word of the point's accumulator; null if there is only one. A task
/// may run beyond its box, where it gathers nothing, but a total needs
/// `clamps`. The indices that are `given` take the place of the point's.
Value TaskWriter::locate(const Accumulators &all, const PerAxis<Value> &given,
                         bool clamps, OpBuilder &inside, Location loc) {
  Value sum;
  for (int axis : llvm::reverse(kAxes)) {
    if (!all.strides[axis])
      continue;
    Value index = given[axis];
    if (!index)
      index = IndexOp::create(inside, loc, static_cast<Axis>(axis));
    Value low = integers.emit(all.box[axis].low);
    if (clamps || given[axis]) {
      Value last = integers.emit(all.box[axis].high - 1);
      index = arith::MinSIOp::create(inside, loc, index, last);
      index = arith::MaxSIOp::create(inside, loc, index, low);
    }
    index = arith::SubIOp::create(inside, loc, index, low);
    Value term = arith::MulIOp::create(inside, loc, index,
                                       integers.emit(all.strides[axis]));
    sum = sum ? arith::AddIOp::create(inside, loc, sum, term) : term;
  }
  return sum;
}

/// One task gathers the points, and a second rounds the totals.
TaskOp TaskWriter::writeReduction(const Draft &draft) {
  const Node &node = graph[draft.node];
  Accumulators all = addAccumulators(draft);
  // A thread should stay with one accumulator for long. After the first axis,
  // that of its inner loop is the next on a CPU, and the last on a GPU.
  Order order = among(draft.order, draft.axes);
  bool keptFirst = targetOf(drafts.function).isGpu();
  if (inSpace(order).size() == 3 && node.axes[order[1]] != keptFirst &&
      node.axes[order[2]] == keptFirst)
    std::swap(order[1], order[2]);
  TaskOp task =
      createTask(builder, draft.loc, order, kNoAxis, draft.box, integers);
  FormulaWriter writer(graph, integers, task, FormulaWriter::Shift);
  FormulaWriter::Scope scope(*task.getBody());
  Value term = writer.evaluate(draft.values[0], scope);
  PerAxis<Value> indices;
  Box results = draft.box;
  const Ref *index = draft.values.begin();
  for (int axis : kAxes) {
    if (!node.spans[axis])
      continue;
    indices[axis] = writer.evaluate(*++index, scope);
    results[axis] = all.box[axis];
  }
  AccumulateOp::create(scope.builder, draft.loc, node.reduction, term,
                       all.words, Value(),
                       locate(all, indices, false, scope.builder, draft.loc));

  TaskOp last = createTask(builder, draft.loc, among(draft.order, node.axes),
                           kNoAxis, results, integers);
  OpBuilder inside = OpBuilder::atBlockEnd(last.getBody());
  store(inside, draft.loc,
        TotalOp::create(inside, draft.loc, node.type, node.reduction, all.words,
                        locate(all, {}, true, inside, draft.loc)),
        draft.outputs[0]);
  return task;
}

/// Moves a statement that is no store to its place among the tasks.
void TaskWriter::keep(Operation *op) {
  if (isa<scf::YieldOp>(op))
    return builder.setInsertionPoint(
        op->getParentOp()->getBlock()->getTerminator());
  op->moveBefore(builder.getBlock()->getTerminator());
  if (auto loop = dyn_cast<scf::ForOp>(op))
    builder.setInsertionPoint(loop.getBody()->getTerminator());
}

/// Each shift is within the limit, but a chain of them may not be.
static LogicalResult checkOffsets(const Accesses &accesses, Location loc) {
  for (const Access &access : llvm::make_second_range(accesses))
    for (const Offset &offsets : {access.reads.low, access.reads.high})
      for (int64_t offset : offsets)
        if (std::abs(offset) > limits::kOffset)
          return emitError(loc) << "offsets add up to " << offset
                                << ", past the limit of " << limits::kOffset;
  return success();
}

LogicalResult TaskWriter::write(const Draft &draft) {
  if (draft.kind == Draft::Marker) {
    keep(draft.op);
    return success();
  }
  TaskOp task = draft.kind == Draft::Write  ? writeStatement(draft)
                : draft.kind == Draft::Scan ? writeScan(draft)
                                            : writeReduction(draft);
  Accesses accesses = accessesOf(task);
  Value field = draft.outputs[0];
  if (draft.kind == Draft::Write && !accesses[field].isPointwise(draft.axes)) {
    // A store that reads its own field elsewhere goes through a buffer.
    Value buffer = drafts.addBuffer(typeOfField(field).getElementType(),
                                    among(draft.order, draft.axes));
    cast<WriteOp>(task.getBody()->back()).getFieldMutable().set(buffer);
    Draft copy = draft;
    copy.values = {drafts.read(buffer, draft.loc)};
    writeStatement(copy);
  }
  return checkOffsets(accesses, draft.loc);
}

LogicalResult writeTasks(Drafts &drafts) {
  TaskWriter writer(drafts);
  for (const Draft &draft : drafts.tasks)
    if (failed(writer.write(draft)))
      return failure();
  // The buffers are declared together, ahead of the statements.
  Block &body = drafts.function.front();
  auto first = llvm::find_if(
      body, llvm::IsaPred<TaskOp, FillHaloOp, SwapOp, scf::ForOp>);
  if (first != body.end())
    for (Operation &op :
         llvm::make_early_inc_range(llvm::make_range(first, body.end())))
      if (isa<BufferOp, ScratchOp>(op))
        op.moveBefore(&*first);
  return success();
}

} // namespace halocline::stencil
