// Writes symbolic integers as the arithmetic of a plan.

#include "Transforms/Analysis/SymEmitter.h"

using namespace mlir;

namespace halocline::stencil {

OpBuilder &SymEmitter::head(Operation *loop) {
  Block &block = loop ? loop->getRegion(0).front() : function.front();
  OpBuilder &builder =
      heads.try_emplace(loop, function.getContext()).first->second;
  // The last operation that was emitted marks the place, since others may move.
  if (Operation *last = lasts.lookup(&block))
    builder.setInsertionPointAfter(last);
  else
    builder.setInsertionPointToStart(&block);
  builder.setListener(this);
  return builder;
}

Value SymEmitter::emit(Sym value) {
  if (Value known = values.lookup(value.id()))
    return known;
  Value result = compute(value);
  return values[value.id()] = result;
}

SmallVector<Value, 6> SymEmitter::emit(const Box &box, AxisSet axes) {
  SmallVector<Value, 6> bounds;
  for (int axis : kAxes)
    if (axes[axis])
      bounds.append({emit(box[axis].low), emit(box[axis].high)});
  return bounds;
}

Value SymEmitter::compute(Sym value) {
  OpBuilder &builder = head(value->loop);
  Location loc = function.getLoc();
  SymContext &context = *value->context;
  if (value->kind == SymNode::Counter)
    return value->value;
  SmallVector<Value> parts;
  for (Sym operand : value->operands)
    parts.push_back(emit(operand));

  switch (value->kind) {
  case SymNode::Extent:
    return ExtentOp::create(builder, loc, value->value,
                            static_cast<Axis>(value->axis));
  case SymNode::Excess:
    return excess == KeepExcess ? ExcessOp::create(builder, loc, parts[0])
                                : parts[0];
  case SymNode::Argument:
    if (value->value.getType().isInteger(64))
      return value->value;
    return arith::ExtSIOp::create(builder, loc, builder.getI64Type(),
                                  value->value);
  case SymNode::Min:
    return arith::MinSIOp::create(builder, loc, parts[0], parts[1]);
  case SymNode::Max:
  case SymNode::Either:
    return arith::MaxSIOp::create(builder, loc, parts[0], parts[1]);
  case SymNode::Product:
    return arith::MulIOp::create(builder, loc, parts[0], parts[1]);
  case SymNode::Remainder: {
    Value quotient = FloorDivOp::create(builder, loc, parts[0], parts[1]);
    Value whole = arith::MulIOp::create(builder, loc, quotient, parts[1]);
    return arith::SubIOp::create(builder, loc, parts[0], whole);
  }
  case SymNode::IfPositive:
  case SymNode::Provided: {
    Value zero = emit(context.constant(0));
    Value test = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::slt,
                                       zero, parts[0]);
    return arith::SelectOp::create(builder, loc, test, parts[1],
                                   parts.size() > 2 ? parts[2] : zero);
  }
  default:
    break;
  }

  if (value->terms.empty())
    return arith::ConstantIntOp::create(builder, loc, value->constant, 64);
  // An excess is a difference of extents, so N + excess is one extent again.
  if (excess == FoldExcess && value->has(SymNode::Excess)) {
    Sym plain = context.constant(value->constant);
    for (auto [atom, factor] : value->terms)
      plain =
          plain + (atom->kind == SymNode::Excess ? atom->operands[0] : atom) *
                      context.constant(factor);
    if (plain != value)
      return emit(plain);
  }

  auto [atom, factor] = value->terms.back();
  Sym last = value->constant ? context.constant(value->constant)
                             : context.sum({{atom, factor}}, 0);
  if (last == value) {
    Value left = emit(atom), right = emit(context.constant(factor));
    return arith::MulIOp::create(builder, loc, left, right);
  }
  Value rest = emit(value - last);
  if (!value->constant && factor == -1)
    return arith::SubIOp::create(builder, loc, rest, emit(atom));
  return arith::AddIOp::create(builder, loc, rest, emit(last));
}

} // namespace halocline::stencil
