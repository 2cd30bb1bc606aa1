// Gathers a run's launches into batches, and sends a batch that recurs to the
// driver as one graph.

#ifndef HALOCLINE_RUNTIME_CUDA_BATCHES_H
#define HALOCLINE_RUNTIME_CUDA_BATCHES_H

#include "Runtime/Cuda/Context.h"

#include <vector>

namespace halocline::cuda {

/// The blocks of a launch, and the threads of each.
struct Dimensions {
  std::array<unsigned, 3> grid = {1, 1, 1};
  std::array<unsigned, 3> block = {1, 1, 1};
};

/// Two batches are alike if they have the same kernels and clears in the same
/// order. The first of a kind is launched plainly. The second becomes a graph,
/// and later ones update those of its kernels whose parameters have changed.
/// Every method needs the context to be current.
class Batches {
public:
  explicit Batches(const Context &context) : context(context) {}

  void addKernel(CUfunction function, const Dimensions &dimensions,
                 const uint64_t *slots, size_t count);
  void addClear(uintptr_t address, int64_t bytes);

  /// Queues the gathered work on `stream`. A capture can hold no graph.
  void submit(CUstream stream, bool isCapturing);
  /// Forgets the gathered work.
  void discard() noexcept;
  /// Forgets every graph, as is needed before the memory of a clear is freed.
  void dropGraphs() { kinds.clear(); }

private:
  /// A kernel and its slots, or without a function a clear, whose two slots are
  /// its address and its size.
  struct Work {
    CUfunction function = nullptr;
    Dimensions dimensions;
    size_t firstSlot = 0, slotCount = 0;
  };
  struct Batch {
    std::vector<Work> works;
    std::vector<uint64_t> slots;
  };
  struct Kind {
    /// As `executable` would run it, if there is one.
    Batch batch;
    /// An update names a node of the graph that was instantiated.
    Owned<CUgraph> graph;
    std::vector<CUgraphNode> nodes;
    Owned<CUgraphExec> executable;
    uint64_t lastUse = 0;
  };

  bool hasSameSlots(const Batch &other, const Work &work) const;
  bool isLike(const Batch &other) const;
  CUDA_KERNEL_NODE_PARAMS describe(const Work &work);
  void launchPlainly(CUstream stream);
  void remember();
  void build(Kind &kind);
  void update(Kind &kind);

  Context context;
  Batch gathered;
  std::vector<Kind> kinds;
  std::vector<void *> pointers;
  uint64_t clock = 0;
};

} // namespace halocline::cuda

#endif // HALOCLINE_RUNTIME_CUDA_BATCHES_H
