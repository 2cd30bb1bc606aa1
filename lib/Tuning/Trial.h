// Times other programs against one, on copies of a call's arguments.

#ifndef HALOCLINE_TUNING_TRIAL_H
#define HALOCLINE_TUNING_TRIAL_H

#include "Tuning/Copies.h"

namespace halocline::tuning {

/// The least seconds that two programs took while they took turns.
struct Times {
  double incumbent = 0, challenger = 0;
};

class Trial {
public:
  Trial(Call &call, std::shared_ptr<const Program> first);

  /// Later challengers are timed against this program.
  void setIncumbent(std::shared_ptr<const Program> program);
  Times timeWhole(std::shared_ptr<const Program> challenger);
  /// By kernel. The challenger must have the incumbent's plan.
  std::vector<Times> timeKernels(std::shared_ptr<const Program> challenger);

private:
  std::unique_ptr<Call> prepare(std::shared_ptr<const Program> program);
  std::vector<Times> takeTurns(std::shared_ptr<const Program> challenger,
                               size_t kernels);

  Call &call;
  Copies copies;
  Probe probe;
  std::unique_ptr<Call> incumbent;
};

} // namespace halocline::tuning

#endif // HALOCLINE_TUNING_TRIAL_H
