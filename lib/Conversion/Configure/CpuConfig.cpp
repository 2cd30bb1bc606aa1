// Chooses the tiles and the loops of a CPU kernel.

#include "Conversion/Configure/Configure.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

Configs halocline::listCpuConfigs(const KernelFacts &facts) {
  return {Config().get(facts.getKernel().getContext())};
}
