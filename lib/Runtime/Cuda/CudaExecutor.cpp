// Queues a plan's steps on the caller's stream.

#include "Runtime/Cuda/CudaExecutor.h"

#include "Runtime/Cuda/Batches.h"
#include "Runtime/Gpu/GpuExecutor.h"

#include <algorithm>

using namespace halocline;
using namespace halocline::cuda;

namespace {

/// All that a call keeps in one context.
struct Resources : gpu::Queue {
  Resources(const ContextScope &scope, CudaCode &code, const Plan &plan)
      : contextId(scope.id), context(scope.keep()),
        batches(context, gathered, plan) {
    const CUfunction *loaded = code.functionsIn(scope);
    functions.assign(loaded, loaded + plan.module.kernels.size());
    limits.multiprocessors = countMultiprocessors(scope.device);
    if (gpu::movesArrays(plan))
      moveKernel = code.moveKernelIn(scope);
    if (!plan.hasGate)
      return;
    testKernel = code.testKernelIn(scope);
    gateState = allocate(context, sizeof(Gate::State));
    gateOnDevice = gateState.get();
    for (Mark mark : {kEvenGlance, kOddGlance})
      marks[mark] = createEvent(context);
    gateCopies = allocatePinned(context, 2 * sizeof(Gate::State));
    gateOnHost = reinterpret_cast<uintptr_t>(gateCopies.get());
  }

  void submit() override { batches.submit(stream, isCapturing); }
  void copy(uintptr_t to, uintptr_t from, int64_t bytes) override {
    driver().cuMemcpyAsync(to, from, bytes, stream);
  }
  void wait() override { driver().cuStreamSynchronize(stream); }
  void setMark(Mark mark) override {
    if (!marks[mark].get())
      marks[mark] = createEvent(context);
    driver().cuEventRecord(marks[mark].get(), stream);
  }
  void waitFor(Mark mark) override {
    driver().cuEventSynchronize(marks[mark].get());
  }

  unsigned long long contextId;
  Context context;
  /// Those of the run that is under way.
  CUstream stream = nullptr;
  bool isCapturing = false;
  Owned<CUdeviceptr> scratch;
  int64_t capacity = 0;
  std::optional<int64_t> spareBytes;
  Owned<void *> pinned;
  int64_t pinnedBytes = 0;
  /// A graph of the caller's has the address of `scratch`, so it must outlive
  /// its replacement.
  bool isScratchCaptured = false;
  std::vector<Owned<CUdeviceptr>> retired;
  /// The end of the last run, which a run on another stream waits for before it
  /// uses the same scratch.
  Owned<CUevent> lastRun;
  bool hasRun = false;
  /// The legacy default stream orders its runs without that.
  bool wasOnLegacyStream = false;
  std::array<Owned<CUevent>, kMarks> marks;
  Owned<CUdeviceptr> gateState;
  Owned<void *> gateCopies;
  Batches batches;
};

class CudaExecutor : public gpu::GpuExecutor {
public:
  CudaExecutor(const Frame &frame, CudaCode &code)
      : GpuExecutor(frame), code(code) {}

  bool enter(const CallOptions &options, const Arguments &given) override {
    startRun();
    auto stream = static_cast<CUstream>(options.stream);
    scope.emplace(options.ordinal, stream, given.firstAddress());
    int captureStatus;
    driver().cuStreamIsCapturing(stream, &captureStatus);
    bool isCapturing = captureStatus != 0;
    if (isCapturing && !frame.plan.entry.results.empty())
      refuseCall(frame.plan.entry,
                 {"results cannot be fetched while the stream is capturing"});
    if (isCapturing && frame.plan.entry.isSplit())
      refuseCall(frame.plan.entry,
                 {"messages cannot be sent while the stream is capturing"});
    if (isCapturing && frame.plan.hasBreaks)
      refuseCall(frame.plan.entry, {"a loop with a break cannot run while the "
                                    "stream is capturing"});
    if (isCapturing && frame.plan.isDebugged)
      refuseCall(frame.plan.entry, {"stores cannot be watched while the stream "
                                    "is capturing; compile without debugging"});

    bool isNewContext = !held || held->contextId != scope->id;
    if (isNewContext || given.arraysChanged)
      checkArrays(given);
    if (isNewContext) {
      auto made = std::make_unique<Resources>(*scope, code, frame.plan);
      attach(*made);
      held = std::move(made);
    }
    held->stream = stream;
    held->isCapturing = isCapturing;
    if (held->hasRun && !isCapturing &&
        !(held->wasOnLegacyStream && isLegacy(stream)))
      driver().cuStreamWaitEvent(stream, held->lastRun.get(), 0);
    isUnfinished = !isCapturing;
    return isNewContext;
  }

  void leave() noexcept override {
    if (held)
      held->gathered.discard();
    // Nothing orders later work after what a failed run has queued.
    if (std::exchange(isUnfinished, false))
      driver().cuStreamSynchronize.unchecked(held->stream);
    scope.reset();
  }

  uintptr_t reserve(int64_t bytes, int64_t) override {
    if (bytes <= held->capacity)
      return held->scratch.get();
    if (held->isCapturing)
      refuseCall(frame.plan.entry,
                 {"scratch memory cannot be allocated while the stream is "
                  "capturing; run the call once before the capture"});
    if (!held->lastRun.get())
      held->lastRun = createEvent(held->context);
    if (std::exchange(held->isScratchCaptured, false))
      held->retired.push_back(std::move(held->scratch));
    held->batches.dropGraphs();
    held->capacity = 0;
    held->scratch = {};
    held->scratch = allocate(held->context, bytes);
    held->capacity = bytes;
    return held->scratch.get();
  }

  void dropScratch() override {
    if (!held->isCapturing)
      held->capacity = 0;
  }

  /// A host such as JAX may have taken most of the device for itself.
  int64_t spareBytes() override {
    if (size_t free = 0, total = 0; !held->spareBytes) {
      driver().cuMemGetInfo(&free, &total);
      held->spareBytes = std::min(static_cast<int64_t>(total) / kPartsOfMemory,
                                  static_cast<int64_t>(free) / 2);
    }
    return *held->spareBytes;
  }

  void pace() override {
    if (!held->isCapturing)
      GpuExecutor::pace();
  }

  void *reserveOnHost(int64_t bytes) override {
    if (bytes > held->pinnedBytes) {
      held->pinned = allocatePinned(held->context, bytes);
      held->pinnedBytes = bytes;
    }
    return held->pinned.get();
  }

  void finish() override {
    submit();
    if (std::exchange(isReading, false)) {
      held->wait();
      held->hasRun = false;
    } else if (held->isCapturing) {
      held->isScratchCaptured = true;
    } else if (held->capacity > 0) {
      driver().cuEventRecord(held->lastRun.get(), held->stream);
      held->hasRun = true;
      held->wasOnLegacyStream = isLegacy(held->stream);
    }
    isUnfinished = false;
  }

private:
  /// A kernel's fault would poison the host's context, so none may be possible.
  void checkArrays(const Arguments &arguments) const {
    forEachArray(arguments, [&](int32_t index, const Array &array) {
      if (const char *defect = findDeviceDefect(array))
        arguments.refuse(index, {defect});
      if (int owner = findOwner(array.data).value_or(kNone);
          deviceAt(owner) != scope->device)
        arguments.refuse(index,
                         {"is on CUDA device ", owner,
                          ", but the call runs on device ", scope->device});
    });
  }

  CudaCode &code;
  std::unique_ptr<Resources> held;

  // These last for one run.
  std::optional<ContextScope> scope;
  bool isUnfinished = false;
};

} // namespace

std::unique_ptr<Executor> cuda::createCudaExecutor(const Frame &frame,
                                                   CudaCode &code) {
  return std::make_unique<CudaExecutor>(frame, code);
}
