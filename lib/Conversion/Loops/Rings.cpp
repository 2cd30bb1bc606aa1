// Sizes the rings of a kernel's stages, and finds a point's place in them.

#include "Conversion/Loops/Rings.h"

#include "dialect/Limits.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// A ring's rows have a multiple of this many elements, so they start lines.
static constexpr int64_t kRowUnit = 16;

bool halocline::reusesPlanes(const KernelFacts &facts) {
  int plane = facts.getParallelAxis(2);
  return plane != kNoAxis &&
         llvm::any_of(facts.getSources(), [&](const Source &source) {
           return source.axes[plane] && span(source.reach, plane) > 0;
         });
}

RingShapes::RingShapes(const KernelFacts &facts, int64_t height)
    : facts(facts), lane(facts.getParallelAxis(0)),
      row(facts.getParallelAxis(1)), plane(facts.getParallelAxis(2)),
      height(height) {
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
  for (auto &[stage, ring] : rings) {
    int64_t rows = (on(ring.lag, plane) + 1) * (height + span(ring.reach, row));
    if (on(ring.lag, plane) == 0) {
      // A ring of 2^n rows finds its slots without a division.
      rows = static_cast<int64_t>(llvm::NextPowerOf2(on(ring.lag, row)));
      if (row != kNoAxis)
        ring.lag[row] = rows - 1;
    }
    for (Type type : stage->getResultTypes()) {
      ring.starts.push_back(bytesPerPoint);
      bytesPerPoint += llvm::alignTo(
          rows * storageBytes(cast<TempType>(type).getElementType()),
          kCacheLine / kRowUnit);
    }
  }
}

/// `at` is where `block` is evaluated, from the row that the body is at.
void RingShapes::measureLags(Block &block, const Offset &at) {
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

int64_t RingShapes::getWarmUp(int axis) const {
  int64_t points = 0;
  for (const auto &[stage, ring] : rings)
    points = std::max(points, span(ring.reach, axis));
  return points;
}

Rings::Rings(KernelLowering &lowering, CpuTile &tile)
    : RingShapes(lowering.facts, lowering.facts.getConfig().getHeight()),
      lowering(lowering), builder(lowering.builder), tile(tile) {}

void Rings::allocate(Geometry &geometry) {
  if (empty())
    return;
  KernelFunction &function = lowering.function;
  // The rings are as narrow as the box allows, to take few pages and lines.
  Value length = tile.getExtent(lane);
  int64_t most = getWarmUp(lane) + 2 * kRowUnit;
  if (geometry.whole[lane]) {
    geometry.workspacePerLevel = getBytesPerPoint();
  } else {
    int64_t width = facts.getConfig().getWidth();
    length = arith::MinSIOp::create(builder, length, function.constant(width));
    most += width;
  }
  geometry.workspace = most * getBytesPerPoint();
  // An odd number of units keeps a ring's rows in different cache sets.
  pitch = arith::AndIOp::create(
      builder, lowering.add(length, getWarmUp(lane) + kRowUnit - 1),
      function.constant(-kRowUnit));
  pitch = arith::OrIOp::create(builder, pitch, function.constant(kRowUnit));
  for (auto &[stage, ring] : rings)
    for (auto [type, start] :
         llvm::zip_equal(stage->getResultTypes(), ring.starts))
      ring.buffers.push_back(
          viewWorkspace(lowering, cast<TempType>(type).getElementType(),
                        builder.createOrFold<arith::MulIOp>(
                            pitch, function.constant(start))));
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
  auto scaleAndAdd = [&](Value value, Value scale, Value term) -> Value {
    return arith::AddIOp::create(
        builder, arith::MulIOp::create(builder, value, scale), term);
  };
  Value line;
  if (on(ring.lag, plane) > 0) {
    Value inPlane = fromFirst(row, offset[row]);
    line = scaleAndAdd(
        slot(plane), lowering.function.constant(height + span(ring.reach, row)),
        inPlane);
  } else if (on(ring.lag, row) > 0) {
    line = slot(row);
  }
  Value index =
      arith::SubIOp::create(builder, point[lane], tile.getStart(lane));
  if (line)
    index = scaleAndAdd(line, pitch, index);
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

void Rings::store(OpResult result, const Point &point, Value number) {
  const Ring &ring = rings[result.getOwner()];
  storeElement(builder, number, ring.buffers[result.getResultNumber()],
               locate(ring, point, {}));
}
