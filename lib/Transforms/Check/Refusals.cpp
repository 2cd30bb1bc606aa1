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

/// Spells an integer that is not known yet, such as "end + 2".
static std::string spell(Sym value) {
  if (value->varies())
    return "(a run-time value)";
  if (value->constant == 0)
    return "end";
  return (value->constant > 0 ? "end + " : "end - ") +
         std::to_string(std::abs(value->constant));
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
