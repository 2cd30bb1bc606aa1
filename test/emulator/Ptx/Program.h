// The decoded form of a PTX module, which the executor runs.

#ifndef HALOCLINE_EMULATOR_PTX_PROGRAM_H
#define HALOCLINE_EMULATOR_PTX_PROGRAM_H

#include <array>
#include <cfenv>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace halocline::emulator {

struct Instruction;
struct Warp;

constexpr unsigned warpSize = 32;
constexpr std::uint64_t maxSharedBytes = 48 << 10;

/// One bit for each lane of a warp.
using Mask = std::uint32_t;
constexpr Mask allLanes = ~Mask{0};

/// A row of the register file. Immediates and special registers have rows too,
/// so that all operands are read alike.
using Slot = std::uint32_t;
constexpr Slot noSlot = ~Slot{0};

using Dim3 = std::array<std::uint32_t, 3>;
using Handler = void (*)(Warp &, const Instruction &, Mask);

enum class Space : std::uint8_t { Global, Constant, Shared, Local, Generic };

/// Shared and local variable `n` starts at `(n + 1) << variableShift` in its
/// space, so an overrun never lands in a neighbour.
constexpr unsigned variableShift = 24;

/// What a generic address adds to an address in `space`.
constexpr std::uint64_t windowOf(Space space) {
  if (space == Space::Shared)
    return std::uint64_t{1} << 52;
  return space == Space::Local ? std::uint64_t{1} << 53 : 0;
}

enum class Access : std::uint8_t { Read, ReadOnly, Write, Atomic, AtomicRead };

enum class Flow : std::uint8_t {
  Next,
  /// Goes to `Kernel::targets[target]`.
  Branch,
  /// Goes to the entry of `Kernel::targets[target]` that operand 0 picks.
  IndexedBranch,
  Exit,
  Barrier,
  /// Runs once all live lanes of the member mask have arrived.
  Collective,
};

struct Instruction {
  Handler run = nullptr;
  /// Results first. An address is operand 0; a member mask is the last.
  std::array<Slot, 9> operands = {};
  Slot guard = noSlot;
  bool guardNegated = false;
  std::uint8_t operandCount = 0;
  Flow flow = Flow::Next;
  Space space = Space::Generic;
  Access access = Access::Read;
  /// Whether lanes on different paths can meet here.
  bool startsBlock = false;
  int rounding = FE_TONEAREST;
  std::uint32_t target = 0;
  std::uint64_t offset = 0;
  /// Of two diverged paths, the one at the lower rank runs first.
  std::uint32_t rank = 0;
  std::uint32_t opcode = 0;
  std::uint32_t line = 0;
};

/// A shared or local array. Dynamic shared memory has size 0.
struct Variable {
  std::string name;
  Space space;
  std::uint64_t size;
};

struct Parameter {
  std::uint64_t offset;
  std::uint64_t size;
};

/// The special registers, in the order of their fixed slots.
enum SpecialSlot : std::uint8_t {
  ThreadIndex = 0,
  BlockSize = 3,
  BlockIndex = 6,
  GridSize = 9,
  LaneIndex = 12,
  WarpIndex,
  Carry,
  Sink,
  FirstFreeSlot,
};

struct Kernel {
  std::string name;
  std::vector<Parameter> parameters;
  std::uint64_t parameterBytes = 0;
  std::uint64_t maxThreads = 1024;
  /// From `.reqntid`; zeros without one.
  Dim3 requiredBlock = {};

  /// Ends with an exit.
  std::vector<Instruction> code;
  std::vector<std::vector<std::uint32_t>> targets;
  std::vector<std::string> opcodes;
  Slot slotCount = FirstFreeSlot;
  std::vector<std::pair<std::uint64_t, Slot>> constants;
  std::vector<Variable> variables;

  bool hasBarrier = false;
  bool hasReadOnlyLoad = false;
  unsigned narrowestAccess = 32;

  std::uint64_t bytesIn(Space space) const {
    std::uint64_t total = 0;
    for (const Variable &variable : variables)
      total += variable.space == space ? variable.size : 0;
    return total;
  }
};

struct Program {
  /// Ten times the major number plus the minor, as in `sm_90`.
  unsigned version = 0, target = 0;
  std::vector<Kernel> kernels;
};

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_PTX_PROGRAM_H
