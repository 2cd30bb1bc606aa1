// Runs the compiler on a thread of its own and catches its fatal errors.
#include "Compiler/Isolation.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/Twine.h"
#include "llvm/Support/Errno.h"
#include "llvm/Support/ErrorHandling.h"
#include "llvm/Support/Threading.h"

#include <atomic>
#include <cfenv>
#include <fcntl.h>
#include <list>
#include <mutex>
#include <pthread.h>
#include <stdexcept>
#include <sys/mman.h>
#include <unistd.h>

using namespace llvm;

static std::mutex turn;
/// The stack that the call whose turn it is has asked for.
static size_t stackOfTurn;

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

namespace {

/// A thread that runs one function, and turns what that throws into an Error.
class Worker {
public:
  Worker(size_t stackBytes, function_ref<Error()> work)
      : work(work), stackBytes(stackBytes) {
    // Unreserved, a stack costs only the pages that are touched.
    stack =
        mmap(nullptr, stackBytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) {
      refusal = errno;
      return;
    }
    constexpr size_t guardBytes = 1 << 20;
    mprotect(stack, guardBytes, PROT_NONE);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstack(&attributes, stack, stackBytes);
    refusal = pthread_create(&thread, &attributes, run, this);
    pthread_attr_destroy(&attributes);
    running = refusal == 0;
  }
  Worker(const Worker &) = delete;

  ~Worker() {
    wait();
    if (stack != MAP_FAILED)
      munmap(stack, stackBytes);
  }

  bool hasStarted() const { return refusal == 0; }

  Error finish() {
    wait();
    if (!hasStarted())
      return createStringError("cannot start the compiler's thread: " +
                               std::generic_category().message(refusal));
    if (outOfMemory)
      return createStringError("the compiler ran out of memory");
    return std::move(*result);
  }

private:
  void wait() {
    if (std::exchange(running, false))
      pthread_join(thread, nullptr);
  }

  static void *run(void *pointer) {
    Worker &self = *static_cast<Worker *>(pointer);
    std::fesetenv(FE_DFL_ENV);
    try {
      self.result.emplace(self.work());
    } catch (const std::bad_alloc &) {
      self.outOfMemory = true;
    } catch (const std::exception &fault) {
      self.result.emplace(
          createStringError(Twine("internal compiler error: ") + fault.what()));
    }
    return nullptr;
  }

  function_ref<Error()> work;
  size_t stackBytes;
  void *stack = MAP_FAILED;
  pthread_t thread = {};
  /// Why there is no thread, as an errno.
  int refusal = 0;
  bool running = false;
  bool outOfMemory = false;
  std::optional<Error> result;
};

} // namespace

Error halocline::runIsolated(size_t stackBytes, function_ref<Error()> work) {
  std::lock_guard<std::mutex> lock(turn);
  stackOfTurn = stackBytes;
  // LLVM exits if a handler returns. It is built without exceptions, so one
  // passes through its frames and runs no destructor on the broken state.
  ScopedFatalErrorHandler handler(
      [](void *, const char *reason, bool) { throw std::logic_error(reason); });
  install_bad_alloc_error_handler(
      [](void *, const char *, bool) { throw std::bad_alloc(); });
  scope_exit removeHandler([] { remove_bad_alloc_error_handler(); });
  return Worker(stackBytes, work).finish();
}

Error halocline::forEachIsolated(size_t count,
                                 function_ref<Error(size_t)> work) {
  std::atomic<size_t> next = 0;
  auto workThrough = [&]() -> Error {
    for (size_t index = next++; index < count; index = next++)
      if (Error error = work(index))
        return error;
    return Error::success();
  };
  size_t threads =
      std::min<size_t>(count, hardware_concurrency().compute_thread_count());
  std::list<Worker> helpers;
  while (helpers.size() + 1 < threads)
    helpers.emplace_back(stackOfTurn, workThrough);

  Error first = workThrough();
  for (Worker &helper : helpers) {
    // The other threads have done the share of one that could not start.
    Error error = helper.finish();
    if (first || !helper.hasStarted())
      consumeError(std::move(error));
    else
      first = std::move(error);
  }
  return first;
}

Expected<std::string> halocline::readFromPipe(function_ref<Error(int)> write) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0)
    return createStringError("cannot make the compiler's pipe: " +
                             errnoAsErrorCode().message());
  scope_exit closeReadEnd([&] { close(ends[0]); });
  std::string bytes;
  auto readAll = [&] {
    char block[1 << 16];
    auto next = [&] {
      return sys::RetryAfterSignal(-1, read, ends[0], &block[0], sizeof block);
    };
    // The writer must not be left waiting if memory runs out.
    scope_exit drain([&] {
      while (next() > 0) {
      }
    });
    for (ssize_t size = next(); size > 0; size = next())
      bytes.append(block, size);
    return Error::success();
  };
  Worker reader(stackOfTurn, readAll);
  Error written = [&] {
    scope_exit closeWriteEnd([&] { close(ends[1]); });
    return reader.hasStarted() ? write(ends[1]) : Error::success();
  }();
  if (Error error = joinErrors(std::move(written), reader.finish()))
    return std::move(error);
  return bytes;
}
