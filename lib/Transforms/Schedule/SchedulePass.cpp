// Schedules every program of a module.

#include "Transforms/Check/Checks.h"
#include "Transforms/Check/Order.h"
#include "Transforms/KernelLibrary.h"
#include "Transforms/Passes.h"
#include "Transforms/Schedule/Schedule.h"
#include "dialect/Limits.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/PatternMatch.h"

namespace halocline {
#define GEN_PASS_DEF_SCHEDULEPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;

/// Each shift is within the limit, but a chain of them may not be.
static LogicalResult checkOffsets(const Task &task) {
  for (const auto &[buffer, access] : task.accesses)
    for (const Offset &offsets : {access.reads.low, access.reads.high})
      for (int64_t offset : offsets)
        if (std::abs(offset) > limits::kOffset)
          return emitError(task.loc)
                 << "offsets add up to " << offset << ", past the limit of "
                 << limits::kOffset;
  return success();
}

static LogicalResult schedule(func::FuncOp function, Policy policy,
                              SymbolTable &kernels) {
  Facts facts(function);
  Schedule schedule(facts, policy);
  if (failed(facts.compute()) || failed(buildGraph(schedule)))
    return failure();
  storeValues(schedule);
  for (const Task &task : schedule.tasks)
    if (failed(checkOffsets(task)))
      return failure();
  fuseTasks(schedule);
  assignStorage(schedule);
  emitPlan(schedule, kernels);
  function->removeAttr(kCheckedAttr);
  // The checks divide by positive constants, which a plan does by itself.
  IRRewriter rewriter(function.getContext());
  function.walk([&](FloorDivOp division) {
    std::optional<int64_t> divisor = getConstantIntValue(division.getRhs());
    rewriter.setInsertionPoint(division);
    if (divisor > 0)
      rewriter.replaceOpWithNewOp<arith::FloorDivSIOp>(
          division, division.getLhs(), division.getRhs());
  });
  return success();
}

namespace {
struct SchedulePass : halocline::impl::SchedulePassBase<SchedulePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    if (target != "cpu" && target != "gpu") {
      emitError(module.getLoc())
          << "the target must be cpu or gpu, not '" << target << "'";
      return signalPassFailure();
    }
    SmallVector<func::FuncOp> programs;
    for (auto function : module.getOps<func::FuncOp>()) {
      if (function->hasAttr(kPlanAttr))
        continue;
      if (failed(requireMergedArguments(function, getArgument())) ||
          failed(function->hasAttr(kCheckedAttr) ? checkLegality(function)
                                                 : checkProgram(function)))
        return signalPassFailure();
      programs.push_back(function);
    }

    SymbolTable kernels(halocline::kernelsOf(module));
    Policy policy = Policy::forTarget(target == "gpu", fuse);
    for (func::FuncOp program : programs)
      if (failed(schedule(program, policy, kernels)))
        return signalPassFailure();
  }
};
} // namespace
