// Builds arith operations on scalars or vectors from ordinary C++ formulas.

#include "Conversion/Math/Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

using namespace mlir;
using FloatOrder = arith::CmpFPredicate;
using IntOrder = arith::CmpIPredicate;

namespace halocline::formula {

Type Num::getElementType() const { return getElementTypeOrSelf(value); }

int64_t Num::getLanes() const {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.getNumElements() : 1;
}

Type Num::shaped(Type element) const {
  auto vector = dyn_cast<VectorType>(value.getType());
  return vector ? vector.clone(element) : element;
}

static Num splat(Num like, TypedAttr number) {
  if (auto vector = dyn_cast<VectorType>(like.getValue().getType()))
    number = DenseElementsAttr::get(vector, Attribute(number));
  return like.wrap(arith::ConstantOp::create(like.getBuilder(), number));
}

Num Num::real(double number) const {
  return splat(*this, FloatAttr::get(getElementType(), number));
}

Num Num::integer(int64_t number) const {
  APInt bits = APInt(64, uint64_t(number)).zextOrTrunc(getWidth());
  return splat(*this, IntegerAttr::get(getElementType(), bits));
}

Num Operand::like(const Operand &other) const {
  if (number)
    return *number;
  return other.number->isFloat() ? other.number->real(real)
                                 : other.number->integer(integer);
}

template <typename Op, typename... Leading>
static Num binary(const Operand &left, const Operand &right,
                  Leading... leading) {
  Num a = left.like(right), b = right.like(left);
  return a.wrap(
      Op::create(a.getBuilder(), leading..., a.getValue(), b.getValue()));
}

template <typename FloatOp, typename IntOp>
static Num arithmetic(const Operand &left, const Operand &right) {
  Num a = left.like(right);
  return a.isFloat() ? binary<FloatOp>(a, right) : binary<IntOp>(a, right);
}

static Num compare(const Operand &left, const Operand &right,
                   FloatOrder floatOrder, IntOrder intOrder) {
  Num a = left.like(right);
  return a.isFloat() ? binary<arith::CmpFOp>(a, right, floatOrder)
                     : binary<arith::CmpIOp>(a, right, intOrder);
}

template <typename Op>
static Num unary(Num x) {
  return x.wrap(Op::create(x.getBuilder(), x.getValue()));
}

template <typename Op>
static Num convert(Num x, Type element) {
  return x.wrap(Op::create(x.getBuilder(), x.shaped(element), x.getValue()));
}

Num operator+(const Operand &left, const Operand &right) {
  return arithmetic<arith::AddFOp, arith::AddIOp>(left, right);
}
Num operator-(const Operand &left, const Operand &right) {
  return arithmetic<arith::SubFOp, arith::SubIOp>(left, right);
}
Num operator*(const Operand &left, const Operand &right) {
  return arithmetic<arith::MulFOp, arith::MulIOp>(left, right);
}
Num operator/(const Operand &left, const Operand &right) {
  return arithmetic<arith::DivFOp, arith::DivSIOp>(left, right);
}
Num operator&(const Operand &left, const Operand &right) {
  return binary<arith::AndIOp>(left, right);
}
Num operator|(const Operand &left, const Operand &right) {
  return binary<arith::OrIOp>(left, right);
}
Num operator^(const Operand &left, const Operand &right) {
  return binary<arith::XOrIOp>(left, right);
}
Num operator<<(const Operand &left, const Operand &right) {
  return binary<arith::ShLIOp>(left, right);
}
Num operator>>(const Operand &left, const Operand &right) {
  return binary<arith::ShRUIOp>(left, right);
}
Num operator<(const Operand &left, const Operand &right) {
  return compare(left, right, FloatOrder::OLT, IntOrder::slt);
}
Num operator<=(const Operand &left, const Operand &right) {
  return compare(left, right, FloatOrder::OLE, IntOrder::sle);
}
Num operator>(const Operand &left, const Operand &right) {
  return compare(left, right, FloatOrder::OGT, IntOrder::sgt);
}
Num operator>=(const Operand &left, const Operand &right) {
  return compare(left, right, FloatOrder::OGE, IntOrder::sge);
}
Num operator==(const Operand &left, const Operand &right) {
  return compare(left, right, FloatOrder::OEQ, IntOrder::eq);
}
Num operator!=(const Operand &left, const Operand &right) {
  return compare(left, right, FloatOrder::UNE, IntOrder::ne);
}
Num operator-(Num x) { return x.isFloat() ? unary<arith::NegFOp>(x) : 0 - x; }
Num operator~(Num x) { return x ^ -1; }

Num signedShift(const Operand &value, const Operand &count) {
  return binary<arith::ShRSIOp>(value, count);
}
Num unsignedLess(const Operand &left, const Operand &right) {
  return binary<arith::CmpIOp>(left, right, IntOrder::ult);
}
Num unsignedRemainder(Num left, Num right) {
  return binary<arith::RemUIOp>(left, right);
}
Num select(Num condition, const Operand &then, const Operand &otherwise) {
  return binary<arith::SelectOp>(then, otherwise, condition.getValue());
}
Num atMost(Num x, const Operand &limit) { return select(limit < x, limit, x); }
Num atLeast(Num x, const Operand &limit) { return select(limit > x, limit, x); }
Num abs(Num x) { return unary<math::AbsFOp>(x); }
Num sqrt(Num x) { return unary<math::SqrtOp>(x); }
Num floor(Num x) { return unary<math::FloorOp>(x); }
Num copySign(Num size, Num sign) {
  return binary<math::CopySignOp>(size, sign);
}
Num isNan(Num x) { return binary<arith::CmpFOp>(x, x, FloatOrder::UNO); }
Num isFinite(Num x) { return abs(x) < HUGE_VAL; }

Num floatMinimum(Num a, Num b) {
  // The two choices differ only for zeros and NaNs, where their bits combine
  // to the right answer. Each is one instruction on x86.
  return fromBits(toBits(select(a < b, a, b)) | toBits(select(b < a, b, a)));
}

static Type floatOfWidth(Num bits) {
  Builder &builder = bits.getBuilder();
  return bits.getWidth() == 32 ? builder.getF32Type() : builder.getF64Type();
}

Num toBits(Num x) {
  return convert<arith::BitcastOp>(x,
                                   x.getBuilder().getIntegerType(x.getWidth()));
}

Num fromBits(Num bits) {
  return convert<arith::BitcastOp>(bits, floatOfWidth(bits));
}

Num resize(Num x, int width, bool isSigned) {
  Type element = x.getBuilder().getIntegerType(width);
  if (width == x.getWidth())
    return x;
  if (width < x.getWidth())
    return convert<arith::TruncIOp>(x, element);
  return isSigned ? convert<arith::ExtSIOp>(x, element)
                  : convert<arith::ExtUIOp>(x, element);
}

Num toFloat(Num x, Type element) {
  return convert<arith::SIToFPOp>(x, element);
}

Num powerOfTwo(Num k) {
  return fromBits((k + k.getBias()) << k.getFractionBits());
}

Num scale(Num x, Num k) {
  // Halving a biased exponent needs no signed shift, which AVX2 lacks for i64.
  Num biased = k + 2 * x.getBias();
  Num half = biased >> 1;
  return x * fromBits(half << x.getFractionBits()) *
         fromBits((biased - half) << x.getFractionBits());
}

Unpacked unpack(Num x) {
  Num bits = resize(toBits(abs(x)), 64);
  Num exponent = atLeast(bits >> x.getFractionBits(), 1);
  return {bits - ((exponent - 1) << x.getFractionBits()), exponent};
}

Num anyLane(Num condition) {
  if (!isa<VectorType>(condition.getValue().getType()))
    return condition;
  return condition.wrap(vector::ReductionOp::create(
      condition.getBuilder(), vector::CombiningKind::OR, condition.getValue()));
}

static SmallVector<Value> valuesOf(const Nums &numbers) {
  return llvm::map_to_vector(numbers, [](Num x) { return x.getValue(); });
}

static Nums numsOf(ImplicitLocOpBuilder &builder, ValueRange values) {
  Nums numbers;
  for (Value value : values)
    numbers.emplace_back(builder, value);
  return numbers;
}

/// Fills `block` with what `body` builds, and yields its results.
static void fill(ImplicitLocOpBuilder &builder, Block *block,
                 function_ref<Nums()> body) {
  OpBuilder::InsertionGuard guard(builder);
  block->clear();
  builder.setInsertionPointToStart(block);
  scf::YieldOp::create(builder, valuesOf(body()));
}

Nums branch(Num condition, const Nums &otherwise, function_ref<Nums()> then) {
  ImplicitLocOpBuilder &builder = condition.getBuilder();
  SmallVector<Value> values = valuesOf(otherwise);
  auto op = scf::IfOp::create(builder, TypeRange(ValueRange(values)),
                              condition.getValue(),
                              /*withElseRegion=*/!otherwise.empty());
  fill(builder, op.thenBlock(), then);
  if (!otherwise.empty())
    fill(builder, op.elseBlock(), [&] { return otherwise; });
  return numsOf(builder, op.getResults());
}

Nums repeat(ImplicitLocOpBuilder &builder, int64_t count, const Nums &state,
            function_ref<Nums(Num, const Nums &)> body) {
  return repeat({builder, arith::ConstantIntOp::create(builder, count, 64)},
                state, body);
}

Nums repeat(Num count, const Nums &state,
            function_ref<Nums(Num, const Nums &)> body) {
  ImplicitLocOpBuilder &builder = count.getBuilder();
  Num zero = count.integer(0);
  auto op = scf::ForOp::create(builder, zero.getValue(), count.getValue(),
                               zero.integer(1).getValue(), valuesOf(state));
  fill(builder, op.getBody(), [&] {
    return body(zero.wrap(op.getInductionVar()),
                numsOf(builder, op.getRegionIterArgs()));
  });
  return numsOf(builder, op.getResults());
}

Nums repeatWhile(const Nums &state, function_ref<Num(const Nums &)> pending,
                 function_ref<Nums(const Nums &)> body) {
  ImplicitLocOpBuilder &builder = state.front().getBuilder();
  SmallVector<Value> values = valuesOf(state);
  auto op = scf::WhileOp::create(builder, TypeRange(ValueRange(values)), values,
                                 nullptr, nullptr);
  fill(builder, op.getAfterBody(),
       [&] { return body(numsOf(builder, op.getAfterArguments())); });
  OpBuilder::InsertionGuard guard(builder);
  builder.setInsertionPointToStart(op.getBeforeBody());
  Num more = anyLane(pending(numsOf(builder, op.getBeforeArguments())));
  scf::ConditionOp::create(builder, more.getValue(), op.getBeforeArguments());
  return numsOf(builder, op.getResults());
}

/// Horner's rule on every `step`th coefficient.
static Num horner(Num x, ArrayRef<double> coefficients, size_t step) {
  size_t n = (coefficients.size() - 1) / step * step;
  Num sum = x.real(coefficients[n]);
  while (n > 0)
    sum = sum * x + coefficients[n -= step];
  return sum;
}

Num polynomial(Num x, const Table &coefficients) {
  ArrayRef<double> all = coefficients.of(x);
  if (all.size() < 7)
    return horner(x, all, 1);
  // Two chains halve the latency. The largest terms still come last, so that
  // they are rounded least.
  Num square = x * x;
  Num tail = horner(square, all.drop_front(2), 2) +
             x * horner(square, all.drop_front(3), 2);
  return (tail * x + all[1]) * x + all[0];
}

} // namespace halocline::formula
