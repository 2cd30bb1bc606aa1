// Writes the Fortran subroutines that run one entry.
#ifndef HALOCLINE_COMPILER_EMIT_FORTRANWRAPPER_H
#define HALOCLINE_COMPILER_EMIT_FORTRANWRAPPER_H

#include "Compiler/Emit/Names.h"

namespace halocline::fortran {

/// One subroutine that runs an entry.
struct Wrapper {
  const Entry *entry;
  /// The entry's identifier, and the subroutine's own.
  std::string stem, name;
  /// Whether it takes the interior's bounds, and heeds those of the arrays.
  bool isWithin = false;
  /// Whether its masks are default logicals, and not C's.
  bool hasDefaultMasks = false;
};

/// A scope that holds the names which the wrappers use for themselves.
Scope ownNames();

/// The type of a dummy argument, in a wrapper without default masks.
llvm::StringRef typeOf(ElementType type, bool isField);

/// Whether a default logical array can stand for this argument.
bool takesDefaultMask(const Module &module, const Parameter &parameter);

/// The subroutine `stem_call`, which each of the entry's wrappers uses.
void writeCallOf(const Entry &entry, llvm::StringRef stem,
                 llvm::raw_ostream &out);

void writeWrapper(const Module &module, const Wrapper &wrapper,
                  llvm::raw_ostream &out);

/// The declarations of `stat` and `errmsg`.
inline constexpr llvm::StringLiteral kStatus =
    R"(    integer, intent(out), optional :: stat
    character(*), intent(inout), optional :: errmsg
)";

} // namespace halocline::fortran

#endif // HALOCLINE_COMPILER_EMIT_FORTRANWRAPPER_H
