// The affine loops over one tile of a CPU kernel's box, and its workspace.

#ifndef HALOCLINE_CONVERSION_LOOPS_CPUTILE_H
#define HALOCLINE_CONVERSION_LOOPS_CPUTILE_H

#include "Conversion/Loops/PointEmitter.h"

namespace halocline {

/// The workspace from byte `start` on, as a flat memref that holds `element`s.
mlir::Value viewWorkspace(KernelLowering &lowering, mlir::Type element,
                          mlir::Value start);

/// A part of the box. Each method that opens a loop leaves the builder inside
/// it; given kNoAxis, it opens nothing and returns null.
class CpuTile {
public:
  /// Starts as the whole box.
  explicit CpuTile(KernelLowering &lowering) : lowering(lowering) {}

  /// Where the rows of the box follow one another in every field, and nothing
  /// tells them apart, makes them one long row; and likewise its planes.
  void joinRows();
  /// The box's points along `axis`.
  mlir::Value getExtent(int axis);
  /// Opens a loop over pieces of at most `size` points along `axis`, and
  /// becomes the current piece.
  void split(int axis, int64_t size);
  /// The first index along `axis`.
  mlir::Value getStart(int axis);
  /// The last one, which is not an affine value.
  mlir::Value getLast(int axis);
  /// Opens a loop in order, which begins `early` points before the tile.
  mlir::Value openLoop(int axis, int64_t early = 0);
  /// Opens a loop for `convert-loops-to-vector`, from the tile's start plus
  /// `low` to its end plus `high`.
  mlir::Value openLanes(int axis, int64_t low = 0, int64_t high = 0);

private:
  /// The end along `axis` plus `extra`, as the least result of a map.
  mlir::AffineMap getEnd(int axis, int64_t extra,
                         llvm::SmallVectorImpl<mlir::Value> &operands);

  mlir::Value getBoxEnd(int axis);

  KernelLowering &lowering;
  Point starts;
  /// Where the box ends, if rows have been joined.
  Point ends;
  stencil::Offset sizes = {};
};

} // namespace halocline

#endif // HALOCLINE_CONVERSION_LOOPS_CPUTILE_H
