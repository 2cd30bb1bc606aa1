// Translates a program's values to nodes of the graph.

#include "Transforms/Schedule/Formulas.h"

#include "dialect/Limits.h"
#include "dialect/Queries.h"

using namespace mlir;

namespace halocline::stencil {

bool isFast(func::FuncOp function) {
  auto math = function->getAttrOfType<StringAttr>(kMathAttr);
  return math && math == "fast";
}

Formulas::Formulas(Schedule &schedule,
                   const DenseMap<Operation *, Lifetime> &loads)
    : schedule(schedule), graph(schedule.graph), shapes(schedule.facts.shapes),
      loads(loads), builder(schedule.facts.function),
      fast(isFast(schedule.facts.function)),
      loc(schedule.facts.function.getLoc()) {}

template <typename OpTy>
Ref Formulas::apply(Type type, ArrayRef<Ref> operands, Attribute predicate) {
  Node node(Node::Op, type, loc);
  node.name = OperationName(OpTy::getOperationName(), builder.getContext());
  node.operands.assign(operands);
  node.attribute = predicate;
  return graph.add(node);
}

Ref Formulas::compare(arith::CmpIPredicate predicate, Ref left, Ref right) {
  return apply<arith::CmpIOp>(
      builder.getI1Type(), {left, right},
      arith::CmpIPredicateAttr::get(builder.getContext(), predicate));
}

Ref Formulas::constant(TypedAttr value) {
  Node node(Node::Constant, value.getType(), loc);
  node.attribute = value;
  return graph.add(node);
}

Ref Formulas::integer(Sym value) {
  if (std::optional<int64_t> number = value.asConstant())
    return constant(builder.getI64IntegerAttr(*number));
  Node node(Node::Integer, builder.getI64Type(), loc);
  node.symbols[0] = value;
  node.born = schedule.starts.lookup(value->loop);
  return graph.add(node);
}

Ref Formulas::index(int axis, const Setting &setting) {
  if (setting.fixed[axis])
    return integer(setting.fixed[axis]);
  Node node(Node::Index, builder.getI64Type(), loc);
  node.axis = axis;
  node.axes.set(axis);
  return graph.add(node);
}

Ref Formulas::carry(Value value, Type type, int axis) {
  Node node(Node::Carry, type, loc);
  node.value = value;
  node.axis = axis;
  node.axes.set(axis);
  node.carries = true;
  return graph.add(node);
}

Ref Formulas::fix(Ref stored, const Ends &fixed) {
  Node node(Node::Take, graph[stored].type, loc);
  node.operands = {stored};
  for (int axis : kAxes) {
    if (!fixed[axis] || !graph[stored].axes[axis])
      continue;
    node.symbols[axis] = fixed[axis];
    node.born = std::max(node.born, schedule.starts.lookup(fixed[axis]->loop));
  }
  return node.symbols == Ends() ? stored : graph.add(node);
}

Formulas::Key Formulas::keyOf(Value value, Setting setting) {
  const Shape &shape = shapes.of(value);
  for (int axis : kAxes) {
    if (!shape.openEnds[axis])
      setting.ends[axis] = {};
    if (!shape.axes[axis])
      setting.fixed[axis] = {};
  }
  auto [found, added] =
      settingNames.try_emplace({setting.ends, setting.fixed}, settings.size());
  if (added)
    settings.push_back(setting);
  return {value, found->second};
}

Ref Formulas::need(Value value, const Setting &setting) {
  Key key = keyOf(value, setting);
  if (auto found = built.find(key); found != built.end())
    return found->second;
  wanted.push_back(key);
  waiting = true;
  return {};
}

Ref Formulas::needShifted(Value value, Setting setting, Offset offset) {
  for (int axis : kAxes)
    if (setting.fixed[axis])
      setting.fixed[axis] = setting.fixed[axis] + offset[axis];
  Ref ref = need(value, setting);
  return waiting ? ref : graph.shift(ref, offset);
}

Ref Formulas::buildScan(ScanOp scan, unsigned result, const Setting &setting) {
  Setting inner = {shapes.spanOf(scan.getResult(0), setting.ends), {}};
  Node node(Node::Scan, {}, loc);
  for (ValueRange values :
       {ValueRange(scan.getInits()), ValueRange(scan.getBody()->getArguments()),
        ValueRange(scan.getBody()->back().getOperands())})
    for (Value value : values)
      node.operands.push_back(need(value, inner));
  Ref start = need(scan.getInits()[result], {inner.ends, setting.fixed});
  if (waiting)
    return {};
  int axis = node.axis = axisOf(scan);
  Sym end = node.symbols[axis] = inner.ends[axis];
  node.reverse = scan.getReverse();
  node.axes = shapes.of(scan.getResult(0)).axes;

  Node level(Node::Level, graph[start].type, loc);
  level.operands = {graph.add(node)};
  level.number = static_cast<int>(result);
  Ref levels = fix(graph.add(level), setting.fixed);
  if (Sym at = setting.fixed[axis];
      at && (node.reverse ? provesAtMost(at + 1, end) : provesAtLeast(at, 0)))
    return levels;

  Node started(Node::Started, level.type, loc);
  started.axis = axis;
  started.reverse = node.reverse;
  started.symbols = node.symbols;
  Ref here = index(axis, setting);
  Ref before = node.reverse
                   ? compare(arith::CmpIPredicate::sge, here, integer(end))
                   : compare(arith::CmpIPredicate::slt, here,
                             constant(builder.getI64IntegerAttr(0)));
  started.operands = {before, start, levels};
  return graph.add(started);
}

/// What a reduction of no points gives.
static TypedAttr identityOf(Reduction kind, Type type) {
  if (kind == Reduction::Sum)
    return Builder(type.getContext()).getZeroAttr(type);
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat::getInf(real.getFloatSemantics(),
                                                kind == Reduction::Max));
  unsigned width = type.getIntOrFloatBitWidth();
  return IntegerAttr::get(type, kind == Reduction::Max
                                    ? APInt::getSignedMinValue(width)
                                    : APInt::getSignedMaxValue(width));
}

Ref Formulas::buildReduce(ReduceOp reduce, const Setting &setting) {
  Ends ends = shapes.spanOf(reduce.getTemp(), setting.ends);
  Ref operand = need(reduce.getTemp(), {ends, {}});
  if (waiting || graph[operand].axes.none())
    return operand;
  bool truths = graph[operand].type.isInteger(1);
  if (truths)
    operand = apply<arith::ExtUIOp>(builder.getI32Type(), operand);
  Type type = graph[operand].type;
  Reduction kind = reduce.getKind();

  Ref result;
  if (std::optional<Axis> along = reduce.getAxis()) {
    Node scan(Node::Scan, {}, loc);
    scan.axis = static_cast<int>(*along);
    scan.symbols[scan.axis] = ends[scan.axis];
    scan.onlyLast = true;
    Ref pair[] = {carry(reduce, type, scan.axis), operand};
    bool real = isa<FloatType>(type);
    Ref next =
        kind == Reduction::Sum   ? (real ? apply<arith::AddFOp>(type, pair)
                                         : apply<arith::AddIOp>(type, pair))
        : kind == Reduction::Min ? (real ? apply<arith::MinimumFOp>(type, pair)
                                         : apply<arith::MinSIOp>(type, pair))
                                 : (real ? apply<arith::MaximumFOp>(type, pair)
                                         : apply<arith::MaxSIOp>(type, pair));
    scan.operands = {constant(identityOf(kind, type)), pair[0], next};
    Node level(Node::Level, type, loc);
    level.axis = scan.axis;
    level.onlyLast = true;
    level.operands = {graph.add(scan)};
    result = fix(graph.add(level), setting.fixed);
  } else {
    Node total(Node::Reduce, type, loc);
    total.reduction = kind;
    total.symbols = ends;
    total.operands = {operand};
    result = graph.add(total);
  }
  return truths ? compare(arith::CmpIPredicate::sgt, result,
                          constant(builder.getI32IntegerAttr(0)))
                : result;
}

Ref Formulas::buildArithmetic(Operation *op, const Setting &setting) {
  Node node(Node::Op, op->getResult(0).getType(), loc);
  for (Value operand : op->getOperands())
    node.operands.push_back(need(operand, setting));
  if (waiting)
    return {};
  // A divisor that varies less than the quotient is inverted once.
  if (fast && isa<arith::DivFOp>(op) &&
      (graph[node.operands[0]].axes & ~graph[node.operands[1]].axes).any()) {
    Ref one = constant(builder.getFloatAttr(node.type, 1));
    Ref inverse = apply<arith::DivFOp>(node.type, {one, node.operands[1]});
    return apply<arith::MulFOp>(node.type, {node.operands[0], inverse});
  }
  node.name = op->getName();
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    node.attribute = op->getAttr("predicate");
  return graph.add(node);
}

Ref Formulas::build(Value value, Setting setting) {
  Operation *op = value.getDefiningOp();
  if (!op) {
    Operation *owner = value.getParentBlock()->getParentOp();
    loc = owner->getLoc();
    if (auto scan = dyn_cast<ScanOp>(owner))
      return carry(value, value.getType(), axisOf(scan));
    if (!isa<func::FuncOp>(owner))
      return integer(schedule.facts.bounds.of(value));
    Node node(Node::Number, value.getType(), loc);
    node.value = value;
    return graph.add(node);
  }

  loc = op->getLoc();
  int axis = axisOf(op);
  if (auto number = dyn_cast<arith::ConstantOp>(op))
    return constant(number.getValue());
  if (isa<IndexOp>(op))
    return index(axis, setting);
  if (isa<EndOp>(op))
    return integer(setting.ends[axis]);
  if (auto extent = dyn_cast<ExtentOp>(op))
    return integer(shapes.extent(extent.getField(), axis));
  if (isa<ApplyOp, NumberOp>(op))
    return need(inputsOf(value).front(), setting);
  if (auto access = dyn_cast<AccessOp>(op))
    return needShifted(access.getTemp(), setting, access.getOffset());
  if (auto scan = dyn_cast<ScanOp>(op))
    return buildScan(scan, cast<OpResult>(value).getResultNumber(), setting);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return buildReduce(reduce, setting);

  if (auto load = dyn_cast<LoadOp>(op)) {
    Node node(Node::Read, load.getType().getElementType(), loc);
    node.number = numberOf(load.getField());
    node.axes = load.getField().getType().getAxes();
    node.born = loads.lookup(op).born;
    node.dies = loads.lookup(op).dies;
    return fix(graph.add(node), setting.fixed);
  }
  if (auto take = dyn_cast<TakeOp>(op)) {
    setting.ends = shapes.spanOf(take.getTemp(), setting.ends);
    setting.fixed[axis] =
        resolveEnds(schedule.facts.bounds.of(take.getIndex()), setting.ends);
    return need(take.getTemp(), setting);
  }
  if (!isa<DeltaOp, MeanOp>(op))
    return buildArithmetic(op, setting);

  Offset above = {}, below = {};
  above[axis] = shapes.of(value).at[axis] == Stagger::Centre;
  below[axis] = above[axis] - 1;
  Ref pair[] = {needShifted(op->getOperand(0), setting, above),
                needShifted(op->getOperand(0), setting, below)};
  if (waiting)
    return {};
  Type type = value.getType();
  if (isa<DeltaOp>(op))
    return isa<FloatType>(type) ? apply<arith::SubFOp>(type, pair)
                                : apply<arith::SubIOp>(type, pair);
  Ref sum = apply<arith::AddFOp>(type, pair);
  return apply<arith::MulFOp>(type,
                              {sum, constant(builder.getFloatAttr(type, 0.5))});
}

FailureOr<Ref> Formulas::translate(Value value, const Ends &ends) {
  // A value that lacks an operand is tried again after it, so that long
  // formulas need no deep stack.
  Key root = keyOf(value, {ends, {}});
  for (wanted = {root}; !wanted.empty();) {
    Key key = wanted.back();
    size_t depth = wanted.size();
    waiting = false;
    if (!built.contains(key)) {
      Ref ref = build(key.first, settings[key.second]);
      if (!waiting)
        built[key] = ref;
    }
    if (waiting)
      std::reverse(wanted.begin() + static_cast<ptrdiff_t>(depth),
                   wanted.end());
    else
      wanted.pop_back();
    if (built.size() > 2 * limits::kOperations)
      return emitError(loc) << "with each take and end written out, the "
                               "program is past the limit of "
                            << 2 * limits::kOperations << " values";
  }
  return built[root];
}

} // namespace halocline::stencil
