// Translates kernels to LLVM IR, optimises them and runs LLVM's back end.
#include "Compiler/CodeGen.h"

#include "Compiler/Addressing.h"
#include "Compiler/Architectures.h"
#include "Compiler/Gpu/SpirvState.h"
#include "Compiler/PinLoads.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Bitcode/BitcodeWriter.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

#include <mutex>

using namespace llvm;
using namespace halocline;

/// Kernels arrive fused, vectorised and unrolled. What is left is to tidy their
/// address arithmetic, at a fraction of the time that -O2 takes.
static constexpr StringLiteral optimisations =
    "always-inline,"
    "function(lower-expect,sroa,early-cse,simplifycfg,"
    "pin-loads,instcombine<no-verify-fixpoint>,unpin-loads,sroa,"
    "loop-mssa(loop-rotate,licm),early-cse,simplifycfg)";

/// An OpenCL driver optimises again, and `instcombine` would make types and
/// intrinsics that SPIR-V lacks.
static constexpr StringLiteral spirvOptimisations =
    "function(lower-expect,sroa,early-cse,instsimplify,simplifycfg,dce)";

namespace {
/// How LLVM serves one kind of device.
struct Flavour {
  StringRef triple, processor, optimisations;
  CodeGenOptLevel level = CodeGenOptLevel::Default;
};
} // namespace

static Flavour flavourOf(const halocline::Target &target) {
  using Device = halocline::Target::Device;
  if (target.device == Device::Cuda)
    return {"nvptx64-nvidia-cuda", target.processor, optimisations};
  if (target.device == Device::OpenCl)
    return {"spirv64v1.2-unknown-unknown", "", spirvOptimisations,
            CodeGenOptLevel::None};
  return {target.architecture->triple(), target.architecture->baseline(),
          optimisations};
}

static std::unique_ptr<TargetMachine>
createMachine(const halocline::Target &target) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    LLVMInitializeSPIRVTargetInfo();
    LLVMInitializeSPIRVTarget();
    LLVMInitializeSPIRVTargetMC();
    LLVMInitializeSPIRVAsmPrinter();
    for (const Architecture *architecture : allArchitectures())
      architecture->registerWithLLVM();
  });
  Flavour flavour = flavourOf(target);
  llvm::Triple triple(flavour.triple);
  SmallVector<std::string> features;
  for (const std::string &feature : target.features)
    features.push_back("+" + feature);
  TargetOptions options;
  // Only an operation's own flags may allow contraction.
  options.AllowFPOpFusion = FPOpFusion::Strict;
  std::string unused;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple, flavour.processor, join(features, ","),
                                options, Reloc::PIC_, std::nullopt,
                                flavour.level));
}

/// Kernels are linked to no library, so LLVM may introduce no call to one.
static TargetLibraryInfoImpl noLibraries(const TargetMachine &machine) {
  TargetLibraryInfoImpl libraries(machine.getTargetTriple());
  libraries.disableAllFunctions();
  return libraries;
}

static void optimise(llvm::Module &module, TargetMachine &machine,
                     StringRef pipeline) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  functions.registerPass(
      [&] { return TargetLibraryAnalysis(noLibraries(machine)); });
  PassBuilder builder(&machine);
  registerPinLoads(builder);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

namespace {
/// A back end's passes, without those that cost a kernel more than they give.
class BackEnd : public legacy::PassManager {
public:
  explicit BackEnd(bool isGpu) : isGpu(isGpu) {}

  void add(Pass *pass) override {
    // NVPTX's strength reduction takes cubic time on a chain of integer
    // operations, and the lowering already shares address arithmetic.
    static constexpr StringLiteral omittedOnGpu[] = {"slsr"};
    static constexpr StringLiteral omittedOnCpu[] = {
        // shareAddresses has done their work.
        "loop-reduce", "canon-freeze", "consthoist",
        // Kernels hold nothing for these to find.
        "mergeicmps", "expand-memcmp", "partially-inline-libcalls",
        "interleaved-access", "shrink-wrap", "x86-domain-reassignment"};
    const PassInfo *known = Pass::lookupPassInfo(pass->getPassID());
    if (known && is_contained(isGpu ? ArrayRef<StringLiteral>(omittedOnGpu)
                                    : ArrayRef<StringLiteral>(omittedOnCpu),
                              known->getPassArgument()))
      delete pass;
    else
      PassManager::add(pass);
  }

private:
  bool isGpu;
};
} // namespace

static bool isSpirv(const halocline::Target &target) {
  return target.device == halocline::Target::Device::OpenCl;
}

static std::string emit(llvm::Module &module, const halocline::Target &target,
                        TargetMachine &machine, CodeGenFileType type) {
  if (isSpirv(target))
    resetSpirvTarget();
  SmallString<0> code;
  raw_svector_ostream stream(code);
  BackEnd passes(target.isGpu());
  passes.add(new TargetLibraryInfoWrapperPass(noLibraries(machine)));
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return code.str().str();
}

/// Without a handler LLVM prints its errors and exits.
static void collectError(const DiagnosticInfo *diagnostic, void *errors) {
  if (diagnostic->getSeverity() != DS_Error)
    return;
  raw_string_ostream stream(*static_cast<std::string *>(errors));
  DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
  stream << '\n';
}

CodeGenerator::CodeGenerator(const halocline::Target &target)
    : target(target), machine(createMachine(target)) {}

CodeGenerator::~CodeGenerator() = default;

Expected<std::string> CodeGenerator::generate(mlir::Operation *kernels,
                                              CodeForm form) {
  LLVMContext context;
  context.setDiscardValueNames(form == CodeForm::Object);
  std::unique_ptr<llvm::Module> translated =
      mlir::translateModuleToLLVMIR(kernels, context, "halocline");
  if (!translated)
    return createStringError(
        "internal compiler error: the kernels have no translation to LLVM IR");
  llvm::Module &module = *translated;
  std::string errors;
  context.setDiagnosticHandlerCallBack(collectError, &errors);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  const Architecture *cpu = target.architecture;
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    if (cpu)
      function.addFnAttr("tune-cpu", target.processor == cpu->name()
                                         ? cpu->baseline()
                                         : StringRef(target.processor));
  }
  optimise(module, *machine, flavourOf(target).optimisations);
  for (Function &function : module)
    if (cpu && !function.isDeclaration())
      shareAddresses(function);
  if (cpu)
    cpu->finish(module, target);

  std::string code;
  raw_string_ostream stream(code);
  if (form == CodeForm::LLVM)
    stream << module;
  else if (form == CodeForm::Object && isSpirv(target))
    WriteBitcodeToFile(module, stream);
  else
    code = emit(module, target, *machine,
                form == CodeForm::Object && !target.isGpu()
                    ? CodeGenFileType::ObjectFile
                    : CodeGenFileType::AssemblyFile);
  if (!errors.empty())
    return createStringError("internal compiler error: " + errors);
  return code;
}

Expected<std::string> CodeGenerator::assemble(llvm::Module &module) {
  std::string errors;
  module.getContext().setDiagnosticHandlerCallBack(collectError, &errors);
  std::string code =
      emit(module, target, *machine, CodeGenFileType::ObjectFile);
  module.getContext().setDiagnosticHandlerCallBack(nullptr);
  if (!errors.empty())
    return createStringError("internal compiler error: " + errors);
  return code;
}

/// An object file, for any CPU of `architecture`, of what `build` makes.
static std::string emitPlainObject(const Architecture &architecture,
                                   function_ref<void(llvm::Module &)> build) {
  auto target = cantFail(halocline::Target::parse(architecture.name()));
  std::unique_ptr<TargetMachine> machine = createMachine(target);
  machine->setOptLevel(CodeGenOptLevel::None);
  LLVMContext context;
  llvm::Module object("halocline", context);
  object.setTargetTriple(machine->getTargetTriple());
  object.setDataLayout(machine->createDataLayout());
  build(object);
  return emit(object, target, *machine, CodeGenFileType::ObjectFile);
}

static void buildSequence(llvm::Module &object, StringRef symbol,
                          ArrayRef<SlotCall> calls) {
  IRBuilder<> builder(object.getContext());
  Type *slot = builder.getInt64Ty();
  auto *type = FunctionType::get(builder.getVoidTy(), builder.getPtrTy(),
                                 /*isVarArg=*/false);
  Function *kernel =
      Function::Create(type, GlobalValue::ExternalLinkage, symbol, object);
  kernel->setDoesNotThrow();
  builder.SetInsertPoint(BasicBlock::Create(object.getContext(), "", kernel));
  size_t most = 1;
  for (const SlotCall &call : calls)
    most = std::max(most, call.slots.size());
  Value *passed = builder.CreateAlloca(slot, builder.getInt64(most));
  for (const SlotCall &call : calls) {
    for (auto [to, from] : enumerate(call.slots))
      builder.CreateStore(
          builder.CreateLoad(
              slot, builder.CreateConstGEP1_64(slot, kernel->getArg(0), from)),
          builder.CreateConstGEP1_64(slot, passed, to));
    FunctionCallee callee = object.getOrInsertFunction(call.symbol, type);
    // Another module's kernel of that symbol may be for another processor.
    cast<Function>(callee.getCallee())
        ->setVisibility(GlobalValue::ProtectedVisibility);
    builder.CreateCall(callee, passed);
  }
  builder.CreateRetVoid();
}

std::string halocline::generateSequences(const Sequences &sequences,
                                         const Architecture &architecture) {
  return emitPlainObject(architecture, [&](llvm::Module &object) {
    for (const auto &[symbol, calls] : sequences)
      buildSequence(object, symbol, calls);
  });
}

static void buildEmbedding(llvm::Module &object, StringRef symbol,
                           StringRef module) {
  LLVMContext &context = object.getContext();
  Constant *contents =
      ConstantDataArray::getString(context, module, /*AddNull=*/false);
  auto *bytes =
      new GlobalVariable(object, contents->getType(), /*isConstant=*/true,
                         GlobalValue::PrivateLinkage, contents);
  Constant *embedded = ConstantStruct::getAnon(
      {bytes, ConstantInt::get(Type::getInt64Ty(context), module.size()),
       Constant::getNullValue(bytes->getType())});
  auto *state =
      new GlobalVariable(object, embedded->getType(), /*isConstant=*/false,
                         GlobalValue::PrivateLinkage, embedded);
  // Fortran can declare a function that C defines, but not a variable.
  Function *getter =
      Function::Create(FunctionType::get(state->getType(), /*isVarArg=*/false),
                       GlobalValue::ExternalLinkage, symbol, object);
  ReturnInst::Create(context, state, BasicBlock::Create(context, "", getter));
}

std::string halocline::embedInObject(StringRef symbol, StringRef module,
                                     const Architecture &architecture) {
  return emitPlainObject(architecture, [&](llvm::Module &object) {
    buildEmbedding(object, symbol, module);
  });
}
