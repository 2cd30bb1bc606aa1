// Which cells the rule on one side of a dimension reads and writes.

#ifndef HALOCLINE_DIALECT_HALORULES_H
#define HALOCLINE_DIALECT_HALORULES_H

#include "dialect/Dimension.h"
#include "llvm/ADT/STLExtras.h"

namespace halocline::stencil {

/// Marks a kernel that fills halos beside its own work; see
/// `stencil-host-fills`. These are the positions of its first two arguments.
inline constexpr llvm::StringLiteral kHostAttr = "stencil.hosts_fills";
inline constexpr unsigned kHostHasPoints = 0, kHostFillers = 1;

inline bool hasFold(const Dimension &dimension) {
  return dimension.rule[1] == Rule::FoldU || dimension.rule[1] == Rule::FoldF;
}

/// Whether the halo is a mirror image of the interior: a wall or a fold.
inline bool mirrors(const Dimension &dimension, int side) {
  return dimension.rule[side] != Rule::None &&
         dimension.rule[side] != Rule::Periodic;
}

/// Whether the mirror stands on the outermost interior point, and not half a
/// cell beyond it.
inline bool mirrorsOnPoint(const Dimension &dimension, int side) {
  bool onFaces = dimension.at == Stagger::Face;
  return mirrors(dimension, side) &&
         (dimension.rule[side] == Rule::FoldU ? !onFaces : onFaces);
}

/// Whether the rule writes the outermost interior point too: a wall face with
/// a value, or the row that a fold pivots on.
inline bool writesEdge(const Dimension &dimension, int side) {
  return mirrorsOnPoint(dimension, side) &&
         dimension.rule[side] != Rule::Gradient;
}

/// The layers of halo that the rule writes.
inline int64_t filledWidth(const Dimension &dimension, int side) {
  return dimension.rule[side] == Rule::None ? 0 : dimension.halo[side];
}

inline bool writesAnything(const Dimension &dimension, int side) {
  return filledWidth(dimension, side) > 0 || writesEdge(dimension, side);
}

/// The interior points that the rule needs, counted from its side.
inline int64_t pointsNeeded(const Dimension &dimension, int side) {
  if (!mirrors(dimension, side))
    return 1;
  return dimension.halo[side] + (mirrorsOnPoint(dimension, side) ? 1 : 0);
}

/// The dimensions of a field with the rules that one rank applies by itself, if
/// the field is split along `split`. An exchange does the rest: the periodic
/// sides of those axes, and a fold with the x that it wraps.
inline llvm::SmallVector<Dimension, 3>
withLocalRules(llvm::ArrayRef<Dimension> dimensions, AxisSet split) {
  if (split.any() && llvm::any_of(dimensions, hasFold))
    split.set(0).set(1);
  llvm::SmallVector<Dimension, 3> local(dimensions);
  for (Dimension &dimension : local)
    for (Rule &rule : dimension.rule)
      if (split[dimension.axis] && rule != Rule::Value &&
          rule != Rule::Gradient)
        rule = Rule::None;
  return local;
}

} // namespace halocline::stencil

#endif // HALOCLINE_DIALECT_HALORULES_H
