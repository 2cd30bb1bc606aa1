// What the runtime offers to, and asks of, whoever tunes a program.

#ifndef HALOCLINE_RUNTIME_TUNER_H
#define HALOCLINE_RUNTIME_TUNER_H

#include "Runtime/Program.h"

namespace halocline {

class Call;

/// Makes a run a trial: its loops are cut short, it sends no messages, and it
/// is timed.
struct Probe {
  int64_t mostPasses = 1;
  /// If it has an entry for each of the module's kernels, every launch is
  /// waited for, and its time is added there.
  std::vector<double> kernelSeconds;
  double seconds = 0;
  bool wasCut = false;
};

class Tuner {
public:
  virtual ~Tuner() = default;
  /// The fastest program that does what the call's own does, or null if that
  /// cannot be measured now. The call's arguments have been checked, and are
  /// left as they are. Any thread may ask.
  virtual std::shared_ptr<const Program> choose(Call &call) = 0;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_TUNER_H
