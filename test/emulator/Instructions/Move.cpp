// Moves, conversions, comparisons and selection.

#include "Instructions/Decode.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace halocline::emulator {
namespace {

using U64 = std::uint64_t;

/// Holds every 64-bit integer, so a conversion through it rounds once.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

template <unsigned Bits>
void pack(Warp &warp, const Instruction &instruction, Mask mask) {
  forEachLane(mask, [&](unsigned lane) {
    U64 packed = 0;
    for (unsigned part = instruction.operandCount - 1; part != 0; --part)
      packed = (packed << Bits) |
               (warp.row(instruction, part)[lane] & ((U64{1} << Bits) - 1));
    warp.row(instruction, 0)[lane] = packed;
  });
}

template <unsigned Bits>
void unpack(Warp &warp, const Instruction &instruction, Mask mask) {
  unsigned parts = instruction.operandCount - 1;
  forEachLane(mask, [&](unsigned lane) {
    U64 packed = warp.row(instruction, parts)[lane];
    for (unsigned part = 0; part < parts; ++part, packed >>= Bits)
      warp.row(instruction, part)[lane] = packed;
  });
}

void decodeMov(Statement &s) {
  Type type = s.takeType();
  s.require(s.operands.size() == 2 && type.bits != 8);
  unsigned results = s.operands[0].slots.size();
  unsigned sources = s.operands[1].slots.size();
  if (results <= 1 && sources <= 1) {
    define(s, [](U64 a) { return a; });
    return;
  }
  unsigned bits = type.bits / std::max(results, sources);
  s.require(type.kind == 'b' && (bits == 16 || bits == 32) &&
            std::min(results, sources) == 1);
  s.useValues(results, true);
  s.useValues(sources, false);
  if (sources > 1)
    s.instruction.run = bits == 16 ? pack<16> : pack<32>;
  else
    s.instruction.run = bits == 16 ? unpack<16> : unpack<32>;
}

void decodeAddressConversion(Statement &s) {
  bool toSpace = s.take("to");
  Space space = s.takeSpace();
  s.require(space != Space::Generic && s.take("u64"));
  define(s, toSpace ? 0 - windowOf(space) : windowOf(space),
         [](U64 address, U64 shift) { return address + shift; });
}

template <class T>
T saturate(Exact value) {
  return static_cast<T>(std::clamp<Exact>(value, std::numeric_limits<T>::min(),
                                          std::numeric_limits<T>::max()));
}

template <class From>
void decodeFromInteger(Statement &s, Type to) {
  if (to.isFloat()) {
    s.require(s.takeRounding());
    withFloat(to, [&](auto zero) {
      define(s, [](From a) {
        return static_cast<decltype(zero)>(static_cast<Exact>(a));
      });
    });
    return;
  }
  bool saturates = s.take("sat");
  withInteger(s, to, [&](auto zero) {
    using To = decltype(zero);
    if (saturates)
      define(s, [](From a) { return saturate<To>(a); });
    else
      define(s, [](From a) { return static_cast<To>(a); });
  });
}

template <class From>
void decodeFromFloat(Statement &s, Type to) {
  if (!to.isFloat()) {
    s.require(s.takeRounding(true));
    s.take("sat");
    withInteger(s, to, [&](auto zero) {
      using To = decltype(zero);
      define(s, [](From a) {
        // PTX turns NaN into 0 only from f32 to at most 32 bits; otherwise the
        // result is the top bit alone.
        if (std::isnan(a))
          return static_cast<To>(sizeof(From) == 8 || sizeof(To) == 8
                                     ? U64{1} << (8 * sizeof(To) - 1)
                                     : 0);
        return saturate<To>(std::nearbyint(a));
      });
    });
    return;
  }
  withFloat(to, [&](auto zero) {
    using To = decltype(zero);
    if (sizeof(To) == sizeof(From) && s.takeRounding(true)) {
      define(s, [](To a) { return std::nearbyint(a); });
      return;
    }
    s.require(s.takeRounding() == (sizeof(To) < sizeof(From)));
    if (s.take("sat"))
      define(s, [](From a) {
        return a > 0 ? static_cast<To>(std::min<From>(a, 1)) : To{0};
      });
    else
      define(s, [](From a) { return static_cast<To>(a); });
  });
}

void decodeConversion(Statement &s) {
  Type to = s.takeType(), from = s.takeType();
  s.require((to.isFloat() || to.isNumericInteger()) &&
            (from.isFloat() || from.isNumericInteger()));
  if (from.isFloat())
    withFloat(from, [&](auto zero) { decodeFromFloat<decltype(zero)>(s, to); });
  else
    withInteger(s, from,
                [&](auto zero) { decodeFromInteger<decltype(zero)>(s, to); });
}

/// A comparison is the set of outcomes for which it holds.
enum Outcome : std::uint8_t { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

void decodeComparison(Statement &s) {
  Type type = s.takeType();
  // Each list is in the order of its sets of outcomes, counted from 1.
  int outcomes = 1 + s.takeAny({"lt", "eq", "le", "gt", "ne", "ge"});
  if (outcomes == 0 && type.kind == 'u')
    outcomes = 1 + s.takeAny({"lo", "eq", "ls", "hi", "ne", "hs"});
  if (outcomes == 0 && type.isFloat()) {
    int later =
        s.takeAny({"num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
    outcomes = later < 0 ? 0 : (Less | Equal | Greater) + later;
  }
  s.require(outcomes != 0 && (type.kind != 'b' || outcomes == Equal ||
                              outcomes == (Less | Greater)));
  auto compare = [&](auto zero) {
    using T = decltype(zero);
    define(s, outcomes, [](T a, T b, unsigned holds) {
      unsigned outcome = (a < b) * Less | (a == b) * Equal | (a > b) * Greater;
      return (holds & (outcome ? outcome : unsigned{Unordered})) != 0;
    });
  };
  if (type.isFloat())
    withFloat(type, compare);
  else
    withRegisterInteger(s, type, compare);
}

} // namespace

bool decodeMove(Statement &s) {
  if (s.name == "mov") {
    decodeMov(s);
  } else if (s.name == "cvta") {
    decodeAddressConversion(s);
  } else if (s.name == "cvt") {
    decodeConversion(s);
  } else if (s.name == "setp") {
    decodeComparison(s);
  } else if (s.name == "selp") {
    s.require(s.takeType().bits >= 16);
    define(s, [](U64 a, U64 b, bool first) { return first ? a : b; });
  } else {
    return false;
  }
  return true;
}

} // namespace halocline::emulator
