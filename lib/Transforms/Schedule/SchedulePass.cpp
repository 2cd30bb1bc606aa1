// Schedules every program of a module.

#include "Transforms/Check/Checks.h"
#include "Transforms/Passes.h"
#include "Transforms/Schedule/Schedule.h"
#include "dialect/Limits.h"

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
  if (failed(checkLegality(function)) || failed(facts.compute()) ||
      failed(buildGraph(schedule)))
    return failure();
  storeValues(schedule);
  for (const Task &task : schedule.tasks)
    if (failed(checkOffsets(task)))
      return failure();
  fuseTasks(schedule);
  assignStorage(schedule);
  emitPlan(schedule, kernels);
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
    Operation *holder = module.lookupSymbol(kKernelsModule);
    if (holder && !isa<ModuleOp>(holder)) {
      emitError(holder->getLoc())
          << "the name '" << kKernelsModule << "' is reserved; choose another";
      return signalPassFailure();
    }
    if (!holder)
      module.push_back(holder =
                           ModuleOp::create(module.getLoc(), kKernelsModule));

    SymbolTable kernels(holder);
    Policy policy = Policy::forTarget(target == "gpu", fuse);
    for (auto function : module.getOps<func::FuncOp>())
      if (!function->hasAttr(kPlanAttr) &&
          failed(schedule(function, policy, kernels)))
        return signalPassFailure();
  }
};
} // namespace
