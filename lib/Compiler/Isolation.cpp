// Runs the compiler on a thread of its own and catches its fatal errors.
#include "Compiler/Isolation.h"

#include "llvm/ADT/Twine.h"
#include "llvm/Support/ErrorHandling.h"

#include <cfenv>
#include <mutex>
#include <pthread.h>
#include <stdexcept>
#include <sys/mman.h>

using namespace llvm;

namespace {
struct Job {
  function_ref<Error()> work;
  std::optional<Error> result;
};
} // namespace

static std::mutex turn;

[[gnu::constructor]] static void holdTurnAcrossFork() {
  pthread_atfork([] { turn.lock(); }, [] { turn.unlock(); },
                 [] { turn.unlock(); });
}

// The linker sends failed assertions here, so that they too spare the host.
extern "C" [[noreturn]] void __wrap___assert_fail(const char *condition,
                                                  const char *file,
                                                  unsigned line, const char *) {
  report_fatal_error(Twine(file) + ":" + Twine(line) + ": expected " +
                     condition);
}

static void *runJob(void *pointer) {
  Job &job = *static_cast<Job *>(pointer);
  std::fesetenv(FE_DFL_ENV);
  // LLVM exits if a handler returns. It is built without exceptions, so one
  // passes through its frames and runs no destructor on the broken state.
  install_fatal_error_handler(
      [](void *, const char *reason, bool) { throw std::logic_error(reason); });
  install_bad_alloc_error_handler(
      [](void *, const char *, bool) { throw std::bad_alloc(); });
  try {
    job.result.emplace(job.work());
  } catch (const std::bad_alloc &) {
    job.result.emplace(createStringError("the compiler ran out of memory"));
  } catch (const std::exception &fault) {
    job.result.emplace(
        createStringError(Twine("internal compiler error: ") + fault.what()));
  }
  remove_bad_alloc_error_handler();
  remove_fatal_error_handler();
  return nullptr;
}

Error halocline::runIsolated(size_t stackBytes, function_ref<Error()> work) {
  auto cannotStart = [](int code) {
    return createStringError("cannot start the compiler's thread: " +
                             std::generic_category().message(code));
  };
  std::lock_guard<std::mutex> lock(turn);
  // Unreserved, a stack costs only the pages that are touched.
  void *stack =
      mmap(nullptr, stackBytes, PROT_READ | PROT_WRITE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
  if (stack == MAP_FAILED)
    return cannotStart(errno);
  constexpr size_t guardBytes = 1 << 20;
  mprotect(stack, guardBytes, PROT_NONE);

  Job job{work, std::nullopt};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, stackBytes);
  pthread_t thread;
  int code = pthread_create(&thread, &attributes, runJob, &job);
  if (code == 0)
    pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
  munmap(stack, stackBytes);
  return code == 0 ? std::move(*job.result) : cannotStart(code);
}
