// The texts that are written from a module's description.
#ifndef HALOCLINE_COMPILER_EMIT_EMIT_H
#define HALOCLINE_COMPILER_EMIT_EMIT_H

#include "Module/Module.h"

namespace halocline {

/// What each entry launches, moves and keeps, for people and for scripts: its
/// figures are lines of the form "name: number".
std::string writeReport(const Module &module);

/// A C99 header with a typed wrapper for each entry.
std::string writeHeader(const Module &module);

/// A Fortran module with a typed wrapper for each entry.
std::string writeFortran(const Module &module);

/// The symbol by which the wrappers find the module in its object file.
std::string embeddedSymbol(const Module &module);

} // namespace halocline

#endif // HALOCLINE_COMPILER_EMIT_EMIT_H
