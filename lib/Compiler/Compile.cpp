// Takes a program through the stages that its output needs.
#include "Compiler/Compile.h"

#include "Compiler/Architectures.h"
#include "Compiler/Cache.h"
#include "Compiler/CodeGen.h"
#include "Compiler/Diagnostics.h"
#include "Compiler/Emit/Emit.h"
#include "Compiler/Isolation.h"
#include "Compiler/KernelCode.h"
#include "Compiler/Parser.h"
#include "Compiler/Pipeline.h"
#include "Module/Format.h"
#include "dialect/Export.h"
#include "dialect/Queries.h"
#include "dialect/Stencil.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace halocline;
using llvm::Expected;

static Naming readNaming(ModuleOp program) {
  Naming naming;
  if (auto name = program->getAttrOfType<StringAttr>(stencil::kLibraryAttr))
    naming.library = name.str();
  for (auto plan : program.getOps<func::FuncOp>())
    if (auto name = plan->getAttrOfType<StringAttr>(stencil::kGenericAttr))
      naming.generics[stencil::entryNameOf(plan)] = name.str();
  return naming;
}

/// The forms that hold no module's code, from a scheduled program.
static Expected<std::string> describe(ModuleOp program, const Options &options,
                                      Form form, ErrorCollector &errors,
                                      std::string *warnings) {
  Expected<Module> module = lowerAndDescribe(program, options, errors);
  if (!module)
    return module.takeError();
  if (form == Form::Report)
    return writeReport(*module);
  if (form == Form::Header)
    return writeHeader(*module, readNaming(program));
  if (form == Form::Fortran)
    return writeFortran(*module, readNaming(program), warnings);
  return generateWhole(program, options,
                       form == Form::LLVM ? CodeForm::LLVM : CodeForm::Assembly,
                       errors);
}

static Expected<std::string> translate(const Source &source,
                                       const Options &options, Form form,
                                       bool mayCache) {
  // A pool of threads would not survive a fork of the host.
  MLIRContext context(MLIRContext::Threading::DISABLED);
  ErrorCollector errors(context, source.warnings);
  OwningOpRef<ModuleOp> program = parse(source, context);
  if (!program || failed(runStage(addScheduleStage, *program, options)))
    return errors.take();
  bool isCode = form == Form::Ptx || form == Form::Spirv;
  if (!isCode && form != Form::Module && form != Form::Object)
    return describe(*program, options, form, errors, source.warnings);

  Naming naming = readNaming(*program);
  Expected<Module> module = generateModule(*program, options, mayCache, errors);
  if (!module)
    return module.takeError();
  if (isCode)
    return std::move(module->code);
  std::string saved = writeModule(*module);
  if (form == Form::Module)
    return saved;
  const Architecture *cpu = options.target.architecture;
  return embedInObject(embeddedSymbol(*module, naming), saved,
                       cpu ? *cpu : hostArchitecture());
}

static Expected<std::string> translateIsolated(const Source &source,
                                               const Options &options,
                                               Form form, bool mayCache) {
  const Target &target = options.target;
  if (form == Form::Ptx && target.device != Target::Device::Cuda)
    return llvm::createStringError(
        "PTX needs a GPU's target, such as sm_90, and '" + target.processor +
        (target.isGpu() ? "' is for OpenCL" : "' is a CPU"));
  if (form == Form::Spirv && target.device != Target::Device::OpenCl)
    return llvm::createStringError("SPIR-V needs the target spirv, not '" +
                                   target.name() + "'");
  // MLIR and LLVM recurse along chains of attributes and of values, and a chain
  // is no longer than its text.
  size_t stackMiB = std::min<size_t>(64 + source.text.size() / 2048, 4096);
  std::string output;
  if (llvm::Error error = runIsolated(stackMiB << 20, [&] {
        return translate(source, options, form, mayCache).moveInto(output);
      }))
    return std::move(error);
  return output;
}

Expected<std::string> halocline::compile(const Source &source,
                                         const Options &options, Form form) {
  return translateIsolated(source, options, form, /*mayCache=*/false);
}

Expected<std::string> halocline::compileCached(const Source &source,
                                               const Options &options,
                                               Form form) {
  CacheEntry entry(
      {source.text, source.name, llvm::utostr(source.maySchedule),
       source.tuning, source.tuning.empty() ? "" : source.tunedFunction,
       options.fingerprint(), llvm::itostr(static_cast<int>(form))});
  if (std::optional<std::string> kept = entry.read())
    return std::move(*kept);
  std::string warnings;
  Source watched = source;
  watched.warnings = &warnings;
  Expected<std::string> output = translateIsolated(watched, options, form,
                                                   /*mayCache=*/true);
  if (source.warnings)
    *source.warnings += warnings;
  if (output && warnings.empty())
    entry.write(*output);
  return output;
}
