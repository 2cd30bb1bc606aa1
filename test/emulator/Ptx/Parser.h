// Turns PTX text into a program.

#ifndef HALOCLINE_EMULATOR_PTX_PARSER_H
#define HALOCLINE_EMULATOR_PTX_PARSER_H

#include "Ptx/Program.h"

#include <functional>
#include <string_view>

namespace halocline::emulator {

/// Gives a global or constant variable, with these initial bytes, an address.
using PlaceVariable = std::function<std::uint64_t(
    std::string_view name, Space, const std::vector<std::uint8_t> &)>;

/// Fails, naming the line, on anything that the emulator cannot execute.
Program parsePtx(std::string_view text, const PlaceVariable &place);

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_PTX_PARSER_H
