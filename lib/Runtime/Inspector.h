// Carries out the steps by which a run watches itself.

#ifndef HALOCLINE_RUNTIME_INSPECTOR_H
#define HALOCLINE_RUNTIME_INSPECTOR_H

#include "Runtime/Executor.h"
#include "Runtime/Mpi/Communicator.h"

#include <optional>

namespace halocline {

/// Each step waits for the device.
class Inspector {
public:
  Inspector(const Frame &frame, Executor &executor)
      : frame(frame), executor(executor) {}

  void startRun();
  /// These two are false if the run must end. With `ranks`, they are
  /// collective, and all get the same answer.
  bool inspect(const Inspect &step, const mpi::Communicator *ranks);
  bool check(const Fail &step, const mpi::Communicator *ranks);
  void warn(const Warn &step);

  bool hasFault() const { return kind.has_value(); }
  /// Tells of the loops round a fault, from the innermost outwards.
  void notePass(int64_t pass);
  /// Throws the fault of this run, if it has one.
  void throwAnyFault() const;

  /// One a line.
  std::string warnings;

private:
  struct Finding {
    bool exists = false;
    Quad index = {};
    double value = 0;
  };
  Finding search(const Buffer &buffer);
  template <typename T>
  T fetch(BufferId id);
  /// `choose` gets the bits of each value, and gives those to print.
  template <typename Choose>
  std::string spell(const Notice &notice, Choose choose);

  const Frame &frame;
  Executor &executor;
  /// A GPU's field is searched in a copy.
  std::vector<char> copy;
  std::vector<const Warn *> given;
  std::string fault;
  std::optional<Fault> kind;
  std::vector<int64_t> passes;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_INSPECTOR_H
