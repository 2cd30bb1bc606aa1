// The texts that are written from a module's description.
#ifndef HALOCLINE_COMPILER_EMIT_EMIT_H
#define HALOCLINE_COMPILER_EMIT_EMIT_H

#include "Module/Module.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

namespace halocline {

/// The names that a program gives its wrappers, which a module does not store.
struct Naming {
  /// If this is empty, the wrappers are named after the first entry.
  std::string library;
  /// By entry: a name that it shares with others in Fortran.
  llvm::StringMap<std::string> generics;
};

/// What each entry launches, moves and keeps, for people and for scripts: its
/// figures are lines of the form "name: number".
std::string writeReport(const Module &module);

/// A C99 header with typed wrappers for each entry.
std::string writeHeader(const Module &module, const Naming &naming);

/// A Fortran module with typed wrappers for each entry. Unless it is null,
/// `warnings` gains a line for each entry that refuses Fortran's own order.
llvm::Expected<std::string>
writeFortran(const Module &module, const Naming &naming, std::string *warnings);

/// The symbol by which the wrappers find the module in its object file.
std::string embeddedSymbol(const Module &module, const Naming &naming);

} // namespace halocline

#endif // HALOCLINE_COMPILER_EMIT_EMIT_H
