// Writes one step's tasks as a `stencil.kernel`.

#include "Transforms/Schedule/KernelWriter.h"

#include "Transforms/Schedule/Formulas.h"

using namespace mlir;

namespace halocline::stencil {

KernelWriter::KernelWriter(const Step &step, Schedule &schedule, Guards &guards)
    : step(step), kernel(*step.kernel), schedule(schedule),
      graph(schedule.graph), guards(guards),
      loc(kernel.segments.back().tasks.back()->loc),
      fast(isFast(schedule.facts.function)), head(loc.getContext()) {
  for (int axis : kernel.order)
    if (kernel.axes[axis] && axis != kernel.sequential)
      order.push_back(axis);
  if (kernel.sequential != kNoAxis)
    order.push_back(kernel.sequential);
}

Value KernelWriter::argument(LaunchOperand operand, Type type) {
  auto found = llvm::find(operands, operand);
  if (found != operands.end())
    return body->getArgument(found - operands.begin());
  operands.push_back(operand);
  return body->addArgument(type, loc);
}

Value KernelWriter::buffer(BufferId id) {
  const Buffer &stored = schedule.buffers[id];
  if (stored.home == Buffer::Home::Argument)
    return argument(id, schedule.facts.function.getArgument(id).getType());
  if (stored.home == Buffer::Home::Scratch)
    return argument(id, schedule.allocations[stored.allocation].type);
  return columns.lookup(id);
}

Value KernelWriter::constant(TypedAttr value) {
  Value &known = constants[value];
  if (!known)
    known = arith::ConstantOp::create(head, loc, value);
  return known;
}

Value KernelWriter::integer(Sym value) {
  if (std::optional<int64_t> number = value.asConstant())
    return constant(head.getI64IntegerAttr(*number));
  return argument(value, head.getI64Type());
}

Value KernelWriter::lookup(Ref ref, Scope &scope) {
  if (graph[ref].uniform)
    return uniforms.lookup(ref.node);
  auto found = scope.values.find({ref.node, ref.offset});
  return found == scope.values.end() ? Value() : found->second;
}

Value KernelWriter::read(Ref ref, Scope &scope) {
  const Node &node = graph[ref];
  const Node &source = node.kind == Node::Take ? graph[node.operands[0]] : node;
  if (Value value = scope.written[source.number])
    return value;
  Offset offset = node.kind == Node::Take
                      ? graph.shift(node.operands[0], ref.offset).offset
                      : ref.offset;
  std::array<Value, 3> fixed;
  Sides sides = Sides::None;
  for (int axis : kAxes) {
    if (!source.axes[axis] ||
        (columns.contains(source.number) && axis != kernel.sequential))
      continue;
    Sym at = node.symbols[axis];
    Range range = at ? Range{at, at + 1} : scope.box[axis];
    fixed[axis] = at ? integer(at) : Value();
    sides = sides | guards.along(axis, source.number,
                                 range.widen(offset[axis], offset[axis]),
                                 scope.known);
  }
  return ReadOp::create(scope.builder, node.loc, node.type,
                        buffer(source.number), ArrayRef<int64_t>(offset),
                        fixed[0], fixed[1], fixed[2], sides);
}

Value KernelWriter::compute(Ref ref, Scope &scope) {
  const Node &node = graph[ref];
  OpBuilder &builder = node.uniform ? head : scope.builder;
  if (auto found = staged.find(ref.node); found != staged.end()) {
    auto [result, origin] = found->second;
    Offset offset =
        graph.shift(ref, {-origin[0], -origin[1], -origin[2]}).offset;
    return AccessOp::create(builder, node.loc, node.type, result,
                            builder.getDenseI64ArrayAttr(offset));
  }
  switch (node.kind) {
  case Node::Constant:
    return constant(cast<TypedAttr>(node.attribute));
  case Node::Number:
    return argument(node.value, node.type);
  case Node::Integer:
    return integer(node.symbols[0]);
  case Node::Index: {
    Value index =
        IndexOp::create(builder, node.loc, static_cast<Axis>(node.axis));
    if (int64_t offset = ref.offset[node.axis])
      return arith::AddIOp::create(builder, node.loc, index,
                                   constant(builder.getI64IntegerAttr(offset)));
    return index;
  }
  case Node::Read:
  case Node::Take:
    return read(ref, scope);
  default:
    break;
  }

  SmallVector<Value, 3> values;
  for (Ref operand : node.operands)
    values.push_back(lookup(graph.shift(operand, ref.offset), scope));
  if (node.kind == Node::Started)
    return arith::SelectOp::create(builder, node.loc, values[0], values[1],
                                   values[2]);
  OperationState state(node.loc, *node.name, values, node.type);
  if (node.attribute)
    state.addAttribute("predicate", node.attribute);
  Operation *op = builder.create(state);
  using Flags = arith::FastMathFlags;
  if (fast &&
      isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp>(op))
    op->setAttr("fastmath",
                arith::FastMathFlagsAttr::get(loc.getContext(),
                                              Flags::contract | Flags::reassoc |
                                                  Flags::arcp));
  return op->getResult(0);
}

Value KernelWriter::evaluate(Ref root, Scope &scope) {
  for (SmallVector<Ref> waiting = {root}; !waiting.empty();) {
    Ref ref = waiting.back();
    const Node &node = graph[ref];
    size_t depth = waiting.size();
    if (!lookup(ref, scope)) {
      if (node.isFormula() && !staged.contains(ref.node))
        for (Ref operand : llvm::reverse(node.operands))
          if (Ref next = graph.shift(operand, ref.offset); !lookup(next, scope))
            waiting.push_back(next);
      if (waiting.size() > depth)
        continue;
      Value value = compute(ref, scope);
      (node.uniform ? uniforms[ref.node]
                    : scope.values[{ref.node, ref.offset}]) = value;
    }
    waiting.pop_back();
  }
  return lookup(root, scope);
}

Value KernelWriter::inside(const Task &task, AxisSet axes, Scope &scope) {
  OpBuilder &builder = scope.builder;
  Value all;
  for (int axis : kAxes) {
    if (!axes[axis] || task.box[axis] == scope.box[axis])
      continue;
    Value index = IndexOp::create(builder, loc, static_cast<Axis>(axis));
    for (auto [predicate, bound] :
         {std::pair(arith::CmpIPredicate::sge, task.box[axis].low),
          std::pair(arith::CmpIPredicate::slt, task.box[axis].high)}) {
      Value test =
          arith::CmpIOp::create(builder, loc, predicate, index, integer(bound));
      all = all ? arith::AndIOp::create(builder, loc, all, test) : test;
    }
  }
  return all;
}

void KernelWriter::store(const Task &task, BufferId output, Value value,
                         Scope &scope) {
  const Buffer &stored = schedule.buffers[output];
  std::array<SmallVector<Value, 2>, 3> bounds;
  bool bounded = false;
  if (stored.home != Buffer::Home::Registers) {
    for (int axis : kAxes) {
      if (!stored.axes[axis] || task.box[axis] == scope.box[axis] ||
          stored.home == Buffer::Home::Column)
        continue;
      bounds[axis] = {integer(task.box[axis].low),
                      integer(task.box[axis].high)};
      bounded = true;
    }
    WriteOp::create(scope.builder, task.loc, value, buffer(output), bounds[0],
                    bounds[1], bounds[2]);
  }
  // Scratch is wanted only inside the box, but a field keeps what is outside.
  scope.written[output] =
      bounded && stored.home == Buffer::Home::Argument ? Value() : value;
}

void KernelWriter::writeTask(const Task &task, Scope &scope) {
  if (task.kind == Task::Write)
    return store(task, task.outputs[0], evaluate(task.values[0], scope), scope);
  const Node &node = graph[task.node];
  if (task.kind == Task::Total)
    return store(task, task.outputs[0],
                 TotalOp::create(scope.builder, task.loc, node.type,
                                 node.reduction, buffer(task.input)),
                 scope);
  Value value = evaluate(task.values[0], scope);
  Value mask = inside(task, task.axes, scope);
  AccumulateOp::create(scope.builder, task.loc, node.reduction, value,
                       buffer(task.outputs[0]), mask);
}

void KernelWriter::writeSweep(const Segment &segment, Scope &column) {
  auto scans = llvm::make_filter_range(
      segment.tasks, [](const Task *task) { return task->kind == Task::Scan; });
  SmallVector<Value> starts, nexts;
  for (const Task *scan : scans)
    for (Ref start : ArrayRef(scan->values).take_front(scan->outputs.size()))
      starts.push_back(evaluate(start, column));
  Value low = integer(segment.levels.low), high = integer(segment.levels.high);
  auto sweep =
      SweepOp::create(column.builder, loc, ValueRange(starts).getTypes(), low,
                      high, segment.reverse.value_or(false), starts);

  Scope level = column;
  Block &block = sweep.getRegion().emplaceBlock();
  level.builder.setInsertionPointToEnd(&block);
  level.box[kernel.sequential] = segment.levels;
  addCondition(level.known, segment.levels.size());
  for (const Task *task : segment.tasks) {
    if (task->kind != Task::Scan) {
      writeTask(*task, level);
      continue;
    }
    size_t count = task->outputs.size();
    SmallVector<Value> carries;
    for (Ref carry : ArrayRef(task->values).slice(count, count))
      level.values[{carry.node, {}}] =
          carries.emplace_back(block.addArgument(graph[carry].type, loc));
    Value spanned = inside(*task, AxisSet().set(kernel.sequential), level);
    for (size_t each = 0; each < count; ++each) {
      Value next = evaluate(task->values[2 * count + each], level);
      if (spanned)
        next = arith::SelectOp::create(level.builder, loc, spanned, next,
                                       carries[each]);
      if (graph[task->node].onlyLast)
        store(*task, task->outputs[each], sweep.getResult(nexts.size()),
              column);
      else
        store(*task, task->outputs[each], next, level);
      nexts.push_back(next);
    }
  }
  YieldOp::create(level.builder, loc, nexts);
}

void KernelWriter::writeStage(const Stage &stage, Scope &point) {
  SmallVector<Type> types;
  for (Ref result : stage.results)
    types.push_back(tempOf(graph[result].type));
  Placement placement = schedule.policy.gpu ? Placement::Registers
                        : order.size() == 3 && stage.reach.width(order[2])
                            ? Placement::Planes
                            : Placement::Rows;
  auto op = StageOp::create(point.builder, graph[stage.results[0]].loc, types,
                            placement, ArrayRef<int64_t>(stage.reach.low),
                            ArrayRef<int64_t>(stage.reach.high));
  Scope scope = point;
  scope.builder.setInsertionPointToEnd(&op.getRegion().emplaceBlock());
  for (int axis : kAxes)
    scope.box[axis] =
        point.box[axis].widen(stage.reach.low[axis], stage.reach.high[axis]);
  SmallVector<Value> values;
  for (Ref result : stage.results)
    values.push_back(evaluate(result, scope));
  YieldOp::create(scope.builder, loc, values);
  for (auto [ref, result] : llvm::zip(stage.results, op.getResults()))
    staged[ref.node] = {result, ref.offset};
}

KernelOp KernelWriter::write(StringRef name) {
  std::string axes;
  for (int axis : order)
    axes += axisName(axis);
  AxisAttr sequential;
  if (kernel.sequential != kNoAxis)
    sequential =
        AxisAttr::get(loc.getContext(), static_cast<Axis>(kernel.sequential));
  auto op = KernelOp::create(head, loc, name, axes, sequential);
  body = &op.getRegion().emplaceBlock();
  Block invariants;
  head.setInsertionPointToEnd(&invariants);

  Scope point{OpBuilder::atBlockEnd(body), kernel.box, {}, {}, {}};
  point.known = whenVisited(kernel.box, kernel.scope, schedule.facts.bounds);
  for (const auto &[id, access] : step.accesses) {
    if (schedule.buffers[id].home != Buffer::Home::Column)
      continue;
    Dimension levels;
    levels.axis = kernel.sequential;
    levels.stride = 1;
    columns[id] =
        ColumnOp::create(point.builder, loc,
                         FieldType::get(loc.getContext(), levels,
                                        schedule.buffers[id].type, ""));
  }
  std::vector<Stage> stages = chooseStages(kernel, schedule);
  for (const Stage &stage : stages)
    writeStage(stage, point);
  for (const Segment &segment : kernel.segments) {
    if (segment.sweep)
      writeSweep(segment, point);
    else
      for (const Task *task : segment.tasks)
        writeTask(*task, point);
  }
  body->getOperations().splice(body->begin(), invariants.getOperations());
  return op;
}

} // namespace halocline::stencil
