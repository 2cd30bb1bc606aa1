// Runs a CPU kernel row by row, with its stages in rolling buffers.

#include "Conversion/Loops/CpuTile.h"
#include "Conversion/Loops/Nests.h"
#include "Conversion/Loops/Strands.h"
#include "dialect/Limits.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// The points of a row in a tile. Every cut in a row breaks a stream of memory,
/// so tiles are as wide as the workspace that their rings take allows.
static constexpr int64_t kWidestTile = 4096;
static constexpr int64_t kNarrowestTile = 512;
static constexpr int64_t kRingBudget = 2 << 20;
/// The rows of a tile, where one plane reuses what another has brought in.
static constexpr int64_t kTileRows = 32;
/// Rows that are prefetched must stay in the first cache until they are used.
static constexpr int64_t kPrefetchBudget = 32 << 10;
/// How far ahead a loop prefetches, in bytes, if no other loop interrupts it.
static constexpr int64_t kPrefetchDistance = 512;
/// Past this cost, strands that shared a loop would run out of registers.
static constexpr int64_t kSharedLoopCost = 80;
/// If the parts of a body repeat fewer loads, it is not worth compiling whole.
static constexpr int64_t kRepeatedLoads = 4;

namespace {
/// The most recent rows or planes of one stage.
struct Ring {
  Reach reach;
  /// How many rows or planes it keeps behind the newest, by axis.
  Offset lag = {};
  /// In elements.
  int64_t pitch = 0;
  /// One for each result.
  SmallVector<Value> buffers;
};

/// Strands that share a loop.
using Group = SmallVector<const Strand *>;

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
  int64_t layOutRings(function_ref<void(Ring &, Type, int64_t)> place);
  int64_t allocateRings();
  bool reusesPlanes() const;
  int64_t getWarmUp(int axis) const;
  Value locate(const Ring &ring, const Point &point, const Offset &offset);
  void planPrefetches(bool hasOneLoop);
  SmallVector<Group> groupStrands(const Group &members) const;
  Value emitDueTest(Block &block, const Point &point);
  void emitRow(const Group &group, Point point);
  void emitBodyBothWays(ArrayRef<Group> groups, const Point &point);
  void emitPoint(const Strand &strand, Point point);
  void prefetchRowEnds(const Strand &strand, Point point);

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
  int64_t width = kWidestTile;
  llvm::MapVector<Operation *, Ring> rings;
  /// Those of the buffered stages in order, and then those of the body.
  SmallVector<Strand> strands;
  DenseMap<const Strand *, SmallVector<std::pair<Value, Offset>>> prefetches;
  Value shouldPrefetch, streams;
  Strand wholeBody;
  /// Set if the body is compiled both whole and in parts.
  Value isCrowded;
};
} // namespace

void RowNest::findRings() {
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

/// Gives the rings their pitches for the tile's width. Calls `place` with each
/// buffer's element and first byte, and returns the bytes that all take.
int64_t RowNest::layOutRings(function_ref<void(Ring &, Type, int64_t)> place) {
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

/// Chooses the tile's width, and returns the bytes of workspace.
int64_t RowNest::allocateRings() {
  while (width > kNarrowestTile && layOutRings([](auto &&...) {}) > kRingBudget)
    width /= 2;
  return layOutRings([&](Ring &ring, Type element, int64_t start) {
    ring.buffers.push_back(viewWorkspace(lowering, element, start));
  });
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

/// The hardware follows plain streams better than hints do, but loses those
/// that pause for other loops or jump between tiles. So what is new of each
/// field is asked for, by the strand that has the most arithmetic to hide the
/// wait: the next row, or with one loop what comes a little further on.
void RowNest::planPrefetches(bool hasOneLoop) {
  if (row == kNoAxis || (rings.empty() && !reusesPlanes()))
    return;
  llvm::MapVector<Value, std::pair<int64_t, int64_t>> leads;
  facts.getKernel().walk([&](ReadOp read) {
    AxisSet axes = facts.getSources()[facts.getSourceOf(read)].axes;
    if (!axes[lane] || !axes[row] || (plane != kNoAxis && !axes[plane]) ||
        read.getField().getType().find(lane)->stride != 1)
      return;
    Offset total =
        KernelFacts::getReach(read->getBlock()).high + read.getOffset();
    std::pair lead(on(total, plane), total[row]);
    auto &furthest = leads.try_emplace(read.getField(), lead).first->second;
    furthest = std::max(furthest, lead);
  });
  int64_t bytes = 0;
  for (auto [field, lead] : leads) {
    int64_t size =
        storageBytes(cast<FieldType>(field.getType()).getElementType());
    bytes += size;
    auto slack = [&](const Strand &strand) {
      return strand.getCost() /
             static_cast<int64_t>(prefetches[&strand].size() + 1);
    };
    const Strand *strand = llvm::max_element(
        strands, [&](auto &a, auto &b) { return slack(a) < slack(b); });
    const Offset high = KernelFacts::getReach(strand->block).high;
    Offset ahead =
        hasOneLoop ? along(lane, kPrefetchDistance / size) : along(row, 1);
    prefetches[strand].emplace_back(
        field, ahead + along(plane, lead.first - on(high, plane)) +
                   along(row, lead.second - high[row]));
  }
  if (leads.empty())
    return;
  KernelFunction &function = lowering.function;
  Value length = arith::SubIOp::create(builder, function.boxHigh(lane),
                                       function.boxLow(lane));
  shouldPrefetch = function.prefetches();
  if (!hasOneLoop && width * bytes > kPrefetchBudget)
    shouldPrefetch = lowering.both(
        shouldPrefetch,
        lowering.atMost(length, function.constant(kPrefetchBudget / bytes)));
}

/// Strands that span the same part of a row share a loop, which mixes their
/// arithmetic with their traffic. They take each other at the same index along
/// the row, as any other offset would have widened the earlier one's span.
SmallVector<Group> RowNest::groupStrands(const Group &members) const {
  // A stage spans at least as much as its readers, so this keeps it before
  // them.
  auto key = [&](const Strand *strand) {
    Reach reach = KernelFacts::getReach(strand->block);
    return std::pair(-span(reach, lane), on(reach.low, lane));
  };
  std::multimap<int64_t, const Strand *> widestFirst;
  for (const Strand *strand : members)
    widestFirst.emplace(key(strand).first, strand);
  SmallVector<Group> groups;
  int64_t cost = 0;
  for (const Strand *strand : llvm::make_second_range(widestFirst)) {
    int64_t own = strand->getCost();
    if (groups.empty() || key(groups.back().front()) != key(strand) ||
        groups.back().back()->block == strand->block ||
        cost + own > kSharedLoopCost) {
      groups.emplace_back();
      cost = 0;
    }
    cost += own;
    groups.back().push_back(strand);
  }
  return groups;
}

/// Whether a block has a row to compute when the body is at `point`.
Value RowNest::emitDueTest(Block &block, const Point &point) {
  Reach reach = KernelFacts::getReach(&block);
  Value due;
  for (int axis : {plane, row})
    if (span(reach, axis) < getWarmUp(axis))
      due = lowering.both(due, lowering.atMost(lowering.add(tile.getStart(axis),
                                                            -span(reach, axis)),
                                               point[axis]));
  return due;
}

/// The lines at the ends of a streamed row are written only in part, and so go
/// through the cache. No hardware prefetcher would foresee them.
void RowNest::prefetchRowEnds(const Strand &strand, Point point) {
  for (Value index : {tile.getStart(lane), tile.getLast(lane)}) {
    point[lane] = index;
    PointEmitter emitter(lowering, point);
    for (Operation *op : strand.ops)
      if (auto write = dyn_cast<WriteOp>(op);
          write && KernelFacts::isWrittenOnly(write.getField()))
        emitter.prefetch(write.getField(), along(row, 2));
  }
}

void RowNest::emitRow(const Group &group, Point point) {
  OpBuilder::InsertionGuard guard(builder);
  SmallVector<Value> due = llvm::map_to_vector(
      group, [&](auto *strand) { return emitDueTest(*strand->block, point); });
  if (group.size() == 1) {
    lowering.enterIf(std::exchange(due.front(), {}));
  } else if (!llvm::is_contained(due, Value())) {
    Value any = due.front();
    for (Value next : llvm::drop_begin(due))
      any = arith::OrIOp::create(builder, any, next);
    lowering.enterIf(any);
  }
  Reach reach = KernelFacts::getReach(group.front()->block);
  if (streams && row != kNoAxis &&
      isa<KernelOp>(group.back()->block->getParentOp()))
    prefetchRowEnds(*group.back(), point);
  if (lane != kNoAxis)
    point[lane] = tile.openLanes(lane, reach.low[lane], reach.high[lane]);
  for (auto [strand, condition] : llvm::zip_equal(group, due)) {
    OpBuilder::InsertionGuard inLoop(builder);
    lowering.enterIf(condition);
    emitPoint(*strand, point);
  }
}

/// `groups` are the loops that hold the parts of the body. They repeat loads,
/// so fields that do not crowd one another take the body in one piece.
void RowNest::emitBodyBothWays(ArrayRef<Group> groups, const Point &point) {
  OpBuilder::InsertionGuard guard(builder);
  auto choice = scf::IfOp::create(builder, isCrowded, /*withElseRegion=*/true);
  builder.setInsertionPoint(choice.thenYield());
  Group members;
  for (const Group &group : groups) {
    emitRow(group, point);
    for (const Strand *strand : group)
      if (strand->block == wholeBody.block) {
        auto own = prefetches.lookup(strand);
        prefetches[&wholeBody].append(own);
      } else {
        members.push_back(strand);
      }
  }
  members.push_back(&wholeBody);
  builder.setInsertionPoint(choice.elseYield());
  for (const Group &group : groupStrands(members))
    emitRow(group, point);
}

/// Emits a strand, when the body is at `point`.
void RowNest::emitPoint(const Strand &strand, Point point) {
  Reach reach = KernelFacts::getReach(strand.block);
  for (int axis : {plane, row})
    if (axis != kNoAxis)
      point[axis] = lowering.add(point[axis], reach.high[axis]);

  PointHooks hooks;
  hooks.laneAxis = lane;
  hooks.streams = streams;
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
  PointEmitter emitter(lowering, point, hooks);
  if (!prefetches[&strand].empty()) {
    OpBuilder::InsertionGuard guard(builder);
    lowering.enterIf(shouldPrefetch);
    for (auto [field, offset] : prefetches[&strand])
      emitter.prefetch(field, offset);
  }
  for (Operation *op : strand.ops)
    emitter.emit(*op);
  auto *found = rings.find(strand.block->getParentOp());
  if (found == rings.end())
    return;
  const Ring &ring = found->second;
  Value index = locate(ring, point, {});
  for (auto [result, buffer] : llvm::zip_equal(
           strand.block->getTerminator()->getOperands(), ring.buffers))
    storeElement(builder, emitter.lookup(result), buffer, index);
}

void RowNest::emit() {
  findRings();
  for (Operation *stage : llvm::make_first_range(rings))
    strands.push_back(strandOfStage(facts, cast<StageOp>(stage)));
  wholeBody = strandOfBody(facts);
  int64_t repeated = -wholeBody.getCost();
  for (const Strand &part : splitBody(facts))
    repeated += strands.emplace_back(part).getCost();
  if (repeated >= kRepeatedLoads)
    isCrowded = emitCrowdingTest(lowering, wholeBody);
  Geometry geometry;
  geometry.order.assign(facts.getParallelAxes());
  geometry.workspace = allocateRings();
  geometry.cost = std::max<int64_t>(1, KernelFacts::getCost(facts.getKernel()));
  // Each part of the box warms its stages up again, so none should be thin.
  geometry.tile = {64, 1 + 7 * std::min<int64_t>(getWarmUp(row), 1),
                   1 + 15 * std::min<int64_t>(getWarmUp(plane), 1)};
  lowering.function.setGeometry(geometry);

  SmallVector<Group> groups = groupStrands(
      llvm::to_vector_of<const Strand *>(llvm::make_pointer_range(strands)));
  planPrefetches(groups.size() == 1);
  if (lane != kNoAxis &&
      llvm::any_of(facts.getKernel().getBody()->getArguments(),
                   KernelFacts::isWrittenOnly))
    streams = lowering.function.streams();
  if (reusesPlanes())
    tile.split(row, kTileRows);
  if (!rings.empty() || reusesPlanes())
    tile.split(lane, width);
  Point point;
  for (int axis : {plane, row})
    if (axis != kNoAxis)
      point[axis] = tile.openLoop(axis, getWarmUp(axis));
  for (auto [index, group] : llvm::enumerate(groups)) {
    if (isCrowded && group.back()->block == wholeBody.block)
      return emitBodyBothWays(ArrayRef(groups).drop_front(index), point);
    emitRow(group, point);
  }
}

void halocline::emitCpuRows(KernelLowering &lowering) {
  RowNest(lowering).emit();
}
