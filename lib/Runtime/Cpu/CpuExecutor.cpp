// Calls kernels on parts of their boxes: at once where the grid fits the cache,
// and otherwise several launches together, member by member and tile by tile.

#include "Runtime/Cpu/CpuExecutor.h"

#include "Runtime/Cpu/CopyKernel.h"
#include "Runtime/Cpu/FloatMode.h"
#include "Runtime/Cpu/Partition.h"
#include "Runtime/Cpu/Pool.h"
#include "Runtime/Cpu/TileWalk.h"
#include "Runtime/HostMemory.h"

#include <algorithm>
#include <cstring>

using namespace halocline;
using namespace halocline::cpu;

namespace {

class CpuExecutor : public Executor {
public:
  CpuExecutor(const Frame &frame, const KernelFunction *functions)
      : frame(frame), functions(functions),
        slots(std::max(frame.plan.mostSlots, kCopySlots)) {}

  bool enter(const CallOptions &options, const Arguments &) override {
    if (options.threads == threadsOption)
      return false;
    threads = options.threads ? options.threads : defaultThreadCount();
    threadsOption = options.threads;
    policy = TilingPolicy::forHost(threads);
    tiles.emplace(
        threads, [this](auto &queued, const Box &box, bool isCold, int thread) {
          call(queued, box, thread, {isCold, policy.alwaysStreams()});
        });
    return true;
  }

  void leave() noexcept override {
    if (window)
      window->clear();
    holdsSends = isCounting = false;
  }

  uintptr_t reserve(int64_t scratchBytes, int64_t workspace) override {
    slotBytes = roundUp(static_cast<int64_t>(slots.size() * 8), 128);
    threadBytes = slotBytes + roundUp(workspace, 128);
    threadMemory.reserve(threadBytes > kMostBytes / threads
                             ? SIZE_MAX
                             : static_cast<size_t>(threadBytes * threads));
    scratch.reserve(scratchBytes);

    double bytes = 0;
    for (const Buffer &buffer : frame.buffers)
      bytes += buffer.bytes();
    exceedsCache = bytes >= policy.streamingBytes;
    if (bytes < policy.leastBytes)
      window.reset();
    else if (!window)
      window.emplace(frame, slots.size());
    if (window)
      window->reserve();
    return scratch.address();
  }

  void dropScratch() override { scratch = HostMemory(); }

  int64_t spareBytes() override { return hostMemoryBytes() / kPartsOfMemory; }

  void launch(const Launch &launch, const Box &box) override {
    const Kernel &kernel = frame.plan.module.kernels[launch.kernel];
    start({launch, kernel, frame.buffers.data(),
           kernel.cost != 0 && !isRim(launch, box)},
          box, [&](uint64_t *own) { frame.fillSlots(launch, own); });
  }

  void launchTransfer(const Transfer &transfer, const Box &table) override {
    startTransfer(transfer, table, nullptr);
  }

  void passMessages(const Transfer &transfer, const Errand &errand) override {
    startTransfer(transfer, {}, &errand);
  }

  void holdSends(bool holds) override {
    finish();
    holdsSends = holds;
  }

  int64_t countPassesHeld(const std::function<void()> &offer) override {
    if (!window)
      return 0;
    holdsSends = isCounting = true;
    wasCutShort = false;
    int64_t paying = 0;
    for (int64_t passes = 1;; ++passes) {
      offer();
      if (wasCutShort || window->launches().empty())
        break;
      if (window->facts().exchanged != kNone && policy.pays(window->facts()))
        paying = passes;
    }
    leave();
    return paying;
  }

  void copy(const Buffer &to, const Buffer &from, const Box &hole) override {
    Buffer both[] = {to, from};
    start({copyLaunch(), copyKernelFor(to), both, hole.isEmpty()}, to.box,
          [&](uint64_t *own) { fillCopySlots(to, from, hole, own); });
  }

  void clear(uintptr_t address, int64_t bytes) override {
    finish();
    std::memset(reinterpret_cast<void *>(address), 0, bytes);
  }

  void exchange(const Array &first, const Array &second) override {
    finish();
    if (first.isEmpty())
      return;
    Array a = first, b = second;
    simplifyPair(a, b);
    constexpr int64_t kBytesPerThread = 1 << 18;
    int outer = std::max(a.rank - 1, 0);
    int64_t extent = a.extents[outer];
    int64_t bytes = a.extents[0] * a.extents[1] * a.extents[2] * a.extents[3] *
                    sizeOf(a.type);
    int64_t chunk = ceilDiv(
        extent, std::clamp<int64_t>(bytes / kBytesPerThread, 1, threads));
    parallelFor(threads, ceilDiv(extent, chunk), [&](int64_t task, int) {
      auto slice = [&](Array array) {
        array.data += task * chunk * array.strides[outer];
        array.extents[outer] = std::min(chunk, extent - task * chunk);
        return array;
      };
      exchangeElements(slice(a), slice(b));
    });
  }

  void read(void *to, uintptr_t from, int64_t bytes) override {
    finish();
    std::memcpy(to, reinterpret_cast<const void *>(from), bytes);
  }

  void write(uintptr_t to, const void *from, int64_t bytes) override {
    finish();
    std::memcpy(reinterpret_cast<void *>(to), from, bytes);
  }

  void wait() override { finish(); }

  void *reserveOnHost(int64_t bytes) override {
    staging.reserve(bytes);
    return reinterpret_cast<void *>(staging.address());
  }

  void finish() override {
    if (!window || window->launches().empty())
      return;
    if (isCounting) {
      wasCutShort = true;
      return window->clear();
    }
    const WindowFacts &facts = window->facts();
    std::optional<Tiling> tiling = Tiling::choose(facts, policy);
    if (tiling && policy.pays(facts))
      runTiles(*tiling, facts);
    else if (facts.exchanged == kNone && policy.holdsMember(facts) &&
             window->launches().size() > 1)
      runByMember(facts);
    else
      for (const QueuedLaunch &queued : window->launches())
        runWhole(queued);
    window->clear();
  }

private:
  /// Adds `job` to the window if it can, and otherwise runs it.
  template <typename Fill>
  void start(const Job &job, const Box &box, Fill fillSlots) {
    if (window) {
      if (!window->accepts(job, box) || !canJoin(window->preview(job, box)))
        finish();
      if (window->accepts(job, box))
        return fillSlots(window->add(job, box));
    }
    if (isCounting)
      return;
    fillSlots(slots.data());
    QueuedLaunch alone{&job.launch, &job.kernel, box, slots.data()};
    alone.errand = job.errand;
    runWhole(alone);
  }

  void startTransfer(const Transfer &transfer, const Box &table,
                     const Errand *errand) {
    if (transfer.isSending && !holdsSends)
      finish();
    const Launch &launch = transfer.launch;
    start({launch, frame.plan.module.kernels[launch.kernel],
           frame.buffers.data(), /*isSweep=*/false, &transfer, errand},
          table, [&](uint64_t *own) { frame.fillSlots(launch, own); });
  }

  /// Whether the launch writes only a thin part of this rank's share, as those
  /// that follow an exchange do.
  bool isRim(const Launch &launch, const Box &box) const {
    constexpr int64_t kRimsPerShare = 8;
    for (int axis = 0; window && axis < kNumAxes; ++axis)
      for (const Operand &operand : launch.operands)
        if (frame.plan.entry.split[axis] && operand.writes &&
            operand.kind == Operand::Kind::Buffer &&
            box.extent(axis) <
                frame.buffers[operand.index].box.extent(axis) / kRimsPerShare)
          return true;
    return false;
  }

  bool canJoin(const WindowFacts &facts) const {
    // An exchange carries all members, so it cannot go with them one by one.
    if (policy.holdsMember(facts) &&
        (facts.exchanged == kNone || !policy.pays(facts)))
      return facts.exchanged == kNone;
    return Tiling::choose(facts, policy).has_value();
  }

  void runTiles(const Tiling &tiling, const WindowFacts &facts) {
    for (int64_t member = 0; member < facts.members; ++member)
      tiles->walk(tiling, window->launches(), member);
    if (facts.exchanged == kNone)
      return;
    const Cut &cut = tiling.cut(facts.exchanged);
    CacheHints hints{exceedsCache, policy.alwaysStreams()};
    for (const QueuedLaunch &queued : window->launches()) {
      if (queued.isAtEnds) {
        runWhole(queued);
        continue;
      }
      for (int side : {0, 1})
        if (Box box = cut.atEnd(queued.box, queued, side); !box.isEmpty())
          share(queued, box, hints);
    }
  }

  /// Takes each member through the window while it is in the cache. If that is
  /// one thread's cache, each thread takes equally many members by itself.
  void runByMember(const WindowFacts &facts) const {
    int64_t apart = facts.bytes <= policy.tileBytes
                        ? facts.members - facts.members % threads
                        : 0;
    parallelFor(threads, apart, [this](int64_t member, int thread) {
      for (const QueuedLaunch &queued : window->launches())
        call(queued, queued.boxOf(member), thread, {queued.isCold, false});
    });
    for (int64_t member = apart; member < facts.members; ++member)
      for (const QueuedLaunch &queued : window->launches())
        share(queued, queued.boxOf(member), {queued.isCold, false});
  }

  /// The size of what a launch's box covers in its operands.
  double bytesOf(const QueuedLaunch &queued) const {
    double bytes = 0;
    for (const Operand &operand : queued.launch->operands)
      if (operand.kind == Operand::Kind::Buffer)
        bytes += frame.buffers[operand.index].bytesIn(queued.box);
    return bytes;
  }

  void runWhole(const QueuedLaunch &queued) const {
    if (queued.errand)
      return (*queued.errand)();
    share(queued, queued.box,
          {exceedsCache, exceedsCache && !isCopy(*queued.launch) &&
                             bytesOf(queued) >= policy.streamingBytes});
  }

  void share(const QueuedLaunch &queued, const Box &box,
             CacheHints hints) const {
    double work = threads > 1 ? estimateWork(frame, *queued.launch, box) : 0;
    if (!isWorthSharing(work)) {
      DefaultFloatMode mode;
      return call(queued, box, 0, hints);
    }
    Partition partition(*queued.kernel, box, work, threads);
    // Copies lie together, where a worker fetches them all at once.
    parallelFor(partition.threads(), partition.size(),
                [this, queued, partition, hints](int64_t task, int thread) {
                  call(queued, partition.part(task), thread, hints);
                });
  }

  void call(const QueuedLaunch &queued, const Box &box, int thread,
            CacheHints hints) const {
    const Kernel &kernel = *queued.kernel;
    KernelFunction function =
        isCopy(*queued.launch) ? copyBox : functions[queued.launch->kernel];
    uintptr_t memory = threadMemory.address() + thread * threadBytes;
    auto *own = reinterpret_cast<uint64_t *>(memory);
    std::copy_n(queued.slots, kernel.parameters.size(), own);
    for (int64_t member = box.low[kBatchAxis]; member < box.high[kBatchAxis];
         ++member) {
      placeSlots(kernel, box.withMembers(member), own,
                 {memory + slotBytes, hints});
      function(own);
    }
  }

  const Frame &frame;
  const KernelFunction *functions;
  std::vector<uint64_t> slots;
  int threadsOption = kNone;
  int threads = 1;
  TilingPolicy policy;
  bool exceedsCache = false;
  bool holdsSends = false;
  /// While passes are counted, nothing runs. A window that would is cut short.
  bool isCounting = false, wasCutShort = false;
  /// Launches that have yet to run. Absent where tiles cannot pay.
  std::optional<Window> window;
  std::optional<TileWalk> tiles;
  HostMemory scratch;
  HostMemory staging;
  /// For each thread, a copy of the slots and then its workspace.
  HostMemory threadMemory;
  int64_t slotBytes = 0;
  int64_t threadBytes = 0;
};

} // namespace

std::unique_ptr<Executor>
cpu::createCpuExecutor(const Frame &frame, const KernelFunction *functions) {
  return std::make_unique<CpuExecutor>(frame, functions);
}
