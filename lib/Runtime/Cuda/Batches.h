// Sends a batch that recurs to the driver as one graph.

#ifndef HALOCLINE_RUNTIME_CUDA_BATCHES_H
#define HALOCLINE_RUNTIME_CUDA_BATCHES_H

#include "Runtime/Cuda/Context.h"
#include "Runtime/Gpu/Queue.h"

#include <vector>

namespace halocline::cuda {

/// Two batches are alike if they have the same kernels and clears in the same
/// order. The first of a kind is launched plainly. The second becomes a graph,
/// and later ones update those of its kernels whose parameters have changed.
/// Every method needs the context to be current.
class Batches {
public:
  Batches(const Context &context, gpu::Batch &gathered, const Plan &plan);

  /// Queues the gathered work on `stream`. A capture can hold no graph.
  void submit(CUstream stream, bool isCapturing);
  /// Forgets every graph, as is needed before the memory of a clear is freed.
  void dropGraphs() { kinds.clear(); }

private:
  using Batch = gpu::Batch;
  using Work = Batch::Work;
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
  Batch &gathered;
  /// It remembers this many kinds of batch: those that it met last.
  size_t mostKinds;
  std::vector<Kind> kinds;
  std::vector<void *> pointers;
  uint64_t clock = 0;
};

} // namespace halocline::cuda

#endif // HALOCLINE_RUNTIME_CUDA_BATCHES_H
