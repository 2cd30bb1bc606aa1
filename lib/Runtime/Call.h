// One entry with its arguments and scratch, run as often as the caller likes.

#ifndef HALOCLINE_RUNTIME_CALL_H
#define HALOCLINE_RUNTIME_CALL_H

#include "Runtime/Breaks.h"
#include "Runtime/Inspector.h"
#include "Runtime/Interrupt.h"
#include "Runtime/Mpi/TiledLoops.h"
#include "Runtime/Tapes.h"
#include "Runtime/Tuner.h"

namespace halocline {

class Call {
public:
  /// With a `tuner`, each run is that of the program which it chooses.
  Call(std::shared_ptr<const Program> program, std::string_view entry,
       std::shared_ptr<Tuner> tuner = nullptr);
  Call(const Call &) = delete;
  Call &operator=(const Call &) = delete;

  /// Makes every later run collective.
  void decompose(std::shared_ptr<const mpi::Decomposition> decomposition);

  /// Takes the arguments and settings of `model`, which has just checked them,
  /// but with `arrays` for its own. With a `probe`, runs are trials.
  void imitate(const Call &model, const std::vector<Array> &arrays,
               Probe *probe);
  const Plan &plan() const { return frame.plan; }
  /// For long work before the first step: throws if the host wants a stop.
  void stopIfInterrupted();

  /// Runs `setter`. On many ranks, what it throws is kept for the next run to
  /// throw on all of them.
  template <typename Setter>
  void set(Setter setter) {
    if (!exchanger)
      return setter(arguments);
    std::exception_ptr failure = mpi::attempt([&] { setter(arguments); });
    keptFailure = keptFailure ? keptFailure : failure;
  }

  /// Checks what has changed since the last run, then walks the plan.
  void run();
  /// For the interrupt callback: leaves the arrays as a run that stops would.
  void settle();

  /// `index` counts on from the arguments.
  double floatResult(int32_t index) const;
  int64_t integerResult(int32_t index) const;
  /// Those of the last run, one a line.
  const std::string &warnings() const {
    return tuned ? tuned->warnings() : inspector.warnings;
  }

private:
  void startRun();
  void endRun(bool isComplete) noexcept;
  /// These check the arguments, and then get ready.
  void getReadyAlone();
  void getReadyTogether();
  /// Does all that may refuse a call whose arguments fit one another.
  void getReady();
  void getTunedReady();
  /// Shapes the scratch and measures the tapes. Returns the former's bytes.
  int64_t measure();
  void reserve(int64_t bytes);
  void runSteps();
  void launchKernel(const Launch &launch, const Box &box);
  void runStepsTogether();
  /// These return false if the run must end early.
  bool runBlock(const Block &block);
  bool runLoop(const Block &body, int64_t count);
  bool watch(const Step &step);
  void testBreak(const Break &step, int depth);
  void undoSwaps();
  ElementType resultType(int32_t index) const;
  template <typename T>
  T result(int32_t index) const;

  std::shared_ptr<const Program> program;
  Frame frame;

public:
  Arguments arguments;
  CallOptions options;
  Interrupt interrupt;

private:
  std::unique_ptr<Executor> executor;
  std::unique_ptr<mpi::Exchanger> exchanger;
  std::unique_ptr<mpi::TiledLoops> tiledLoops;
  mpi::Minutes minutes;
  Breaks breaks;
  Tapes tapes;
  Inspector inspector;
  std::exception_ptr keptFailure;
  std::shared_ptr<Tuner> tuner;
  /// A call of each program that the tuner has chosen, and the last of them.
  /// None is dropped, since a graph of the host's may hold its scratch.
  std::map<const Program *, std::unique_ptr<Call>> choices;
  Call *tuned = nullptr;
  bool hasChosen = false;
  /// Set in a call that imitates another.
  const Call *model = nullptr;
  Probe *probe = nullptr;
  int64_t workspace = 0;
  /// By tape: the most passes that it may record.
  std::vector<int64_t> recorded;
  uintptr_t scratch = 0;
  /// A copy of the start of scratch, where the results lie.
  std::vector<char> results;
  /// The steps of this run so far, and those when the last batch was cut.
  int64_t steps = 0;
  int64_t submittedSteps = 0;
  bool hasResults = false;
  bool isRunning = false;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_CALL_H
