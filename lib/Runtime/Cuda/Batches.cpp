// Sends a batch that recurs to the driver as one graph.

#include "Runtime/Cuda/Batches.h"

#include <algorithm>

using namespace halocline;
using namespace halocline::cuda;

/// Launching a graph costs the host about as much as launching two kernels.
static constexpr size_t kFewestNodes = 3;
static constexpr size_t kKindsOnOneRank = 32;

/// A batch ends at each crossing. In a loop, the first pass's may differ.
Batches::Batches(const Context &context, gpu::Batch &gathered, const Plan &plan)
    : context(context), gathered(gathered),
      mostKinds(kKindsOnOneRank + 2 * plan.crossings) {}

bool Batches::hasSameSlots(const Batch &other, const Work &work) const {
  const uint64_t *slots = gathered.slots.data() + work.firstSlot;
  return std::equal(slots, slots + work.slotCount,
                    other.slots.data() + work.firstSlot);
}

/// The driver may refuse to update a clear, so those must be equal.
bool Batches::isLike(const Batch &other) const {
  return std::equal(gathered.works.begin(), gathered.works.end(),
                    other.works.begin(), other.works.end(),
                    [&](const Work &mine, const Work &theirs) {
                      return mine.function == theirs.function &&
                             (mine.function || hasSameSlots(other, mine));
                    });
}

/// The result lasts until the next one.
CUDA_KERNEL_NODE_PARAMS Batches::describe(const Work &work) {
  pointers.clear();
  for (size_t i = 0; i < work.slotCount; ++i)
    pointers.push_back(&gathered.slots[work.firstSlot + i]);
  CUDA_KERNEL_NODE_PARAMS kernel;
  kernel.function = static_cast<CUfunction>(work.function);
  std::copy_n(work.dimensions.grid.begin(), kNumAxes, kernel.grid);
  std::copy_n(work.dimensions.block.begin(), kNumAxes, kernel.block);
  kernel.parameters = pointers.data();
  return kernel;
}

void Batches::launchPlainly(CUstream stream) {
  for (const Work &work : gathered.works) {
    if (!work.function) {
      const uint64_t *slots = &gathered.slots[work.firstSlot];
      driver().cuMemsetD8Async(slots[0], 0, slots[1], stream);
      continue;
    }
    CUDA_KERNEL_NODE_PARAMS kernel = describe(work);
    driver().cuLaunchKernel(kernel.function, kernel.grid[0], kernel.grid[1],
                            kernel.grid[2], kernel.block[0], kernel.block[1],
                            kernel.block[2], 0, stream, kernel.parameters,
                            nullptr);
  }
}

void Batches::remember() {
  Kind kind;
  kind.batch = gathered;
  kind.lastUse = ++clock;
  if (kinds.size() < mostKinds)
    return kinds.push_back(std::move(kind));
  auto isOlder = [](const Kind &a, const Kind &b) {
    return a.lastUse < b.lastUse;
  };
  *std::min_element(kinds.begin(), kinds.end(), isOlder) = std::move(kind);
}

/// Capturing a stream would make the same chain, but meanwhile any other thread
/// of the host that waited for the device would fail.
void Batches::build(Kind &kind) {
  kind.batch = gathered;
  kind.nodes.assign(gathered.works.size(), nullptr);
  CUgraph graph;
  driver().cuGraphCreate(&graph, 0);
  kind.graph = {graph, context};
  for (size_t i = 0; i < gathered.works.size(); ++i) {
    const Work &work = gathered.works[i];
    const CUgraphNode *before = i > 0 ? &kind.nodes[i - 1] : nullptr;
    if (work.function) {
      CUDA_KERNEL_NODE_PARAMS kernel = describe(work);
      driver().cuGraphAddKernelNode(&kind.nodes[i], graph, before, i > 0,
                                    &kernel);
      continue;
    }
    CUDA_MEMSET_NODE_PARAMS clear;
    clear.destination = gathered.slots[work.firstSlot];
    clear.pitch = clear.width = gathered.slots[work.firstSlot + 1];
    clear.elementSize = clear.height = 1;
    driver().cuGraphAddMemsetNode(&kind.nodes[i], graph, before, i > 0, &clear,
                                  context.handle);
  }
  CUgraphExec executable;
  driver().cuGraphInstantiateWithFlags(&executable, graph, 0);
  kind.executable = {executable, context};
}

/// Launches of the graph that are queued already keep their parameters.
void Batches::update(Kind &kind) {
  for (size_t i = 0; i < gathered.works.size(); ++i) {
    const Work &work = gathered.works[i];
    gpu::Dimensions &held = kind.batch.works[i].dimensions;
    if (held.grid == work.dimensions.grid &&
        held.block == work.dimensions.block && hasSameSlots(kind.batch, work))
      continue;
    CUDA_KERNEL_NODE_PARAMS kernel = describe(work);
    driver().cuGraphExecKernelNodeSetParams(kind.executable.get(),
                                            kind.nodes[i], &kernel);
    held = work.dimensions;
    std::copy_n(gathered.slots.data() + work.firstSlot, work.slotCount,
                kind.batch.slots.data() + work.firstSlot);
  }
}

void Batches::submit(CUstream stream, bool isCapturing) {
  bool isWorthAGraph = !isCapturing && gathered.works.size() >= kFewestNodes;
  auto kind =
      !isWorthAGraph
          ? kinds.end()
          : std::find_if(kinds.begin(), kinds.end(),
                         [&](const Kind &k) { return isLike(k.batch); });
  if (kind == kinds.end()) {
    if (isWorthAGraph)
      remember();
    launchPlainly(stream);
  } else {
    kind->lastUse = ++clock;
    if (kind->executable.get())
      update(*kind);
    else
      build(*kind);
    driver().cuGraphLaunch(kind->executable.get(), stream);
  }
  gathered.discard();
}
