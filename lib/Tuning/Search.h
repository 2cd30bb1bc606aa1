// Looks for the fastest schedule of a program, and configuration of each
// kernel.

#ifndef HALOCLINE_TUNING_SEARCH_H
#define HALOCLINE_TUNING_SEARCH_H

#include "Runtime/Call.h"

#include <functional>

namespace halocline::tuning {

/// Gives the saved module of the program, with these entries in the
/// `stencil.tuning` of the call's function.
using Compiler = std::function<std::string(const std::string &entries)>;

/// The entries under which the call ran fastest. They are empty if nothing was
/// clearly faster than the compiler's own choice.
std::string search(Call &call, const Compiler &compile);

/// Reads and validates a saved module.
std::shared_ptr<const Program> programOf(const std::string &saved);

} // namespace halocline::tuning

#endif // HALOCLINE_TUNING_SEARCH_H
