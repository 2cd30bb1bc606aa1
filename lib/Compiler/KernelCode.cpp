// Generates the code of a program's kernels, each different one once.
//
// A kernel is printed without its name and its locations. That text is all that
// its compilation sees, so it also serves to find equal kernels, and as the key
// in the cache.
#include "Compiler/KernelCode.h"

#include "Compiler/Cache.h"
#include "Compiler/Describe.h"
#include "Compiler/Dialects.h"
#include "Compiler/Isolation.h"
#include "Compiler/Linker.h"
#include "Compiler/Pipeline.h"
#include "dialect/Stencil.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace halocline;
using llvm::Expected;

static constexpr StringLiteral kNoName = "kernel";

namespace {
/// One of the different kernels.
struct Unit {
  std::string text;
  /// What its code calls it, which follows from the text.
  std::string symbol;
  /// What the program calls the first kernel that has this text.
  std::string name;
  std::string code;
};
} // namespace

Expected<std::string> halocline::generateWhole(ModuleOp program,
                                               const Options &options,
                                               CodeForm form,
                                               ErrorCollector &errors) {
  if (failed(runStage(addTargetStage, program, options)) ||
      failed(runStage(addLLVMStage, program, options)))
    return errors.take();
  OwningOpRef<ModuleOp> nothing = ModuleOp::create(program.getLoc());
  Operation *kernels = findKernels(program);
  return generateCode(kernels ? kernels : *nothing, options.target, form);
}

static std::string printWithoutName(func::FuncOp kernel) {
  StringAttr name = kernel.getSymNameAttr();
  kernel.setSymName(kNoName);
  std::string text;
  llvm::raw_string_ostream stream(text);
  kernel->print(
      stream,
      OpPrintingFlags().printGenericOpForm().useLocalScope().assumeVerified());
  kernel.setSymNameAttr(name);
  return text;
}

/// A context is not shared between threads, so each unit has its own.
static Expected<std::string> compileUnit(const Unit &unit,
                                         const Options &options) {
  DialectRegistry dialects;
  registerDialects(dialects);
  MLIRContext context(dialects, MLIRContext::Threading::DISABLED);
  ErrorCollector errors(context);
  OwningOpRef<ModuleOp> program = parseSourceString<ModuleOp>(
      ("module { module @" + stencil::kKernelsModule + " {" + unit.text + "}}")
          .str(),
      ParserConfig(&context, /*verifyAfterParse=*/false));
  if (!program)
    return errors.take();
  SymbolTable::setSymbolName(
      SymbolTable::lookupSymbolIn(findKernels(*program), kNoName), unit.symbol);
  return generateWhole(*program, options, CodeForm::Object, errors);
}

static llvm::Error compileUnits(MutableArrayRef<Unit> units,
                                const Options &options, bool mayCache) {
  // The longest go first, so that the threads end together.
  SmallVector<Unit *> order(llvm::make_pointer_range(units));
  llvm::sort(order, [](const Unit *a, const Unit *b) {
    return a->text.size() > b->text.size();
  });
  std::string settings = options.fingerprint();
  return forEachIsolated(order.size(), [&](size_t index) -> llvm::Error {
    Unit &unit = *order[index];
    CacheEntry entry({unit.text, settings}, "kernels");
    if (std::optional<std::string> kept =
            mayCache ? entry.read() : std::nullopt) {
      unit.code = std::move(*kept);
      return llvm::Error::success();
    }
    if (llvm::Error error = compileUnit(unit, options).moveInto(unit.code))
      return error;
    if (mayCache)
      entry.write(unit.code);
    return llvm::Error::success();
  });
}

/// One header, then each kernel under the name that a profiler should show.
static std::string joinPtx(ArrayRef<Unit> units) {
  constexpr StringLiteral endOfHeader = ".address_size 64\n";
  std::string ptx;
  for (const Unit &unit : units) {
    auto [header, body] = StringRef(unit.code).split(endOfHeader);
    if (ptx.empty())
      ptx = (header + endOfHeader).str();
    ptx += llvm::join(llvm::split(body, unit.symbol), unit.name);
  }
  return ptx;
}

/// Null unless each kernel stands alone, as all do that the compiler makes.
static ModuleOp findSeparableKernels(ModuleOp program) {
  auto kernels = dyn_cast_if_present<ModuleOp>(findKernels(program));
  auto isKernel = [](Operation &op) {
    auto function = dyn_cast<func::FuncOp>(op);
    return function && function.isPublic();
  };
  return kernels && !kernels.getBody()->empty() &&
                 llvm::all_of(*kernels.getBody(), isKernel)
             ? kernels
             : nullptr;
}

static llvm::Error generateAsOne(ModuleOp program, Module &module,
                                 const Options &options,
                                 ErrorCollector &errors) {
  if (llvm::Error error =
          generateWhole(program, options, CodeForm::Object, errors)
              .moveInto(module.code))
    return error;
  return options.target.isGpu()
             ? llvm::Error::success()
             : linkSharedObject(module.code).moveInto(module.code);
}

llvm::Error halocline::generateByKernel(ModuleOp program, Module &module,
                                        const Options &options, bool mayCache,
                                        ErrorCollector &errors) {
  ModuleOp kernels = findSeparableKernels(program);
  if (!kernels)
    return generateAsOne(program, module, options, errors);

  std::vector<Unit> units;
  llvm::StringMap<size_t> bySymbol, byName;
  for (func::FuncOp kernel : kernels.getOps<func::FuncOp>()) {
    std::string text = printWithoutName(kernel);
    std::string symbol = "kernel_" + digest({text}).substr(0, 32);
    auto [place, isNew] = bySymbol.try_emplace(symbol, units.size());
    if (isNew)
      units.push_back({std::move(text), symbol, kernel.getName().str(), ""});
    byName[kernel.getName()] = place->second;
  }
  if (llvm::Error error = compileUnits(units, options, mayCache)) {
    // Only the program itself can name the user's line in a refusal.
    consumeError(std::move(error));
    return generateAsOne(program, module, options, errors);
  }

  bool isGpu = options.target.isGpu();
  for (Kernel &kernel : module.kernels) {
    const Unit &unit = units[byName.at(kernel.symbol)];
    kernel.symbol = isGpu ? unit.name : unit.symbol;
  }
  if (isGpu) {
    module.code = joinPtx(units);
    return llvm::Error::success();
  }
  return linkSharedObject(
             llvm::map_to_vector(
                 units, [](Unit &unit) { return std::move(unit.code); }))
      .moveInto(module.code);
}
