// The thresholds by which the scheduler decides, for each target.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_POLICY_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_POLICY_H

#include <cstddef>
#include <cstdint>

namespace halocline::stencil {

/// Costs and sizes count instructions a point, roughly. No value changes a
/// result.
struct Policy {
  bool gpu = false;
  bool fuse = true;

  // When a value goes to scratch.
  /// A formula that one statement needs at more offsets is stored, which keeps
  /// chains of shifted values from growing exponentially.
  size_t mostOffsets = 16;
  /// A value that more statements use is stored unless it is cheap.
  size_t mostUsers = 8;
  /// What a value must cost to be stored for several users at one offset.
  int32_t sharingCost = 24;
  /// A stencil this costly is not computed in a scan, where it has no stages.
  int32_t scanStencilCost = 400;
  /// What a stencil must cost to be stored for users on both sides of a scan.
  int32_t acrossScanCost = 100;
  /// Past this size, a formula is cut where it is narrow; past twice, anywhere.
  int32_t formulaSize = 1500;
  /// The values that may wait to be combined in one formula.
  int32_t mostPending = 64;
  /// Kernel parameters, counting the most that each field can need.
  int32_t mostParameters = 300;

  // When statements share a kernel.
  int32_t kernelSize = 1200;
  /// Each is a stream for the prefetcher, or an address in registers.
  size_t kernelBuffers = 20;
  /// Distinct reads a point stand for the pressure on registers.
  int32_t kernelReads = 1000;
  /// Work that stages would save, past which a statement stays out of sweeps.
  int32_t repeatedWork = 60;
  /// A larger kernel is not turned into sweeps, nor a larger statement added.
  int32_t sweepSize = 160;
  /// With its buffers, they must stay within a GPU's 512 parameters.
  int32_t kernelNumbers = 160;
  /// How many steps back a statement looks for a kernel.
  size_t window = 48;

  // When a value becomes a stage.
  /// The work that a stage must save to pay for its store and its loads.
  int32_t stageSaving = 12;
  int64_t stageWidth = 8;
  size_t mostStages = 24;

  static Policy forTarget(bool gpu, bool fuse) {
    Policy policy;
    policy.gpu = gpu;
    policy.fuse = fuse;
    if (gpu) {
      policy.formulaSize = 1000;
      policy.kernelSize = 900;
      policy.kernelBuffers = 24;
      policy.kernelReads = 96;
      policy.stageWidth = 4;
    }
    return policy;
  }
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_POLICY_H
