// The rolling buffers that hold a CPU kernel's stages.

#ifndef HALOCLINE_CONVERSION_LOOPS_RINGS_H
#define HALOCLINE_CONVERSION_LOOPS_RINGS_H

#include "Conversion/Loops/CpuTile.h"

namespace halocline {

/// Both give 0 for kNoAxis.
inline int64_t on(const stencil::Offset &offset, int axis) {
  return axis == stencil::kNoAxis ? 0 : offset[axis];
}
inline int64_t span(const Reach &reach, int axis) {
  return on(reach.high, axis) - on(reach.low, axis);
}

/// Whether a kernel takes a field or a stage in several planes.
bool reusesPlanes(const KernelFacts &facts);

/// Which stages are buffered, and how much of each is kept.
class RingShapes {
public:
  /// For tiles of `height` rows.
  RingShapes(const KernelFacts &facts, int64_t height);

  bool empty() const { return rings.empty(); }
  auto getStages() const { return llvm::make_first_range(rings); }
  /// How many points before a tile the stages begin.
  int64_t getWarmUp(int axis) const;
  /// What all the rings take for each point of a row.
  int64_t getBytesPerPoint() const { return bytesPerPoint; }

protected:
  /// The most recent rows or planes of one stage.
  struct Ring {
    Reach reach;
    /// How many rows or planes it keeps behind the newest, by axis.
    stencil::Offset lag = {};
    /// For each result, the bytes a point that come before its buffer.
    llvm::SmallVector<int64_t> starts;
    llvm::SmallVector<mlir::Value> buffers;
  };

  const KernelFacts &facts;
  int lane, row, plane;
  int64_t height;
  llvm::MapVector<mlir::Operation *, Ring> rings;

private:
  void measureLags(mlir::Block &block, const stencil::Offset &at);

  int64_t bytesPerPoint = 0;
};

class Rings : public RingShapes {
public:
  /// Points are placed from the start of `tile`.
  Rings(KernelLowering &lowering, CpuTile &tile);

  /// Lays the rings out for the rows of a tile, and asks `geometry` for the
  /// workspace. If that keeps rows whole, they may have any length.
  void allocate(Geometry &geometry);

  /// Null if the result's stage has no ring.
  mlir::Value load(mlir::OpResult result, const Point &point,
                   const stencil::Offset &offset);
  void store(mlir::OpResult result, const Point &point, mlir::Value number);

private:
  mlir::Value locate(const Ring &ring, const Point &point,
                     const stencil::Offset &offset);

  KernelLowering &lowering;
  mlir::ImplicitLocOpBuilder &builder;
  CpuTile &tile;
  /// The elements from one row of a ring to the next.
  mlir::Value pitch;
};

} // namespace halocline

#endif // HALOCLINE_CONVERSION_LOOPS_RINGS_H
