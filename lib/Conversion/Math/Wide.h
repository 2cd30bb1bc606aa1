// Arithmetic at twice a float's precision, on unevaluated sums of two floats.

#ifndef HALOCLINE_CONVERSION_MATH_WIDE_H
#define HALOCLINE_CONVERSION_MATH_WIDE_H

#include "Conversion/Math/Formula.h"

// Nothing here uses a fused multiply-add: CPUs without one must give the same
// bits as those that have it.
namespace halocline::formula {

struct Wide {
  Num high;
  Num low;

  Num rounded() const { return high + low; }
};

inline Wide wideConstant(Num like, const Table &pieces) {
  return {like.real(pieces.of(like)[0]), like.real(pieces.of(like)[1])};
}

inline Wide choose(Num condition, Wide then, Wide otherwise) {
  return {select(condition, then.high, otherwise.high),
          select(condition, then.low, otherwise.low)};
}

/// a + b without error (Knuth's two-sum).
inline Wide exactSum(Num a, Num b) {
  Num sum = a + b;
  Num share = sum - a;
  return {sum, (a - (sum - share)) + (b - share)};
}

/// The same in half the operations, if |a| >= |b| or a is 0.
inline Wide orderedSum(Num a, Num b) {
  Num sum = a + b;
  return {sum, b - (sum - a)};
}

/// Masking, unlike the usual multiplication, cannot overflow.
inline Wide halves(Num x) {
  Num high =
      fromBits(toBits(x) & -(int64_t{1} << (x.getFractionBits() / 2 + 1)));
  return {high, x - high};
}

/// a b (Dekker's product).
inline Wide product(Num a, Num b) {
  Wide x = halves(a), y = halves(b);
  Num high = a * b;
  return {high, x.high * y.high - high + x.high * y.low + x.low * y.high +
                    x.low * y.low};
}

inline Wide product(Wide a, Wide b) {
  Wide leading = product(a.high, b.high);
  return {leading.high, leading.low + (a.high * b.low + a.low * b.high)};
}

inline Wide quotient(Wide a, Wide b) {
  Num high = a.high / b.high;
  Wide back = product(high, b.high);
  return {high,
          (a.high - back.high - back.low + (a.low - high * b.low)) / b.high};
}

/// The integer nearest to a float that is far below 2^precision in size.
struct Nearest {
  Num real;
  Num integer;
};

inline Nearest nearest(Num x) {
  Num shifter = x.real(1.5 * double(int64_t{1} << x.getFractionBits()));
  Num shifted = x + shifter;
  return {shifted - shifter, toBits(shifted) - toBits(shifter)};
}

} // namespace halocline::formula

#endif // HALOCLINE_CONVERSION_MATH_WIDE_H
