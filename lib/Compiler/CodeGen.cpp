// Translates kernels to LLVM IR, optimises them and runs LLVM's back end.
#include "Compiler/CodeGen.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/OptBisect.h"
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
    "function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
    "loop-mssa(loop-rotate,licm),early-cse,simplifycfg)";

static std::unique_ptr<TargetMachine>
createMachine(const halocline::Target &target) {
  static std::once_flag registered;
  std::call_once(registered, [] {
    LLVMInitializeNVPTXTargetInfo();
    LLVMInitializeNVPTXTarget();
    LLVMInitializeNVPTXTargetMC();
    LLVMInitializeNVPTXAsmPrinter();
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
  });
  Triple triple(target.isGpu() ? "nvptx64-nvidia-cuda"
                               : "x86_64-unknown-linux-gnu");
  SmallVector<std::string> features;
  for (const std::string &feature : target.features)
    features.push_back("+" + feature);
  TargetOptions options;
  // Only an operation's own flags may allow contraction.
  options.AllowFPOpFusion = FPOpFusion::Strict;
  std::string unused;
  return std::unique_ptr<TargetMachine>(
      TargetRegistry::lookupTarget(triple, unused)
          ->createTargetMachine(triple,
                                target.isGpu() ? target.processor : "x86-64",
                                join(features, ","), options, Reloc::PIC_));
}

/// Kernels are linked to no library, so LLVM may introduce no call to one.
static TargetLibraryInfoImpl noLibraries(const TargetMachine &machine) {
  TargetLibraryInfoImpl libraries(machine.getTargetTriple());
  libraries.disableAllFunctions();
  return libraries;
}

static void optimise(llvm::Module &module, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  functions.registerPass(
      [&] { return TargetLibraryAnalysis(noLibraries(machine)); });
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, optimisations));
  passes.run(module, modules);
}

static std::string emit(llvm::Module &module, TargetMachine &machine,
                        CodeGenFileType type) {
  SmallString<0> code;
  raw_svector_ostream stream(code);
  legacy::PassManager passes;
  passes.add(new TargetLibraryInfoWrapperPass(noLibraries(machine)));
  machine.addPassesToEmitFile(passes, stream, nullptr, type);
  passes.run(module);
  return code.str().str();
}

namespace {
/// NVPTX's strength reduction takes cubic time on a chain of integer
/// operations, and the lowering already shares address arithmetic.
struct SkipStrengthReduction : OptPassGate {
  bool isEnabled() const override { return true; }
  bool shouldRunPass(StringRef pass, StringRef) const override {
    return pass != "slsr";
  }
};
} // namespace

/// Without a handler LLVM prints its errors and exits.
static void collectError(const DiagnosticInfo *diagnostic, void *errors) {
  if (diagnostic->getSeverity() != DS_Error)
    return;
  raw_string_ostream stream(*static_cast<std::string *>(errors));
  DiagnosticPrinterRawOStream printer(stream);
  diagnostic->print(printer);
  stream << '\n';
}

static Expected<std::string>
compile(llvm::Module &module, const halocline::Target &target, CodeForm form) {
  std::string errors;
  SkipStrengthReduction gate;
  module.getContext().setOptPassGate(gate);
  module.getContext().setDiagnosticHandlerCallBack(collectError, &errors);
  std::unique_ptr<TargetMachine> machine = createMachine(target);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    function.setDoesNotThrow();
    if (!target.isGpu())
      function.addFnAttr("tune-cpu", target.processor);
  }
  optimise(module, *machine);

  std::string code;
  if (form == CodeForm::LLVM)
    raw_string_ostream(code) << module;
  else
    code = emit(module, *machine,
                form == CodeForm::Object && !target.isGpu()
                    ? CodeGenFileType::ObjectFile
                    : CodeGenFileType::AssemblyFile);
  if (!errors.empty())
    return createStringError("internal compiler error: " + errors);
  return code;
}

Expected<std::string> halocline::generateCode(mlir::Operation *kernels,
                                              const Target &target,
                                              CodeForm form) {
  LLVMContext context;
  std::unique_ptr<llvm::Module> module =
      mlir::translateModuleToLLVMIR(kernels, context, "halocline");
  if (!module)
    return createStringError(
        "internal compiler error: the kernels have no translation to LLVM IR");
  return compile(*module, target, form);
}

std::string halocline::embedInObject(StringRef symbol, StringRef module) {
  std::unique_ptr<TargetMachine> machine =
      createMachine(cantFail(Target::parse("x86-64")));
  LLVMContext context;
  llvm::Module object("halocline", context);
  object.setTargetTriple(machine->getTargetTriple());
  object.setDataLayout(machine->createDataLayout());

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
  return emit(object, *machine, CodeGenFileType::ObjectFile);
}
