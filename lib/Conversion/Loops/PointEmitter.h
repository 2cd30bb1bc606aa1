// Emits the scalar code of a kernel at one point, for either target.

#ifndef HALOCLINE_CONVERSION_LOOPS_POINTEMITTER_H
#define HALOCLINE_CONVERSION_LOOPS_POINTEMITTER_H

#include "Conversion/KernelFunction.h"
#include "Conversion/Loops/KernelFacts.h"
#include "mlir/IR/IRMapping.h"

namespace halocline {

/// One kernel on its way to a function. The constructor emits what is the same
/// at every point.
struct KernelLowering {
  explicit KernelLowering(const KernelFacts &facts);

  /// `index + distance`, where a null index stands for 0.
  mlir::Value add(mlir::Value index, int64_t distance);
  /// `a && b`, where null stands for true.
  mlir::Value both(mlir::Value a, mlir::Value b);
  mlir::Value less(mlir::Value a, mlir::Value b);
  mlir::Value atMost(mlir::Value a, mlir::Value b);
  /// Moves the builder into a new `scf.if`, unless `condition` is null.
  void enterIf(mlir::Value condition);
  /// The offsets of a field's lowest and highest elements in memory.
  std::pair<mlir::Value, mlir::Value> getExtremes(mlir::Value field);

  const KernelFacts &facts;
  KernelFunction function;
  mlir::ImplicitLocOpBuilder builder;
  /// From the kernel's invariant values to the function's.
  mlir::IRMapping invariants;
  /// If given, whether the rows run as one, in which no guard or bound fails.
  mlir::Value rowsAreJoined;
  /// Takes the place of a load from each field whose halo the kernel fills.
  llvm::DenseMap<mlir::Value,
                 std::function<mlir::Value(Point, const stencil::Offset &)>>
      filled;

private:
  llvm::DenseMap<mlir::Value, std::pair<mlir::Value, mlir::Value>> extremes;
};

/// An element of a flat memref.
struct Place {
  mlir::Value memory;
  mlir::Value offset;
};

class PointEmitter;

/// What a target's loops decide about the code of a point.
struct PointHooks {
  /// Gives a stage's result at an offset from a buffer. Where it is absent or
  /// gives null, the stage is evaluated in place.
  std::function<mlir::Value(mlir::OpResult, const stencil::Offset &)> stage;
  /// Gives a sample that another thread holds; else nothing.
  std::function<llvm::SmallVector<mlir::Value>(PointEmitter &, const Sample &)>
      borrow;
  /// Finds a level of a `stencil.column`.
  std::function<Place(mlir::Value column, mlir::Value level)> column;
  /// If given, runs a sweep from its first carries, and gives its last.
  std::function<llvm::SmallVector<mlir::Value>(PointEmitter &, stencil::SweepOp,
                                               mlir::ValueRange)>
      sweep;
  /// Gives a number that an earlier loop computed for this point.
  std::function<mlir::Value(mlir::Value)> saved;
  /// Neighbours along this axis become the lanes of a vector.
  int laneAxis = kNoAxis;
  /// Whether a guarded read may land anywhere between the lowest and the
  /// highest element of its field. Nearly all rows then need no guard at all.
  bool readsAcrossRows = false;
  /// If given, whether to write past the cache what the kernel never reads.
  mlir::Value streams;
  /// If not 0, each level of a sweep asks the cache for the one this far on.
  int64_t levelsAhead = 0;
  /// If given, whether the point is this thread's own; another thread may be
  /// writing what lies under one that is not.
  mlir::Value owned;
  /// How far outside the box the point may lie. Such a point reads the nearest
  /// element that a point of the box would.
  Reach overhang;
};

/// Emits at the lowering's builder. It reuses each sample that it has emitted,
/// so one emitter serves one block.
class PointEmitter {
public:
  PointEmitter(KernelLowering &lowering, Point point, PointHooks hooks = {});

  /// Emits all of a block that varies, `shift` away from the point, and returns
  /// what it yields. Stages are left until they are taken. Nothing is written
  /// unless `active`, if given, holds.
  llvm::SmallVector<mlir::Value> emitBlock(mlir::Block &block,
                                           const stencil::Offset &shift = {},
                                           mlir::Value active = {});
  /// Emits one operation at the point itself.
  void emit(mlir::Operation &op);
  /// The function's value for one of the kernel's.
  mlir::Value lookup(mlir::Value value);
  mlir::Value lookupIndex(mlir::Value value);
  void define(mlir::Value value, mlir::Value lowered) {
    frame.values.map(value, lowered);
  }

  /// The numbers of a sample: one for a read, and a stage's results.
  llvm::SmallVector<mlir::Value> take(const Sample &sample);
  void provide(const Sample &sample, mlir::ValueRange numbers) {
    samples[sample] = llvm::to_vector(numbers);
  }

  /// Asks the cache for a field's element at an offset from the point.
  void prefetch(mlir::Value field, const stencil::Offset &offset);

  /// The bounds of a sweep within the box. Its steps count upwards between
  /// them, whichever way it visits the levels.
  std::pair<mlir::Value, mlir::Value> getLevels(stencil::SweepOp sweep);
  /// These emit one step of a sweep, and a loop over some. They return the next
  /// carries.
  llvm::SmallVector<mlir::Value>
  emitLevel(stencil::SweepOp sweep, mlir::Value step, mlir::ValueRange carries);
  llvm::SmallVector<mlir::Value> emitLevels(stencil::SweepOp sweep,
                                            mlir::Value first, mlir::Value end,
                                            mlir::ValueRange carries);

private:
  /// One evaluation of a block.
  struct Frame {
    stencil::Offset shift = {};
    mlir::Value active;
    mlir::IRMapping values;
  };

  mlir::Value indexAt(int axis);
  mlir::Value unlessJoined(int axis, mlir::Value end);
  Place locate(mlir::Value field, Point base, stencil::Offset offset);
  mlir::Value keepInReach(const Source &source, int axis, int64_t offset);
  mlir::Value liesInField(mlir::Value field, const Point &base,
                          const stencil::Offset &offset, stencil::AxisSet free);
  mlir::Value emitRead(const Sample &sample);
  void emitWrite(stencil::WriteOp write);
  void prefetchLevel(stencil::SweepOp sweep);
  void emitSweep(stencil::SweepOp sweep);

  KernelLowering &lowering;
  KernelFunction &function;
  mlir::ImplicitLocOpBuilder &builder;
  Point point;
  PointHooks hooks;
  Frame frame;
  std::map<Sample, llvm::SmallVector<mlir::Value>> samples;
};

} // namespace halocline

#endif // HALOCLINE_CONVERSION_LOOPS_POINTEMITTER_H
