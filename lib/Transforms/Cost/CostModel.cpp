// Estimates how long a loop over the grid takes on the module's target.

#include "Transforms/Cost/CostModel.h"

using namespace mlir;

namespace halocline::stencil {

/// docs/architecture.md says how these were measured.
static Prices cpuPrices() {
  Prices prices;
  prices.access = 1;
  prices.scattered = 3;
  prices.stageAccess = 1;
  prices.stage = 13;
  prices.plane = 7;
  prices.byte = 1.5;
  prices.launch = 1;
  prices.miss = 3;
  prices.streams = 16;
  prices.registerShare = 2;
  prices.crowding = 0.1;
  prices.sweep = 1.2;
  prices.alongRow = 1.0 / 16;
  return prices;
}

/// These are estimates. A stage costs no load or store on a GPU, but it holds
/// registers, and those limit how many threads run at once.
static Prices gpuPrices() {
  Prices prices;
  prices.access = 1;
  prices.stage = 12;
  prices.byte = 2;
  prices.launch = 6;
  prices.streams = 24;
  prices.registerShare = 0.6;
  prices.crowding = 4;
  prices.sweep = 1.2;
  prices.alongRow = 0.5;
  return prices;
}

/// The nominal size of a row.
static constexpr double kRowBytes = 1024;

CostModel::CostModel(func::FuncOp function)
    : target(targetOf(function)),
      prices(target.isGpu() ? gpuPrices() : cpuPrices()) {
  auto bias = [&](StringRef name) {
    auto tuning = function->getAttrOfType<DictionaryAttr>(kTuningAttr);
    auto factor = tuning ? tuning.getAs<FloatAttr>(name) : nullptr;
    return factor ? factor.getValueAsDouble() : 1;
  };
  prices.byte *= bias("memory");
  prices.registerShare /= bias("registers");
  prices.stage *= bias("stages");
}

double CostModel::registersFor(Type number) const {
  return target.isGpu() ? std::max(1.0, bytesOf(number) / 4) : 1;
}

/// By what share `amount` exceeds `capacity`, or 0.
static double excess(double amount, double capacity) {
  return std::max(amount / capacity - 1, 0.0);
}

double CostModel::time(const Work &work) const {
  double compute = work.arithmetic + work.accesses * prices.access +
                   work.scattered * prices.scattered +
                   work.stageAccesses * prices.stageAccess +
                   work.stages * prices.stage + work.planes * prices.plane;
  double rows = static_cast<double>(target.getFirstCache()) / kRowBytes;
  if (work.rows > rows)
    compute += (work.accesses + work.stageAccesses) * prices.miss *
               std::log2(work.rows / rows);
  double memory =
      work.bytes * prices.byte * (1 + excess(work.streams, prices.streams) / 2);
  // A sweep moves on to the next level, so no later row uses its rows again,
  // and its streams are short.
  if (work.sweeps) {
    compute *= prices.sweep * (1 + excess(work.rows, rows));
    memory *= prices.sweep;
  }
  double registers =
      static_cast<double>(target.getRegisters()) * prices.registerShare;
  return (compute + memory) *
             (1 + prices.crowding * excess(work.live, registers)) +
         work.launches * prices.launch;
}

} // namespace halocline::stencil
