// The tiles of shared memory in which a GPU block keeps what its threads share.

#ifndef HALOCLINE_CONVERSION_LOOPS_GPUTILES_H
#define HALOCLINE_CONVERSION_LOOPS_GPUTILES_H

#include "Conversion/Loops/PointEmitter.h"

#include <set>

namespace halocline {

/// A tile holds one plane of a field or a stage, under the block and as far
/// round it as its readers reach. A plane lies along the kernel's first two
/// axes. The block's threads fill the tiles together, at each step of a march.
class SharedTiles {
public:
  explicit SharedTiles(KernelLowering &lowering);

  /// Gives a source its tiles, and removes from `offsets`, at which threads
  /// take it, those that a tile serves. A stage must come before what it takes.
  void place(unsigned source, llvm::SmallVectorImpl<stencil::Offset> &offsets);
  /// Declares the memory, at the top level of the function.
  void allocate();
  /// Every thread of the block must run this. `corner` is the block's first
  /// point, and `thread` counts the block's threads.
  void fill(const Point &corner, mlir::Value thread);
  /// The numbers of a sample of `point`, or nothing if no tile holds them.
  /// Only the tiles of sources below `limit` are asked.
  llvm::SmallVector<mlir::Value> load(const Sample &sample, const Point &point,
                                      unsigned limit = UINT_MAX);

private:
  /// A sample that is taken at every point of the block, widened by `around`.
  struct Use {
    stencil::Offset offset;
    Reach around;
    bool operator<(const Use &other) const {
      return std::tie(offset, around.low, around.high) <
             std::tie(other.offset, other.around.low, other.around.high);
    }
  };
  struct Tile {
    Reach reach;
    int64_t width = 0, height = 0;
    /// One for each of the source's results.
    llvm::SmallVector<mlir::Value> memory;
    /// It was filled since the last barrier.
    bool isFresh = false;
  };

  stencil::Offset planeOf(stencil::Offset offset) const;
  void addUses(unsigned source, const Use &use);
  void fillTile(const Sample &plane, Tile &tile, mlir::Value thread);
  void emitBarrier();

  KernelLowering &lowering;
  const KernelFacts &facts;
  mlir::ImplicitLocOpBuilder &builder;
  int lane, row;
  int64_t bytesLeft;
  /// By source, what the tiles of stages take of it.
  std::vector<std::set<Use>> uses;
  std::map<Sample, Tile> tiles;
  Point corner;
  bool hasReadFreshTile = false;
};

} // namespace halocline

#endif // HALOCLINE_CONVERSION_LOOPS_GPUTILES_H
