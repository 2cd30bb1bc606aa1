// A compiled function, ready to be called from any Python thread.

#ifndef HALOCLINE_PYTHON_PROGRAM_H
#define HALOCLINE_PYTHON_PROGRAM_H

#include "Arguments.h"

#include <memory>

namespace halocline::python {

/// Keeps DLPack tensors while a GPU may be working on them: their producer
/// knows nothing of that work, and would hand their memory out again.
class Loans {
public:
  Loans() = default;
  Loans(Loans &&) = default;
  Loans &operator=(Loans &&) = default;
  ~Loans();

  /// Takes the tensors of the next run. Waits for the last run if that had
  /// others.
  void renew(const Arguments &arguments);

private:
  std::vector<View> views;
};

class Program {
public:
  /// Compiles `text`, whose first function becomes the program.
  Program(const std::string &text, const std::string &target, bool tune);

  void save(const std::string &path) const;

  /// Runs without the GIL, and gives the results.
  py::tuple run(const Arguments &arguments);

private:
  struct Call {
    std::unique_ptr<hc_call, void (*)(hc_call *)> handle = {nullptr,
                                                            hc_call_release};
    Loans loans;
  };

  Call takeCall();
  void bind(hc_call *call, const Arguments &arguments) const;
  py::tuple getResults(const hc_call *call) const;

  std::unique_ptr<hc_module, void (*)(hc_module *)> module = {
      nullptr, hc_module_release};
  const char *entry = nullptr;
  int32_t device = HC_CPU;
  int32_t argumentCount = 0;
  std::vector<int32_t> resultTypes;
  /// Each has its own scratch. The GIL guards the list.
  std::vector<Call> idle;
};

} // namespace halocline::python

#endif // HALOCLINE_PYTHON_PROGRAM_H
