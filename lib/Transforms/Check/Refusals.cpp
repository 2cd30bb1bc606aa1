// Reports a fault when the program is compiled, or when it is called.

#include "Transforms/Check/Checks.h"

using namespace mlir;

namespace halocline::stencil {

Message &Message::operator<<(const Twine &more) {
  text.back() += more.str();
  return *this;
}

Message &Message::operator<<(Sym value) {
  if (std::optional<int64_t> number = value.asConstant())
    return *this << *number;
  values.push_back(value);
  text.emplace_back();
  return *this;
}

/// Spells what an integer is on large grids, such as "2 * end + 1".
static std::string spell(Sym value) {
  Sym cells = substitute(value, [](Sym atom) {
    return atom->kind == SymNode::Excess ? atom->context->constant(0) : Sym();
  });
  auto at = [&](int64_t step) { return onGridOf(kLargeGrid + step, cells); };
  Sym slope = at(1) - at(0);
  Sym rest = at(0) - slope * value->context->constant(kLargeGrid);
  if (!slope.asConstant() || !rest.asConstant() || at(2) - at(1) != slope)
    return "(a run-time value)";

  int64_t factor = slope->constant, offset = rest->constant;
  if (factor == 0)
    return std::to_string(offset);
  std::string text = factor == 1    ? "end"
                     : factor == -1 ? "-end"
                                    : std::to_string(factor) + " * end";
  if (offset != 0)
    text += (offset > 0 ? " + " : " - ") + std::to_string(std::abs(offset));
  return text;
}

LogicalResult Refusals::refuse(Operation *op, const Conditions &conditions,
                               bool certain, function_ref<Message()> message) {
  if (neverHolds(conditions))
    return success();
  if (certain) {
    Message parts = message();
    InFlightDiagnostic error = emitError(op->getLoc()) << parts.text.front();
    for (auto [value, text] :
         llvm::zip(parts.values, llvm::drop_begin(parts.text)))
      error << spell(value) << text;
    return error;
  }
  if (!required.insert(conditions).second)
    return success();

  Message parts = message();
  SmallVector<Value> tests, values;
  Operation *loop = nullptr;
  auto emit = [&](Sym value) {
    if (value->loop && (!loop || loop->isAncestor(value->loop)))
      loop = value->loop;
    return emitter.emit(value);
  };
  llvm::transform(conditions, std::back_inserter(tests), emit);
  llvm::transform(parts.values, std::back_inserter(values), emit);

  OpBuilder &builder = emitter.head(loop);
  Location loc = op->getLoc();
  Value holds;
  for (auto [test, condition] : llvm::zip(tests, conditions)) {
    Value zero = emitter.emit(condition->context->constant(0));
    Value spared = arith::CmpIOp::create(builder, loc,
                                         arith::CmpIPredicate::sle, test, zero);
    holds = holds ? arith::OrIOp::create(builder, loc, holds, spared) : spared;
  }
  if (!holds)
    holds = arith::ConstantIntOp::create(builder, loc, 0, 1);
  SmallVector<StringRef> text(parts.text.begin(), parts.text.end());
  RequireOp::create(builder, loc, holds, builder.getStrArrayAttr(text), values);
  return success();
}

} // namespace halocline::stencil
