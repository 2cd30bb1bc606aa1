// The circular functions and their inverses.

#include "Conversion/Math/Coefficients.h"
#include "Conversion/Math/Functions.h"
#include "Conversion/Math/Wide.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

using namespace mlir;

namespace halocline::formula {
namespace {
/// An angle as `quadrant pi/2 + rest`, modulo 2 pi, with |rest| <= pi/4.
struct Angle {
  Num quadrant;
  Wide rest;
};
} // namespace

/// Cody and Waite's reduction, for the quotients that kHalfPiPieces allows.
static Angle reduceModerate(Num size) {
  Nearest k = nearest(size * M_2_PI);
  ArrayRef<double> pieces = kHalfPiPieces.of(size);
  Wide rest = exactSum(size - k.real * pieces[0] - k.real * pieces[1],
                       k.real * -pieces[2]);
  for (double piece : pieces.drop_front(3).drop_back()) {
    Wide next = exactSum(rest.high, k.real * -piece);
    rest = {next.high, rest.low + next.low};
  }
  return {k.integer, exactSum(rest.high, rest.low - k.real * pieces.back())};
}

/// The 192 bits of kTwoOverPi from bit `start`, which is at most `lastStart`.
/// Selecting among constants needs neither a table in memory nor a gather.
static Nums bitsOfTwoOverPi(Num start, int lastStart) {
  Nums words;
  for (uint64_t word : ArrayRef(kTwoOverPi).take_front(lastStart / 64 + 4))
    words.push_back(start.integer(int64_t(word)));
  for (size_t step = llvm::bit_floor(unsigned(lastStart / 64)); step > 0;
       step /= 2) {
    Num skip = (start & int64_t(64 * step)) != 0;
    size_t kept = std::min(words.size(), step + 3);
    for (size_t i = 0; i < kept && i + step < words.size(); ++i)
      words[i] = select(skip, words[i + step], words[i]);
    words.truncate(kept);
  }
  Num shift = start & 63;
  for (size_t i = 0; i < 3; ++i)
    words[i] = (words[i] << shift) | (words[i + 1] >> 1 >> (63 - shift));
  words.pop_back();
  return words;
}

/// The low and the high word of an unsigned product.
static std::pair<Num, Num> fullProduct(Num a, Num b) {
  auto op = arith::MulUIExtendedOp::create(a.getBuilder(), a.getValue(),
                                           b.getValue());
  return {a.wrap(op.getLow()), a.wrap(op.getHigh())};
}

/// Payne and Hanek's reduction, in fixed point.
static Angle reduceHuge(Num size) {
  auto [significand, exponent] = unpack(size);
  // Earlier bits of 2/pi only add whole turns.
  int offset = 62 - size.getBias() - size.getFractionBits();
  Nums bits =
      bitsOfTwoOverPi(exponent + offset, 2 * size.getBias() + 1 + offset);
  auto [middleLow, middleHigh] = fullProduct(significand, bits[1]);
  Num low = middleLow + fullProduct(significand, bits[2]).second;
  Num high = significand * bits[0] + middleHigh +
             resize(unsignedLess(low, middleLow), 64);

  // Two bits of quadrant, then a signed fraction of a quarter turn.
  Num quadrant = (high + (int64_t{1} << 61)) >> 62;
  high = (high << 2) | (low >> 62);
  Num sign = signedShift(high, 63);
  high = high ^ sign;
  low = (low << 2) ^ sign;

  int width = size.getWidth() == 32 ? 21 : 42;
  Wide fraction = {size.real(0), size.real(0)};
  for (int piece = 1; piece <= 3; ++piece) {
    Num part = toFloat(high >> (64 - width), size.getElementType());
    Wide sum = orderedSum(fraction.high, part * std::ldexp(1, -piece * width));
    fraction = {sum.high, fraction.low + sum.low};
    high = (high << width) | (low >> (64 - width));
    low = low << width;
  }
  Wide rest = product(fraction, wideConstant(size, kHalfPi));
  // Infinity becomes NaN here.
  Num factor = select(sign < 0, size.real(-1), 1) + (size - size);
  return {resize(quadrant, size.getWidth()),
          orderedSum(rest.high * factor, rest.low * factor)};
}

/// Reduces |x|. The costly way is skipped unless a lane needs it.
static Angle reduce(Num x) {
  Num size = abs(x);
  Angle usual = reduceModerate(size);
  Num huge = size > (x.getWidth() == 32 ? 0x1p11 : 0x1p20) * 1.5;
  Nums parts = branch(
      anyLane(huge), {usual.quadrant, usual.rest.high, usual.rest.low}, [&] {
        Angle angle = reduceHuge(size);
        Wide rest = choose(huge, angle.rest, usual.rest);
        return Nums{select(huge, angle.quadrant, usual.quadrant), rest.high,
                    rest.low};
      });
  return {parts[0], {parts[1], parts[2]}};
}

static Wide smallSine(Wide r) {
  Num z = r.high * r.high;
  return {r.high, r.high * z * polynomial(z, kSin) + r.low * (1 - 0.5 * z)};
}

static Wide smallCosine(Wide r) {
  Num z = r.high * r.high;
  Wide lead = orderedSum(z.real(1), -0.5 * z);
  return {lead.high, lead.low + (z * z * polynomial(z, kCos) - r.high * r.low)};
}

/// Negates `x` where the top bit of the integer `sign` is set.
static Num flipSign(Num x, Num sign) {
  return fromBits(toBits(x) ^ (sign & toBits(x.real(-0.0))));
}

static Num sine(Num quadrant, Wide rest) {
  Num value = select((quadrant & 1) == 0, smallSine(rest).rounded(),
                     smallCosine(rest).rounded());
  return flipSign(value, quadrant << (value.getWidth() - 2));
}

Num sin(Num x) {
  Angle angle = reduce(x);
  return flipSign(sine(angle.quadrant, angle.rest), toBits(x));
}

Num cos(Num x) {
  Angle angle = reduce(x);
  return sine(angle.quadrant + 1, angle.rest);
}

Num tan(Num x) {
  Angle angle = reduce(x);
  Wide s = smallSine(angle.rest), c = smallCosine(angle.rest);
  s = orderedSum(s.high, s.low);
  c = orderedSum(c.high, c.low);
  Num even = (angle.quadrant & 1) == 0;
  Num ratio = quotient(choose(even, s, c), choose(even, c, s)).rounded();
  return flipSign(ratio, toBits(x) ^ (angle.quadrant << (x.getWidth() - 1)));
}

/// `eighths pi/4 + factor angle`, where `factor` is a power of two, signed.
static Num addEighthTurns(Num eighths, Num factor, Wide angle) {
  Wide unit = wideConstant(eighths, kQuarterPi);
  Wide lead = orderedSum(eighths * unit.high, factor * angle.high);
  return lead.high + (lead.low + eighths * unit.low + factor * angle.low);
}

/// asin |x| if that is at most pi/6, else half of its distance from pi/2.
static Wide smallArcsine(Num x, Num near) {
  Num size = abs(x);
  Num z = select(near, size * size, 0.5 * (1 - size));
  Num root = sqrt(z);
  Wide square = product(root, root);
  Num missing = (z - square.high - square.low) / (root + root);
  Num s = select(near, size, root);
  return {s,
          select(near | (z == 0), 0, missing) + s * z * polynomial(z, kAsin)};
}

Num asin(Num x) {
  Num near = abs(x) <= 0.5;
  return copySign(addEighthTurns(select(near, x.real(0), 2),
                                 select(near, x.real(1), -2),
                                 smallArcsine(x, near)),
                  x);
}

Num acos(Num x) {
  Num near = abs(x) <= 0.5;
  return addEighthTurns(select(near, 2, select(x < 0, x.real(4), 0)),
                        flipSign(select(near, x.real(-1), 2), toBits(x)),
                        smallArcsine(x, near));
}

Num atan2(Num y, Num x) {
  Num steep = abs(y) > abs(x);
  Num rise = abs(select(steep, x, y)), run = abs(select(steep, y, x));
  // Scaling keeps the sum below finite, and the division's remainder normal.
  int middle = x.getBias() / 2;
  Num factor = select(run > std::ldexp(1, middle), x.real(0.25),
                      std::ldexp(1, middle - 3));
  Num infinite = run == HUGE_VAL;
  rise = select(infinite, select(rise == HUGE_VAL, x.real(1), 0 * rise),
                rise * factor);
  run = select(infinite | (run == 0), 1, run * factor);

  // Above 1/2, turning by pi/4 brings the slope down, with an exact numerator.
  Num turn = rise + rise > run;
  Wide q = quotient({rise - select(turn, run, 0), x.real(0)},
                    orderedSum(run, select(turn, rise, 0)));
  Num z = q.high * q.high;
  Wide angle = {q.high, q.high * z * polynomial(z, kAtan) + q.low * (1 - z)};

  Num eighths = select(turn, x.real(1), 0);
  eighths = select(steep, 2 - eighths, eighths);
  Num backwards = toBits(x) < 0;
  eighths = select(backwards, 4 - eighths, eighths);
  Num direction = select(steep ^ backwards, x.real(-1), 1);
  return copySign(addEighthTurns(eighths, direction, angle), y);
}

Num atan(Num x) { return atan2(x, x.real(1)); }

} // namespace halocline::formula
