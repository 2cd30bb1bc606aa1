// Marks the GPU kernels that may be queued after a break has fired.

#include "Transforms/Passes.h"
#include "dialect/Control.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace halocline {
#define GEN_PASS_DEF_GATEKERNELSPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;

namespace {
struct GateKernels : halocline::impl::GateKernelsPassBase<GateKernels> {
  void runOnOperation() override {
    auto library = getOperation().lookupSymbol<ModuleOp>(kKernelsModule);
    if (!library)
      return;
    SymbolTable kernels(library);
    auto gate = [&](LaunchOp launch) {
      if (Operation *kernel = kernels.lookup(launch.getKernel()))
        kernel->setAttr(kGatedAttr, UnitAttr::get(&getContext()));
    };
    for (auto plan : getOperation().getOps<func::FuncOp>())
      if (splitAxes(plan).none())
        plan.walk([&](scf::ForOp loop) {
          if (!llvm::all_of(loop.getOps<BreakIfOp>(), isFatal))
            loop.walk(gate);
        });
  }
};
} // namespace
