// Estimates how long a loop over the grid takes on the module's target.

#ifndef HALOCLINE_TRANSFORMS_COST_COSTMODEL_H
#define HALOCLINE_TRANSFORMS_COST_COSTMODEL_H

#include "dialect/Machine.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace halocline::stencil {

/// What a loop does at each of its points.
struct Work {
  /// In additions of two f64, by the table in `dialect/Costs.h`.
  double arithmetic = 0;
  /// Loads and stores of fields, wherever the numbers then come from.
  double accesses = 0;
  /// Those of them that have a guard, and whose numbers are not neighbours.
  double scattered = 0;
  /// Loads and stores of stages, and the loops that compute stages.
  double stageAccesses = 0, stages = 0;
  /// The rows of fields and stages that those touch.
  double rows = 0;
  /// The planes that stages keep, which lie beyond the first cache.
  double planes = 0;
  /// What must come from memory or go there, and in how many streams.
  double bytes = 0, streams = 0;
  /// The registers that it would like to have.
  double live = 0;
  double launches = 0;
  /// Whether it visits columns level by level.
  bool sweeps = false;
};

/// What each part of a Work costs on one kind of machine, in additions.
struct Prices {
  double access = 0, scattered = 0, stageAccess = 0, stage = 0, plane = 0;
  double byte = 0, launch = 0;
  /// What an access costs more, each time that the rows double past the size of
  /// the first cache.
  double miss = 0;
  /// The streams that come at full speed. With twice as many, each byte costs
  /// half as much again.
  double streams = 1;
  /// The share of the registers that a loop can fill at no cost, and how much
  /// slower it is when it would like twice as many.
  double registerShare = 1, crowding = 0;
  /// How much slower a sweep is than a loop over rows.
  double sweep = 1;
  /// What is left of the work on a value that is the same all along a row.
  double alongRow = 1;
};

/// All times are for one point, in additions of two f64. The model knows no
/// extents, so it weighs loops by the nominal counts below.
class CostModel {
public:
  /// The function's `stencil.tuning` may scale some of the prices.
  explicit CostModel(mlir::func::FuncOp function);

  double time(const Work &work) const;
  /// Whether a GPU's thread might keep some of its values in memory. Addresses
  /// and the insides of functions take the registers past the values' share.
  bool spills(const Work &work) const {
    return target.isGpu() &&
           work.live > static_cast<double>(target.getRegisters()) *
                           prices.registerShare;
  }

  /// The points of a loop over `axes`.
  static double points(AxisSet axes) { return 1 << (5 * axes.count()); }
  /// How often a loop over `loop` takes a value of `axes` from memory. Members
  /// run in turn, so each fetches anew what they share.
  static double fetches(AxisSet axes, AxisSet loop) {
    return points(loop & ~axes & ~kSpace);
  }
  /// The length of an axis, beside which the extra points at its ends count.
  static constexpr double kExtent = 64;
  /// The passes of a loop whose count is known only at run time.
  static constexpr double kPasses = 4;

  const Prices &getPrices() const { return prices; }
  /// Whether a thread keeps its stages and all that it reads in registers.
  bool stagesInRegisters() const { return target.isGpu(); }
  /// The registers that one number takes.
  double registersFor(mlir::Type number) const;

private:
  TargetAttr target;
  Prices prices;
};

/// The size of a number in memory.
inline double bytesOf(mlir::Type number) {
  return std::max(1U, number.getIntOrFloatBitWidth() / 8);
}

/// The entries of a `stencil.tuning` that scale a price.
inline constexpr std::array<llvm::StringLiteral, 3> kBiases = {
    "memory", "registers", "stages"};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_COST_COSTMODEL_H
