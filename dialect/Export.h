// The attributes that name a program's wrappers for C and Fortran.

#ifndef HALOCLINE_DIALECT_EXPORT_H
#define HALOCLINE_DIALECT_EXPORT_H

#include "llvm/ADT/StringRef.h"

namespace halocline::stencil {

/// On a module: the name of its Fortran module and of its object's symbol.
inline constexpr llvm::StringLiteral kLibraryAttr = "stencil.library";
/// On a function: a name that it shares with others in Fortran, where the types
/// of the arguments choose among them.
inline constexpr llvm::StringLiteral kGenericAttr = "stencil.generic";

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_EXPORT_H
