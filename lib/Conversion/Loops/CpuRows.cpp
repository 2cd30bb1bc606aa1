// Runs a CPU kernel row by row, with its stages in rolling buffers.

#include "Conversion/Loops/CpuTile.h"
#include "Conversion/Loops/Nests.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// The most points of a row in a tile of a kernel that has buffers.
static constexpr int64_t kTileWidth = 512;
/// The rows of a tile, where one plane reuses what another has brought in.
static constexpr int64_t kTileRows = 32;

namespace {
/// The most recent rows or planes of one stage.
struct Ring {
  Reach reach;
  /// How far behind the newest row or plane its readers look, by axis.
  Offset lag = {};
  /// In elements.
  int64_t pitch = 0;
  /// One for each result.
  SmallVector<Value> buffers;
};

/// At each row of a tile, every buffered stage computes the furthest row that
/// anything will take from it, and then the body runs. The loops begin early
/// enough for the stages to fill.
class RowNest {
public:
  explicit RowNest(KernelLowering &lowering)
      : lowering(lowering), facts(lowering.facts), builder(lowering.builder),
        lane(facts.getParallelAxis(0)), row(facts.getParallelAxis(1)),
        plane(facts.getParallelAxis(2)), tile(lowering) {}

  void emit();

private:
  void findRings();
  void measureLags(Block &block, const Offset &at);
  int64_t allocateRings();
  bool reusesPlanes() const;
  int64_t getWarmUp(int axis) const;
  Value locate(const Ring &ring, const Point &point, const Offset &offset);
  void emitRow(Block &block, Point point);

  static int64_t on(const Offset &offset, int axis) {
    return axis == kNoAxis ? 0 : offset[axis];
  }
  static int64_t span(const Reach &reach, int axis) {
    return on(reach.high, axis) - on(reach.low, axis);
  }

  KernelLowering &lowering;
  const KernelFacts &facts;
  ImplicitLocOpBuilder &builder;
  int lane, row, plane;
  CpuTile tile;
  llvm::MapVector<Operation *, Ring> rings;
};
} // namespace

void RowNest::findRings() {
  Block &body = *facts.getKernel().getBody();
  for (StageOp stage : body.getOps<StageOp>()) {
    Reach reach = KernelFacts::getReach(stage.getBody());
    // No loop would visit the offsets along an axis that the kernel lacks.
    bool covered = llvm::all_of(kAxes, [&](int axis) {
      return llvm::is_contained(facts.getParallelAxes(), axis) ||
             (reach.low[axis] == 0 && reach.high[axis] == 0);
    });
    if (stage.getPlacement() != Placement::Registers && lane != kNoAxis &&
        covered)
      rings[stage].reach = reach;
  }
  for (auto &[stage, ring] : rings)
    measureLags(stage->getRegion(0).front(), ring.reach.high);
  measureLags(body, {});
}

/// `at` is where `block` is evaluated, from the row that the body is at.
void RowNest::measureLags(Block &block, const Offset &at) {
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

/// Returns the bytes of workspace that the rings take.
int64_t RowNest::allocateRings() {
  int64_t bytes = 0;
  for (auto &[stage, ring] : rings) {
    // An odd number of lines keeps a ring's rows in different cache sets.
    ring.pitch =
        (llvm::divideCeilSigned(kTileWidth + span(ring.reach, lane), 16) | 1) *
        16;
    int64_t rows =
        on(ring.lag, plane) == 0
            ? on(ring.lag, row) + 1
            : (ring.lag[plane] + 1) * (kTileRows + span(ring.reach, row));
    for (Type type : stage->getResultTypes()) {
      Type element = cast<TempType>(type).getElementType();
      ring.buffers.push_back(viewWorkspace(lowering, element, bytes));
      bytes +=
          llvm::alignTo(rows * ring.pitch * storageBytes(element), kCacheLine);
    }
  }
  return bytes;
}

bool RowNest::reusesPlanes() const {
  return plane != kNoAxis &&
         llvm::any_of(facts.getSources(), [&](const Source &source) {
           return source.axes[plane] && span(source.reach, plane) > 0;
         });
}

int64_t RowNest::getWarmUp(int axis) const {
  int64_t points = 0;
  for (const auto &[stage, ring] : rings)
    points = std::max(points, span(ring.reach, axis));
  return points;
}

Value RowNest::locate(const Ring &ring, const Point &point,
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

/// Emits one row of a buffered stage or of the kernel's body.
void RowNest::emitRow(Block &block, Point point) {
  OpBuilder::InsertionGuard guard(builder);
  Reach reach = KernelFacts::getReach(&block);
  Value due;
  for (int axis : {plane, row}) {
    if (axis == kNoAxis)
      continue;
    if (span(reach, axis) < getWarmUp(axis))
      due = lowering.both(due, lowering.atMost(lowering.add(tile.getStart(axis),
                                                            -span(reach, axis)),
                                               point[axis]));
    point[axis] = lowering.add(point[axis], reach.high[axis]);
  }
  lowering.enterIf(due);
  if (lane != kNoAxis)
    point[lane] = tile.openLanes(lane, reach.low[lane], reach.high[lane]);

  PointHooks hooks;
  hooks.laneAxis = lane;
  // A stage's own point already lies as far out as the stage reaches.
  hooks.overhang = reach;
  hooks.stage = [&](OpResult result, const Offset &offset) {
    auto *found = rings.find(result.getOwner());
    if (found == rings.end())
      return Value();
    const Ring &ring = found->second;
    return loadElement(builder, ring.buffers[result.getResultNumber()],
                       locate(ring, point, offset));
  };
  SmallVector<Value> results =
      PointEmitter(lowering, point, hooks).emitBlock(block);
  if (results.empty())
    return;
  const Ring &ring = rings[block.getParentOp()];
  Value index = locate(ring, point, {});
  for (auto [result, buffer] : llvm::zip_equal(results, ring.buffers))
    storeElement(builder, result, buffer, index);
}

void RowNest::emit() {
  findRings();
  Geometry geometry;
  geometry.order.assign(facts.getParallelAxes());
  geometry.workspace = allocateRings();
  geometry.cost = std::max<int64_t>(1, KernelFacts::getCost(facts.getKernel()));
  // Each part of the box warms its stages up again, so none should be thin.
  geometry.tile = {64, 1 + 7 * std::min<int64_t>(getWarmUp(row), 1),
                   1 + 15 * std::min<int64_t>(getWarmUp(plane), 1)};
  lowering.function.setGeometry(geometry);

  if (reusesPlanes())
    tile.split(row, kTileRows);
  if (!rings.empty())
    tile.split(lane, kTileWidth);
  Point point;
  for (int axis : {plane, row})
    if (axis != kNoAxis)
      point[axis] = tile.openLoop(axis, getWarmUp(axis));
  for (auto &[stage, ring] : rings)
    emitRow(stage->getRegion(0).front(), point);
  emitRow(*facts.getKernel().getBody(), point);
}

void halocline::emitCpuRows(KernelLowering &lowering) {
  RowNest(lowering).emit();
}
