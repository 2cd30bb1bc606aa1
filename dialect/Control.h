// The attributes of local fields, of breaks and of debugging.

#ifndef HALOCLINE_DIALECT_CONTROL_H
#define HALOCLINE_DIALECT_CONTROL_H

#include "dialect/Stencil.h"

namespace halocline::stencil {

/// On an argument that the checks have made of a `zeros_like`: the position of
/// its model. Such arguments come last, and no caller gives them.
inline constexpr llvm::StringLiteral kLikeAttr = "stencil.like";
/// On a function: its stores and its look-ups are watched as it runs.
inline constexpr llvm::StringLiteral kDebugAttr = "stencil.debug";
/// On a GPU kernel: it does nothing while the runtime's gate is closed.
inline constexpr llvm::StringLiteral kGatedAttr = "stencil.gated";
/// On a break that fails: it ends the run with its message.
inline constexpr llvm::StringLiteral kFatalAttr = "stencil.fatal";

inline bool isFatal(BreakIfOp leave) { return leave->hasAttr(kFatalAttr); }
/// Marks each break that fails, in a function that is being differentiated.
void makeFailuresFatal(mlir::Operation *function);

/// The caller's field whose sizes `field` has. That is `field` itself, unless
/// it is an argument with `stencil.like`.
mlir::Value modelOf(mlir::Value field);
inline bool isLocal(mlir::Value field) { return modelOf(field) != field; }

/// What keeps a field of type `local` from having a model of type `model`, as
/// the end of a sentence about the former; or nothing.
std::string findMisfit(FieldType local, FieldType model);

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_CONTROL_H
