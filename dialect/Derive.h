// The attributes with which a function asks for its derivative.

#ifndef HALOCLINE_DIALECT_DERIVE_H
#define HALOCLINE_DIALECT_DERIVE_H

#include "llvm/ADT/StringRef.h"

namespace halocline::stencil {

/// On a function that `stencil-reverse` is to differentiate.
inline constexpr llvm::StringLiteral kReverseAttr = "stencil.reverse";
/// On a function that it has differentiated.
inline constexpr llvm::StringLiteral kReversedAttr = "stencil.reversed";
/// On a field argument: the position of the argument whose gradient it gets.
inline constexpr llvm::StringLiteral kCotangentAttr = "stencil.cotangent_of";
/// On such an argument: it brings the cotangent of that field's last contents.
inline constexpr llvm::StringLiteral kSeededAttr = "stencil.seeded";
/// On a number argument: the position of the result whose cotangent it is.
inline constexpr llvm::StringLiteral kSeedAttr = "stencil.seed_of";
/// On an i64 argument: it gives the most bytes for saved states.
inline constexpr llvm::StringLiteral kMemoryAttr = "stencil.memory";
/// On a loop of one pass: it is a symmetric linear map of the field that it
/// stores to last, and so is its own adjoint.
inline constexpr llvm::StringLiteral kSelfAdjointAttr = "stencil.self_adjoint";
/// On a `stencil.record`: a pass's state may be saved after its first fills.
inline constexpr llvm::StringLiteral kAfterFillsAttr = "stencil.after_fills";
/// On a `stencil.record`: each pass writes the fields that its reverse reads.
inline constexpr llvm::StringLiteral kKeepsValuesAttr = "stencil.keeps_values";

/// On a function that `stencil-forward` is to differentiate.
inline constexpr llvm::StringLiteral kForwardAttr = "stencil.forward";
/// On such a function: it is to change no argument but the tangents.
inline constexpr llvm::StringLiteral kKeepsAttr = "stencil.keeps_arguments";
/// On an argument: the position of the one whose direction it gives.
inline constexpr llvm::StringLiteral kTangentOfAttr = "stencil.tangent_of";
/// On a store: it gives a local field its first contents, halos included. They
/// count as an argument's do, so they are fresh and may hold a NaN.
inline constexpr llvm::StringLiteral kInitialAttr = "stencil.initial";
/// On a reduction: its operand is compared with its result, so that both must
/// come from the same roundings even in fast arithmetic.
inline constexpr llvm::StringLiteral kComparedAttr = "stencil.compared";

/// On a function that `stencil-add-derivatives` is to give a companion.
inline constexpr llvm::StringLiteral kAdjointAttr = "stencil.adjoint";
inline constexpr llvm::StringLiteral kTangentAttr = "stencil.tangent";

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_DERIVE_H
