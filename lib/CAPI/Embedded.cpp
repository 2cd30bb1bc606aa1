// Modules that are linked into a program, and each thread's calls of them.

#include "CAPI/Handles.h"

#include <atomic>
#include <map>
#include <pthread.h>

using namespace halocline;
using namespace halocline::capi;

/// As `stencil-opt --emit=object` lays it out.
struct hc_embedded {
  const void *bytes;
  uint64_t size;
  /// Loaded on first use, and kept for as long as the process lives.
  std::atomic<hc_module *> module;
};

using OwnedCall = std::unique_ptr<hc_call, decltype(&hc_call_release)>;
using Calls =
    std::map<const hc_module *, std::map<std::string, OwnedCall, std::less<>>>;

/// A key's destructor, unlike a thread_local's, does not run while the process
/// exits, when the CUDA driver may be gone.
static Calls &callsOfThisThread() {
  static const pthread_key_t key = [] {
    pthread_key_t made;
    if (pthread_key_create(
            &made, [](void *calls) { delete static_cast<Calls *>(calls); }))
      throw std::bad_alloc();
    return made;
  }();
  if (void *calls = pthread_getspecific(key))
    return *static_cast<Calls *>(calls);
  auto calls = std::make_unique<Calls>();
  if (pthread_setspecific(key, calls.get()))
    throw std::bad_alloc();
  return *calls.release();
}

static hc_status findCall(hc_embedded &embedded, const char *entry,
                          hc_call *&call) {
  hc_module *module = embedded.module;
  if (!module) {
    hc_module *loaded = nullptr;
    if (hc_status status =
            hc_module_load_bytes(embedded.bytes, embedded.size, &loaded))
      return status;
    if (embedded.module.compare_exchange_strong(module, loaded))
      module = loaded;
    else
      hc_module_release(loaded);
  }
  auto &calls = callsOfThisThread()[module];
  auto known = calls.find(entry);
  if (known == calls.end()) {
    hc_call *made = nullptr;
    if (hc_status status = hc_call_create(module, entry, &made))
      return status;
    OwnedCall owned(made, hc_call_release);
    known = calls.emplace(entry, std::move(owned)).first;
  }
  call = known->second.get();
  return HC_OK;
}

hc_status hc_embedded_call(hc_embedded *embedded, const char *entry,
                           hc_call **call) {
  hc_status status = HC_OK;
  hc_status thrown = guarded([&] {
    status = findCall(*nonNull(embedded, "embedded"), nonNull(entry, "entry"),
                      *nonNull(call, "call"));
  });
  return thrown ? thrown : status;
}
