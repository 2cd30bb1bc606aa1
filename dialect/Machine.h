// The attributes that describe a machine, and how a kernel is to run on it.

#ifndef HALOCLINE_DIALECT_MACHINE_H
#define HALOCLINE_DIALECT_MACHINE_H

#include "dialect/Stencil.h"

#define GET_ATTRDEF_CLASSES
#include "dialect/MachineAttrs.h.inc"

namespace halocline::stencil {

/// On a module: a TargetAttr.
inline constexpr llvm::StringLiteral kTargetAttr = "stencil.target";
/// On a kernel: a ConfigAttr.
inline constexpr llvm::StringLiteral kConfigAttr = "stencil.config";
/// On a kernel whose stages read a field before its body overwrites that.
inline constexpr llvm::StringLiteral kInPlaceAttr = "stencil.in_place";
/// On a function: a dictionary of the choices that tuning has made.
inline constexpr llvm::StringLiteral kTuningAttr = "stencil.tuning";

/// The target of the module around `op`. Without one, that is a CPU whose
/// vectors have 256 bits.
TargetAttr targetOf(mlir::Operation *op);

/// Null until `stencil-configure` has run.
inline ConfigAttr configOf(mlir::Operation *kernel) {
  return kernel->getAttrOfType<ConfigAttr>(kConfigAttr);
}

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_MACHINE_H
