// The stencil dialect's types, attributes and operations.

#ifndef HALOCLINE_DIALECT_STENCIL_H
#define HALOCLINE_DIALECT_STENCIL_H

#include "dialect/Dimension.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/IR/SymbolTable.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace halocline::stencil {

/// On a function: "strict" or "fast".
inline constexpr llvm::StringLiteral kMathAttr = "stencil.math";
/// On a function that the scheduler has turned into a plan.
inline constexpr llvm::StringLiteral kPlanAttr = "stencil.plan";
/// On a function that is on its way to a plan: the last of the scheduler's
/// passes that has run.
inline constexpr llvm::StringLiteral kAfterAttr = "stencil.after";
/// On an argument: the name that messages and generated wrappers use.
inline constexpr llvm::StringLiteral kNameAttr = "stencil.name";
/// On an argument: the earlier argument that is the same view.
inline constexpr llvm::StringLiteral kSameAsAttr = "stencil.same_as";
/// On a function that runs on many ranks: the axes that they share out. On a
/// `fill_halo` in its plan: the same, for the field.
inline constexpr llvm::StringLiteral kSplitAttr = "stencil.split";
/// On an argument of such a function: every rank holds the whole field.
inline constexpr llvm::StringLiteral kWholeAttr = "stencil.whole";
/// On such a function: some shares, the holes, may have no rank.
inline constexpr llvm::StringLiteral kHolesAttr = "stencil.holes";
/// On each argument of a lowered kernel: a ParamAttr.
inline constexpr llvm::StringLiteral kParamAttr = "stencil.param";
/// On a lowered kernel: a GeometryAttr.
inline constexpr llvm::StringLiteral kGeometryAttr = "stencil.geometry";
/// The most threads that the runtime gives a block whose shape is free.
inline constexpr int32_t kMostBlockThreads = 256;
/// The nested module that holds a scheduled program's kernels.
inline constexpr llvm::StringLiteral kKernelsModule = "kernels";
/// The length of the field that `accumulate` adds into.
inline constexpr int64_t kAccumulatorWords = 80;

bool isElementType(mlir::Type type);
/// The temp type of `element`. It is not checked, so parsers may use it.
mlir::Type tempOf(mlir::Type element);
/// The type of the numbers in a field or a temp; any other type is itself.
mlir::Type elementTypeOf(mlir::Type type);
/// How a launch names the kernel called `name`.
mlir::SymbolRefAttr kernelSymbol(mlir::StringAttr name);
/// The axes that the `stencil.split` of `op` names; none if it has none.
AxisSet splitAxes(mlir::Operation *op);
inline bool hasHoles(mlir::Operation *op) { return op->hasAttr(kHolesAttr); }
/// Holes concern only what has both x and y.
inline bool hasBothSplitAxes(AxisSet axes) { return axes[0] && axes[1]; }
/// What messages call an argument: its `stencil.name`, else "argument N".
std::string nameOf(mlir::Value argument);

} // namespace halocline::stencil

#include "dialect/StencilDialect.h.inc"
#include "dialect/StencilEnums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/StencilAttrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/StencilTypes.h.inc"
#define GET_OP_CLASSES
#include "dialect/StencilOps.h.inc"

#endif // HALOCLINE_DIALECT_STENCIL_H
