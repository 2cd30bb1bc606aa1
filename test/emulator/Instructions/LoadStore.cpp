// Loads, stores and atomics.

#include "Failure.h"
#include "Instructions/Decode.h"
#include "Machine/MemoryUnit.h"

#include <algorithm>
#include <cmath>

namespace halocline::emulator {
namespace {

template <class T>
T read(const std::uint8_t *bytes) {
  T value;
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

template <class T>
void write(std::uint8_t *bytes, T value) {
  std::memcpy(bytes, &value, sizeof value);
}

template <class T>
void loadParameter(Warp &warp, const Instruction &instruction, Mask mask) {
  const std::uint8_t *bytes = warp.parameters + instruction.offset;
  for (unsigned part = 0; part < instruction.operandCount; ++part) {
    std::uint64_t value = toBits(read<T>(bytes + part * sizeof(T)));
    Row &result = warp.row(instruction, part);
    if (mask == allLanes)
      result.fill(value);
    else
      forEachLane(mask, [&](unsigned lane) { result[lane] = value; });
  }
}

/// LLVM chooses between two parameters by choosing between their addresses.
template <class T>
void loadParameterAt(Warp &warp, const Instruction &instruction, Mask mask) {
  forEachLane(mask, [&](unsigned lane) {
    std::uint64_t offset = warp.row(instruction, 1)[lane] + instruction.offset;
    warp.faultLane = lane;
    if (offset % sizeof(T) != 0 || offset >= warp.parameterBytes ||
        offset + sizeof(T) > warp.parameterBytes)
      fail(Status::IllegalAddress, "no parameter lies at offset ", offset);
    warp.row(instruction, 0)[lane] = toBits(read<T>(warp.parameters + offset));
  });
}

template <class T>
void load(Warp &warp, const Instruction &instruction, Mask mask) {
  unsigned parts = instruction.operandCount - 1;
  const auto &places =
      warp.memory->request(warp, instruction, mask, parts * sizeof(T));
  for (unsigned part = 0; part < parts; ++part) {
    Row &result = warp.row(instruction, part + 1);
    forEachLane(mask, [&](unsigned lane) {
      result[lane] = toBits(read<T>(places[lane] + part * sizeof(T)));
    });
  }
}

template <class T>
void store(Warp &warp, const Instruction &instruction, Mask mask) {
  unsigned parts = instruction.operandCount - 1;
  const auto &places =
      warp.memory->request(warp, instruction, mask, parts * sizeof(T));
  for (unsigned part = 0; part < parts; ++part) {
    const Row &source = warp.row(instruction, part + 1);
    for (unsigned lane : warp.laneOrder)
      if (hasLane(mask, lane))
        write(places[lane] + part * sizeof(T), fromBits<T>(source[lane]));
  }
}

/// In the order of their names in `decodeAtomic`.
enum class Update : std::uint8_t {
  Add,
  Min,
  Max,
  Increment,
  Decrement,
  And,
  Or,
  Xor,
  Exchange,
  CompareAndSwap,
};

template <class T>
T updated(Update update, T old, T b, T c) {
  switch (update) {
  case Update::Add:
    return fromBits<T>(toBits(old) + toBits(b));
  case Update::Min:
    return std::min(old, b);
  case Update::Max:
    return std::max(old, b);
  case Update::Increment:
    return old >= b ? 0 : old + 1;
  case Update::Decrement:
    return old == 0 || old > b ? b : old - 1;
  case Update::And:
    return old & b;
  case Update::Or:
    return old | b;
  case Update::Xor:
    return old ^ b;
  case Update::Exchange:
    return b;
  case Update::CompareAndSwap:
    return old == b ? c : old;
  }
  return old;
}

float flushed(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value)
                                                : value;
}

/// The operands are the address, the result, one or two values and the update.
template <class T>
void atomic(Warp &warp, const Instruction &instruction, Mask mask) {
  const auto &places = warp.memory->request(warp, instruction, mask, sizeof(T));
  auto update = static_cast<Update>(
      warp.row(instruction, instruction.operandCount - 1)[0]);
  for (unsigned lane : warp.laneOrder) {
    if (!hasLane(mask, lane))
      continue;
    T old = read<T>(places[lane]);
    T b = fromBits<T>(warp.row(instruction, 2)[lane]);
    if constexpr (std::is_integral_v<T>)
      write(places[lane], updated(update, old, b,
                                  fromBits<T>(warp.row(instruction, 3)[lane])));
    else if (sizeof(T) == 4 && instruction.space != Space::Shared)
      write(places[lane], flushed(flushed(old) + flushed(b)));
    else
      write(places[lane], old + b);
    warp.row(instruction, 1)[lane] = toBits(old);
  }
}

/// Takes the memory order and scope; true if the access is not a weak one.
bool takeOrdering(Statement &s) {
  if (s.take("volatile"))
    return true;
  s.takeAny({"cta", "cluster", "gpu", "sys"});
  return s.takeAny({"weak", "relaxed", "acquire", "release", "acq_rel"}) > 0;
}

/// Puts the address first among the instruction's operands.
void useAddress(Statement &s, unsigned bytes) {
  Instruction &instruction = s.instruction;
  instruction.offset = s.use(Operand::Kind::Address).offset;
  Slot *end = instruction.operands.data() + instruction.operandCount;
  std::rotate(instruction.operands.data(), end - 1, end);
  s.kernel.narrowestAccess = std::min(s.kernel.narrowestAccess, bytes);
}

void decodeTransfer(Statement &s) {
  Type type = s.takeType();
  unsigned parts = 1U << (1 + s.takeAny({"v2", "v4", "v8"}));
  unsigned bytes = parts * type.bits / 8;
  s.require(bytes <= 32);
  Instruction &instruction = s.instruction;
  bool loads = s.name == "ld";

  if (loads && s.take("param")) {
    s.useValues(parts, true);
    if (parts == 1 && s.operands.back().kind == Operand::Kind::Address) {
      instruction.offset = s.use(Operand::Kind::Address).offset;
      withInteger(s, type, [&](auto zero) {
        instruction.run = loadParameterAt<decltype(zero)>;
      });
      return;
    }
    const Operand &parameter = s.use(Operand::Kind::Parameter);
    if (parameter.room < bytes || parameter.offset % std::max(bytes, 1U) != 0)
      fail(Status::InvalidPtx, "'", s.opcode,
           "' is misaligned or reads past its parameter");
    instruction.offset = parameter.offset;
    withInteger(s, type, [&](auto zero) {
      instruction.run = loadParameter<decltype(zero)>;
    });
    return;
  }

  instruction.space = s.takeSpace();
  bool ordered = takeOrdering(s);
  if (loads) {
    s.takeAny({"ca", "cg", "cs", "lu", "cv"});
    instruction.access = ordered ? Access::AtomicRead : Access::Read;
    if (instruction.space == Space::Global && !ordered && s.take("nc")) {
      instruction.access = Access::ReadOnly;
      s.kernel.hasReadOnlyLoad = true;
    }
    s.useValues(parts, true);
    useAddress(s, bytes);
  } else {
    s.takeAny({"wb", "cg", "cs", "wt"});
    s.require(instruction.space != Space::Constant);
    instruction.access = ordered ? Access::Atomic : Access::Write;
    useAddress(s, bytes);
    s.useValues(parts, false);
  }
  withInteger(s, type, [&](auto zero) {
    instruction.run = loads ? load<decltype(zero)> : store<decltype(zero)>;
  });
}

bool isDefinedFor(Update update, Type type) {
  if (type.bits < 32)
    return update == Update::CompareAndSwap && type.bits == 16;
  if (update == Update::Add)
    return type.kind != 'b';
  if (update <= Update::Max)
    return type.isNumericInteger();
  if (update <= Update::Decrement)
    return type.kind == 'u' && type.bits == 32;
  return type.kind == 'b';
}

void decodeAtomic(Statement &s) {
  Type type = s.takeType();
  int choice = s.takeAny(
      {"add", "min", "max", "inc", "dec", "and", "or", "xor", "exch", "cas"});
  s.require(choice >= 0);
  auto update = static_cast<Update>(choice);
  Instruction &instruction = s.instruction;
  instruction.space = s.takeSpace();
  instruction.access = Access::Atomic;
  s.require(isDefinedFor(update, type) &&
            instruction.space != Space::Constant &&
            instruction.space != Space::Local);
  takeOrdering(s);
  if (s.name == "atom")
    s.use(Operand::Kind::Register);
  else
    instruction.operands[instruction.operandCount++] = Sink;
  useAddress(s, type.bits / 8);
  s.useValue();
  if (update == Update::CompareAndSwap)
    s.useValue();
  s.useConstant(choice);
  auto choose = [&](auto zero) { instruction.run = atomic<decltype(zero)>; };
  if (type.isFloat())
    withFloat(type, choose);
  else
    withRegisterInteger(s, type, choose);
}

void doNothing(Warp &, const Instruction &, Mask) {}

} // namespace

bool decodeMemory(Statement &s) {
  if (s.name == "ld" || s.name == "st") {
    decodeTransfer(s);
  } else if (s.name == "atom" || s.name == "red") {
    decodeAtomic(s);
  } else if (s.name == "prefetch") {
    // A prefetch never faults, whatever its address.
    s.takeSpace();
    s.require(s.takeAny({"L1", "L2"}) >= 0);
    s.use(Operand::Kind::Address);
    s.instruction.run = doNothing;
  } else if (s.name == "fence" || s.name == "membar") {
    // Emulated memory is sequentially consistent already.
    s.takeAny({"sc", "gl"});
    takeOrdering(s);
    s.instruction.run = doNothing;
  } else {
    return false;
  }
  return true;
}

} // namespace halocline::emulator
