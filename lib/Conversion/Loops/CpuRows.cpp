// Runs a CPU kernel row by row, with its stages in rolling buffers.

#include "Conversion/Loops/Nests.h"
#include "Conversion/Loops/Rings.h"
#include "Conversion/Loops/Strands.h"
#include "dialect/Accumulators.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// If the parts of a body repeat fewer loads, it is not worth compiling whole.
/// Starting a loop counts as one.
static constexpr int64_t kRepeatedLoads = 4;

namespace {
/// Strands that share a loop.
using Group = SmallVector<const Strand *>;

/// At each row of a tile, every buffered stage computes the furthest row that
/// anything will take from it, and then the body runs. The loops begin early
/// enough for the stages to fill.
class RowNest {
public:
  explicit RowNest(KernelLowering &lowering)
      : lowering(lowering), facts(lowering.facts), builder(lowering.builder),
        config(facts.getConfig()), lane(facts.getParallelAxis(0)),
        row(facts.getParallelAxis(1)), plane(facts.getParallelAxis(2)),
        tile(lowering), rings(lowering, tile) {}

  void emit();

private:
  void planPrefetches(bool hasOneLoop);
  SmallVector<Group> groupStrands(const Group &members) const;
  Value emitDueTest(Block &block, const Point &point);
  void emitRow(const Group &group, Point point);
  void emitBodyBothWays(ArrayRef<Group> groups, const Point &point);
  void emitPoint(const Strand &strand, Point point);
  void prefetchRowEnds(const Strand &strand, Point point);

  KernelLowering &lowering;
  const KernelFacts &facts;
  ImplicitLocOpBuilder &builder;
  ConfigAttr config;
  int lane, row, plane;
  CpuTile tile;
  Rings rings;
  /// Those of the buffered stages in order, and then those of the body.
  SmallVector<Strand> strands;
  DenseMap<const Strand *, SmallVector<std::pair<Value, Offset>>> prefetches;
  Value shouldPrefetch, streams;
  Strand wholeBody;
  /// Set if the body is compiled both whole and in parts.
  Value isCrowded;
};
} // namespace

/// Whether the kernel steps from plane to plane of a field before it does from
/// row to row, as a reduction that keeps the axis between those does.
static bool visitsRowsApart(const KernelFacts &facts) {
  int plane = facts.getParallelAxis(2);
  if (plane == kNoAxis || !keptAxesOf(facts.getKernel())[plane])
    return false;
  return llvm::any_of(facts.getSources(), [&](const Source &source) {
    auto read = dyn_cast<ReadOp>(source.op);
    return read && (source.axes & kSpace) == kSpace &&
           withAllAxes(read.getField().getType().getOrder())[1] == plane;
  });
}

/// The hardware follows a few plain streams better than hints do, but loses
/// them if they are many, pause for other loops or jump between tiles. So what
/// is new of each field is asked for, by the strand that has the most
/// arithmetic to hide the wait: the next row, or with one loop what comes a
/// little further on.
void RowNest::planPrefetches(bool hasOneLoop) {
  bool jumps = visitsRowsApart(facts);
  if (config.getPrefetch() == 0 || row == kNoAxis)
    return;
  hasOneLoop &= !jumps;
  llvm::MapVector<Value, std::pair<int64_t, int64_t>> leads;
  facts.getKernel().walk([&](ReadOp read) {
    AxisSet axes = facts.getSources()[facts.getSourceOf(read)].axes;
    if (!axes[lane] || !axes[row] || (plane != kNoAxis && !axes[plane]))
      return;
    if (int64_t stride = read.getField().getType().find(lane)->stride;
        stride < 1 || stride > kSmallStride)
      return;
    Offset total =
        KernelFacts::getReach(read->getBlock()).high + read.getOffset();
    std::pair lead(on(total, plane), total[row]);
    auto &furthest = leads.try_emplace(read.getField(), lead).first->second;
    furthest = std::max(furthest, lead);
  });
  if (rings.empty() && !reusesPlanes(facts) && !jumps &&
      static_cast<int64_t>(leads.size()) <= config.getLoopFields())
    return;
  int64_t bytes = 0;
  for (auto [field, lead] : leads) {
    int64_t size =
        storageBytes(cast<FieldType>(field.getType()).getStoredType());
    bytes += size;
    auto slack = [&](const Strand &strand) {
      return strand.getCost() /
             static_cast<int64_t>(prefetches[&strand].size() + 1);
    };
    const Strand *strand = llvm::max_element(
        strands, [&](auto &a, auto &b) { return slack(a) < slack(b); });
    const Offset high = KernelFacts::getReach(strand->block).high;
    Offset ahead =
        hasOneLoop ? along(lane, config.getPrefetch() / size) : along(row, 1);
    prefetches[strand].emplace_back(
        field, ahead + along(plane, lead.first - on(high, plane)) +
                   along(row, lead.second - high[row]));
  }
  if (leads.empty())
    return;
  KernelFunction &function = lowering.function;
  shouldPrefetch = function.prefetches();
  // Rows that are prefetched must stay in the second cache until they are used.
  int64_t longest = facts.getTarget().getSecondCache() / 2 / bytes;
  if (!hasOneLoop)
    shouldPrefetch = lowering.both(
        shouldPrefetch,
        lowering.atMost(tile.getExtent(lane), function.constant(longest)));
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
  // A stage must have its whole row before the body overwrites its neighbours.
  auto readsOverwritten = [&](const Strand *strand) {
    return llvm::any_of(strand->block->getOps<ReadOp>(), [&](ReadOp read) {
      return facts.isWritten(read.getField()) &&
             on(read.getOffset(), lane) != 0;
    });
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
        cost + own > config.getLoopWork() ||
        (isa<KernelOp>(strand->block->getParentOp()) &&
         llvm::any_of(groups.back(), readsOverwritten))) {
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
    if (span(reach, axis) < rings.getWarmUp(axis))
      due = lowering.both(due, lowering.atMost(lowering.add(tile.getStart(axis),
                                                            -span(reach, axis)),
                                               point[axis]));
  return due;
}

/// The lines at the ends of a streamed row are written only in part, and so go
/// through the cache. No hardware prefetcher would foresee them.
void RowNest::prefetchRowEnds(const Strand &strand, Point point) {
  OpBuilder::InsertionGuard guard(builder);
  lowering.enterIf(streams);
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
  hooks.readsAcrossRows = true;
  // A stage's own point already lies as far out as the stage reaches.
  hooks.overhang = reach;
  hooks.stage = [&](OpResult result, const Offset &offset) {
    return rings.load(result, point, offset);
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
  for (unsigned result : strand.results)
    rings.store(
        strand.block->getParentOp()->getResult(result), point,
        emitter.lookup(strand.block->getTerminator()->getOperand(result)));
}

void RowNest::emit() {
  for (Operation *stage : rings.getStages())
    strands.append(splitStage(facts, cast<StageOp>(stage)));
  wholeBody = strandOfBody(facts);
  int64_t repeated = -wholeBody.getCost() - 1;
  for (const Strand &part : splitBody(facts))
    repeated += strands.emplace_back(part).getCost() + 1;
  if (repeated >= kRepeatedLoads)
    isCrowded = emitCrowdingTest(lowering, wholeBody);
  Geometry geometry;
  geometry.order.assign(facts.getParallelAxes());
  geometry.whole = facts.getOverwrittenAxes();
  bool hasTiles = !rings.empty() || reusesPlanes(facts);
  if (!hasTiles)
    tile.joinRows();
  rings.allocate(geometry);
  geometry.cost = std::max<int64_t>(1, KernelFacts::getCost(facts.getKernel()));
  // Each part of the box warms its stages up again, so none should be thin.
  geometry.tile = {64, 1 + 7 * std::min<int64_t>(rings.getWarmUp(row), 1),
                   1 + 15 * std::min<int64_t>(rings.getWarmUp(plane), 1)};
  lowering.function.setGeometry(geometry);

  SmallVector<Group> groups = groupStrands(
      llvm::to_vector_of<const Strand *>(llvm::make_pointer_range(strands)));
  planPrefetches(groups.size() == 1);
  if (lane != kNoAxis && config.getStreams() &&
      llvm::any_of(facts.getKernel().getBody()->getArguments(),
                   KernelFacts::isWrittenOnly))
    streams = lowering.function.streams();
  if (reusesPlanes(facts) && !geometry.whole[row])
    tile.split(row, config.getHeight());
  if (hasTiles && !geometry.whole[lane])
    tile.split(lane, config.getWidth());
  Point point;
  for (int axis : {plane, row})
    if (axis != kNoAxis)
      point[axis] = tile.openLoop(axis, rings.getWarmUp(axis));
  for (auto [index, group] : llvm::enumerate(groups)) {
    if (isCrowded && group.back()->block == wholeBody.block)
      return emitBodyBothWays(ArrayRef(groups).drop_front(index), point);
    emitRow(group, point);
  }
}

void halocline::emitCpuRows(KernelLowering &lowering) {
  RowNest(lowering).emit();
}
