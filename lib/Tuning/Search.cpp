// First compares whole schedules. Then it compiles the best with each variant
// of configuration, times the kernels one by one, and puts the winners
// together.

#include "Tuning/Search.h"

#include "Module/Format.h"
#include "Tuning/Trial.h"
#include "dialect/Variants.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <fstream>
#include <set>

using namespace halocline;
using namespace halocline::tuning;

/// A challenger must take at most this share of the incumbent's time, so that
/// noise does not choose.
static constexpr double kClearGain = 0.97;
/// Biases for the cost model, under which it makes other schedules.
static constexpr const char *kSchedules[] = {
    "memory = 0.3", "memory = 3.0",    "stages = 0.3",
    "stages = 3.0", "registers = 0.5", "registers = 2.0"};

namespace {
class Search {
public:
  Search(Call &call, const Compiler &compile)
      : call(call), compile(compile), bestModule(compile("")) {
    if (const char *path = std::getenv("HALOCLINE_TUNE_LOG"))
      log.open(path, std::ios::app);
  }
  std::string run();

private:
  Trial &trial();
  const std::string *compileIfNew(const std::string &entries);
  void challenge(const std::string &entries, const std::string &module);
  std::vector<int64_t> chooseVariants();
  void note(const std::string &entries, const std::string &what, Times times);

  Call &call;
  const Compiler &compile;
  std::string best, bestModule;
  std::set<std::string> seen = {bestModule};
  std::optional<Trial> started;
  std::ofstream log;
};
} // namespace

static std::string withEntry(const std::string &entries,
                             const std::string &more) {
  return entries.empty() ? more : entries + ", " + more;
}

/// The kernel of each launch, in the plan's order.
static void listKernels(const std::vector<Step> &steps,
                        std::vector<int32_t> &kernels) {
  for (const Step &step : steps)
    if (const auto *launch = std::get_if<Launch>(&step.action))
      kernels.push_back(launch->kernel);
    else if (const auto *loop = std::get_if<Loop>(&step.action))
      listKernels(loop->body, kernels);
}

std::shared_ptr<const Program> tuning::programOf(const std::string &saved) {
  Module module = readModule(saved);
  validateModule(module);
  return std::make_shared<Program>(std::move(module));
}

/// A program that has no alternatives needs no copies of its arrays.
Trial &Search::trial() {
  return started ? *started : started.emplace(call, programOf(bestModule));
}

/// Null for a form that has been tried, or that passes a limit of the compiler.
const std::string *Search::compileIfNew(const std::string &entries) {
  try {
    auto [module, isNew] = seen.insert(compile(entries));
    return isNew ? &*module : nullptr;
  } catch (const Error &error) {
    if (error.fault != Fault::Compile)
      throw;
    return nullptr;
  }
}

void Search::note(const std::string &entries, const std::string &what,
                  Times times) {
  log << llvm::formatv("{0}\t{1}\t{2}\t{3:f1}\t{4:f1}\n",
                       call.plan().entry.name, entries, what,
                       1e6 * times.incumbent, 1e6 * times.challenger)
             .str()
      << std::flush;
}

void Search::challenge(const std::string &entries, const std::string &module) {
  std::shared_ptr<const Program> program = programOf(module);
  Times times = trial().timeWhole(program);
  note(entries, "all", times);
  if (times.challenger > kClearGain * times.incumbent)
    return;
  best = entries;
  bestModule = module;
  trial().setIncumbent(program);
}

/// For each launch of the best schedule, the variant that did best.
std::vector<int64_t> Search::chooseVariants() {
  std::shared_ptr<const Program> base = programOf(bestModule);
  size_t count = base->module.kernels.size();
  std::vector<int64_t> winners(count);
  std::vector<double> shares(count, kClearGain);
  int known = base->module.target == Device::Cpu ? stencil::kCpuVariants
                                                 : stencil::kGpuVariants;
  for (int64_t variant = 1; variant < known; ++variant) {
    std::string entries = withEntry(best, concat({"variant = ", variant}));
    const std::string *module = compileIfNew(entries);
    std::shared_ptr<const Program> program =
        module ? programOf(*module) : nullptr;
    if (!program || program->module.kernels.size() != count)
      continue;
    std::vector<Times> times = trial().timeKernels(program);
    for (size_t kernel = 0; kernel < count; ++kernel) {
      auto [incumbent, challenger] = times[kernel];
      if (incumbent == 0)
        continue;
      note(entries, concat({"kernel ", static_cast<int64_t>(kernel)}),
           times[kernel]);
      if (challenger < shares[kernel] * incumbent) {
        shares[kernel] = challenger / incumbent;
        winners[kernel] = variant;
      }
    }
  }
  std::vector<int32_t> kernels;
  listKernels(base->findPlan(call.plan().entry.name).entry.steps, kernels);
  std::vector<int64_t> variants;
  variants.reserve(kernels.size());
  for (int32_t kernel : kernels)
    variants.push_back(winners[kernel]);
  return variants;
}

std::string Search::run() {
  // Ranks tune alone, and must go on exchanging the same fields.
  if (!call.plan().entry.isSplit())
    for (const char *entries : kSchedules)
      if (const std::string *module = compileIfNew(entries))
        challenge(entries, *module);
  std::vector<int64_t> variants = chooseVariants();
  if (llvm::any_of(variants, [](int64_t variant) { return variant != 0; })) {
    std::string entries =
        withEntry(best, llvm::formatv("launches = array<i64: {0}>",
                                      llvm::iterator_range(variants)));
    challenge(entries, compile(entries));
  }
  return best;
}

std::string tuning::search(Call &call, const Compiler &compile) {
  return Search(call, compile).run();
}
