// Lets two programs take turns, until their least times can be trusted.

#include "Tuning/Trial.h"

#include <algorithm>
#include <cmath>

using namespace halocline;
using namespace halocline::tuning;

/// Loops get enough passes for a run to take this long, if they have as many.
static constexpr double kRunSeconds = 0.01;
/// Short programs take more turns, until they have had this long together.
static constexpr double kTurnsSeconds = 0.03;
static constexpr int kFewestTurns = 3, kMostTurns = 30;

Trial::Trial(Call &call, std::shared_ptr<const Program> first)
    : call(call), copies(call) {
  // An even count leaves most swapped fields in their own arrays.
  probe.mostPasses = 2;
  setIncumbent(std::move(first));
  for (incumbent->run(); probe.wasCut && probe.seconds < kRunSeconds;
       incumbent->run())
    probe.mostPasses *= 2;
}

/// The first run allocates scratch and loads code, so it is not timed.
std::unique_ptr<Call> Trial::prepare(std::shared_ptr<const Program> program) {
  auto made =
      std::make_unique<Call>(std::move(program), call.plan().entry.name);
  made->imitate(call, copies.arrays(), &probe);
  made->run();
  return made;
}

void Trial::setIncumbent(std::shared_ptr<const Program> program) {
  incumbent.reset();
  incumbent = prepare(std::move(program));
}

/// With no `kernels`, the one result is for the whole run.
std::vector<Times> Trial::takeTurns(std::shared_ptr<const Program> program,
                                    size_t kernels) {
  // Repeated steps could drive the numbers to where arithmetic is slower.
  copies.restore();
  std::unique_ptr<Call> challenger = prepare(std::move(program));
  std::vector<Times> least(std::max<size_t>(kernels, 1), {HUGE_VAL, HUGE_VAL});
  double spent = 0;
  auto time = [&](Call &runner, double Times::*side) {
    call.stopIfInterrupted();
    probe.kernelSeconds.assign(kernels, 0);
    runner.run();
    spent += probe.seconds;
    for (size_t n = 0; n < least.size(); ++n)
      least[n].*side = std::min(least[n].*side, kernels ? probe.kernelSeconds[n]
                                                        : probe.seconds);
    probe.kernelSeconds.clear();
  };
  for (int turn = 0;
       turn < kFewestTurns || (turn < kMostTurns && spent < kTurnsSeconds);
       ++turn) {
    time(*incumbent, &Times::incumbent);
    time(*challenger, &Times::challenger);
  }
  return least;
}

Times Trial::timeWhole(std::shared_ptr<const Program> challenger) {
  return takeTurns(std::move(challenger), 0).front();
}

std::vector<Times>
Trial::timeKernels(std::shared_ptr<const Program> challenger) {
  size_t kernels = challenger->module.kernels.size();
  return takeTurns(std::move(challenger), kernels);
}
