// Runs sample modules through the C interface, on the CPU or the emulator.

#ifndef HALOCLINE_TEST_SUPPORT_HARNESS_H
#define HALOCLINE_TEST_SUPPORT_HARNESS_H

#include "Module/Format.h"
#include "Support/Samples.h"
#include "halocline.h"

#include <gtest/gtest.h>

#include <memory>

namespace halocline::test {

using Values = std::vector<uint64_t>;
using Target = Module::Target;

::testing::AssertionResult succeeds(hc_status status);
/// Whether a function gave `expected`, with `words` in the message.
::testing::AssertionResult fails(hc_status status, hc_status expected,
                                 const std::string &words);
inline ::testing::AssertionResult refused(hc_status status,
                                          const std::string &words) {
  return fails(status, HC_ERROR_ARGUMENT, words);
}

/// A packed int64 array on the host, x fastest.
hc_array describe(void *data, Shape shape);

/// A packed int64 array that starts with varied values.
class Grid {
public:
  Grid(Target target, Shape shape, uint64_t seed = 1);
  Values values() const;

  hc_array array;

private:
  std::unique_ptr<hc_memory, void (*)(hc_memory *)> memory{nullptr,
                                                           hc_memory_release};
};

/// A call of the sample's entry. It converts to the handle.
class Bound {
public:
  explicit Bound(const Sample &sample);
  operator hc_call *() const { return call.get(); }

  /// Binds all the arguments in order and runs, up to the first failure.
  template <typename... Ts>
  hc_status run(const Ts &...arguments) {
    hc_status status = HC_OK;
    int32_t index = 0;
    ((status = status ? status : set(index++, arguments)), ...);
    return status ? status : hc_call_run(*this);
  }
  uint64_t result(int32_t index) const;

private:
  hc_status set(int32_t index, const hc_array &array) {
    return hc_call_set_array(*this, index, &array);
  }
  hc_status set(int32_t index, const Grid &grid) {
    return set(index, grid.array);
  }
  hc_status set(int32_t index, int64_t value) {
    return hc_call_set_int(*this, index, value);
  }

  std::unique_ptr<hc_call, void (*)(hc_call *)> call{nullptr, hc_call_release};
};

/// What the sample `leapfrog` does to its arrays.
void stepLeapfrog(Values &a, Values &b, int64_t steps);

} // namespace halocline::test

#endif // HALOCLINE_TEST_SUPPORT_HARNESS_H
