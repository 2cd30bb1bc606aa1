// Describes x86-64 and aarch64.
#include "Compiler/Architectures.h"

#include "Compiler/NarrowVectors.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsX86.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/AArch64TargetParser.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/X86TargetParser.h"

using namespace llvm;
using namespace halocline;

/// Whether `value` goes only to a choice between it and a constant, through at
/// most `steps` operations.
static bool reachesChoice(const Value *value, int steps) {
  if (!value->hasOneUse())
    return false;
  const User *user = *value->user_begin();
  if (isa<SelectInst>(user))
    return any_of(user->operand_values(), IsaPred<Constant>);
  return steps > 0 && isa<FPMathOperator>(user) &&
         reachesChoice(user, steps - 1);
}

/// LLVM folds a load, a multiplication, an addition and a choice into one
/// masked instruction. AMD's processors take a stream from memory at little
/// more than half the speed that way. A choice between two loads is left alone,
/// since it mostly takes neighbours that are in the cache.
static void keepLoadsFromMasks(Function &function) {
  for (Instruction &load : instructions(function)) {
    if (!isa<LoadInst>(load) || !load.getType()->isVectorTy() ||
        !load.getType()->isFPOrFPVectorTy() || !reachesChoice(&load, 2))
      continue;
    Use &use = *load.use_begin();
    use.set(IRBuilder<>(load.getNextNode())
                .CreateArithmeticFence(&load, load.getType()));
  }
}
using stencil::TargetAttr;

using Features = std::vector<std::string>;

namespace {
class X86Family final : public Architecture {
public:
  StringRef name() const override { return "x86-64"; }

  std::optional<Features> findFeatures(StringRef processor) const override {
    SmallVector<StringRef> processors, features;
    X86::fillValidCPUArchList(processors, /*Only64Bit=*/true);
    if (!is_contained(processors, processor))
      return std::nullopt;
    X86::getFeaturesForCPU(processor, features);
    StringMap<bool> offered;
    for (StringRef feature : features) {
      offered[feature] = true;
      X86::updateImpliedFeatures(feature, true, offered);
    }
    return keepUseful(offered);
  }
  halocline::Target findHost() const override {
    return {sys::getHostCPUName().str(), keepUseful(sys::getHostCPUFeatures())};
  }

  TargetAttr describe(mlir::MLIRContext *context,
                      const halocline::Target &target) const override {
    return TargetAttr::getCpu(context, vectorBits(target));
  }
  unsigned vectorBits(const halocline::Target &target) const override {
    if (target.hasFeature("avx512vl"))
      return 512;
    return target.hasFeature("avx") ? 256 : 128;
  }
  bool hasRounding(const halocline::Target &target) const override {
    return target.hasFeature("sse4.1");
  }
  bool hasFma(const halocline::Target &target) const override {
    return target.hasFeature("fma");
  }

  void registerWithLLVM() const override {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  }
  StringRef triple() const override { return "x86_64-unknown-linux-gnu"; }
  StringRef baseline() const override { return "x86-64"; }
  void finish(llvm::Module &kernels,
              const halocline::Target &target) const override {
    alignStack(kernels);
    for (Function &function : kernels)
      fenceStreams(function);
    if (!target.hasFeature("avx512vl"))
      for_each(kernels, fitNarrowVectors);
    else
      for_each(kernels, keepLoadsFromMasks);
  }

private:
  /// Code is held to the extensions that help a stencil and that the runtime
  /// can check for, so that a module runs on as many machines as it can.
  static Features keepUseful(const StringMap<bool> &offered) {
    Features features;
    for (const char *feature :
         {"sse3", "ssse3", "sse4.1", "sse4.2", "popcnt", "avx", "avx2", "fma",
          "f16c", "bmi", "bmi2", "lzcnt", "movbe", "avx512f", "avx512vl",
          "avx512dq", "avx512bw", "avx512cd"})
      if (offered.lookup(feature))
        features.emplace_back(feature);
    return features;
  }

  /// LLVM spills registers to a stack that is aligned to 16 bytes, where many
  /// lie across two cache lines. So the functions that the runtime calls align
  /// the stack to a line, and all others take that for granted.
  static void alignStack(llvm::Module &kernels) {
    kernels.setOverrideStackAlignment(64);
    for (Function &function : kernels)
      if (!function.isDeclaration() && !function.hasLocalLinkage())
        function.addFnAttr("stackrealign");
  }

  /// Only this fence orders streamed stores before the thread reports its end.
  static void fenceStreams(Function &function) {
    if (none_of(instructions(function), [](Instruction &instruction) {
          return instruction.hasMetadata(LLVMContext::MD_nontemporal);
        }))
      return;
    for (User *call : function.users())
      IRBuilder<>(cast<CallInst>(call)->getNextNode())
          .CreateIntrinsic(Intrinsic::x86_sse_sfence, {});
  }
};

/// Code uses NEON and no extension, so a processor's name affects only the
/// order of the instructions. The barriers of the runtime's threads order
/// streamed stores like any others.
class ArmFamily final : public Architecture {
public:
  StringRef name() const override { return "aarch64"; }

  std::optional<Features> findFeatures(StringRef processor) const override {
    if (processor == name() || isProcessor(processor))
      return Features();
    return std::nullopt;
  }
  halocline::Target findHost() const override {
    StringRef processor = sys::getHostCPUName();
    return {(isProcessor(processor) ? processor : name()).str(), {}};
  }

  /// The caches are those of Arm's Neoverse cores.
  TargetAttr describe(mlir::MLIRContext *context,
                      const halocline::Target &target) const override {
    return TargetAttr::get(context, vectorBits(target), /*registers=*/32,
                           /*first_cache=*/64 << 10, /*ways=*/4,
                           /*second_cache=*/1 << 20, 0, 0, 0);
  }
  unsigned vectorBits(const halocline::Target &) const override { return 128; }
  bool hasRounding(const halocline::Target &) const override { return true; }
  bool hasFma(const halocline::Target &) const override { return true; }

  void registerWithLLVM() const override {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  }
  StringRef triple() const override { return "aarch64-unknown-linux-gnu"; }
  StringRef baseline() const override { return "generic"; }
  void finish(llvm::Module &kernels, const halocline::Target &) const override {
    for_each(kernels, keepChoices);
  }
  /// Without this, a Cortex-A53 may compute a wrong address.
  ArrayRef<const char *> linkerFlags() const override {
    static constexpr const char *flags[] = {"--fix-cortex-a53-843419"};
    return flags;
  }

private:
  /// The baseline's name does not say which architecture is meant.
  bool isProcessor(StringRef processor) const {
    return processor != baseline() && AArch64::parseCpu(processor);
  }

  /// LLVM turns `x < 1 ? x : 1` into `fminnm`, which gives NaN and not 1 if `x`
  /// is a signalling NaN. It does not look through a fence for that pattern.
  static void keepChoices(Function &function) {
    for (Instruction &instruction : instructions(function)) {
      auto *choice = dyn_cast<SelectInst>(&instruction);
      auto *test =
          choice ? dyn_cast<FCmpInst>(choice->getCondition()) : nullptr;
      if (!test || !choice->getType()->isFPOrFPVectorTy())
        continue;
      for (Use &side : drop_begin(choice->operands()))
        if (!isa<Constant>(side) && is_contained(test->operands(), side.get()))
          side.set(
              IRBuilder<>(choice).CreateArithmeticFence(side, side->getType()));
    }
  }
};
} // namespace

static constexpr X86Family x86;
static constexpr ArmFamily arm;

ArrayRef<const Architecture *> halocline::allArchitectures() {
  static constexpr const Architecture *all[] = {&x86, &arm};
  return all;
}

const Architecture &halocline::hostArchitecture() {
#ifdef __aarch64__
  return arm;
#else
  return x86;
#endif
}
