// The rolling buffers that hold a CPU kernel's stages.

#ifndef HALOCLINE_CONVERSION_LOOPS_RINGS_H
#define HALOCLINE_CONVERSION_LOOPS_RINGS_H

#include "Conversion/Loops/CpuTile.h"

namespace halocline {

/// The rows of a tile, where one plane reuses what another has brought in.
inline constexpr int64_t kTileRows = 32;

/// Both give 0 for kNoAxis.
inline int64_t on(const stencil::Offset &offset, int axis) {
  return axis == stencil::kNoAxis ? 0 : offset[axis];
}
inline int64_t span(const Reach &reach, int axis) {
  return on(reach.high, axis) - on(reach.low, axis);
}

class Rings {
public:
  /// Finds the stages to buffer. Points are placed from the start of `tile`.
  Rings(KernelLowering &lowering, CpuTile &tile);

  bool empty() const { return rings.empty(); }
  auto getStages() const { return llvm::make_first_range(rings); }
  /// How many points before a tile the stages begin.
  int64_t getWarmUp(int axis) const;

  /// Chooses the tile's width, and returns the bytes of workspace.
  int64_t allocate();
  int64_t getWidth() const { return width; }

  /// Null if the result's stage has no ring.
  mlir::Value load(mlir::OpResult result, const Point &point,
                   const stencil::Offset &offset);
  /// Keeps what `emitter` has computed for a buffered stage at `point`.
  void store(stencil::StageOp stage, const Point &point, PointEmitter &emitter);

private:
  /// The most recent rows or planes of one stage.
  struct Ring {
    Reach reach;
    /// How many rows or planes it keeps behind the newest, by axis.
    stencil::Offset lag = {};
    /// In elements.
    int64_t pitch = 0;
    /// One for each result.
    llvm::SmallVector<mlir::Value> buffers;
  };

  void measureLags(mlir::Block &block, const stencil::Offset &at);
  int64_t layOut(llvm::function_ref<void(Ring &, mlir::Type, int64_t)> place);
  mlir::Value locate(const Ring &ring, const Point &point,
                     const stencil::Offset &offset);

  KernelLowering &lowering;
  const KernelFacts &facts;
  mlir::ImplicitLocOpBuilder &builder;
  CpuTile &tile;
  int lane, row, plane;
  int64_t width = 0;
  llvm::MapVector<mlir::Operation *, Ring> rings;
};

} // namespace halocline

#endif // HALOCLINE_CONVERSION_LOOPS_RINGS_H
