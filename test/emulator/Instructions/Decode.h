// Finds the meaning of an instruction, and the helpers that define meanings.

#ifndef HALOCLINE_EMULATOR_INSTRUCTIONS_DECODE_H
#define HALOCLINE_EMULATOR_INSTRUCTIONS_DECODE_H

#include "Machine/Warp.h"
#include "Ptx/Statement.h"

namespace halocline::emulator {

/// Each returns false, having taken nothing, if the name is not its own.
bool decodeControl(Statement &statement);
bool decodeMemory(Statement &statement);
bool decodeMove(Statement &statement);
/// These get the statement's type, which has been taken.
void decodeFloat(Statement &statement, Type type);
void decodeInteger(Statement &statement, Type type);
void decodePackedFloat(Statement &statement);

inline void decode(Statement &statement) {
  if (statement.take("f32x2")) {
    decodePackedFloat(statement);
  } else if (!decodeControl(statement) && !decodeMemory(statement) &&
             !decodeMove(statement)) {
    Type type = statement.takeType();
    (type.isFloat() ? decodeFloat : decodeInteger)(statement, type);
  }
  statement.finish();
}

namespace detail {

template <class... Arguments, class Function, std::size_t... Positions>
void applyToLanes(Function function, Warp &warp, const Instruction &instruction,
                  Mask mask, std::index_sequence<Positions...>) {
  std::uint64_t *result = warp.row(instruction, 0).data();
  std::array sources = {warp.row(instruction, Positions + 1).data()...};
  auto apply = [&](unsigned lane) {
    result[lane] =
        toBits(function(fromBits<Arguments>(sources[Positions][lane])...));
  };
  if (mask != allLanes) {
    forEachLane(mask, apply);
    return;
  }
  for (unsigned lane = 0; lane < warpSize; ++lane)
    apply(lane);
}

template <class Function, class Result, class... Arguments>
void define(Statement &statement, Function function, unsigned implicit,
            Result (Function::*)(Arguments...) const) {
  // C++17 cannot construct a lambda's type, so the handler copies this one.
  static const Function stateless = function;
  statement.instruction.run = [](Warp &warp, const Instruction &instruction,
                                 Mask mask) {
    applyToLanes<Arguments...>(stateless, warp, instruction, mask,
                               std::index_sequence_for<Arguments...>());
  };
  statement.use(Operand::Kind::Register);
  for (unsigned source = implicit; source < sizeof...(Arguments); ++source)
    statement.useValue();
}

} // namespace detail

/// Makes the statement mean `result = function(sources...)` in each lane. The
/// lambda captures nothing; its parameters give the operands' number and types.
template <class Function>
void define(Statement &statement, Function function) {
  detail::define(statement, function, 0, &Function::operator());
}

/// The same, with `mode` passed as the lambda's last argument.
template <class Function>
void define(Statement &statement, std::uint64_t mode, Function function) {
  detail::define(statement, function, 1, &Function::operator());
  statement.useConstant(mode);
}

/// Calls `body` with a zero of the C++ type for a type of 16 bits or more.
template <class Body>
void withRegisterInteger(Statement &statement, Type type, Body body) {
  statement.require(type.bits >= 16);
  bool isSigned = type.kind == 's';
  if (type.bits == 16)
    isSigned ? body(std::int16_t{}) : body(std::uint16_t{});
  else if (type.bits == 32)
    isSigned ? body(std::int32_t{}) : body(std::uint32_t{});
  else
    isSigned ? body(std::int64_t{}) : body(std::uint64_t{});
}

/// The same, bytes included. A float is taken as its bits.
template <class Body>
void withInteger(Statement &statement, Type type, Body body) {
  if (type.bits == 8)
    type.kind == 's' ? body(std::int8_t{}) : body(std::uint8_t{});
  else
    withRegisterInteger(statement, type, body);
}

template <class Body>
void withFloat(Type type, Body body) {
  type.bits == 32 ? body(float{}) : body(double{});
}

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_INSTRUCTIONS_DECODE_H
