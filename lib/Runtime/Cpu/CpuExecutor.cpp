// Calls kernels on parts of their boxes, each thread with memory of its own.

#include "Runtime/Cpu/CpuExecutor.h"

#include "Runtime/Cpu/Partition.h"
#include "Runtime/Cpu/Pool.h"
#include "Runtime/HostMemory.h"

#include <algorithm>
#include <cstring>

using namespace halocline;
using namespace halocline::cpu;

namespace {

class CpuExecutor : public Executor {
public:
  CpuExecutor(const Frame &frame, const KernelFunction *functions)
      : frame(frame), functions(functions), slots(frame.plan.mostSlots) {}

  bool enter(const CallOptions &options, const Arguments &) override {
    if (options.threads == threadsOption)
      return false;
    threads = options.threads ? options.threads : defaultThreadCount();
    threadsOption = options.threads;
    return true;
  }

  void leave() noexcept override {}

  uintptr_t reserve(int64_t scratchBytes, int64_t workspace) override {
    slotBytes = roundUp(static_cast<int64_t>(slots.size() * 8), 128);
    threadBytes = slotBytes + roundUp(workspace, 128);
    threadMemory.reserve(threadBytes > kMostBytes / threads
                             ? SIZE_MAX
                             : static_cast<size_t>(threadBytes * threads));
    scratch.reserve(scratchBytes);
    return scratch.address();
  }

  void launch(const Launch &launch, const Box &box) override {
    const Kernel &kernel = frame.plan.module.kernels[launch.kernel];
    frame.fillSlots(launch, slots.data());
    Partition partition(kernel, box, estimateWork(kernel, launch, box),
                        threads);
    parallelFor(
        partition.threads(), partition.size(), [&](int64_t task, int thread) {
          call(launch.kernel, slots.data(), partition.part(task), thread);
        });
  }

  void clear(uintptr_t address, int64_t bytes) override {
    std::memset(reinterpret_cast<void *>(address), 0, bytes);
  }

  void exchange(const Array &first, const Array &second) override {
    if (first.isEmpty())
      return;
    Array a = first, b = second;
    simplifyPair(a, b);
    constexpr int64_t kBytesPerThread = 1 << 18;
    int outer = std::max(a.rank - 1, 0);
    int64_t extent = a.extents[outer];
    int64_t bytes = a.extents[0] * a.extents[1] * a.extents[2] * sizeOf(a.type);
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
    std::memcpy(to, reinterpret_cast<const void *>(from), bytes);
  }

  void finish() override {}

private:
  void call(int32_t index, const uint64_t *shared, const Box &box,
            int thread) const {
    const Kernel &kernel = frame.plan.module.kernels[index];
    uintptr_t memory = threadMemory.address() + thread * threadBytes;
    auto *own = reinterpret_cast<uint64_t *>(memory);
    std::copy_n(shared, kernel.parameters.size(), own);
    placeSlots(kernel, box, memory + slotBytes, own);
    functions[index](own);
  }

  const Frame &frame;
  const KernelFunction *functions;
  std::vector<uint64_t> slots;
  int threadsOption = kNone;
  int threads = 1;
  HostMemory scratch;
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
