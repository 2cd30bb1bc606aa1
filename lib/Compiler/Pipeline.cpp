// The order of the passes.
#include "Compiler/Pipeline.h"

#include "Compiler/Architectures.h"
#include "Compiler/Passes.h"
#include "Conversion/Passes.h"
#include "Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace halocline;

/// The passes from a checked program to a plan and its kernels.
static void addScheduler(OpPassManager &passes, bool fuse, bool debug) {
  passes.addPass(createInferDomainsPass());
  passes.addPass(createWatchStoresPass({debug}));
  passes.addPass(createMaskHolesPass());
  passes.addPass(createReversePass());
  passes.addPass(createMaterialisePass({fuse}));
  if (fuse)
    passes.addPass(createFusePass());
  passes.addPass(createAssignStoragePass());
  passes.addPass(createPlaceStagesPass());
  if (fuse)
    passes.addPass(createUpdateInPlacePass());
  passes.addPass(createGuardReadsPass());
  passes.addPass(createOutlineKernelsPass());
}

void halocline::addScheduleStage(OpPassManager &passes,
                                 const Options &options) {
  passes.addPass(createSetTarget({options.target.name()}));
  passes.addPass(createInlineCallsPass());
  passes.addPass(createAddDerivativesPass());
  passes.addPass(createForwardPass());
  passes.addPass(createExpandSolvesPass());
  passes.addPass(createCheckPass());
  passes.addPass(createDropFillsPass());
  addScheduler(passes, options.fuse, options.debug);
  passes.addPass(createWidenLoopsPass());
  passes.addPass(createDistributePass());
  passes.addPass(createOutlineFillsPass());
  if (options.target.isGpu() && options.fuse)
    passes.addPass(createHostFillsPass());
  if (options.target.isGpu()) {
    passes.addPass(createHoistUniformsPass());
    passes.addPass(createGateKernelsPass());
  }
  passes.addPass(createConfigurePass());
}

void halocline::addLoopStage(OpPassManager &passes, const Options &) {
  passes.addPass(createConvertStencilToAffine());
}

void halocline::addTargetStage(OpPassManager &passes, const Options &options) {
  const Target &target = options.target;
  passes.addPass(createSetTarget({target.name()}));
  passes.addPass(createUnrollHalos());
  passes.nest<ModuleOp>().addPass(createLowerAffinePass());
  if (target.isGpu())
    passes.addPass(createConvertLoopsToGpu());
  else
    passes.addPass(
        createConvertLoopsToVector({target.architecture->vectorBits(target)}));
  passes.addPass(createExpandMath());
  passes.addPass(createExpandReductions());
}

void halocline::addLLVMStage(OpPassManager &passes, const Options &options) {
  const Target &target = options.target;
  OpPassManager &kernels =
      passes.nest(target.isGpu() ? "gpu.module" : "builtin.module");
  if (!target.isGpu() && !target.architecture->hasRounding(target))
    kernels.addPass(createExpandRounding());
  kernels.addPass(createCheckKernelLegality(
      {/*hasFma=*/target.isGpu() || target.architecture->hasFma(target)}));
  kernels.addPass(createLowerKernelsToLLVM({target.name()}));
  if (!target.isGpu())
    kernels.addPass(createAddSlotEntries());
}

LogicalResult halocline::runStage(Stage addStage, ModuleOp program,
                                  const Options &options) {
  PassManager passes(program.getContext());
  passes.enableVerifier(false);
  addStage(passes, options);
  if (failed(passes.run(program)))
    return failure();
  // LLVM is built without assertions, so no stage may be given invalid IR.
  // LLVM's own verifier sees what the last stage makes.
  if (addStage != addLLVMStage && failed(verify(program)))
    return program.emitError("internal compiler error: a pass made invalid IR");
  return success();
}

static void registerPipeline(StringRef flag, StringRef summary,
                             StringRef defaultTarget) {
  struct Flags : PassPipelineOptions<Flags> {
    Option<std::string> target{*this, "target",
                               llvm::cl::desc("The processor to compile for")};
    Option<bool> fuse{*this, "fuse", llvm::cl::desc("Fuse statements"),
                      llvm::cl::init(true)};
  };
  auto build = [=](OpPassManager &passes, StringRef text,
                   function_ref<LogicalResult(const Twine &)> refuse) {
    Flags flags;
    if (failed(flags.parseFromString(text)))
      return failure();
    StringRef name = flags.target.empty() ? defaultTarget : flags.target;
    llvm::Expected<Target> target = Target::parse(name);
    if (!target)
      return refuse(toString(target.takeError()));
    if (target->device != cantFail(Target::parse(defaultTarget)).device)
      return refuse("--" + flag + " does not compile for '" + name + "'");
    Options options{*target, flags.fuse};
    addScheduleStage(passes, options);
    addLoopStage(passes, options);
    addTargetStage(passes, options);
    addLLVMStage(passes, options);
    return success();
  };
  registerPassPipeline(flag, summary, build,
                       [](auto describe) { describe(Flags()); });
}

static void registerScheduler() {
  struct Flags : PassPipelineOptions<Flags> {
    Option<std::string> target{
        *this, "target",
        llvm::cl::desc("cpu or gpu; without it, the module's own target")};
    Option<bool> fuse{*this, "fuse", llvm::cl::desc("Fuse statements"),
                      llvm::cl::init(true)};
  };
  auto build = [](OpPassManager &passes, StringRef text,
                  function_ref<LogicalResult(const Twine &)> refuse) {
    Flags flags;
    if (failed(flags.parseFromString(text)))
      return failure();
    StringRef name = flags.target;
    if (!name.empty() && name != "cpu" && name != "gpu")
      return refuse("the target must be cpu or gpu, not '" + name + "'");
    if (!name.empty())
      passes.addPass(createSetTarget({name == "gpu" ? "sm_90" : "cpu"}));
    passes.addPass(createInlineCallsPass());
    passes.addPass(createAddDerivativesPass());
    passes.addPass(createForwardPass());
    passes.addPass(createExpandSolvesPass());
    addScheduler(passes, flags.fuse, /*debug=*/false);
    return success();
  };
  registerPassPipeline("stencil-schedule",
                       "Turn each function into a plan and fused kernels",
                       build, [](auto describe) { describe(Flags()); });
}

void halocline::registerPipelines() {
  registerScheduler();
  registerPipeline("stencil-to-cpu",
                   "Lower programs to plans and vectorised LLVM kernels",
                   "cpu");
  registerPipeline("stencil-to-nvvm",
                   "Lower programs to plans and NVVM kernels", "sm_90");
  registerPipeline("stencil-to-spirv",
                   "Lower programs to plans and LLVM kernels for OpenCL",
                   "spirv");
}
