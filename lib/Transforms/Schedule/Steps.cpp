// The order of the scheduler's passes.

#include "Transforms/Schedule/Steps.h"

#include "Transforms/Check/Order.h"

using namespace mlir;

namespace halocline::stencil {

static constexpr std::array<StringLiteral, 8> kNames = {
    "infer-domains", "materialise",     "fuse",        "assign-storage",
    "place-stages",  "update-in-place", "guard-reads", "outline-kernels"};

static void eraseUnused(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      eraseUnused(*loop.getBody());
    else if (op.getNumResults() && op.use_empty())
      op.erase();
  }
}

/// How many of the steps `function` has behind it.
static FailureOr<int> countSteps(func::FuncOp function) {
  Attribute after = function->getAttr(kAfterAttr);
  if (!after)
    return 0;
  auto name = dyn_cast<StringAttr>(after);
  const auto *found = llvm::find(kNames, name ? name.getValue() : "");
  if (found >= kNames.end() - 1 || !function.getBody().hasOneBlock())
    return emitError(function.getLoc())
           << "'" << function.getName() << "' is not a function that the "
           << "scheduler leaves with " << kAfterAttr << " = " << after;
  return static_cast<int>(found - kNames.begin()) + 1;
}

LogicalResult runStep(ModuleOp module, Step step,
                      function_ref<LogicalResult(func::FuncOp)> rewrite) {
  int number = static_cast<int>(step);
  int needed = step == Step::AssignStorage || step == Step::GuardReads
                   ? number - 1
                   : number;
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>())) {
    if (function->hasAttr(kPlanAttr))
      continue;
    FailureOr<int> done = countSteps(function);
    if (failed(done))
      return failure();
    if (*done > number)
      continue;
    if (*done < needed)
      return refuseOrder(function, ("stencil-" + kNames[number]).str(),
                         ("stencil-" + kNames[needed - 1]).str());
    if (failed(rewrite(function)))
      return failure();
    eraseUnused(function.front());
    Builder builder(function);
    function->setAttr(kAfterAttr, builder.getStringAttr(kNames[number]));
    if (step == Step::OutlineKernels) {
      function->removeAttr(kAfterAttr);
      function->setAttr(kPlanAttr, builder.getUnitAttr());
    }
  }
  return success();
}

} // namespace halocline::stencil
