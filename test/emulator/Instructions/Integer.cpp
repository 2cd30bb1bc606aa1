// Integer arithmetic, logic and bit manipulation.

#include "Instructions/Decode.h"

#include <algorithm>

namespace halocline::emulator {
namespace {

using U32 = std::uint32_t;
using U64 = std::uint64_t;
__extension__ using I128 = __int128;
__extension__ using U128 = unsigned __int128;

template <class T>
constexpr U32 bitsOf = 8 * sizeof(T);

template <class T>
U64 zeroExtend(T value) {
  return static_cast<std::make_unsigned_t<T>>(value);
}

U64 lowBits(U32 count) { return count >= 64 ? ~U64{0} : (U64{1} << count) - 1; }

template <class T>
U64 highProduct(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, I128, U128>;
  return static_cast<U64>((static_cast<Wide>(a) * b) >> bitsOf<T>);
}

template <class T>
U64 extractField(T a, U32 position, U32 length) {
  position &= 0xFF;
  length &= 0xFF;
  if (length == 0)
    return 0;
  U32 inside =
      position < bitsOf<T> ? std::min(length, bitsOf<T> - position) : 0;
  U64 field = inside ? (zeroExtend(a) >> position) & lowBits(inside) : 0;
  U32 top = std::min(position + length, bitsOf<T>) - 1;
  bool negative = std::is_signed_v<T> && ((zeroExtend(a) >> top) & 1);
  return negative ? field | ~lowBits(inside) : field;
}

U32 permuteBytes(U32 a, U32 b, U32 selectors) {
  U32 result = 0;
  for (unsigned byte = 0; byte < 4; ++byte, selectors >>= 4) {
    U32 picked = (((U64{b} << 32) | a) >> (8 * (selectors & 7))) & 0xFF;
    if (selectors & 8)
      picked = (picked & 0x80) ? 0xFF : 0;
    result |= picked << (8 * byte);
  }
  return result;
}

enum CarryMode : std::uint8_t { Subtracts = 1, TakesCarry = 2, GivesCarry = 4 };

template <class T>
void runWithCarry(Warp &warp, const Instruction &instruction, Mask mask) {
  Row &carry = warp.registers[Carry];
  U64 mode = warp.row(instruction, 3)[0];
  forEachLane(mask, [&](unsigned lane) {
    U128 a = fromBits<T>(warp.row(instruction, 1)[lane]);
    U128 b = fromBits<T>(warp.row(instruction, 2)[lane]);
    b += (mode & TakesCarry) ? carry[lane] & 1 : 0;
    U128 result = (mode & Subtracts) ? a - b : a + b;
    warp.row(instruction, 0)[lane] = static_cast<T>(result);
    if (mode & GivesCarry)
      carry[lane] = (result >> bitsOf<T>)&1;
  });
}

bool decodeSum(Statement &s, Type type) {
  bool takesCarry = s.name == "addc" || s.name == "subc";
  if (!takesCarry && s.name != "add" && s.name != "sub")
    return false;
  bool subtracts = s.name[0] == 's', givesCarry = s.take("cc");
  if (takesCarry || givesCarry) {
    s.require(type.bits >= 32);
    s.instruction.run = type.bits == 32 ? runWithCarry<U32> : runWithCarry<U64>;
    s.use(Operand::Kind::Register);
    s.useValue();
    s.useValue();
    s.useConstant((subtracts ? Subtracts : 0) | (takesCarry ? TakesCarry : 0) |
                  (givesCarry ? GivesCarry : 0));
  } else if (subtracts) {
    define(s, [](U64 a, U64 b) { return a - b; });
  } else {
    define(s, [](U64 a, U64 b) { return a + b; });
  }
  return true;
}

template <class T>
void decodeProduct(Statement &s) {
  bool adds = s.name == "mad";
  if (s.take("lo")) {
    if (adds)
      define(s, [](U64 a, U64 b, U64 c) { return a * b + c; });
    else
      define(s, [](U64 a, U64 b) { return a * b; });
  } else if (s.take("hi")) {
    if (adds)
      define(s, [](T a, T b, U64 c) { return highProduct(a, b) + c; });
    else
      define(s, [](T a, T b) { return highProduct(a, b); });
  } else {
    s.require(s.take("wide") && sizeof(T) < 8);
    if (adds)
      define(s, [](T a, T b, U64 c) { return toBits(a) * toBits(b) + c; });
    else
      define(s, [](T a, T b) { return toBits(a) * toBits(b); });
  }
}

/// A zero divisor gives an unspecified value on a GPU, and poison here.
template <class T>
void decodeArithmetic(Statement &s) {
  constexpr bool isSigned = std::is_signed_v<T>;
  if (s.name == "mul" || s.name == "mad")
    decodeProduct<T>(s);
  else if (s.name == "div")
    define(s, [](T a, T b) {
      if (isSigned && b == static_cast<T>(-1))
        return 0 - toBits(a);
      return b == 0 ? ~U64{0} : toBits(a / b);
    });
  else if (s.name == "rem")
    define(s, [](T a, T b) {
      if (isSigned && b == static_cast<T>(-1))
        return U64{0};
      return b == 0 ? ~U64{0} : toBits(a % b);
    });
  else if (s.name == "min" && std::is_same_v<T, std::int32_t> && s.take("relu"))
    define(s, [](T a, T b) { return std::max<T>(std::min(a, b), 0); });
  else if (s.name == "max" && std::is_same_v<T, std::int32_t> && s.take("relu"))
    define(s, [](T a, T b) { return std::max<T>(std::max(a, b), 0); });
  else if (s.name == "min")
    define(s, [](T a, T b) { return std::min(a, b); });
  else if (s.name == "max")
    define(s, [](T a, T b) { return std::max(a, b); });
  else if (s.name == "abs" && isSigned)
    define(s, [](T a) { return a > 0 ? toBits(a) : 0 - toBits(a); });
  else if (s.name == "neg" && isSigned)
    define(s, [](U64 a) { return 0 - a; });
  else if (s.name == "bfe" && sizeof(T) >= 4)
    define(s, [](T a, U32 b, U32 c) { return extractField(a, b, c); });
  else
    s.require(false);
}

template <class T>
void decodeShiftRight(Statement &s) {
  define(s, [](T a, U32 count) {
    if (!std::is_signed_v<T> && count >= bitsOf<T>)
      return U64{0};
    return toBits(a >> std::min(count, bitsOf<T> - 1));
  });
}

void decodeFunnelShift(Statement &s) {
  int right = s.takeAny({"l", "r"}), clamps = s.takeAny({"wrap", "clamp"});
  s.require(right >= 0 && clamps >= 0);
  define(s, right | (clamps << 1), [](U32 a, U32 b, U32 count, U32 mode) {
    count = (mode & 2) ? std::min(count, 32U) : count & 31;
    return ((U64{b} << 32) | a) >> ((mode & 1) ? count : 32 - count);
  });
}

/// Instructions on untyped bits, whose mode is their width.
void decodeBits(Statement &s, U32 width) {
  if (s.name == "shl")
    define(s, [](U64 a, U32 count) { return count < 64 ? a << count : 0; });
  else if (s.name == "popc" && width >= 32)
    define(s, width, [](U64 a, U32 bits) {
      return __builtin_popcountll(a & lowBits(bits));
    });
  else if (s.name == "clz" && width >= 32)
    define(s, width, [](U64 a, U32 bits) {
      a <<= 64 - bits;
      return a ? static_cast<U32>(__builtin_clzll(a)) : bits;
    });
  else if (s.name == "brev" && width >= 32)
    define(s, width, [](U64 a, U32 bits) {
      U64 reversed = 0;
      for (; bits != 0; --bits, a >>= 1)
        reversed = (reversed << 1) | (a & 1);
      return reversed;
    });
  else if (s.name == "bfi" && width >= 32)
    define(s, [](U64 field, U64 into, U32 position, U32 length) {
      position &= 0xFF;
      if (position >= 64)
        return into;
      U64 replaced = lowBits(length & 0xFF) << position;
      return (into & ~replaced) | ((field << position) & replaced);
    });
  else if (s.name == "prmt" && width == 32)
    define(s, [](U32 a, U32 b, U32 c) { return permuteBytes(a, b, c); });
  else if (s.name == "shf" && width == 32)
    decodeFunnelShift(s);
  else
    s.require(false);
}

bool decodeLogic(Statement &s) {
  if (s.name == "and")
    define(s, [](U64 a, U64 b) { return a & b; });
  else if (s.name == "or")
    define(s, [](U64 a, U64 b) { return a | b; });
  else if (s.name == "xor")
    define(s, [](U64 a, U64 b) { return a ^ b; });
  else if (s.name == "not")
    define(s, [](U64 a) { return ~a; });
  else
    return false;
  return true;
}

/// `szext` extends the low bits of a word; `bmsk` makes a run of ones.
template <class T>
void decodeWidthOperation(Statement &s) {
  int clamps = s.takeAny({"wrap", "clamp"});
  s.require(clamps >= 0 && sizeof(T) == 4);
  if (s.name == "szext")
    define(s, clamps, [](T a, U32 count, bool clamp) {
      return extractField(a, 0, clamp ? std::min(count, 32U) : count & 31);
    });
  else
    define(s, clamps, [](U32 position, U32 count, bool clamp) {
      if (!clamp)
        return lowBits(count & 31) << (position & 31);
      return position < 32 ? lowBits(count) << position : 0;
    });
}

} // namespace

void decodeInteger(Statement &s, Type type) {
  s.require(type.bits != 8);
  if (!type.isNumericInteger() && decodeLogic(s))
    return;
  withRegisterInteger(s, type, [&](auto zero) {
    using T = decltype(zero);
    if (s.name == "shr")
      decodeShiftRight<T>(s);
    else if (s.name == (type.kind == 'b' ? "bmsk" : "szext"))
      decodeWidthOperation<T>(s);
    else if (type.kind == 'b')
      decodeBits(s, type.bits);
    else if (!decodeSum(s, type))
      decodeArithmetic<T>(s);
  });
}

} // namespace halocline::emulator
