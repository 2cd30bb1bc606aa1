// Gives each kernel the configuration that its target or its tuning asks for.

#include "Conversion/Passes.h"

#include "Conversion/Configure/Configure.h"
#include "Conversion/Fills/LowerFill.h"

namespace halocline {
#define GEN_PASS_DEF_CONFIGUREPASS
#include "Conversion/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

void halocline::configure(const KernelFacts &facts, uint64_t variant) {
  if (facts.getConfig())
    return;
  Configs configs =
      facts.getTarget().isGpu() ? listGpuConfigs(facts) : listCpuConfigs(facts);
  KernelOp kernel = facts.getKernel();
  kernel->setAttr(kConfigAttr, configs[variant < configs.size() ? variant : 0]);
  kernel.setMarch(false);
  kernel.setUnroll(1);
}

/// The variants that the plans' tunings name, by kernel.
static llvm::StringMap<uint64_t> findVariants(ModuleOp program) {
  llvm::StringMap<uint64_t> variants;
  for (auto plan : program.getOps<func::FuncOp>()) {
    auto tuning = plan->getAttrOfType<DictionaryAttr>(kTuningAttr);
    if (!tuning)
      continue;
    auto all = tuning.getAs<IntegerAttr>("variant");
    ArrayRef<int64_t> each;
    if (auto launches = tuning.getAs<DenseI64ArrayAttr>("launches"))
      each = launches.asArrayRef();
    plan.walk([&](LaunchOp launch) {
      if (!each.empty())
        variants[launch.getKernel()] = each.consume_front();
      else if (all)
        variants[launch.getKernel()] = all.getValue().getLimitedValue();
    });
  }
  return variants;
}

namespace {
struct ConfigurePass : halocline::impl::ConfigurePassBase<ConfigurePass> {
  void runOnOperation() override {
    auto kernels = getOperation().lookupSymbol<ModuleOp>(kKernelsModule);
    if (!kernels)
      return;
    llvm::StringMap<uint64_t> variants = findVariants(getOperation());
    for (KernelOp kernel : kernels.getOps<KernelOp>()) {
      if (isFillKernel(kernel) || isTransferKernel(kernel))
        continue;
      FailureOr<KernelFacts> facts = KernelFacts::analyse(kernel);
      if (failed(facts))
        return signalPassFailure();
      configure(*facts, variants.lookup(kernel.getName()));
    }
  }
};
} // namespace
