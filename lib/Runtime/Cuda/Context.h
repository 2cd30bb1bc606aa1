// Chooses and enters CUDA contexts, and owns the objects that live in them.

#ifndef HALOCLINE_RUNTIME_CUDA_CONTEXT_H
#define HALOCLINE_RUNTIME_CUDA_CONTEXT_H

#include "Runtime/Array.h"
#include "Runtime/Cuda/Driver.h"

#include <optional>
#include <utility>

namespace halocline::cuda {

/// The host may destroy a context and get its address again, but never its id.
struct Context {
  CUcontext handle = nullptr;
  unsigned long long id = 0;
};

/// Makes a context current on this thread for as long as it lives.
class ContextScope {
public:
  /// Takes the context of `stream`, unless that is a default stream; else the
  /// current one; else the primary context of `ordinal`, of the device that
  /// owns `pointer`, or of device 0. An `ordinal` other than kNone is binding.
  ContextScope(int ordinal, CUstream stream, uintptr_t pointer = 0);
  ContextScope(const ContextScope &) = delete;
  ~ContextScope();

  Context context;
  CUdevice device = 0;
};

/// Makes `context` current, unless it is gone and has taken its objects along.
bool pushIfAlive(const Context &context) noexcept;
void popContext() noexcept;

void destroy(CUdeviceptr memory) noexcept;
void destroy(void *pinnedMemory) noexcept;
void destroy(CUmodule module) noexcept;
void destroy(CUevent event) noexcept;
void destroy(CUgraph graph) noexcept;
void destroy(CUgraphExec graph) noexcept;

/// Destroys a driver object in its own context, from any thread.
template <typename Handle>
class Owned {
public:
  Owned() = default;
  Owned(Handle handle, Context context) : handle(handle), context(context) {}
  Owned(Owned &&other) noexcept { *this = std::move(other); }
  Owned &operator=(Owned &&other) noexcept {
    std::swap(handle, other.handle);
    std::swap(context, other.context);
    return *this;
  }
  ~Owned() {
    if (handle && pushIfAlive(context)) {
      destroy(handle);
      popContext();
    }
  }

  Handle get() const { return handle; }

private:
  Handle handle = {};
  Context context;
};

/// These need `context` to be current.
Owned<CUdeviceptr> allocate(const Context &context, size_t bytes);
Owned<CUevent> createEvent(const Context &context);

/// As 90 for sm_90.
int computeCapability(CUdevice device);
/// Throws unless there is such a device.
CUdevice deviceAt(int ordinal);

/// The ordinal of the device that owns `pointer`, if one does.
std::optional<int> findOwner(uintptr_t pointer);
/// What keeps `array` from lying within one CUDA allocation, as the end of a
/// sentence about it, or null.
const char *findDeviceDefect(const Array &array);

} // namespace halocline::cuda

#endif // HALOCLINE_RUNTIME_CUDA_CONTEXT_H
