// The share of a grid that this MPI rank owns.

#ifndef HALOCLINE_PYTHON_DECOMPOSITION_H
#define HALOCLINE_PYTHON_DECOMPOSITION_H

#include "Status.h"

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <utility>

namespace halocline::python {

class Decomposition {
public:
  Decomposition(int64_t communicator, const std::array<int64_t, 2> &low,
                const std::array<int64_t, 2> &high,
                const std::optional<std::array<int64_t, 2>> &holesIn) {
    hc_decomposition *made = nullptr;
    check(withoutGil([&] {
      if (holesIn)
        return hc_decomposition_create_with_holes(
            communicator, low.data(), high.data(), holesIn->data(), &made);
      return hc_decomposition_create(communicator, low.data(), high.data(),
                                     &made);
    }));
    handle.reset(made);
  }

  const hc_decomposition *get() const { return handle.get(); }

  /// Follows a call that has failed. If it did so before its run, the other
  /// ranks are still waiting in theirs, and get this error.
  void refuse(bool isCompileError, const std::string &message) {
    if (std::exchange(hasJoined, false))
      return;
    withoutGil([&] {
      return hc_decomposition_refuse(
          get(), isCompileError ? HC_ERROR_COMPILE : HC_ERROR_ARGUMENT,
          message.c_str());
    });
  }

  /// The call under way has reached its run, so no rank waits for this one.
  bool hasJoined = false;

private:
  std::unique_ptr<hc_decomposition, void (*)(hc_decomposition *)> handle = {
      nullptr, hc_decomposition_release};
};

} // namespace halocline::python

#endif // HALOCLINE_PYTHON_DECOMPOSITION_H
