// Looks entry points up, and reports their failures.

#include "Driver/Entries.h"

#include <unistd.h>

namespace halocline::emulator {

// Neither is ever destroyed: a host may still call while it exits.
Driver &driver() {
  static Driver &instance = *new Driver;
  return instance;
}

std::mutex &driverLock() {
  static std::mutex &lock = *new std::mutex;
  return lock;
}

/// What the calling thread's last failed call returned, and why.
static thread_local std::pair<int, std::string> lastResult;

static void applyInjections(Driver &state, std::string_view name) {
  auto &all = state.injections;
  for (auto injection = all.begin(); injection != all.end(); ++injection) {
    if ((injection->entry == name || injection->entry == "*") &&
        injection->skip-- == 0) {
      Status status = injection->status;
      all.erase(injection);
      fail(status, "an injected failure");
    }
  }
}

int enter(std::string_view name, void (*body)(void *), void *closure) {
  // Checked before the lock, which a forked child may inherit locked.
  static const pid_t owner = getpid();
  if (getpid() != owner) {
    lastResult = {static_cast<int>(Status::NotInitialized),
                  "CUDA does not survive a fork"};
    return lastResult.first;
  }
  std::lock_guard guard(driverLock());
  Driver &state = driver();
  auto counter = state.calls.find(name);
  if (counter == state.calls.end())
    counter = state.calls.emplace(name, 0).first;
  ++counter->second;
  try {
    applyInjections(state, name);
    if (!state.initialized && name != "cuInit")
      fail(Status::NotInitialized, "cuInit has not been called");
    body(closure);
    return 0;
  } catch (const Failure &failure) {
    lastResult = {static_cast<int>(failure.status), failure.what()};
  } catch (const std::bad_alloc &) {
    lastResult = {static_cast<int>(Status::OutOfMemory), "out of host memory"};
  }
  state.lastFailure = concat(name, ": ", lastResult.second);
  return lastResult.first;
}

static int getErrorName(int status, const char **name) {
  static constexpr std::pair<int, const char *> names[] = {
      {0, "CUDA_SUCCESS"},
      {1, "CUDA_ERROR_INVALID_VALUE"},
      {2, "CUDA_ERROR_OUT_OF_MEMORY"},
      {3, "CUDA_ERROR_NOT_INITIALIZED"},
      {4, "CUDA_ERROR_DEINITIALIZED"},
      {34, "CUDA_ERROR_STUB_LIBRARY"},
      {100, "CUDA_ERROR_NO_DEVICE"},
      {101, "CUDA_ERROR_INVALID_DEVICE"},
      {201, "CUDA_ERROR_INVALID_CONTEXT"},
      {218, "CUDA_ERROR_INVALID_PTX"},
      {222, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"},
      {400, "CUDA_ERROR_INVALID_HANDLE"},
      {401, "CUDA_ERROR_ILLEGAL_STATE"},
      {500, "CUDA_ERROR_NOT_FOUND"},
      {700, "CUDA_ERROR_ILLEGAL_ADDRESS"},
      {701, "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
      {709, "CUDA_ERROR_CONTEXT_IS_DESTROYED"},
      {715, "CUDA_ERROR_ILLEGAL_INSTRUCTION"},
      {716, "CUDA_ERROR_MISALIGNED_ADDRESS"},
      {719, "CUDA_ERROR_LAUNCH_FAILED"},
      {801, "CUDA_ERROR_NOT_SUPPORTED"},
      {900, "CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED"},
      {901, "CUDA_ERROR_STREAM_CAPTURE_INVALIDATED"},
      {902, "CUDA_ERROR_STREAM_CAPTURE_MERGE"},
      {903, "CUDA_ERROR_STREAM_CAPTURE_UNMATCHED"},
      {904, "CUDA_ERROR_STREAM_CAPTURE_UNJOINED"},
      {905, "CUDA_ERROR_STREAM_CAPTURE_ISOLATION"},
      {906, "CUDA_ERROR_STREAM_CAPTURE_IMPLICIT"},
      {908, "CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD"},
      {999, "CUDA_ERROR_UNKNOWN"}};
  *name = nullptr;
  for (auto [known, text] : names)
    if (known == status)
      *name = text;
  return *name ? 0 : static_cast<int>(Status::InvalidValue);
}

/// Gives the particular cause, so that it reaches the runtime's own message.
static int getErrorString(int status, const char **text) {
  if (status == 0 || status != lastResult.first)
    return getErrorName(status, text);
  *text = lastResult.second.c_str();
  return 0;
}

static const EntryTable &entries() {
  static const EntryTable &table = *[] {
    auto *made = new EntryTable;
    made->addresses["cuGetErrorName"] = reinterpret_cast<void *>(getErrorName);
    made->addresses["cuGetErrorString"] =
        reinterpret_cast<void *>(getErrorString);
    addContextEntries(*made);
    addMemoryEntries(*made);
    addModuleEntries(*made);
    addStreamEntries(*made);
    return made;
  }();
  return table;
}

} // namespace halocline::emulator

/// The only Driver API symbol that is exported, since the plain names of the
/// others mean older signatures in NVIDIA's library. As there, a name that is
/// not found gives success and a null pointer.
extern "C" [[gnu::visibility("default")]] int
cuGetProcAddress_v2(const char *name, void **address, int version,
                    std::uint64_t flags, int *outcome) {
  using namespace halocline::emulator;
  constexpr std::uint64_t legacyStreamFlag = 1;
  if (!name || !address || version != 12000 || flags > legacyStreamFlag)
    return static_cast<int>(Status::InvalidValue);
  auto found = entries().addresses.find(name);
  *address = found == entries().addresses.end() ? nullptr : found->second;
  if (outcome)
    *outcome = *address == nullptr;
  return 0;
}
