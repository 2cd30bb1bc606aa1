// Prints kernels, and takes each different text through the later stages.
#include "Compiler/Units.h"

#include "Compiler/Cache.h"
#include "Compiler/CodeGen.h"
#include "Compiler/Describe.h"
#include "Compiler/Diagnostics.h"
#include "Compiler/Dialects.h"
#include "Compiler/Isolation.h"
#include "Compiler/Pipeline.h"
#include "Module/Format.h"
#include "mlir/Parser/Parser.h"

#include <mutex>

using namespace mlir;
using namespace halocline;
using llvm::Expected;

static constexpr StringLiteral kNoName = "kernel";

Units::Units(ModuleOp kernels) {
  llvm::raw_string_ostream(opening)
      << "module attributes "
      << kernels->getParentOp()->getDiscardableAttrDictionary() << " {module @"
      << *kernels.getName() << " attributes "
      << kernels->getDiscardableAttrDictionary() << " {";
}

size_t Units::add(Operation *kernel) {
  StringAttr name = SymbolTable::getSymbolName(kernel);
  SymbolTable::setSymbolName(kernel, kNoName);
  std::string text = opening;
  llvm::raw_string_ostream stream(text);
  kernel->print(
      stream,
      OpPrintingFlags().printGenericOpForm().useLocalScope().assumeVerified());
  text += "}}";
  SymbolTable::setSymbolName(kernel, name);

  std::string symbol = "kernel_" + digest({text}).substr(0, 32);
  auto [place, isNew] = bySymbol.try_emplace(symbol, units.size());
  if (isNew) {
    units.push_back({std::move(text), name.str(), {}, ""});
    units.back().kernel.symbol = symbol;
  }
  return place->second;
}

namespace {
/// What one thread needs to compile units, and keeps from one to the next.
class Workshop {
public:
  explicit Workshop(const Options &options)
      : options(options), generator(options.target) {
    DialectRegistry dialects;
    registerDialects(dialects);
    context.appendDialectRegistry(dialects);
  }

  /// A module of the one kernel, with no entry, and code that is not linked.
  Expected<Module> compile(const Unit &unit) {
    ErrorCollector errors(context);
    OwningOpRef<ModuleOp> program = parseSourceString<ModuleOp>(
        unit.text, ParserConfig(&context, /*verifyAfterParse=*/false));
    if (!program)
      return errors.take();
    SymbolTable::setSymbolName(
        SymbolTable::lookupSymbolIn(findKernels(*program), kNoName),
        unit.kernel.symbol);
    if (failed(runStage(addLoopStage, *program, options)))
      return errors.take();
    FailureOr<Module> module = describeModule(*program, options.target);
    if (failed(module) || failed(runStage(addTargetStage, *program, options)) ||
        failed(runStage(addLLVMStage, *program, options)))
      return errors.take();
    if (llvm::Error error =
            generator.generate(findKernels(*program), CodeForm::Object)
                .moveInto(module->code))
      return std::move(error);
    return std::move(*module);
  }

private:
  const Options &options;
  MLIRContext context{MLIRContext::Threading::DISABLED};
  CodeGenerator generator;
};

/// Lends each thread a workshop. One that meets a fatal error never returns.
class Workshops {
public:
  explicit Workshops(const Options &options) : options(options) {}

  Expected<Module> compile(const Unit &unit) {
    std::unique_lock lock(mutex);
    std::unique_ptr<Workshop> workshop =
        idle.empty() ? nullptr : idle.pop_back_val();
    lock.unlock();
    if (!workshop)
      workshop = std::make_unique<Workshop>(options);
    Expected<Module> module = workshop->compile(unit);
    lock.lock();
    idle.push_back(std::move(workshop));
    return module;
  }

private:
  const Options &options;
  std::mutex mutex;
  SmallVector<std::unique_ptr<Workshop>> idle;
};
} // namespace

static void takeResult(Unit &unit, Module module) {
  unit.kernel = std::move(module.kernels.front());
  unit.code = std::move(module.code);
}

llvm::Error Units::compile(const Options &options, bool mayCache) {
  std::string settings = options.fingerprint();
  auto entryOf = [&](const Unit &unit) {
    return CacheEntry({unit.kernel.symbol, settings}, "kernels");
  };
  SmallVector<Unit *> missing;
  for (Unit &unit : units) {
    if (std::optional<std::string> kept =
            mayCache ? entryOf(unit).read() : std::nullopt)
      takeResult(unit, readModule(*kept));
    else
      missing.push_back(&unit);
  }
  // The longest go first, so that the threads end together.
  llvm::sort(missing, [](const Unit *a, const Unit *b) {
    return a->text.size() > b->text.size();
  });
  Workshops workshops(options);
  return forEachIsolated(missing.size(), [&](size_t index) -> llvm::Error {
    Unit &unit = *missing[index];
    Expected<Module> module = workshops.compile(unit);
    if (!module)
      return module.takeError();
    if (mayCache)
      entryOf(unit).write(writeModule(*module));
    takeResult(unit, std::move(*module));
    return llvm::Error::success();
  });
}
