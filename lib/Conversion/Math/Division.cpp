// Division that rounds down, and its remainder, with NumPy's results.

#include "Conversion/Math/Functions.h"

#include <cmath>

namespace halocline::formula {
namespace {
struct Division {
  Num quotient, remainder;
};
} // namespace

/// C's fmod, which is exact: long division of the significands.
static Num truncatedRemainder(Num a, Num b) {
  Num defined = isFinite(a) & (abs(b) > 0);
  Num needed = defined & (abs(a) >= abs(b));
  Unpacked top = unpack(select(needed, a, 1));
  Unpacked bottom = unpack(select(needed, b, 1));
  int spareBits = 63 - a.getFractionBits();
  auto step = [&](const Nums &state) {
    Num shift = atMost(state[1], spareBits);
    return Nums{unsignedRemainder(state[0] << shift, bottom.significand),
                state[1] - shift};
  };
  Nums state = repeatWhile(
      step({top.significand, top.exponent - bottom.exponent}),
      [](const Nums &state) { return state[1] > 0; }, step);
  Num exponent = bottom.exponent - (a.getBias() + a.getFractionBits());
  Num size = scale(toFloat(state[0], a.getElementType()),
                   resize(exponent, a.getWidth()));
  return select(needed, copySign(size, a), select(defined, a, double(NAN)));
}

static Division divideFloats(Num a, Num b) {
  Num remainder = truncatedRemainder(a, b);
  Num quotient = (a - remainder) / b;
  Num opposite = (remainder != 0) & ((remainder < 0) ^ (b < 0));
  quotient = select(opposite, quotient - 1, quotient);
  // The quotient is an integer but for rounding errors.
  Num whole = floor(quotient);
  whole = select(quotient - whole > 0.5, whole + 1, whole);
  Num ratio = a / b;
  return {select(b == 0, ratio,
                 select(quotient == 0, copySign(a.real(0), ratio), whole)),
          copySign(select(opposite, remainder + b, remainder), b)};
}

static Division divideIntegers(Num a, Num b) {
  // These two divisors can trap.
  Num special = (b == 0) | (b == -1);
  Num divisor = select(special, 1, b);
  Num quotient = a / divisor;
  Num remainder = a - quotient * divisor;
  Num opposite = (remainder != 0) & ((remainder ^ divisor) < 0);
  return {select(special, a * b, select(opposite, quotient - 1, quotient)),
          select(opposite, remainder + divisor, remainder)};
}

static Division divide(Num a, Num b) {
  return a.isFloat() ? divideFloats(a, b) : divideIntegers(a, b);
}

Num floorDivide(Num a, Num b) { return divide(a, b).quotient; }
Num modulo(Num a, Num b) { return divide(a, b).remainder; }

} // namespace halocline::formula
