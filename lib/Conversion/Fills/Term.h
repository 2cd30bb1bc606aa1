// Index arithmetic and conditions, written with C++'s operators.

#ifndef HALOCLINE_CONVERSION_FILLS_TERM_H
#define HALOCLINE_CONVERSION_FILLS_TERM_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace halocline::fills {

/// An `index` or an `i1`. Operators fold what they can, and insert the rest
/// wherever the builder stands when they are called.
class Term {
public:
  Term() = default;
  Term(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}
  operator mlir::Value() const { return value; }

  Term number(int64_t constant) const {
    return {*builder, mlir::arith::ConstantIndexOp::create(*builder, constant)};
  }
  Term truth(bool holds) const {
    return {*builder, mlir::arith::ConstantIntOp::create(*builder, holds, 1)};
  }
  bool isNever() const { return mlir::matchPattern(value, mlir::m_Zero()); }
  bool isAlways() const { return mlir::matchPattern(value, mlir::m_One()); }

  Term operator+(Term other) const { return with<mlir::arith::AddIOp>(other); }
  Term operator-(Term other) const { return with<mlir::arith::SubIOp>(other); }
  Term operator*(Term other) const { return with<mlir::arith::MulIOp>(other); }
  /// Neither operand may be negative.
  Term operator/(Term other) const { return with<mlir::arith::DivUIOp>(other); }
  Term operator+(int64_t other) const { return *this + number(other); }
  Term operator-(int64_t other) const { return *this - number(other); }
  Term operator*(int64_t other) const { return *this * number(other); }
  Term operator/(int64_t other) const { return *this / number(other); }
  Term min(Term other) const { return with<mlir::arith::MinSIOp>(other); }
  Term max(Term other) const { return with<mlir::arith::MaxSIOp>(other); }
  Term minUnsigned(Term other) const {
    return with<mlir::arith::MinUIOp>(other);
  }

  Term operator<(Term other) const { return is(Predicate::slt, other); }
  Term operator>=(Term other) const { return is(Predicate::sge, other); }
  Term operator==(Term other) const { return is(Predicate::eq, other); }
  Term operator&(Term other) const { return with<mlir::arith::AndIOp>(other); }
  Term operator|(Term other) const { return with<mlir::arith::OrIOp>(other); }
  Term operator!() const { return with<mlir::arith::XOrIOp>(truth(true)); }

  Term choose(mlir::Value yes, mlir::Value no) const {
    return {*builder,
            builder->createOrFold<mlir::arith::SelectOp>(value, yes, no)};
  }

  /// Emits `body` to run where this condition holds.
  void then(llvm::function_ref<void()> body) const {
    if (isNever())
      return;
    if (isAlways())
      return body();
    mlir::OpBuilder::InsertionGuard guard(*builder);
    auto branch = mlir::scf::IfOp::create(*builder, value, false);
    builder->setInsertionPointToStart(branch.thenBlock());
    body();
  }

  /// Emits a loop that counts from this index up to `end`.
  void countTo(Term end, Term step, llvm::function_ref<void(Term)> body) const {
    mlir::OpBuilder::InsertionGuard guard(*builder);
    auto loop = mlir::scf::ForOp::create(*builder, value, end, step);
    builder->setInsertionPointToStart(loop.getBody());
    body({*builder, loop.getInductionVar()});
  }

  /// The same, and gives the first count that is not below `end`.
  Term countPast(Term end, Term step,
                 llvm::function_ref<void(Term)> body) const {
    mlir::OpBuilder::InsertionGuard guard(*builder);
    auto loop = mlir::scf::ForOp::create(*builder, value, end, step, value);
    builder->setInsertionPointToStart(loop.getBody());
    Term count(*builder, loop.getInductionVar());
    body(count);
    mlir::scf::YieldOp::create(*builder, mlir::Value(count + step));
    return {*builder, loop.getResult(0)};
  }

private:
  using Predicate = mlir::arith::CmpIPredicate;

  template <typename Op>
  Term with(Term other) const {
    return {*builder, builder->createOrFold<Op>(value, other.value)};
  }
  Term is(Predicate predicate, Term other) const {
    return {*builder, builder->createOrFold<mlir::arith::CmpIOp>(
                          predicate, value, other.value)};
  }

  mlir::ImplicitLocOpBuilder *builder = nullptr;
  mlir::Value value;
};

/// The indices `low <= i < high`.
struct Span {
  Term low;
  Term high;

  Term contains(Term index) const { return (index >= low) & (index < high); }
  Term size() const { return (high - low).max(low.number(0)); }
  Span within(const Span &other) const {
    return {low.max(other.low), high.min(other.high)};
  }
};

/// By axis.
using Box = std::array<Span, 3>;

} // namespace halocline::fills

#endif // HALOCLINE_CONVERSION_FILLS_TERM_H
