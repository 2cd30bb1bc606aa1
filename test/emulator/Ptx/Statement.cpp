// One parsed instruction, on its way to being decoded.

#include "Ptx/Statement.h"

#include "Failure.h"

#include <algorithm>

namespace halocline::emulator {

std::optional<Type> parseType(std::string_view name) {
  if (name == "pred")
    return Type{'p', 1};
  if (name.find_first_of("busf") != 0)
    return std::nullopt;
  unsigned bits = 8;
  for (std::string_view width : {"8", "16", "32", "64"}) {
    if (name.substr(1) == width && (name[0] != 'f' || bits >= 32))
      return Type{name[0], bits};
    bits *= 2;
  }
  return std::nullopt;
}

Slot constantSlot(Kernel &kernel, std::uint64_t value) {
  for (auto [known, slot] : kernel.constants)
    if (known == value)
      return slot;
  return kernel.constants.emplace_back(value, kernel.slotCount++).second;
}

Statement::Statement(Kernel &kernel, std::string_view opcode)
    : kernel(kernel), opcode(opcode), name(opcode.substr(0, opcode.find('.'))) {
  for (std::string_view rest = opcode.substr(name.size()); !rest.empty();) {
    modifiers.push_back(rest.substr(1, rest.find('.', 1) - 1));
    rest.remove_prefix(modifiers.back().size() + 1);
  }
}

bool Statement::take(std::string_view modifier) {
  auto found = std::find(modifiers.begin(), modifiers.end(), modifier);
  if (found == modifiers.end())
    return false;
  modifiers.erase(found);
  return true;
}

int Statement::takeAny(std::initializer_list<std::string_view> choices) {
  int position = 0;
  for (std::string_view choice : choices) {
    if (take(choice))
      return position;
    ++position;
  }
  return -1;
}

Type Statement::takeType() {
  for (std::string_view modifier : modifiers) {
    if (std::optional<Type> type = parseType(modifier)) {
      take(modifier);
      return *type;
    }
  }
  fail(Status::InvalidPtx, "unknown instruction '", opcode, "'");
}

bool Statement::takeRounding(bool integral) {
  int mode = integral ? takeAny({"rni", "rzi", "rmi", "rpi"})
                      : takeAny({"rn", "rz", "rm", "rp"});
  constexpr std::array modes = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                                FE_UPWARD};
  if (mode >= 0)
    instruction.rounding = modes[mode];
  return mode >= 0;
}

Space Statement::takeSpace() {
  int space = takeAny({"global", "const", "shared", "local"});
  return space < 0 ? Space::Generic : static_cast<Space>(space);
}

void Statement::require(bool condition) const {
  if (!condition)
    fail(Status::InvalidPtx, "unknown instruction '", opcode, "'");
}

const Operand &Statement::use(Operand::Kind kind) {
  if (operandsUsed == operands.size() || operands[operandsUsed].kind != kind ||
      instruction.operandCount + operands[operandsUsed].slots.size() >
          instruction.operands.size())
    fail(Status::InvalidPtx, "operand ", operandsUsed + 1, " of '", opcode,
         "' is missing or of the wrong kind");
  const Operand &operand = operands[operandsUsed++];
  for (Slot slot : operand.slots)
    instruction.operands[instruction.operandCount++] = slot;
  return operand;
}

void Statement::useValue() {
  bool constant = operandsUsed < operands.size() &&
                  operands[operandsUsed].kind == Operand::Kind::Constant;
  use(constant ? Operand::Kind::Constant : Operand::Kind::Register);
}

void Statement::useValues(unsigned count, bool written) {
  if (count > 1)
    require(use(Operand::Kind::List).slots.size() == count);
  else if (written)
    use(Operand::Kind::Register);
  else
    useValue();
}

void Statement::useConstant(std::uint64_t value) {
  instruction.operands[instruction.operandCount++] =
      constantSlot(kernel, value);
}

void Statement::finish() const {
  require(modifiers.empty());
  if (operandsUsed != operands.size())
    fail(Status::InvalidPtx, "'", opcode, "' takes ", operandsUsed,
         " operands, not ", operands.size());
}

} // namespace halocline::emulator
