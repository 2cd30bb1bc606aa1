// A module made ready for calls, which any number of threads may share.

#ifndef HALOCLINE_RUNTIME_PROGRAM_H
#define HALOCLINE_RUNTIME_PROGRAM_H

#include "Runtime/Executor.h"

#include <memory>

namespace halocline {

/// A module's code on its kind of device. It is loaded when first needed.
class Code {
public:
  virtual ~Code() = default;
  /// Any thread may call this. The code and `frame` outlive the executor.
  virtual std::unique_ptr<Executor> createExecutor(const Frame &frame) = 0;
};

class Program {
public:
  /// `module` is valid.
  explicit Program(Module module);
  Program(const Program &) = delete;
  Program &operator=(const Program &) = delete;

  /// Throws if there is no such entry.
  const Plan &findPlan(std::string_view entry) const;

  const Module module;
  const std::unique_ptr<Code> code;

private:
  std::vector<Plan> plans;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_PROGRAM_H
