// Builds arith operations on scalars or vectors from ordinary C++ formulas.

#ifndef HALOCLINE_CONVERSION_MATH_FORMULA_H
#define HALOCLINE_CONVERSION_MATH_FORMULA_H

#include "mlir/IR/Builders.h"

#include <initializer_list>

namespace halocline::formula {

/// A float, an integer or a truth value in each lane. Operations on it are
/// inserted at its builder's current point and carry no fast-math flag.
class Num {
public:
  Num(mlir::ImplicitLocOpBuilder &builder, mlir::Value value)
      : builder(&builder), value(value) {}

  mlir::ImplicitLocOpBuilder &getBuilder() const { return *builder; }
  mlir::Value getValue() const { return value; }
  mlir::Type getElementType() const;
  /// 1 for a scalar.
  int64_t getLanes() const;
  bool isFloat() const { return mlir::isa<mlir::FloatType>(getElementType()); }
  int getWidth() const { return int(getElementType().getIntOrFloatBitWidth()); }
  /// For floats: the stored bits of the significand, and the exponent's bias.
  int getFractionBits() const { return getWidth() == 32 ? 23 : 52; }
  int getBias() const { return getWidth() == 32 ? 127 : 1023; }

  /// Another value at the same builder.
  Num wrap(mlir::Value other) const { return {*builder, other}; }
  /// This value's shape with another element type.
  mlir::Type shaped(mlir::Type element) const;
  /// Constants of this value's type.
  Num real(double number) const;
  Num integer(int64_t number) const;

private:
  mlir::ImplicitLocOpBuilder *builder;
  mlir::Value value;
};

/// A Num, or a literal that takes the type of the other operand.
class Operand {
public:
  Operand(Num number) : number(number) {}
  Operand(double literal) : real(literal) {}
  Operand(int64_t literal) : real(double(literal)), integer(literal) {}
  Operand(int literal) : Operand(int64_t{literal}) {}

  Num like(const Operand &other) const;

private:
  std::optional<Num> number;
  double real = 0;
  int64_t integer = 0;
};

// Integers are signed, and `>>` brings in zeros. Only `!=` holds for a NaN.
Num operator+(const Operand &left, const Operand &right);
Num operator-(const Operand &left, const Operand &right);
Num operator*(const Operand &left, const Operand &right);
Num operator/(const Operand &left, const Operand &right);
Num operator&(const Operand &left, const Operand &right);
Num operator|(const Operand &left, const Operand &right);
Num operator^(const Operand &left, const Operand &right);
Num operator<<(const Operand &left, const Operand &right);
Num operator>>(const Operand &left, const Operand &right);
Num operator<(const Operand &left, const Operand &right);
Num operator<=(const Operand &left, const Operand &right);
Num operator>(const Operand &left, const Operand &right);
Num operator>=(const Operand &left, const Operand &right);
Num operator==(const Operand &left, const Operand &right);
Num operator!=(const Operand &left, const Operand &right);
Num operator-(Num x);
Num operator~(Num x);

Num signedShift(const Operand &value, const Operand &count);
Num unsignedLess(const Operand &left, const Operand &right);
Num unsignedRemainder(Num left, Num right);
Num select(Num condition, const Operand &then, const Operand &otherwise);
/// These two return `x` if it is NaN.
Num atMost(Num x, const Operand &limit);
Num atLeast(Num x, const Operand &limit);
Num abs(Num x);
Num sqrt(Num x);
Num floor(Num x);
Num copySign(Num size, Num sign);
Num isNan(Num x);
Num isFinite(Num x);
/// The smaller float; a NaN wins, and -0 is below +0.
Num floatMinimum(Num a, Num b);

/// Between a float and the integer of its width.
Num toBits(Num x);
Num fromBits(Num bits);
/// Changes an integer's width. Widening brings in zeros unless `isSigned`.
Num resize(Num x, int width, bool isSigned = false);
/// Rounds a signed integer to a float type.
Num toFloat(Num x, mlir::Type element);
/// 2^k as the float of k's width, for k within its normal exponents.
Num powerOfTwo(Num k);
/// x 2^k, for k within twice that range.
Num scale(Num x, Num k);

/// A finite float's size is `significand 2^(exponent - bias - fraction bits)`.
struct Unpacked {
  Num significand;
  Num exponent;
};
/// Both parts are i64.
Unpacked unpack(Num x);

using Nums = llvm::SmallVector<Num, 4>;
/// Whether `condition` holds in any lane, as a scalar.
Num anyLane(Num condition);
/// What `then` builds if the scalar `condition` holds, else `otherwise`.
Nums branch(Num condition, const Nums &otherwise,
            llvm::function_ref<Nums()> then);
/// Runs `body` for each i64 from 0 up to `count`, carrying the state.
Nums repeat(mlir::ImplicitLocOpBuilder &builder, int64_t count,
            const Nums &state,
            llvm::function_ref<Nums(Num, const Nums &)> body);
Nums repeat(Num count, const Nums &state,
            llvm::function_ref<Nums(Num, const Nums &)> body);
/// Runs `body` until `pending` holds in no lane. It must leave finished lanes
/// as they are.
Nums repeatWhile(const Nums &state,
                 llvm::function_ref<Num(const Nums &)> pending,
                 llvm::function_ref<Nums(const Nums &)> body);

/// Constants for each float type; polynomials start at the constant term.
struct Table {
  std::initializer_list<double> f32, f64;
  llvm::ArrayRef<double> of(Num x) const {
    return x.getWidth() == 32 ? f32 : f64;
  }
};
Num polynomial(Num x, const Table &coefficients);

} // namespace halocline::formula

#endif // HALOCLINE_CONVERSION_MATH_FORMULA_H
