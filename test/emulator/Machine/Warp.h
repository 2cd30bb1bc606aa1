// What an instruction sees of the warp that runs it.

#ifndef HALOCLINE_EMULATOR_MACHINE_WARP_H
#define HALOCLINE_EMULATOR_MACHINE_WARP_H

#include "Ptx/Program.h"

#include <cstring>
#include <type_traits>

namespace halocline::emulator {

class MemoryUnit;

/// A register in every lane. Readers ignore the bits above their type's.
using Row = std::array<std::uint64_t, warpSize>;

struct Warp {
  Row &row(const Instruction &instruction, unsigned operand) const {
    return registers[instruction.operands[operand]];
  }

  Row *registers = nullptr;
  const std::uint8_t *parameters = nullptr;
  std::uint64_t parameterBytes = 0;
  MemoryUnit *memory = nullptr;
  /// The order in which lanes store.
  std::array<std::uint8_t, warpSize> laneOrder = {};
  /// The warp's position in its block.
  unsigned index = 0;
  /// The lane to blame if the running instruction fails.
  unsigned faultLane = 0;
};

inline bool hasLane(Mask mask, unsigned lane) { return (mask >> lane) & 1; }

template <class Body>
void forEachLane(Mask mask, Body body) {
  for (; mask != 0; mask &= mask - 1)
    body(static_cast<unsigned>(__builtin_ctz(mask)));
}

template <class T>
T fromBits(std::uint64_t bits) {
  if constexpr (std::is_same_v<T, bool>) {
    return bits & 1;
  } else if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits);
  } else {
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
  }
}

/// Extends a signed value, as a load or a conversion into a wider register
/// does.
template <class T>
std::uint64_t toBits(T value) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<std::uint64_t>(value);
  } else {
    std::uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    return bits;
  }
}

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_MACHINE_WARP_H
