// Decides whether a loop can be widened, and finds the seams that its wide halo
// may cross: periodic sides and a fold.

#ifndef HALOCLINE_TRANSFORMS_DISTRIBUTE_SEAMS_H
#define HALOCLINE_TRANSFORMS_DISTRIBUTE_SEAMS_H

#include "Transforms/Distribute/Splitting.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"

namespace halocline {

using Fields = llvm::SetVector<mlir::Value>;

struct Seams {
  /// The axes along which a window is a part of the grid: those that are split,
  /// and y if it folds.
  stencil::AxisSet cut;
  /// The filled fields that wrap round x and y, if those are split.
  std::array<Fields, 2> periodic;
  Fields folded;

  bool wraps(int axis) const { return !periodic[axis].empty(); }
  bool folds() const { return !folded.empty(); }
  /// Whether the fills of `field` take cells from across a seam.
  bool isCrossedBy(mlir::Value field) const {
    return periodic[0].contains(field) || periodic[1].contains(field) ||
           folded.contains(field);
  }
};

/// 1 if a folded field is taken to have a row more than the grid has cells, as
/// one does whose last faces lie on the fold; else 0.
int64_t extraRowOf(mlir::Value folded);

/// A loop that can be widened, and what it does to the fields that ranks share.
struct WideLoop {
  mlir::scf::ForOp op;
  Seams seams;
  Fields fields;
  /// The arguments among them that it changes.
  Fields written;
  /// The scratch that it writes, which no later pass reads.
  Fields temporary;
  /// Those that give walls their values or slopes.
  Fields data;
};

std::optional<WideLoop> surveyLoop(mlir::scf::ForOp loop,
                                   const KernelLibrary &kernels);

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_DISTRIBUTE_SEAMS_H
