// Floating-point arithmetic. The executor sets the rounding mode.

#include "Instructions/Decode.h"

#include <cmath>

namespace halocline::emulator {
namespace {

/// The classes that `testp` tells apart.
enum FloatClass : std::uint8_t {
  NotANumber = 1,
  Infinite = 2,
  Subnormal = 4,
  NormalOrZero = 8,
};

enum ExtremumMode : std::uint8_t { Largest = 1, KeepsNaN = 2 };

/// Orders -0 below +0.
template <class T>
T extremum(T a, T b, unsigned mode) {
  if (std::isnan(a) || std::isnan(b))
    return std::isnan(a) == ((mode & KeepsNaN) != 0) ? a : b;
  bool below = a < b || (a == b && std::signbit(a));
  return below == ((mode & Largest) != 0) ? b : a;
}

template <class T>
void decodeExtremum(Statement &s) {
  constexpr bool single = sizeof(T) == 4;
  unsigned mode = (s.name == "max" ? Largest : 0) |
                  (single && s.take("NaN") ? KeepsNaN : 0);
  if (single && s.operands.size() == 4)
    define(s, mode, [](T a, T b, T c, unsigned m) {
      return extremum(extremum(a, b, m), c, m);
    });
  else
    define(s, mode, [](T a, T b, unsigned m) { return extremum(a, b, m); });
}

template <class T>
void decodeClassTest(Statement &s) {
  constexpr std::array<unsigned, 6> classes = {NotANumber,
                                               Infinite,
                                               Subnormal,
                                               NormalOrZero,
                                               Subnormal | NormalOrZero,
                                               Infinite | Subnormal |
                                                   NormalOrZero};
  int test = s.takeAny(
      {"notanumber", "infinite", "subnormal", "normal", "finite", "number"});
  s.require(test >= 0);
  define(s, classes[test], [](T a, unsigned wanted) -> bool {
    switch (std::fpclassify(a)) {
    case FP_NAN:
      return wanted & NotANumber;
    case FP_INFINITE:
      return wanted & Infinite;
    case FP_SUBNORMAL:
      return wanted & Subnormal;
    default:
      return wanted & NormalOrZero;
    }
  });
}

/// Instructions that round. An approximate one gets the exact result, which is
/// within its error bound.
template <class T>
void decodeRounded(Statement &s) {
  bool rounded = s.takeRounding();
  bool specified =
      rounded || (sizeof(T) == 4 && s.takeAny({"approx", "full"}) >= 0);
  if (s.name == "add" && rounded == specified)
    define(s, [](T a, T b) { return a + b; });
  else if (s.name == "sub" && rounded == specified)
    define(s, [](T a, T b) { return a - b; });
  else if (s.name == "mul" && rounded == specified)
    define(s, [](T a, T b) { return a * b; });
  else if ((s.name == "fma" || s.name == "mad") && rounded)
    define(s, [](T a, T b, T c) { return std::fma(a, b, c); });
  else if (s.name == "div" && specified)
    define(s, [](T a, T b) { return a / b; });
  else if (s.name == "rcp" && specified)
    define(s, [](T a) { return 1 / a; });
  else if (s.name == "sqrt" && specified)
    define(s, [](T a) { return std::sqrt(a); });
  else
    s.require(false);
}

using Pair = std::array<float, 2>;

} // namespace

void decodeFloat(Statement &s, Type type) {
  withFloat(type, [&](auto zero) {
    using T = decltype(zero);
    if (s.name == "abs")
      define(s, [](T a) { return std::abs(a); });
    else if (s.name == "neg")
      define(s, [](T a) { return -a; });
    else if (s.name == "copysign")
      define(s, [](T sign, T size) { return std::copysign(size, sign); });
    else if (s.name == "min" || s.name == "max")
      decodeExtremum<T>(s);
    else if (s.name == "testp")
      decodeClassTest<T>(s);
    else
      decodeRounded<T>(s);
  });
}

void decodePackedFloat(Statement &s) {
  bool rounded = s.takeRounding();
  if (s.name == "add")
    define(s, [](Pair a, Pair b) { return Pair{a[0] + b[0], a[1] + b[1]}; });
  else if (s.name == "sub")
    define(s, [](Pair a, Pair b) { return Pair{a[0] - b[0], a[1] - b[1]}; });
  else if (s.name == "mul")
    define(s, [](Pair a, Pair b) { return Pair{a[0] * b[0], a[1] * b[1]}; });
  else if (s.name == "fma" && rounded)
    define(s, [](Pair a, Pair b, Pair c) {
      return Pair{std::fma(a[0], b[0], c[0]), std::fma(a[1], b[1], c[1])};
    });
  else
    s.require(false);
}

} // namespace halocline::emulator
