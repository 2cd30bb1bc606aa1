// Chooses how many passes of a loop on ranks share one exchange.

#ifndef HALOCLINE_RUNTIME_DEPTH_H
#define HALOCLINE_RUNTIME_DEPTH_H

#include "Module/Module.h"

namespace halocline {

struct Frame;

/// What all the ranks of a call know alike.
struct Cluster {
  /// The cells of the widest share along x and y; 1 along an axis that the
  /// entry does not split.
  std::array<int64_t, 2> widestShare = {1, 1};
  /// Whether any rank runs on a GPU.
  bool hasGpu = false;
  /// A depth to take whatever it costs: a test's, or 0 if the ranks have
  /// compiled their wide halos differently.
  int64_t forcedDepth = kNone;
};

/// The depth at which the loop takes the least time on the widest share, or 0
/// if none saves enough to be worth the memory of its windows. The trade's
/// expressions have been evaluated in `frame`.
int64_t chooseDepth(const Trade &trade, const Frame &frame);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_DEPTH_H
