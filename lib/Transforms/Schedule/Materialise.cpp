// Makes a task of each statement, and of each value that is stored.

#include "Transforms/Check/Checks.h"
#include "Transforms/Check/Order.h"
#include "Transforms/Schedule/Formulas.h"
#include "Transforms/Schedule/Steps.h"
#include "dialect/Derive.h"
#include "dialect/Queries.h"

namespace halocline {
#define GEN_PASS_DEF_MATERIALISEPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;

namespace {

/// Numbers the statements, and finds when each loaded value is overwritten.
/// Both ends of a loop count as changing every field that its body changes.
struct Timeline {
  explicit Timeline(Drafts &drafts) : drafts(drafts) {}
  void visit(Block &block, Operation *scope);
  void tick(Operation *op, Operation *scope, ArrayRef<Value> changed);

  Drafts &drafts;
  std::vector<std::pair<Operation *, Time>> statements;
  DenseMap<Operation *, Lifetime> loads;
  DenseMap<Value, Time> changes;
  DenseMap<Value, SmallVector<Operation *>> living;
};

} // namespace

void Timeline::tick(Operation *op, Operation *scope, ArrayRef<Value> changed) {
  auto now = static_cast<Time>(drafts.scopes.size());
  drafts.scopes.push_back(scope);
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
      SmallVector<Value> changed = fieldsWrittenBy(loop);
      tick(loop, scope, changed);
      drafts.starts[loop] = statements.back().second;
      visit(*loop.getBody(), loop);
      tick(loop.getBody()->getTerminator(), loop, changed);
    } else if (isa<StoreOp, FillHaloOp, SwapOp, BreakIfOp, InspectOp, WarnIfOp,
                   func::ReturnOp>(op)) {
      tick(&op, scope, fieldsWrittenBy(&op));
    }
  }
}

Value Drafts::addBuffer(Type element, ArrayRef<int> order, int64_t extent) {
  SmallVector<Dimension, 3> dimensions;
  for (int axis : order) {
    Dimension &dimension = dimensions.emplace_back();
    dimension.axis = axis;
    dimension.rank = static_cast<int>(dimensions.size()) - 1;
    dimension.stride = dimension.rank == 0 ? 1 : kUnknown;
    dimension.extent = dimension.rank == 0 ? extent : kUnknown;
  }
  OpBuilder builder(function.front().getTerminator());
  return BufferOp::create(
      builder, function.getLoc(),
      FieldType::get(builder.getContext(), dimensions, element, ""));
}

Ref Drafts::read(Value buffer, Location loc) {
  Node node(Node::Read, typeOfField(buffer).getElementType(), loc);
  node.value = buffer;
  node.axes = typeOfField(buffer).getAxes();
  return graph.add(node);
}

/// The members of a batch are visited outermost, wherever they lie in memory.
static PerAxis<int> loopOrderOf(FieldType field) {
  auto [first, second, third] = withAllAxes(field.getOrder());
  return {first, second, third, kBatchAxis};
}

static void findUsualOrder(Drafts &drafts) {
  std::map<PerAxis<int>, int64_t> votes;
  // A field with more axes outweighs any number with fewer.
  for (Type type : drafts.function.getArgumentTypes())
    if (auto field = dyn_cast<FieldType>(type))
      votes[loopOrderOf(field)] += int64_t{1}
                                   << (16 * (field.getAxes() & kSpace).count());
  if (!votes.empty())
    drafts.usualOrder = llvm::max_element(votes, llvm::less_second())->first;
}

/// Adds the draft that writes `value` to `field` within `bounds`.
static LogicalResult addWrite(Value value, Value field, ValueRange bounds,
                              Draft draft, Formulas &formulas, Drafts &drafts) {
  FailureOr<Ref> ref = formulas.translate(value);
  if (failed(ref))
    return failure();
  draft.axes = typeOfField(field).getAxes();
  draft.order = loopOrderOf(typeOfField(field));
  draft.box = drafts.integers.readBox(bounds, draft.axes);
  draft.values = {*ref};
  draft.outputs = {field};
  drafts.tasks.push_back(std::move(draft));
  return success();
}

/// Makes one draft of the last two, if they store to buffers over one box and
/// neither needs the other. An adjoint writes what shares its arithmetic so.
static void joinBuffers(Drafts &drafts) {
  if (drafts.tasks.size() < 2)
    return;
  Draft &first = drafts.tasks.end()[-2], &second = drafts.tasks.back();
  if (first.kind != Draft::Write || first.axes != second.axes ||
      first.box != second.box ||
      drafts.graph[second.values[0]].born >= first.time ||
      !first.outputs[0].getDefiningOp<BufferOp>() ||
      !second.outputs[0].getDefiningOp<BufferOp>())
    return;
  first.values.append(second.values);
  first.outputs.append(second.outputs);
  drafts.tasks.pop_back();
}

/// Gives `op` a buffer in the place of each number, for the runtime to fetch.
static LogicalResult storeOperands(Operation *op, Time time, Formulas &formulas,
                                   Drafts &drafts) {
  for (OpOperand &use : op->getOpOperands()) {
    Value buffer = drafts.addBuffer(use.get().getType(), {});
    if (failed(addWrite(use.get(), buffer, {},
                        {Draft::Write, time, op->getLoc()}, formulas, drafts)))
      return failure();
    use.set(buffer);
  }
  return success();
}

static void eraseStores(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(block)) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      eraseStores(*loop.getBody());
    else if (isa<StoreOp>(op))
      op.erase();
  }
}

static LogicalResult materialise(func::FuncOp function, bool fuse) {
  if (function->hasAttr(kReverseAttr))
    return refuseOrder(function, "stencil-materialise", "stencil-reverse");
  if (awaitsMasks(function))
    return refuseOrder(function, "stencil-materialise", "stencil-mask-holes");
  if (failed(checkLegality(function)))
    return failure();
  Drafts drafts(function);
  findUsualOrder(drafts);
  Timeline timeline(drafts);
  timeline.visit(function.front(), nullptr);
  Formulas formulas(drafts, timeline.loads);

  SmallVector<Value> results;
  for (auto [op, time] : timeline.statements) {
    if (auto store = dyn_cast<StoreOp>(op)) {
      if (failed(addWrite(store.getValue(), store.getField(),
                          op->getOperands().drop_front(2),
                          {Draft::Write, time, op->getLoc()}, formulas,
                          drafts)))
        return failure();
      joinBuffers(drafts);
    } else if (isa<func::ReturnOp>(op)) {
      for (Value result : op->getOperands()) {
        results.push_back(drafts.addBuffer(result.getType(), {}));
        if (failed(addWrite(result, results.back(), {},
                            {Draft::Write, time, result.getLoc()}, formulas,
                            drafts)))
          return failure();
      }
    } else {
      if (isa<BreakIfOp, WarnIfOp>(op) &&
          failed(storeOperands(op, time, formulas, drafts)))
        return failure();
      drafts.tasks.emplace_back(Draft::Marker, time, op->getLoc()).op = op;
    }
  }
  storeValues(drafts, fuse);
  if (failed(writeTasks(drafts)))
    return failure();

  Operation *last = function.front().getTerminator();
  OpBuilder builder(last);
  for (auto [use, buffer] : llvm::zip(last->getOpOperands(), results))
    use.set(
        ResultOp::create(builder, last->getLoc(), use.get().getType(), buffer));
  eraseStores(function.front());
  return success();
}

namespace {
struct Materialise : halocline::impl::MaterialisePassBase<Materialise> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(runStep(getOperation(), Step::Materialise,
                       [&](func::FuncOp function) {
                         return materialise(function, fuse);
                       })))
      signalPassFailure();
  }
};
} // namespace
