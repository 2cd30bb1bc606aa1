// What the two halves of the C interface share: statuses and module handles.

#ifndef HALOCLINE_CAPI_HANDLES_H
#define HALOCLINE_CAPI_HANDLES_H

#include "CAPI/halocline.h"
#include "Module/Error.h"
#include "Module/Module.h"

#include <algorithm>
#include <cstring>
#include <memory>

namespace halocline {
class Program;
class Tuner;
namespace mpi {
class Decomposition;
} // namespace mpi
} // namespace halocline

struct hc_module {
  std::shared_ptr<const halocline::Program> program;
  /// Null unless its calls are to be tuned.
  std::shared_ptr<halocline::Tuner> tuner = nullptr;
};

struct hc_decomposition {
  std::shared_ptr<const halocline::mpi::Decomposition> shared;
};

namespace halocline::capi {

/// Makes the exception in flight the thread's last error.
hc_status reportException() noexcept;

/// Runs `body`, and turns what it throws into a status.
template <typename Body>
hc_status guarded(Body &&body) noexcept {
  try {
    body();
    return HC_OK;
  } catch (...) {
    return reportException();
  }
}

/// Refuses a null pointer by the name that halocline.h gives it.
template <typename T>
T *nonNull(T *pointer, const char *name) {
  if (!pointer)
    fail(Fault::Argument, {"'", name, "' is a null pointer"});
  return pointer;
}

/// Refuses a struct that is smaller than its first version, or that sets
/// members which this version does not know.
void checkStructSize(const void *given, size_t first, size_t known,
                     const char *type);

/// Copies a caller's struct, with zeros for the members that it lacks.
/// `firstSize` is the struct's size in the version that introduced it.
template <typename T>
T readStruct(const T *given, const char *type, size_t firstSize = sizeof(T)) {
  checkStructSize(given, firstSize, sizeof(T), type);
  T copy = {};
  std::memcpy(&copy, given, std::min(given->struct_size, sizeof(T)));
  return copy;
}

/// Validates `module`. Its code is loaded only when a call needs it.
hc_module *createHandle(Module module);

} // namespace halocline::capi

#endif // HALOCLINE_CAPI_HANDLES_H
