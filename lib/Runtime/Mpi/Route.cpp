// Each cell of a padded field has one owner. A rank's other cells are copies,
// and a periodic or folded halo is a copy too: so each takes its value from the
// owner of its source, however many ranks away that is.
//
// A cell is 0 if it belongs to a hole, or if its source does.
//
// A transposed exchange takes the same way back, for one pass of a fill.

#include "Runtime/Mpi/Route.h"

#include "Runtime/Locals.h"

#include <algorithm>
#include <map>

using namespace halocline;
using namespace halocline::mpi;

static constexpr int kX = 0, kY = 1, kZ = 2;
using Transposed = ExchangeStart::Transposed;

namespace {

/// Indices along one axis whose sources lie in a row, with one owner.
struct Strip {
  int64_t target = 0;
  int64_t source = 0;
  int64_t count = 0;
  /// Of the source: 1 or -1.
  int64_t step = 1;
  int32_t owner = 0;
  /// The owner of the first target, and of them all if there are holes.
  int32_t home = 0;
  /// Along y: the halo of a fold, and its pivot row.
  bool isFolded = false;
  bool isPivot = false;
  /// Along x: the half of the pivot row that a fold overwrites.
  bool isSecondHalf = false;
};

/// A box of one member: along x, y, z and the batch.
using Strips = std::array<Strip, kMostDimensions>;

/// When a piece is added to its source: whether it lies in the high halo, and
/// how many periods away.
using Round = std::pair<bool, int64_t>;

/// What one axis of a field stores, over all ranks, and the rules that apply.
struct Line {
  bool exists = false;
  int64_t low = 0, high = 1;
  /// How far a rank stores past what it owns.
  int64_t marginLow = 0, marginHigh = 0;
  int64_t extent = 0;
  bool onFaces = false;
  /// Each rank stores all of it.
  bool isWhole = false;
  RuleKind ruleLow = RuleKind::None, ruleHigh = RuleKind::None;

  bool folds() const { return ruleHigh >= RuleKind::FoldU; }
  bool foldsOnRow() const { return (ruleHigh == RuleKind::FoldF) == onFaces; }
};

/// The cells of one field that one rank takes from another.
class FieldRouter {
public:
  FieldRouter(BufferId id, bool isFilled, const Frame &frame,
              const Decomposition &decomposition);

  /// Leaves the cells that one pass writes, each at its owner alone.
  void keepOnly(Transposed pass);
  /// For a box of that pass.
  Round roundOf(const Strips &strips, Transposed pass) const;

  /// The parts along `axis` that may take cells from this rank.
  std::vector<int32_t> findTakers(int axis) const;

  /// The rank that holds the field's cells at `place`, or kNone. If the field
  /// lacks x or y, a rank in line with a hole stands in for it.
  int32_t holderOf(const Place &place) const;
  /// The rank that gives a box its values, or kNone if they are 0.
  int32_t giverOf(const Strips &strips) const;
  /// The ranks at the source of a box whose own taker is a hole, for which this
  /// rank stands in.
  std::vector<int32_t> findOrphans(const Strips &strips) const;

  /// Calls `visit(strips, isNegated)` for each box that `place` takes of each
  /// member, in an order that every rank agrees on.
  template <typename Visit>
  void forEachBox(const Place &place, Visit visit) const {
    Strip z{lines[kZ].low, lines[kZ].low, lines[kZ].high - lines[kZ].low};
    if (z.count <= 0)
      return;
    std::vector<Strip> columns[] = {findStrips(kX, place[kX], false),
                                    findStrips(kX, place[kX], true)};
    for (const Strip &y : findStrips(kY, place[kY], false)) {
      for (bool folded : {false, true}) {
        for (const Strip &x : columns[folded]) {
          if (folded != (y.isFolded || (y.isPivot && x.isSecondHalf)))
            continue;
          bool stays = !folded && x.source == x.target && y.source == y.target;
          if (stays && x.owner == place[kX] && y.owner == place[kY])
            continue;
          for (int64_t n = lines[kBatchAxis].low; n < lines[kBatchAxis].high;
               ++n)
            visit(Strips{x, y, z, Strip{n, n, 1}}, folded);
        }
      }
    }
  }

private:
  std::vector<Strip> findStrips(int axis, int32_t part, bool reversed) const;
  Strip findStrip(int axis, int64_t index, int64_t end, bool reversed) const;

  const Decomposition &decomposition;
  std::array<Line, kMostDimensions> lines;
};

} // namespace

FieldRouter::FieldRouter(BufferId id, bool isFilled, const Frame &frame,
                         const Decomposition &decomposition)
    : decomposition(decomposition) {
  const Entry &entry = frame.plan.entry;
  BufferId model = modelOf(entry, id);
  if (model == kNone) {
    const Scratch &scratch = entry.scratch[id - entry.parameters.size()];
    for (size_t i = 0; i < scratch.axes.size(); ++i) {
      int64_t margin = scratch.axes[i] == kBatchAxis
                           ? 0
                           : entry.scratchMargin[scratch.axes[i]];
      lines[scratch.axes[i]] = {true, frame.value(scratch.ranges[i].low),
                                frame.value(scratch.ranges[i].high), margin,
                                margin};
    }
    return;
  }
  const Quad &extents = frame.extents[model];
  isFilled &= std::count(extents.begin(), extents.end(), 0) == 0;
  for (const ArrayDimension &dimension : entry.parameters[model].dimensions) {
    if (!frame.buffers[id].hasAxis[dimension.axis])
      continue;
    int64_t extent = extents[dimension.axis];
    lines[dimension.axis] = {true,
                             -dimension.haloLow,
                             extent + dimension.haloHigh,
                             dimension.haloLow,
                             dimension.haloHigh,
                             extent,
                             dimension.location == 'f',
                             entry.parameters[model].whole,
                             isFilled ? dimension.ruleLow : RuleKind::None,
                             isFilled ? dimension.ruleHigh : RuleKind::None};
  }
  // The fill's kernel has wrapped the axes that are not split, except that it
  // leaves x to a fold.
  for (int axis : {kX, kY})
    if (!entry.split[axis] && !lines[kY].folds())
      lines[axis].ruleLow = lines[axis].ruleHigh = RuleKind::None;
}

void FieldRouter::keepOnly(Transposed pass) {
  for (int axis : {kX, kY}) {
    Line &line = lines[axis];
    line.marginLow = line.marginHigh = 0;
    bool wraps =
        pass == (axis == kX ? Transposed::PeriodicX : Transposed::PeriodicY);
    for (RuleKind *rule : {&line.ruleLow, &line.ruleHigh})
      if (*rule == RuleKind::Periodic ? !wraps : pass != Transposed::Fold)
        *rule = RuleKind::None;
  }
  if (pass == Transposed::Fold && lines[kX].exists) {
    lines[kX].low = 0;
    lines[kX].high = lines[kX].extent;
  }
}

Round FieldRouter::roundOf(const Strips &strips, Transposed pass) const {
  int axis = pass == Transposed::PeriodicX ? kX : kY;
  int64_t distance = strips[axis].target - strips[axis].source;
  // A fold has one image of a cell at most.
  if (pass == Transposed::Fold || distance == 0)
    return {};
  return {distance > 0, std::abs(distance) / lines[axis].extent};
}

/// The longest strip from `index` that ends by `end`.
Strip FieldRouter::findStrip(int axis, int64_t index, int64_t end,
                             bool reversed) const {
  const Line &line = lines[axis];
  int64_t extent = line.extent;
  Strip strip{index, index, end - index};
  auto limit = [&](int64_t count) {
    if (count > 0)
      strip.count = std::min(strip.count, count);
  };
  limit(-index);
  limit(extent - index);

  RuleKind rule = index < 0         ? line.ruleLow
                  : index >= extent ? line.ruleHigh
                                    : RuleKind::None;
  if (rule == RuleKind::Periodic) {
    strip.source = (index % extent + extent) % extent;
    limit(extent - strip.source);
  } else if (rule >= RuleKind::FoldU) {
    strip.source = 2 * extent - 1 - index - line.foldsOnRow();
    strip.step = -1;
    strip.isFolded = true;
  } else if (line.folds() && line.foldsOnRow() && lines[kX].exists) {
    strip.isPivot = index == extent - 1;
    limit(extent - 1 - index);
  }

  if (axis == kX && lines[kY].folds()) {
    strip.isSecondHalf = strip.source >= extent / 2;
    limit(extent / 2 - strip.source);
  }
  if (reversed && line.onFaces && strip.source == 0) {
    limit(1);
  } else if (reversed) {
    strip.source = extent - strip.source - !line.onFaces;
    strip.step = -1;
  }

  strip.home = decomposition.ownerOf(axis, index);
  if (decomposition.hasHoles())
    limit(decomposition.ownedHigh(axis, strip.home) - index);
  strip.owner = decomposition.ownerOf(axis, strip.source);
  limit(strip.step > 0
            ? decomposition.ownedHigh(axis, strip.owner) - strip.source
            : strip.source + 1 - decomposition.ownedLow(axis, strip.owner));
  return strip;
}

/// `reversed` gives the sources along x of the rows that a fold writes.
std::vector<Strip> FieldRouter::findStrips(int axis, int32_t part,
                                           bool reversed) const {
  const Line &line = lines[axis];
  if (reversed && !lines[kY].folds())
    return {};
  if (!line.exists)
    return {{0, 0, 1, 1, part, part}};
  int64_t index =
      std::max(line.low, decomposition.ownedLow(axis, part) - line.marginLow);
  int64_t end = std::min(line.high,
                         decomposition.ownedHigh(axis, part) + line.marginHigh);
  if (line.isWhole) {
    index = line.low;
    end = line.high;
  }
  std::vector<Strip> strips;
  for (; index < end; index += strips.back().count)
    strips.push_back(findStrip(axis, index, end, reversed));
  return strips;
}

std::vector<int32_t> FieldRouter::findTakers(int axis) const {
  auto takes = [&](int32_t part, bool reversed) {
    std::vector<Strip> strips = findStrips(axis, part, reversed);
    return std::any_of(strips.begin(), strips.end(), [&](const Strip &strip) {
      return strip.owner == decomposition.here[axis];
    });
  };
  std::vector<int32_t> takers;
  for (int32_t part = 0; part < decomposition.parts(axis); ++part)
    if (takes(part, false) || (axis == kX && takes(part, true)) ||
        (!lines[axis].exists && decomposition.hasHoles()))
      takers.push_back(part);
  return takers;
}

int32_t FieldRouter::holderOf(const Place &place) const {
  int32_t rank = decomposition.rankAt(place);
  return rank != kNone ? rank
                       : decomposition.firstWith(
                             place, {lines[kX].exists, lines[kY].exists});
}

int32_t FieldRouter::giverOf(const Strips &strips) const {
  if (holderOf({strips[kX].home, strips[kY].home, 0}) == kNone)
    return kNone;
  return holderOf({strips[kX].owner, strips[kY].owner, 0});
}

std::vector<int32_t> FieldRouter::findOrphans(const Strips &strips) const {
  std::vector<int32_t> orphans;
  int lacking = lines[kX].exists ? kY : kX;
  if (lines[lacking].exists || !decomposition.hasHoles())
    return orphans;
  Place taker = decomposition.here;
  Place source = {strips[kX].owner, strips[kY].owner, 0};
  for (int32_t part = 0; part < decomposition.parts(lacking); ++part) {
    taker[lacking] = source[lacking] = part;
    if (decomposition.rankAt(taker) == kNone &&
        decomposition.rankAt(source) != kNone &&
        holderOf(taker) == decomposition.communicator.rank())
      orphans.push_back(decomposition.rankAt(source));
  }
  return orphans;
}

namespace {
using Rounds = std::map<Round, std::vector<MessagePiece>>;

/// The pieces of one message, at offsets from its start.
struct Parcel {
  std::vector<std::pair<Round, MessagePiece>> pieces;
  std::vector<Box> boxes;
  int64_t bytes = 0;

  void add(int64_t operand, const Buffer &buffer, const Strips &strips,
           bool isSource, bool isFolded, Round round) {
    MessagePiece piece{operand, isFolded, bytes,
                       strips[kBatchAxis].source * buffer.strides[kBatchAxis]};
    int64_t size = sizeOf(buffer.type);
    Box &box = boxes.emplace_back();
    for (int axis = 0; axis < kNumAxes; ++axis) {
      const Strip &strip = strips[axis];
      int64_t stride = buffer.strides[axis];
      piece.fieldOffset += (isSource ? strip.source : strip.target) * stride;
      piece.strides[axis] = isSource ? strip.step * stride : stride;
      size *= piece.counts[axis] = strip.count;
      box.low[axis] = !isSource        ? strip.target
                      : strip.step > 0 ? strip.source
                                       : strip.source + 1 - strip.count;
      box.high[axis] = box.low[axis] + strip.count;
    }
    pieces.emplace_back(round, piece);
    bytes += roundUp(size, 8);
  }

  void placeAt(int64_t offset, Rounds &rounds, Route &route) const {
    route.boxes.insert(route.boxes.end(), boxes.begin(), boxes.end());
    for (const auto &[round, piece] : pieces)
      rounds[round].emplace_back(piece).messageOffset += offset;
  }
};

/// Gathers the pieces of all the fields of an exchange, and lays them out.
class Planner {
public:
  explicit Planner(const Decomposition &decomposition)
      : decomposition(decomposition), self(decomposition.communicator.rank()) {}

  void add(const FieldRouter &router, int64_t operand, const Buffer &buffer);
  void addTransposed(const FieldRouter &router, int64_t operand,
                     const Buffer &buffer, Transposed pass);
  Route finish();

private:
  template <typename Visit>
  static void forEachTaker(const FieldRouter &router, Visit visit) {
    std::vector<int32_t> columns = router.findTakers(kX);
    for (int32_t row : router.findTakers(kY))
      for (int32_t column : columns)
        visit(Place{column, row, 0});
  }

  const Decomposition &decomposition;
  const int32_t self;
  /// By rank. What is sent to kNone is packed and dropped.
  std::map<int32_t, Parcel> sent, received;
  /// The boxes that come from holes.
  std::vector<Parcel> zeros;
  /// Transposed packing empties its cells, so what a stand-in owes to further
  /// ranks is packed once and sent again, a piece at a time. Each of `repeats`
  /// lies in the parcel of the rank beside it.
  std::vector<std::pair<int32_t, Message>> repeats;
  std::vector<std::pair<int32_t, Parcel>> repeated;
};
} // namespace

void Planner::add(const FieldRouter &router, int64_t operand,
                  const Buffer &buffer) {
  router.forEachBox(decomposition.here, [&](auto strips, bool isFolded) {
    int32_t giver = router.giverOf(strips);
    (giver == kNone ? zeros.emplace_back() : received[giver])
        .add(operand, buffer, strips, false, isFolded, {});
  });
  forEachTaker(router, [&](const Place &taker) {
    int32_t rank = decomposition.rankAt(taker);
    if (rank == kNone)
      return;
    router.forEachBox(taker, [&](auto strips, bool isFolded) {
      if (router.giverOf(strips) == self)
        sent[rank].add(operand, buffer, strips, true, isFolded, {});
    });
  });
}

void Planner::addTransposed(const FieldRouter &router, int64_t operand,
                            const Buffer &buffer, Transposed pass) {
  auto rankAtSource = [&](const Strips &strips) {
    return decomposition.rankAt({strips[kX].owner, strips[kY].owner, 0});
  };
  router.forEachBox(decomposition.here, [&](auto strips, bool isFolded) {
    int32_t rank = rankAtSource(strips);
    Parcel &parcel = sent[rank];
    int64_t start = parcel.bytes;
    parcel.add(operand, buffer, strips, false, isFolded, {});
    for (int32_t orphan : router.findOrphans(strips))
      repeats.push_back({rank, {orphan, start, parcel.bytes - start}});
  });
  forEachTaker(router, [&](const Place &taker) {
    int32_t rank = router.holderOf(taker);
    if (rank == kNone)
      return;
    bool isStandIn = rank != decomposition.rankAt(taker);
    router.forEachBox(taker, [&](auto strips, bool isFolded) {
      if (rankAtSource(strips) == self)
        (isStandIn ? repeated.emplace_back(rank, Parcel()).second
                   : received[rank])
            .add(operand, buffer, strips, true, isFolded,
                 router.roundOf(strips, pass));
    });
  });
}

Route Planner::finish() {
  Route route;
  Rounds packed, unpacked;
  // What stays on this rank comes first, so that both tables place it at 0.
  sent[self].placeAt(0, packed, route);
  received[self].placeAt(0, unpacked, route);
  route.bytes = sent[self].bytes;
  auto place = [&](int32_t rank, const Parcel &parcel, Rounds &table) {
    parcel.placeAt(route.bytes, table, route);
    route.bytes += parcel.bytes;
    return Message{rank, route.bytes - parcel.bytes, parcel.bytes};
  };

  std::map<int32_t, int64_t> starts;
  for (const auto &[rank, parcel] : sent)
    if (rank != self && rank != kNone)
      starts[rank] =
          route.outgoing.emplace_back(place(rank, parcel, packed)).offset;
  starts[kNone] = place(kNone, sent[kNone], packed).offset;
  for (const auto &[rank, message] : repeats)
    route.outgoing.emplace_back(message).offset += starts[rank];
  route.packedBytes = route.bytes;

  for (const auto &[rank, parcel] : received)
    if (rank != self)
      route.incoming.push_back(place(rank, parcel, unpacked));
  for (const auto &[rank, parcel] : repeated)
    route.incoming.push_back(place(rank, parcel, unpacked));
  for (const Parcel &parcel : zeros) {
    parcel.placeAt(kNone, unpacked, route);
    route.zeroBytes = std::max(route.zeroBytes, parcel.bytes);
  }

  route.packed = std::move(packed[Round()]);
  for (const auto &[round, pieces] : unpacked) {
    route.unpacked.insert(route.unpacked.end(), pieces.begin(), pieces.end());
    route.roundEnds.push_back(static_cast<int64_t>(route.unpacked.size()));
  }
  return route;
}

Route mpi::findRoute(const ExchangeStart &exchange, const Frame &frame,
                     const Decomposition &decomposition) {
  Planner planner(decomposition);
  for (int32_t field = 0; field < exchange.filled + exchange.copied; ++field) {
    int32_t operand = ExchangeStart::kFirstField + field;
    BufferId id = exchange.pack.operands[operand].index;
    FieldRouter router(id, field < exchange.filled, frame, decomposition);
    if (exchange.transposed == Transposed::None) {
      planner.add(router, operand, frame.buffers[id]);
    } else {
      router.keepOnly(exchange.transposed);
      planner.addTransposed(router, operand, frame.buffers[id],
                            exchange.transposed);
    }
  }
  return planner.finish();
}
