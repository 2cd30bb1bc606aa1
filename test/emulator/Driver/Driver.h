// The state behind the Driver API: contexts, streams, modules and graphs.

#ifndef HALOCLINE_EMULATOR_DRIVER_DRIVER_H
#define HALOCLINE_EMULATOR_DRIVER_DRIVER_H

#include "Failure.h"
#include "Machine/Launch.h"

#include <deque>
#include <functional>
#include <memory>
#include <thread>
#include <tuple>

namespace halocline::emulator {

/// Handles are numbers that are never reused, so a stale one is caught.
using Handle = std::uintptr_t;
using Work = std::function<void()>;

constexpr int maxPitch = 0x7FFFFFFF;

struct Context {
  Handle handle = 0;
  int device = 0;
  /// A kernel's fault, which every later call in this context reports.
  std::optional<Failure> fault;
  Handle legacyStream = 0;
};

/// For each stream of a capture, how many of its steps something follows.
using Progress = std::map<const void *, std::uint64_t>;

/// Work recorded from one stream and from those that have joined it.
struct Capture {
  Handle origin = 0;
  bool relaxed = false, invalidated = false;
  std::thread::id thread;
  std::vector<Work> work;
};

/// Work runs as late as the API allows: only when something waits for it. A
/// missing dependence therefore shows as stale data.
struct Stream {
  Handle context = 0;
  /// Whether it is ordered with the legacy default stream.
  bool blocking = true;
  std::deque<Work> queue;
  std::uint64_t started = 0;
  std::shared_ptr<Capture> capture;
  Progress progress;

  std::uint64_t submitted() const { return started + queue.size(); }
};

struct Event {
  Handle context = 0;
  std::shared_ptr<Stream> stream;
  std::uint64_t position = 0;
  std::shared_ptr<Capture> capture;
  Progress progress;
};

struct Module {
  Handle context = 0;
  Program program;
  std::vector<std::uint64_t> tables;
  std::map<std::string, Handle> functions;
};

struct Function {
  std::shared_ptr<const Module> module;
  const Kernel *kernel = nullptr;
};

struct Graph {
  /// Only a chain is accepted, since nodes on a fork could race.
  void append(Handle *node, const Handle *after, std::size_t count, Work next,
              bool isKernel);

  std::vector<Work> work;
  /// The handle of each node that was added as a kernel, and else 0.
  std::vector<Handle> kernels;
  Handle last = 0;
  /// In an executable graph, the graph that it was made from.
  Handle source = 0;
};

/// The live objects of one kind.
template <class T>
class Registry {
public:
  explicit Registry(const char *kind, Status status = Status::InvalidHandle)
      : kind(kind), status(status) {}

  Handle add(T object) {
    live[next] = std::make_shared<T>(std::move(object));
    return next++;
  }
  const std::shared_ptr<T> &get(Handle handle) const {
    auto found = live.find(handle);
    if (found == live.end())
      fail(status, hex(handle), " is not a live ", kind);
    return found->second;
  }
  void remove(Handle handle) {
    get(handle);
    live.erase(handle);
  }

  std::map<Handle, std::shared_ptr<T>> live;

private:
  const char *kind;
  Status status;
  // Each kind has a range of its own.
  Handle next = std::hash<std::string_view>()(kind) << 32 >> 16;
};

/// Makes one entry point fail once, after `skip` calls have passed.
struct Injection {
  std::string entry;
  std::int64_t skip;
  Status status;
};

struct Driver {
  Driver();

  /// Applies one of the settings that `emulator.h` lists; false if unknown.
  bool set(std::string_view name, std::int64_t value);

  /// The calling thread's context; fails without one, or if it has faulted.
  Context &current();
  /// Also resolves the handles of the default streams.
  std::shared_ptr<Stream> stream(Handle handle);

  void submit(const std::shared_ptr<Stream> &stream, Work work);
  /// Runs the first `position` items that the stream was ever given.
  void run(Stream &stream, std::uint64_t position);
  /// Waits for a stream as the host does, and reports a fault.
  void wait(const std::shared_ptr<Stream> &stream);
  /// Runs all work of one context, or with 0 of all.
  void drain(Handle context);
  /// Fails, and spoils the capture, if this thread has begun a strict one.
  void refuseInCapture();
  /// A context that the caller has named. To name a destroyed one is undefined,
  /// so that also counts as a misuse, even if the caller ignores the failure.
  Context &namedContext(Handle handle);

  int devices = 1, capability = 90, version = 13000, multiprocessors = 132;
  bool initialized = false;
  ExecutionOptions options;
  std::vector<Injection> injections;

  ExecutionCounts counts;
  /// Launches, by their kernel, their blocks and the threads of a block.
  std::map<std::tuple<std::string, std::uint64_t, unsigned>, std::uint64_t>
      shapes;
  std::map<std::string, std::uint64_t, std::less<>> calls;
  std::string lastFailure, misuse;

  Memory memory;
  Registry<Context> contexts{"context", Status::InvalidContext};
  Registry<Stream> streams{"stream"};
  Registry<Event> events{"event"};
  Registry<Module> modules{"module"};
  Registry<Function> functions{"function"};
  Registry<Graph> graphs{"graph"};
  Registry<Graph> instances{"executable graph"};
};

/// The one driver. Only the holder of `driverLock` may use it.
Driver &driver();

/// Fails unless the caller gave somewhere to put a result.
template <class T>
T &out(T *result) {
  if (!result)
    fail(Status::InvalidValue, "a result's pointer is null");
  return *result;
}

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_DRIVER_DRIVER_H
