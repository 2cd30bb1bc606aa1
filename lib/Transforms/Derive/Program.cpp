// The graph of formulas that `stencil-reverse` works on.

#include "Transforms/Derive/Program.h"

#include "Transforms/Analysis/Offsets.h"

using namespace mlir;

namespace halocline::stencil::reverse {

AxisSet axesOf(const Box &box) {
  AxisSet axes;
  for (int axis : kAxes)
    axes[axis] = bool(box[axis].low);
  return axes;
}

bool covers(const Box &outer, const Box &inner) {
  return llvm::all_of(kAxes, [&](int axis) {
    return !outer[axis].low ||
           (provesAtMost(outer[axis].low, inner[axis].low) &&
            provesAtMost(inner[axis].high, outer[axis].high));
  });
}

Box Family::interior() const {
  Box box = storage;
  for (const Dimension &each : type.getDimensions())
    box[each.axis] = box[each.axis].widen(each.halo[0], -each.halo[1]);
  return box;
}

bool Statement::hasBreak() const {
  return llvm::any_of(body->statements,
                      [](const Statement &each) { return each.kind == Break; });
}

void Program::derive(Node &node) const {
  auto enter = [&](Operation *loop) {
    if (loop && (!node.scope || node.scope->isAncestor(loop)))
      node.scope = loop;
  };
  auto use = [&](Sym symbol) { enter(symbol ? symbol->loop : nullptr); };
  use(node.integer);
  AxisSet spanned;
  for (int axis : kAxes) {
    for (Sym symbol :
         {node.box[axis].low, node.box[axis].high, node.spans[axis]})
      use(symbol);
    spanned[axis] = bool(node.spans[axis]);
  }
  for (auto [position, ref] : llvm::enumerate(node.operands)) {
    const Node &operand = nodes[ref.id];
    enter(operand.scope);
    node.carries |= operand.carries && node.kind != Node::Scan;
    if (node.kind == Node::Lookup && position == 0)
      node.axes |= operand.axes & ~spanned;
    else if (node.kind != Node::Scatter)
      node.axes |= operand.axes;
  }
  if (node.kind == Node::Reduce || node.kind == Node::Position)
    node.axes &= ~axesOf(node.box);
  if (node.kind == Node::Take)
    node.axes.reset(node.axis);
  node.loc = loc;
}

Ref Program::add(Node node) {
  // What depends on a carry stays at its scan's own point.
  Offset origin = {};
  if (node.kind == Node::Op && llvm::none_of(node.operands, [&](Ref ref) {
        return nodes[ref.id].carries;
      }))
    origin = measureFromFirst(*this, node.operands, hasHoles(function));

  auto address = [](const void *pointer) {
    return reinterpret_cast<intptr_t>(pointer);
  };
  bool isUnique = node.kind == Node::Contents || node.kind == Node::Carry;
  SmallVector<int64_t, 32> key = {
      node.kind | node.axis << 8 | node.isReversed << 12 |
          node.isInOrder << 13 | static_cast<int>(node.reduction) << 14 |
          static_cast<int>(node.axes.to_ulong()) << 16,
      isUnique ? size() : node.number,
      node.integer.id(),
      address(node.type.getAsOpaquePointer()),
      address(node.name ? node.name->getAsOpaquePointer() : nullptr),
      address(node.attribute.getAsOpaquePointer()),
      address(node.value.getAsOpaquePointer())};
  if (node.kind >= Node::Scan)
    for (int axis : kAxes)
      key.append({node.box[axis].low.id(), node.box[axis].high.id(),
                  node.spans[axis].id()});
  for (Ref ref : node.operands)
    key.append({ref.id, ref.offset[0], ref.offset[1], ref.offset[2]});
  auto [found, added] =
      known.try_emplace(StringRef(reinterpret_cast<const char *>(key.data()),
                                  key.size_in_bytes()),
                        size());
  if (added) {
    derive(node);
    nodes.push_back(std::move(node));
  }
  return {found->second, origin};
}

Ref Program::shift(Ref ref, const Offset &by) const {
  return {ref.id, shiftAlong(nodes[ref.id].axes, ref.offset, by)};
}

Id Program::addContents(int family, Operation *scope) {
  Node node(Node::Contents, families[family].type.getElementType());
  node.number = family;
  node.axes = families[family].type.getAxes();
  node.scope = scope;
  return add(std::move(node)).id;
}

Ref Program::addArithmetic(Operation *op, ArrayRef<Ref> operands) {
  if (auto number = dyn_cast<arith::ConstantOp>(op))
    return constant(number.getValue());
  Node node(Node::Op, op->getResult(0).getType());
  node.name = op->getName();
  node.operands.assign(operands);
  if (isa<arith::CmpIOp, arith::CmpFOp>(op))
    node.attribute = op->getAttr("predicate");
  return add(std::move(node));
}

Ref Program::constant(TypedAttr value) {
  Node node(Node::Constant, value.getType());
  node.attribute = value;
  return add(std::move(node));
}

Ref Program::integer(Sym value) {
  Builder builder(function);
  if (std::optional<int64_t> number = value.asConstant())
    return constant(builder.getI64IntegerAttr(*number));
  Node node(Node::Integer, builder.getI64Type());
  node.integer = value;
  return add(std::move(node));
}

Ref Program::index(int axis) {
  Node node(Node::Index, Builder(function).getI64Type());
  node.axis = axis;
  node.axes.set(axis);
  return add(std::move(node));
}

Ref Program::carry(Type type, AxisSet axes) {
  Node node(Node::Carry, type);
  node.axes = axes;
  node.carries = true;
  return add(std::move(node));
}

Id Program::addScan(Node scan) {
  SmallVector<Ref> starts(
      ArrayRef(scan.operands).take_front(scan.operands.size() / 3));
  Ref whole = add(std::move(scan));
  for (auto [number, start] : llvm::enumerate(starts)) {
    Node level(Node::Level, nodes[start.id].type);
    level.number = static_cast<int>(number);
    level.operands = {whole};
    add(std::move(level));
  }
  return whole.id + 1;
}

Ref Program::take(Ref ref, int axis, Sym at) {
  if (!nodes[ref.id].axes[axis])
    return ref;
  Node node(Node::Take, nodes[ref.id].type);
  node.operands = {ref};
  node.axis = axis;
  node.integer = at;
  return add(std::move(node));
}

template <typename OpTy>
static Node comparison(Attribute predicate, Ref left, Ref right) {
  MLIRContext *context = predicate.getContext();
  Node node(Node::Op, IntegerType::get(context, 1));
  node.name = OperationName(OpTy::getOperationName(), context);
  node.attribute = predicate;
  node.operands = {left, right};
  return node;
}

Ref Program::compare(arith::CmpIPredicate predicate, Ref left, Ref right) {
  return add(comparison<arith::CmpIOp>(
      arith::CmpIPredicateAttr::get(loc.getContext(), predicate), left, right));
}

Ref Program::compare(arith::CmpFPredicate predicate, Ref left, Ref right) {
  return add(comparison<arith::CmpFOp>(
      arith::CmpFPredicateAttr::get(loc.getContext(), predicate), left, right));
}

} // namespace halocline::stencil::reverse
