// Queues a plan's steps on the caller's stream, and replays loops as graphs.

#include "Runtime/Cuda/CudaExecutor.h"

#include "Runtime/Cuda/Copy.h"

#include <algorithm>

using namespace halocline;
using namespace halocline::cuda;

static constexpr Triple kMostBlocks = {INT32_MAX, 65535, 65535};
/// A graph holds about this many steps, and is worth building if it will be
/// launched this often.
static constexpr int64_t kStepsPerGraph = 32;
static constexpr int64_t kFewestReplays = 4;

namespace {

/// Some passes of a loop, and the state of the frame that they were made for.
struct Recording {
  Owned<CUgraphExec> graph;
  uint64_t version = 0;
  std::vector<BufferId> homes;
};

/// Chains work into a graph. Capturing a stream would do the same, but
/// meanwhile any other thread of the host that waited for the device would
/// fail.
class Draft {
public:
  explicit Draft(const Context &context) : context(context) {
    CUgraph created;
    driver().cuGraphCreate(&created, 0);
    graph = {created, context};
  }

  void addKernel(const CUDA_KERNEL_NODE_PARAMS &work) {
    add(driver().cuGraphAddKernelNode, &work);
  }

  void addClear(uintptr_t address, int64_t bytes) {
    CUDA_MEMSET_NODE_PARAMS work;
    work.destination = address;
    work.elementSize = work.height = 1;
    work.pitch = work.width = bytes;
    add(driver().cuGraphAddMemsetNode, &work, context.handle);
  }

  Owned<CUgraphExec> instantiate() const {
    CUgraphExec executable;
    driver().cuGraphInstantiateWithFlags(&executable, graph.get(), 0);
    return {executable, context};
  }

private:
  template <typename Entry, typename... Work>
  void add(const Entry &entry, Work... work) {
    CUgraphNode before = last;
    entry(&last, graph.get(), before ? &before : nullptr, before ? 1 : 0,
          work...);
  }

  Context context;
  Owned<CUgraph> graph;
  CUgraphNode last = nullptr;
};

/// All that a call keeps in one context.
struct Resources {
  Context context;
  const CUfunction *functions = nullptr;
  Owned<CUdeviceptr> scratch;
  int64_t capacity = 0;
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
  /// By block. Swaps outside a loop can enter it in several states.
  std::vector<std::vector<Recording>> recordings;
};

class CudaExecutor : public Executor {
public:
  CudaExecutor(const Frame &frame, CudaCode &code)
      : frame(frame), code(code), slots(frame.plan.mostSlots) {
    for (uint64_t &slot : slots)
      slotPointers.push_back(&slot);
  }

  bool enter(const CallOptions &options, const Arguments &given) override {
    arguments = &given;
    stream = static_cast<CUstream>(options.stream);
    mustWait = isUnfinished = false;
    scope.emplace(options.ordinal, stream, firstAddress());
    int captureStatus;
    driver().cuStreamIsCapturing(stream, &captureStatus);
    isCapturing = captureStatus != 0;
    if (isCapturing && !frame.plan.entry.results.empty())
      refuseCall(frame.plan.entry,
                 {"results cannot be fetched while the stream is capturing"});
    if (isCapturing && frame.plan.entry.isSplit())
      refuseCall(frame.plan.entry,
                 {"messages cannot be sent while the stream is capturing"});

    bool isNewContext = !held || held->context.id != scope->context.id;
    if (isNewContext || given.arraysChanged)
      checkArrays();
    if (isNewContext) {
      const CUfunction *functions = code.functionsIn(*scope);
      held = std::make_unique<Resources>();
      held->context = scope->context;
      held->functions = functions;
    }
    if (held->hasRun && !isCapturing)
      driver().cuStreamWaitEvent(stream, held->lastRun.get(), 0);
    isUnfinished = !isCapturing;
    return isNewContext;
  }

  void leave() noexcept override {
    draft.reset();
    // Nothing orders later work after what a failed run has queued.
    if (isUnfinished)
      driver().cuStreamSynchronize.unchecked(stream);
    scope.reset();
  }

  uintptr_t reserve(int64_t scratchBytes, int64_t) override {
    spareOffset = roundUp(scratchBytes, 256);
    int64_t bytes = spareOffset;
    for (const Swap &swap : frame.plan.swaps)
      bytes = std::max(bytes, spareOffset +
                                  exchangeBytes(arguments->array(swap.first)));
    if (bytes <= held->capacity)
      return held->scratch.get();
    if (isCapturing)
      refuseCall(frame.plan.entry,
                 {"scratch memory cannot be allocated while the stream is "
                  "capturing; run the call once before the capture"});
    if (!held->lastRun.get())
      held->lastRun = createEvent(held->context);
    if (std::exchange(held->isScratchCaptured, false))
      held->retired.push_back(std::move(held->scratch));
    held->capacity = 0;
    held->scratch = {};
    held->scratch = allocate(held->context, bytes);
    held->capacity = bytes;
    return held->scratch.get();
  }

  void launch(const Launch &launch, const Box &box) override {
    frame.fillSlots(launch, slots.data());
    launchParts(launch.kernel, box, kNumAxes - 1, {1, 1, 1});
  }

  void clear(uintptr_t address, int64_t bytes) override {
    if (draft)
      draft->addClear(address, bytes);
    else
      driver().cuMemsetD8Async(address, 0, bytes, stream);
  }

  void exchange(const Array &first, const Array &second) override {
    queueExchange(first, second, held->scratch.get() + spareOffset, stream);
  }

  void read(void *to, uintptr_t from, int64_t bytes) override {
    mustWait = true;
    driver().cuMemcpyAsync(reinterpret_cast<uintptr_t>(to), from, bytes,
                           stream);
  }

  void write(uintptr_t to, const void *from, int64_t bytes) override {
    driver().cuMemcpyAsync(to, reinterpret_cast<uintptr_t>(from), bytes,
                           stream);
  }

  void wait() override {
    driver().cuStreamSynchronize(stream);
    mustWait = false;
  }

  void *reserveOnHost(int64_t bytes) override {
    if (void *memory; bytes > held->pinnedBytes) {
      driver().cuMemAllocHost(&memory, bytes);
      held->pinned = {memory, held->context};
      held->pinnedBytes = bytes;
    }
    return held->pinned.get();
  }

  void finish() override {
    if (std::exchange(mustWait, false)) {
      driver().cuStreamSynchronize(stream);
      held->hasRun = false;
    } else if (isCapturing) {
      held->isScratchCaptured = true;
    } else if (held->capacity > 0) {
      driver().cuEventRecord(held->lastRun.get(), stream);
      held->hasRun = true;
    }
    isUnfinished = false;
  }

  int64_t passesToRecord(const Block &body, int64_t count) override {
    auto steps = static_cast<int64_t>(body.actions.size()) * body.period;
    int64_t passes = body.period * ceilDiv(kStepsPerGraph, steps);
    return !isCapturing && count >= kFewestReplays * passes ? passes : 0;
  }

  bool beginRecording(const Block &body) override {
    held->recordings.resize(frame.plan.blockCount);
    std::vector<Recording> &recordings = held->recordings[body.id];
    constexpr size_t kMostRecordings = 8;
    for (Recording &recording : recordings) {
      if (recording.version == frame.version &&
          std::equal(recording.homes.begin(), recording.homes.end(),
                     frame.buffers.begin(),
                     [](BufferId home, const Buffer &buffer) {
                       return home == buffer.home;
                     })) {
        current = &recording;
        return false;
      }
    }
    auto oldest = std::min_element(recordings.begin(), recordings.end(),
                                   [](const Recording &a, const Recording &b) {
                                     return a.version < b.version;
                                   });
    bool canReuse =
        oldest != recordings.end() && (oldest->version != frame.version ||
                                       recordings.size() == kMostRecordings);
    current = canReuse ? &*oldest : &recordings.emplace_back();
    current->version = 0;
    current->homes.clear();
    for (const Buffer &buffer : frame.buffers)
      current->homes.push_back(buffer.home);

    draft.emplace(held->context);
    return true;
  }

  void endRecording(const Block &) override {
    current->graph = draft->instantiate();
    draft.reset();
    current->version = frame.version;
  }

  void replay(const Block &) override {
    driver().cuGraphLaunch(current->graph.get(), stream);
  }

private:
  template <typename Visit>
  void forEachArray(Visit visit) const {
    const std::vector<Parameter> &parameters = frame.plan.entry.parameters;
    for (int32_t i = 0; i < static_cast<int32_t>(parameters.size()); ++i)
      if (parameters[i].isField && !arguments->array(i).isEmpty())
        visit(i, arguments->array(i));
  }

  uintptr_t firstAddress() const {
    uintptr_t address = 0;
    forEachArray([&](int32_t, const Array &array) {
      address = address ? address : array.data;
    });
    return address;
  }

  /// A kernel's fault would poison the host's context, so none may be possible.
  void checkArrays() const {
    forEachArray([&](int32_t index, const Array &array) {
      if (const char *defect = findDeviceDefect(array))
        arguments->refuse(index, {defect});
      if (int owner = findOwner(array.data).value_or(kNone);
          deviceAt(owner) != scope->device)
        arguments->refuse(index,
                          {"is on CUDA device ", owner,
                           ", but the call runs on device ", scope->device});
    });
  }

  /// Cuts the box along the grid's dimensions up to `last` into launches that
  /// the device accepts.
  void launchParts(int32_t index, Box box, int last, Triple blocks) {
    const Kernel &kernel = frame.plan.module.kernels[index];
    if (last < 0) {
      placeSlots(kernel, box, slots.data());
      CUDA_KERNEL_NODE_PARAMS work;
      work.function = held->functions[index];
      std::copy_n(blocks.begin(), kNumAxes, work.grid);
      std::copy_n(kernel.block.begin(), kNumAxes, work.block);
      work.parameters = slotPointers.data();
      if (draft)
        return draft->addKernel(work);
      driver().cuLaunchKernel(work.function, work.grid[0], work.grid[1],
                              work.grid[2], work.block[0], work.block[1],
                              work.block[2], 0, stream, work.parameters,
                              nullptr);
      return;
    }
    int axis = kernel.order[last];
    if (kernel.wholeAxes[axis])
      return launchParts(index, box, last - 1, blocks);
    int64_t most = kMostBlocks[last] * kernel.tile[last];
    for (int64_t end = box.high[axis]; box.low[axis] < end;
         box.low[axis] += most) {
      box.high[axis] = std::min(box.low[axis] + most, end);
      blocks[last] = ceilDiv(box.extent(axis), kernel.tile[last]);
      launchParts(index, box, last - 1, blocks);
    }
  }

  const Frame &frame;
  CudaCode &code;
  std::vector<uint64_t> slots;
  std::vector<void *> slotPointers;
  std::unique_ptr<Resources> held;
  /// Where in the scratch block an exchange keeps its slices.
  int64_t spareOffset = 0;

  // These last for one run.
  const Arguments *arguments = nullptr;
  std::optional<ContextScope> scope;
  CUstream stream = nullptr;
  bool isCapturing = false;
  bool isUnfinished = false;
  /// A copy to the host is queued.
  bool mustWait = false;
  Recording *current = nullptr;
  /// Takes the work in place of `stream` while a loop is recorded.
  std::optional<Draft> draft;
};

} // namespace

std::unique_ptr<Executor> cuda::createCudaExecutor(const Frame &frame,
                                                   CudaCode &code) {
  return std::make_unique<CudaExecutor>(frame, code);
}
