// The ways in which a kernel's loops could be made on its target.

#ifndef HALOCLINE_CONVERSION_CONFIGURE_CONFIGURE_H
#define HALOCLINE_CONVERSION_CONFIGURE_CONFIGURE_H

#include "Conversion/Loops/KernelFacts.h"

namespace halocline {

/// The entries of a ConfigAttr, while they are being chosen.
struct Config {
  int64_t lanes = 1, rows = 1, unroll = 1, leastMarch = 0, mostMarch = 0;
  int64_t shuffles = 0, shared = 0, blocks = 1, steps = 1;
  int64_t width = 4096, height = 32, loopFields = 4, loopWork = 0,
          pairedWork = 0;
  int64_t sweepWork = 0, sliding = 0, prefetch = 0, streams = 0, vectorBits = 0;

  stencil::ConfigAttr get(mlir::MLIRContext *context) const {
    return stencil::ConfigAttr::get(
        context, lanes, rows, unroll, leastMarch, mostMarch, shuffles, shared,
        blocks, steps, width, height, loopFields, loopWork, pairedWork,
        sweepWork, sliding, prefetch, streams, vectorBits);
  }
};

/// The first is expected to be the fastest. The rest are for tuning to try.
using Configs = llvm::SmallVector<stencil::ConfigAttr>;
Configs listCpuConfigs(const KernelFacts &facts);
Configs listGpuConfigs(const KernelFacts &facts);

/// Gives a kernel that has no configuration the one of that number, or the
/// first if there are too few.
void configure(const KernelFacts &facts, uint64_t variant = 0);

} // namespace halocline

#endif // HALOCLINE_CONVERSION_CONFIGURE_CONFIGURE_H
