// Sizes the rings of a kernel's stages, and finds a point's place in them.

#include "Conversion/Loops/Rings.h"

#include "dialect/Limits.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// The points of a row in a tile. Every cut in a row breaks a stream of memory,
/// so tiles are as wide as the workspace that their rings take allows.
static constexpr int64_t kWidestTile = 4096;
static constexpr int64_t kNarrowestTile = 512;
static constexpr int64_t kRingBudget = 2 << 20;

Rings::Rings(KernelLowering &lowering, CpuTile &tile)
    : lowering(lowering), facts(lowering.facts), builder(lowering.builder),
      tile(tile), lane(facts.getParallelAxis(0)), row(facts.getParallelAxis(1)),
      plane(facts.getParallelAxis(2)) {
  Block &body = *facts.getKernel().getBody();
  for (StageOp stage : body.getOps<StageOp>()) {
    Reach reach = KernelFacts::getReach(stage.getBody());
    bool covered = llvm::all_of(kAxes, [&](int axis) {
      // No loop would visit the offsets along an axis that the kernel lacks.
      int64_t most =
          llvm::is_contained(facts.getParallelAxes(), axis) ? limits::kHalo : 0;
      return -most <= reach.low[axis] && reach.low[axis] <= reach.high[axis] &&
             reach.high[axis] <= most;
    });
    if (stage.getPlacement() != Placement::Registers && lane != kNoAxis &&
        covered)
      rings[stage].reach = reach;
  }
  for (auto &[stage, ring] : rings)
    measureLags(stage->getRegion(0).front(), ring.reach.high);
  measureLags(body, {});
  // A ring of 2^n rows finds its slots without a division.
  for (auto &[stage, ring] : rings)
    if (row != kNoAxis && on(ring.lag, plane) == 0)
      ring.lag[row] =
          static_cast<int64_t>(llvm::NextPowerOf2(ring.lag[row])) - 1;
}

/// `at` is where `block` is evaluated, from the row that the body is at.
void Rings::measureLags(Block &block, const Offset &at) {
  std::set<Sample> seen;
  SmallVector<std::pair<Block *, Offset>> pending = {{&block, at}};
  while (!pending.empty()) {
    auto [reader, shift] = pending.pop_back_val();
    for (AccessOp access : reader->getOps<AccessOp>()) {
      Sample sample = *facts.getSample(access, shift);
      Operation *stage = facts.getSources()[sample.first].op;
      auto *found = rings.find(stage);
      if (found == rings.end()) {
        if (seen.insert(sample).second)
          pending.emplace_back(&stage->getRegion(0).front(), sample.second);
        continue;
      }
      Ring &ring = found->second;
      for (int axis : kAxes)
        ring.lag[axis] = std::max(ring.lag[axis],
                                  ring.reach.high[axis] - sample.second[axis]);
    }
  }
}

/// Gives the rings their pitches for the tile's width. Calls `place` with each
/// buffer's element and first byte, and returns the bytes that all take.
int64_t Rings::layOut(function_ref<void(Ring &, Type, int64_t)> place) {
  int64_t bytes = 0;
  for (auto &[stage, ring] : rings) {
    // An odd number of lines keeps a ring's rows in different cache sets.
    ring.pitch =
        (llvm::divideCeilSigned(width + span(ring.reach, lane), 16) | 1) * 16;
    int64_t rows =
        on(ring.lag, plane) == 0
            ? on(ring.lag, row) + 1
            : (ring.lag[plane] + 1) * (kTileRows + span(ring.reach, row));
    for (Type type : stage->getResultTypes()) {
      Type element = cast<TempType>(type).getElementType();
      place(ring, element, bytes);
      bytes +=
          llvm::alignTo(rows * ring.pitch * storageBytes(element), kCacheLine);
    }
  }
  return bytes;
}

int64_t Rings::allocate() {
  width = kWidestTile;
  while (width > kNarrowestTile && layOut([](auto &&...) {}) > kRingBudget)
    width /= 2;
  return layOut([&](Ring &ring, Type element, int64_t start) {
    ring.buffers.push_back(viewWorkspace(lowering, element, start));
  });
}

int64_t Rings::getWarmUp(int axis) const {
  int64_t points = 0;
  for (const auto &[stage, ring] : rings)
    points = std::max(points, span(ring.reach, axis));
  return points;
}

Value Rings::locate(const Ring &ring, const Point &point,
                    const Offset &offset) {
  auto fromFirst = [&](int axis, int64_t distance) {
    return lowering.add(
        arith::SubIOp::create(builder, point[axis], tile.getStart(axis)),
        distance - ring.reach.low[axis]);
  };
  auto slot = [&](int axis) -> Value {
    Value position = fromFirst(axis, offset[axis]);
    return arith::RemUIOp::create(
        builder, position, lowering.function.constant(ring.lag[axis] + 1));
  };
  auto scaleAndAdd = [&](Value value, int64_t scale, Value term) -> Value {
    Value product = arith::MulIOp::create(builder, value,
                                          lowering.function.constant(scale));
    return arith::AddIOp::create(builder, product, term);
  };
  Value line;
  if (on(ring.lag, plane) > 0) {
    Value inPlane = fromFirst(row, offset[row]);
    line = scaleAndAdd(slot(plane), kTileRows + span(ring.reach, row), inPlane);
  } else if (on(ring.lag, row) > 0) {
    line = slot(row);
  }
  Value index =
      arith::SubIOp::create(builder, point[lane], tile.getStart(lane));
  if (line)
    index = scaleAndAdd(line, ring.pitch, index);
  return lowering.add(index, offset[lane] - ring.reach.low[lane]);
}

Value Rings::load(OpResult result, const Point &point, const Offset &offset) {
  auto *found = rings.find(result.getOwner());
  if (found == rings.end())
    return {};
  const Ring &ring = found->second;
  return loadElement(builder, ring.buffers[result.getResultNumber()],
                     locate(ring, point, offset));
}

void Rings::store(StageOp stage, const Point &point, PointEmitter &emitter) {
  const Ring &ring = rings[stage];
  Value index = locate(ring, point, {});
  for (auto [result, buffer] : llvm::zip_equal(
           stage.getBody()->getTerminator()->getOperands(), ring.buffers))
    storeElement(builder, emitter.lookup(result), buffer, index);
}
