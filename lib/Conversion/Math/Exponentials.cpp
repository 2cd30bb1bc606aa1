// Exponentials, logarithms, powers and the functions that are built on them.

#include "Conversion/Math/Coefficients.h"
#include "Conversion/Math/Functions.h"
#include "Conversion/Math/Wide.h"

#include <cmath>

namespace halocline::formula {
namespace {
/// An argument as k ln 2 + r, with e^r = 1 + head + even + odd. `head` is most
/// of r, and is free of rounding error.
struct Exponential {
  Num k, head, even, odd;

  /// c + e^r - 1.
  Wide plus(Num c) const {
    Wide sum = orderedSum(c, head);
    return {sum.high, sum.low + (even + odd)};
  }
  Num value() const { return scale(plus(head.real(1)).rounded(), k); }
};

/// A positive argument as 2^k (1 + f), with 1 + f within a factor sqrt 2 of 1.
struct Logarithm {
  Num k, f;
};
} // namespace

/// Beyond this size every exponential has overflowed or vanished.
static double saturation(Num x) { return x.getBias() + 32; }

static Exponential series(Num k, Num head, Num rest) {
  Num r = head + rest;
  Num z = r * r;
  return {k, head, z * polynomial(z, kCosh),
          r * z * polynomial(z, kSinh) + rest};
}

/// `x` must not exceed the saturation in size.
static Exponential reduce(Num x, std::optional<Num> low = std::nullopt) {
  Nearest k = nearest(x * M_LOG2E);
  Wide ln2 = wideConstant(x, kLn2);
  Num rest = k.real * -ln2.low;
  return series(k.integer, x - k.real * ln2.high, low ? rest + *low : rest);
}

static Num clamp(Num x, double size) { return atLeast(atMost(x, size), -size); }

Num exp(Num x) { return reduce(clamp(x, saturation(x))).value(); }

Num exp2(Num x) {
  x = clamp(x, 1.5 * saturation(x));
  Nearest k = nearest(x);
  return series(k.integer, (x - k.real) * M_LN2, x.real(0)).value();
}

/// 2^-k for a k that may be too large for it to matter.
static Num inversePower(Num k) { return powerOfTwo(-atMost(k, 100)); }

Num expm1(Num x) {
  Exponential e = reduce(atLeast(atMost(x, saturation(x)), -40));
  return copySign(scale(e.plus(1 - inversePower(e.k)).rounded(), e.k), x);
}

/// (e^|x| + sign e^-|x|) / 2.
static Num hyperbolic(Num x, double sign) {
  Exponential e = reduce(atMost(abs(x), saturation(x)));
  Num mirror = sign * inversePower(e.k + e.k);
  Wide whole = orderedSum(x.real(1), mirror);
  Wide sum = orderedSum(whole.high, e.head);
  Num small = whole.high * e.even + (1 - mirror) * e.odd + whole.low;
  return scale(sum.high + (sum.low + small - mirror * e.head), e.k - 1);
}

Num sinh(Num x) { return copySign(hyperbolic(x, -1), x); }
Num cosh(Num x) { return hyperbolic(x, 1); }

Num tanh(Num x) {
  // With m = e^2x - 1 it is m / (m + 2), which is exactly 1 at the clamp.
  Exponential e = reduce(2 * atMost(abs(x), 20));
  Wide reduced = e.plus(1 - powerOfTwo(-e.k));
  Num power = powerOfTwo(e.k);
  Wide m = orderedSum(reduced.high * power, reduced.low * power);
  Wide divisor = exactSum(m.high, x.real(2));
  Num q = m.high / divisor.high;
  // The low parts enter to first order, with (1 - q) / 2 for 1 / divisor.
  Num gap = 1 - q;
  return copySign(q + 0.5 * gap * (gap * m.low - q * divisor.low), x);
}

Num erf(Num x) {
  Num size = atMost(abs(x), 6);
  Num z = size * size;
  Num near = size + size * polynomial(z, kErf);
  Num far = 1 - reduce(-z).value() * polynomial((size - 1) / (size + 1), kErfc);
  return copySign(select(size < 1, near, far), x);
}

static Num isSubnormal(Num size) {
  return size < std::ldexp(1, 1 - size.getBias());
}

static Logarithm decompose(Num x) {
  int fraction = x.getFractionBits();
  Num tiny = isSubnormal(x);
  Num bits = toBits(select(tiny, x * 0x1p54, x));
  Num start = toBits(x.real(M_SQRT1_2));
  Num moved = bits + (toBits(x.real(1)) - start);
  // Placing the exponent in a significand converts it, also without AVX-512.
  double unit = std::ldexp(1, fraction);
  Num biased = fromBits((moved >> fraction) | toBits(x.real(unit)));
  double bias = unit + x.getBias();
  return {biased - select(tiny, x.real(bias + 54), bias),
          fromBits((moved & ((int64_t{1} << fraction) - 1)) + start) - 1};
}

/// `result` if `x` is positive and finite, else the logarithm of `x`.
static Num withLogLimits(Num x, Num result) {
  Num limit = select(x == 0, -HUGE_VAL, select(x < 0, double(NAN), x));
  return select((x > 0) & (x < HUGE_VAL), result, limit);
}

/// log x + extra, for an `extra` of the size of a rounding error.
static Num logPlus(Num x, std::optional<Num> extra) {
  auto [k, f] = decompose(x);
  Wide ln2 = wideConstant(x, kLn2);
  Num s = f / (f + 2);
  Num z = s * s;
  Num small = extra ? k * ln2.low + *extra : k * ln2.low;
  // Writing 2 s as f - h + s h keeps the division's error out of the lead.
  Num h = 0.5 * f * f;
  Wide lead = orderedSum(k * ln2.high, f);
  Num tail = s * (h + z * polynomial(z, kLog)) + small + lead.low - h;
  return withLogLimits(x, lead.high + tail);
}

Num log(Num x) { return logPlus(x, std::nullopt); }

Num log1p(Num x) {
  Wide sum = exactSum(x.real(1), x);
  // Near the largest float the low part can overflow; it is negligible there.
  Num extra = select(x < 0x1p60, sum.low, 0) / sum.high;
  return select(x == 0, x, logPlus(sum.high, extra));
}

/// log x with about ten bits to spare, for a positive and finite x.
static Wide wideLog(Num x) {
  auto [k, f] = decompose(x);
  Wide s = quotient({f, f.real(0)}, orderedSum(f.real(2), f));
  Wide z = product(s, s);
  Wide twoThirds = wideConstant(x, kTwoThirds);
  Wide factor =
      orderedSum(twoThirds.high,
                 z.rounded() * polynomial(z.high, kWideLog) + twoThirds.low);
  Wide cubic = product(product(z, s), factor);
  Wide ln2 = wideConstant(x, kLn2);
  Wide lead = orderedSum(k * ln2.high, 2 * s.high);
  Wide sum = orderedSum(lead.high, cubic.high);
  return orderedSum(sum.high,
                    cubic.low + 2 * s.low + lead.low + sum.low + k * ln2.low);
}

static Num scaledLog(Num x, const Table &factor) {
  return withLogLimits(x,
                       product(wideLog(x), wideConstant(x, factor)).rounded());
}

Num log2(Num x) { return scaledLog(x, kLog2E); }
Num log10(Num x) { return scaledLog(x, kLog10E); }

Num pow(Num x, Num y) {
  Num size = abs(x);
  Wide logarithm = wideLog(size);
  Wide t = product(withLogLimits(size, logarithm.high), y);
  Num low = select(abs(t.high) < saturation(x), t.low + logarithm.low * y, 0);
  Num power = reduce(clamp(t.high, saturation(x)), low).value();
  power = select((y == 0) | ((size == 1) & (~isNan(y) | (x == 1))), 1, power);

  Num whole = floor(y) == y;
  Num odd = whole & (floor(0.5 * y) != 0.5 * y);
  Num complex = (x < 0) & (x > -HUGE_VAL) & ~whole;
  return select(complex, double(NAN), select(odd, copySign(power, x), power));
}

Num cbrt(Num x) {
  // Scaling keeps the cube of the guess normal and finite.
  Num small = abs(x) < 1;
  Num size = abs(x) * select(small, x.real(0x1p54), 0x1p-54);
  // A third of the bit pattern is within 4% of the root. Cut to 8 bits, its
  // cube is exact, and so is the difference from the argument.
  int dropped = x.getFractionBits() - 7;
  Num third = ((toBits(size) >> dropped) * 43691) >> 17;
  Num guess = fromBits((third + (x.getBias() * 256 / 3 - 4)) << dropped);
  Num cube = guess * guess * guess;
  Num d = (size - cube) / cube;
  Num root = guess + guess * d * polynomial(d, kCbrt);
  root = root * select(small, x.real(0x1p-18), 0x1p18);
  return select(isFinite(x) & (x != 0), copySign(root, x), x);
}

} // namespace halocline::formula
