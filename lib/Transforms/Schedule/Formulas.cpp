// Translates a program's values to nodes of the graph.

#include "Transforms/Schedule/Formulas.h"

#include "Transforms/Check/Checks.h"
#include "Transforms/Schedule/FormulaWriter.h"
#include "dialect/Derive.h"
#include "dialect/Limits.h"
#include "dialect/Queries.h"

using namespace mlir;

namespace halocline::stencil {

Formulas::Formulas(Drafts &drafts, const DenseMap<Operation *, Lifetime> &loads)
    : drafts(drafts), graph(drafts.graph), integers(drafts.integers),
      loads(loads), builder(drafts.function), fast(isFast(drafts.function)),
      loc(drafts.function.getLoc()) {}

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
  node.born = drafts.starts.lookup(value->loop);
  return graph.add(node);
}

Ref Formulas::index(int axis, const Ends &fixed) {
  if (fixed[axis])
    return integer(fixed[axis]);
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
    node.born = std::max(node.born, drafts.starts.lookup(fixed[axis]->loop));
  }
  return node.symbols == Ends() ? stored : graph.add(node);
}

Formulas::Key Formulas::keyOf(Value value, Ends fixed) {
  auto temp = dyn_cast<TempType>(value.getType());
  // Outside the bodies, a number has no axes.
  if (fixed == Ends() ||
      (!temp && !isa<ApplyOp, ScanOp>(value.getParentBlock()->getParentOp())))
    return {value, 0};
  for (int axis : kAxes)
    if (temp && !temp.getAxisSet()[axis])
      fixed[axis] = {};
  if (fixed == Ends())
    return {value, 0};
  auto [found, added] = settingNames.try_emplace(fixed, settings.size());
  if (added)
    settings.push_back(fixed);
  return {value, found->second};
}

Ref Formulas::need(Value value, const Ends &fixed) {
  Key key = keyOf(value, fixed);
  if (auto found = built.find(key); found != built.end())
    return found->second;
  wanted.push_back(key);
  waiting = true;
  return {};
}

Ref Formulas::buildScan(ScanOp scan, unsigned result, const Ends &fixed) {
  Node node(Node::Scan, {}, loc);
  for (ValueRange values :
       {ValueRange(scan.getInits()), ValueRange(scan.getBody()->getArguments()),
        ValueRange(scan.getBody()->back().getOperands())})
    for (Value value : values)
      node.operands.push_back(need(value, {}));
  Ref start = need(scan.getInits()[result], fixed);
  if (waiting)
    return {};
  int axis = node.axis = axisOf(scan);
  node.axes = cast<TempType>(scan.getType(0)).getAxisSet();
  Sym end = integers.readBox(scan.getBox(), node.axes)[axis].high;
  node.symbols[axis] = end;
  node.reverse = scan.getReverse();

  Node level(Node::Level, graph[start].type, loc);
  level.operands = {graph.add(node)};
  level.number = static_cast<int>(result);
  Ref levels = fix(graph.add(level), fixed);
  if (Sym at = fixed[axis];
      at && (node.reverse ? provesAtMost(at + 1, end) : provesAtLeast(at, 0)))
    return levels;

  Node started(Node::Started, level.type, loc);
  started.axis = axis;
  started.reverse = node.reverse;
  started.symbols = node.symbols;
  Ref here = index(axis, fixed);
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

/// The ranges of the axes that a reduction or a position gathers.
template <typename OpTy>
static Box gatheredBox(OpTy op, Integers &integers) {
  AxisSet axes = op.getTemp().getType().getAxisSet();
  Box box = integers.readBox(op.getBox(), axes);
  for (int axis : kAxes)
    if (!axes[axis] || op.getType().getAxisSet()[axis])
      box[axis] = {};
  return box;
}

void Formulas::span(Node &node, const Box &box) {
  for (int axis : kAxes) {
    auto [low, high] = box[axis];
    if (!low)
      continue;
    node.starts[axis] = low;
    node.symbols[axis] = high;
    node.born = std::max({node.born, drafts.starts.lookup(low->loop),
                          drafts.starts.lookup(high->loop)});
  }
}

Ref Formulas::total(Reduction kind, Ref operand, const Box &box) {
  Node node(Node::Reduce, graph[operand].type, loc);
  node.reduction = kind;
  span(node, box);
  node.operands = {operand};
  return graph.add(node);
}

Ref Formulas::buildReduce(ReduceOp reduce, const Ends &fixed) {
  Box box = gatheredBox(reduce, integers);
  Ref operand = need(reduce.getTemp(), {});
  if (waiting || graph[operand].axes.none())
    return operand;
  if (fast && reduce->hasAttr(kComparedAttr))
    drafts.alwaysStored.insert(operand.node);
  bool truths = graph[operand].type.isInteger(1);
  if (truths)
    operand = apply<arith::ExtUIOp>(builder.getI32Type(), operand);
  Type type = graph[operand].type;
  Reduction kind = reduce.getKind();
  // The adjoint looks for the extreme among the very same numbers.
  if (fast && kind != Reduction::Sum && drafts.function->hasAttr(kReversedAttr))
    drafts.alwaysStored.insert(operand.node);

  // A sweep cannot cross ranks, but only a sum of floats depends on the order.
  bool real = isa<FloatType>(type);
  Ref result;
  if (reduce.getAxis() && (!splitAxes(drafts.function)[axisOf(reduce)] ||
                           (real && kind == Reduction::Sum))) {
    Node scan(Node::Scan, {}, loc);
    scan.axis = axisOf(reduce);
    span(scan, box);
    scan.onlyLast = true;
    Ref pair[] = {carry(reduce, type, scan.axis), operand};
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
    result = fix(graph.add(level), fixed);
  } else {
    result = fix(total(kind, operand, box), fixed);
  }
  return truths ? compare(arith::CmpIPredicate::sgt, result,
                          constant(builder.getI32IntegerAttr(0)))
                : result;
}

/// Numbers the points, and finds the least number at which the extreme occurs.
/// The positions along all the axes share both reductions.
Ref Formulas::buildPosition(PositionOp position) {
  Box box = gatheredBox(position, integers);
  Ref operand = need(position.getTemp(), {});
  if (waiting)
    return {};
  // Two kernels need not round a fast formula alike.
  if (fast && isa<FloatType>(graph[operand].type))
    drafts.alwaysStored.insert(operand.node);
  if (graph[operand].type.isInteger(1))
    operand = apply<arith::ExtUIOp>(builder.getI32Type(), operand);

  Type truth = builder.getI1Type(), wide = builder.getI64Type();
  Ref extreme = total(position.getKind(), operand, box), found;
  if (isa<FloatType>(graph[operand].type)) {
    auto test = [&](arith::CmpFPredicate predicate, Ref other) {
      return apply<arith::CmpFOp>(
          truth, {operand, other},
          arith::CmpFPredicateAttr::get(builder.getContext(), predicate));
    };
    found =
        apply<arith::OrIOp>(truth, {test(arith::CmpFPredicate::OEQ, extreme),
                                    test(arith::CmpFPredicate::UNO, operand)});
  } else {
    found = compare(arith::CmpIPredicate::eq, operand, extreme);
  }

  std::optional<Ref> number;
  for (int axis : llvm::reverse(kAxes)) {
    if (!box[axis].high)
      continue;
    Ref here = index(axis, {});
    if (number)
      here = apply<arith::AddIOp>(
          wide, {apply<arith::MulIOp>(wide, {*number, integer(box[axis].high)}),
                 here});
    number = here;
  }
  if (!number)
    return constant(builder.getI64IntegerAttr(0));
  Ref none = constant(builder.getI64IntegerAttr(INT64_MAX));
  Ref first = total(Reduction::Min,
                    apply<arith::SelectOp>(wide, {found, *number, none}), box);
  for (int axis : kAxes) {
    if (!box[axis].high)
      continue;
    if (axis == axisOf(position))
      return apply<ModOp>(wide, {first, integer(box[axis].high)});
    first = apply<FloorDivOp>(wide, {first, integer(box[axis].high)});
  }
  return first;
}

Ref Formulas::buildHeld(HeldOp held) {
  Ref x = need(held.getX(), {}), y = need(held.getY(), {});
  if (waiting)
    return {};
  Ref both =
      apply<arith::OrIOp>(builder.getI64Type(), {index(0, {}), index(1, {})});
  Ref always = compare(arith::CmpIPredicate::sge, both,
                       constant(builder.getI64IntegerAttr(INT64_MIN)));
  drafts.held = always.node;
  drafts.alwaysStored.insert(always.node);
  return graph.shift(always, {x.offset[0], y.offset[1]});
}

Ref Formulas::buildArithmetic(Operation *op, const Ends &fixed) {
  Node node(Node::Op, op->getResult(0).getType(), loc);
  for (Value operand : op->getOperands())
    node.operands.push_back(need(operand, fixed));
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

Ref Formulas::build(Value value, Ends fixed) {
  Operation *op = value.getDefiningOp();
  if (!op) {
    Operation *owner = value.getParentBlock()->getParentOp();
    loc = owner->getLoc();
    if (auto scan = dyn_cast<ScanOp>(owner))
      return carry(value, value.getType(), axisOf(scan));
    if (!isa<func::FuncOp>(owner))
      return integer(integers.read(value));
    Node node(Node::Number, value.getType(), loc);
    node.value = value;
    return graph.add(node);
  }

  loc = op->getLoc();
  if (auto number = dyn_cast<arith::ConstantOp>(op))
    return constant(number.getValue());
  if (isa<IndexOp>(op))
    return index(axisOf(op), fixed);
  if (isa<GivenOp, ExtentOp>(op))
    return integer(integers.read(isa<GivenOp>(op) ? op->getOperand(0) : value));
  if (isa<ExcessOp, NumberOp, StopGradientOp>(op))
    return need(op->getOperand(0), fixed);
  if (auto apply = dyn_cast<ApplyOp>(op))
    return need(apply.getBody()->back().getOperand(
                    cast<OpResult>(value).getResultNumber()),
                fixed);
  if (auto access = dyn_cast<AccessOp>(op)) {
    Offset offset = access.getOffset();
    for (int each : kAxes)
      if (fixed[each])
        fixed[each] = fixed[each] + offset[each];
    Ref ref = need(access.getTemp(), fixed);
    return waiting ? ref : graph.shift(ref, offset);
  }
  if (auto scan = dyn_cast<ScanOp>(op))
    return buildScan(scan, cast<OpResult>(value).getResultNumber(), fixed);
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return buildReduce(reduce, fixed);
  if (auto position = dyn_cast<PositionOp>(op))
    return buildPosition(position);
  if (auto lookup = dyn_cast<LookupOp>(op))
    return buildLookup(lookup, fixed);
  if (auto held = dyn_cast<HeldOp>(op))
    return buildHeld(held);
  if (auto scatter = dyn_cast<ScatterOp>(op))
    return buildScatter(scatter, fixed);

  if (auto load = dyn_cast<LoadOp>(op)) {
    Node node(Node::Read, load.getType().getElementType(), loc);
    node.value = load.getField();
    node.axes = load.getField().getType().getAxes();
    node.born = loads.lookup(op).born;
    node.dies = loads.lookup(op).dies;
    return fix(graph.add(node), fixed);
  }
  if (auto take = dyn_cast<TakeOp>(op)) {
    fixed[axisOf(op)] = integers.read(take.getIndex());
    return need(take.getTemp(), fixed);
  }
  return buildArithmetic(op, fixed);
}

FailureOr<Ref> Formulas::translate(Value value) {
  // A value that lacks an operand is tried again after it, so that long
  // formulas need no deep stack.
  Key root = keyOf(value, {});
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
      return refuseManyValues(loc);
  }
  return built[root];
}

} // namespace halocline::stencil
