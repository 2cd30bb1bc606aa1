// One parsed instruction, on its way to being decoded.

#ifndef HALOCLINE_EMULATOR_PTX_STATEMENT_H
#define HALOCLINE_EMULATOR_PTX_STATEMENT_H

#include "Ptx/Program.h"

#include <initializer_list>
#include <optional>
#include <string_view>

namespace halocline::emulator {

struct Type {
  /// `b`, `u`, `s`, `f`, or `p` for a predicate.
  char kind;
  unsigned bits;

  bool isFloat() const { return kind == 'f'; }
  bool isNumericInteger() const { return kind == 'u' || kind == 's'; }
};

/// The type that a name such as `u32` spells, if the emulator has it.
std::optional<Type> parseType(std::string_view name);

struct Operand {
  enum class Kind : std::uint8_t {
    Register,
    /// An immediate, a special register or a variable's address.
    Constant,
    /// `{a, b}` or `a|b`.
    List,
    Address,
    /// `[parameter + offset]`; `offset` is from the start of all parameters.
    Parameter,
    /// `offset` indexes `Kernel::targets`.
    Label,
  };
  Kind kind;
  std::vector<Slot> slots;
  std::uint64_t offset = 0;
  /// The bytes from `offset` to the end of a parameter.
  std::uint64_t room = 0;
};

/// A decoder takes the modifiers that it understands and fills `instruction`.
/// Any modifier that is left makes the instruction unknown.
class Statement {
public:
  Statement(Kernel &kernel, std::string_view opcode);

  bool take(std::string_view modifier);
  /// The position among `choices` of the modifier taken, or -1.
  int takeAny(std::initializer_list<std::string_view> choices);
  Type takeType();
  /// Takes `rn`, `rz`, `rm` or `rp`, or with `integral` their `rni` forms.
  bool takeRounding(bool integral = false);
  Space takeSpace();

  /// Refuses the instruction as unknown unless `condition` holds.
  void require(bool condition) const;
  /// Adds the next operand, which must be of `kind`, to the instruction.
  const Operand &use(Operand::Kind kind);
  /// The same for a register or a constant.
  void useValue();
  /// The same for `count` values, in a list if there are several.
  void useValues(unsigned count, bool written);
  /// Adds an operand that the text does not spell.
  void useConstant(std::uint64_t value);
  /// Checks that the decoder has used every modifier and operand.
  void finish() const;

  Kernel &kernel;
  const std::string_view opcode;
  std::string_view name;
  std::vector<Operand> operands;
  Instruction instruction;

private:
  std::vector<std::string_view> modifiers;
  std::size_t operandsUsed = 0;
};

/// The slot that holds `value` in every lane.
Slot constantSlot(Kernel &kernel, std::uint64_t value);

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_PTX_STATEMENT_H
