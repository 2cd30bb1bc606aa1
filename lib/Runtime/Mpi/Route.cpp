// Sorts the boxes of an exchange into messages, and lays those out.

#include "Runtime/Mpi/Route.h"

#include "Runtime/Mpi/FieldRouter.h"

#include <algorithm>
#include <map>

using namespace halocline;
using namespace halocline::mpi;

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
  Planner(const ExchangeStart &exchange, const Frame &frame,
          const Decomposition &decomposition)
      : exchange(exchange), frame(frame), decomposition(decomposition),
        self(decomposition.communicator.rank()) {}

  void addCopies();
  void addGathers();
  void addLocal();
  Route finish();

private:
  /// Fields are counted from the exchange's first.
  BufferId idOf(size_t field) const {
    return exchange.pack.operands[ExchangeStart::kFirstField + field].index;
  }
  void put(Parcel &parcel, size_t field, const Strips &strips, bool isSource,
           bool isFolded, Round round = {}) const {
    parcel.add(ExchangeStart::kFirstField + static_cast<int64_t>(field),
               frame.buffers[idOf(field)], strips, isSource, isFolded, round);
  }
  void add(const FieldRouter &router, size_t target, size_t source);
  void addTransposed(const FieldRouter &router, size_t field);

  template <typename Visit>
  static void forEachTaker(const FieldRouter &router, Visit visit) {
    std::vector<int32_t> columns = router.findTakers(kX);
    for (int32_t row : router.findTakers(kY))
      for (int32_t column : columns)
        visit(Place{column, row, 0});
  }

  const ExchangeStart &exchange;
  const Frame &frame;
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

void Planner::add(const FieldRouter &router, size_t target, size_t source) {
  router.forEachBox(decomposition.here, [&](auto strips, bool isFolded) {
    int32_t giver = router.giverOf(strips);
    put(giver == kNone ? zeros.emplace_back() : received[giver], target, strips,
        false, isFolded);
  });
  forEachTaker(router, [&](const Place &taker) {
    int32_t rank = decomposition.rankAt(taker);
    if (rank == kNone)
      return;
    router.forEachBox(taker, [&](auto strips, bool isFolded) {
      if (router.giverOf(strips) == self)
        put(sent[rank], source, strips, true, isFolded);
    });
  });
}

void Planner::addTransposed(const FieldRouter &router, size_t field) {
  auto rankAtSource = [&](const Strips &strips) {
    return decomposition.rankAt({strips[kX].owner, strips[kY].owner, 0});
  };
  router.forEachBox(decomposition.here, [&](auto strips, bool isFolded) {
    int32_t rank = rankAtSource(strips);
    Parcel &parcel = sent[rank];
    int64_t start = parcel.bytes;
    put(parcel, field, strips, false, isFolded);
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
        put(isStandIn ? repeated.emplace_back(rank, Parcel()).second
                      : received[rank],
            field, strips, true, isFolded,
            router.roundOf(strips, exchange.transposed));
    });
  });
}

void Planner::addCopies() {
  for (int32_t field = 0; field < exchange.filled + exchange.copied; ++field) {
    FieldRouter router(idOf(field), field < exchange.filled, frame,
                       decomposition);
    if (!exchange.margins.empty())
      router.keepOnly(exchange.margins[field]);
    if (exchange.transposed == Transposed::None) {
      add(router, field, field);
    } else {
      router.keepOnly(exchange.transposed);
      addTransposed(router, field);
    }
  }
}

static Box boxOf(const ExchangeStart::Window &window, const Frame &frame) {
  return {{frame.value(window.x.low), frame.value(window.y.low), 0},
          {frame.value(window.x.high), frame.value(window.y.high), 1}};
}

static int32_t mostParts(const Decomposition &decomposition) {
  return std::max(decomposition.parts(kX), decomposition.parts(kY));
}

/// A rank learns what the others want by evaluating its plan with their shares.
void Planner::addGathers() {
  std::vector<std::vector<Box>> boxes(exchange.windows.size());
  Frame other = frame;
  for (int32_t part = 0; part < mostParts(decomposition); ++part) {
    for (int axis : {kX, kY}) {
      int32_t nearest = std::min(part, decomposition.parts(axis) - 1);
      other.share.low[axis] = decomposition.ownedLow(axis, nearest);
      other.share.high[axis] = decomposition.ownedHigh(axis, nearest);
    }
    other.evaluate(frame.plan.body, {});
    for (size_t i = 0; i < boxes.size(); ++i)
      boxes[i].push_back(boxOf(exchange.windows[i], other));
  }
  std::map<BufferId, size_t> firsts;
  for (size_t i = 0; i < boxes.size(); ++i) {
    BufferId field = exchange.windows[i].field;
    size_t first = firsts.emplace(field, i).first->second;
    FieldRouter router(field, /*isFilled=*/false, frame, decomposition);
    router.aimAt(boxes[i], first == i);
    add(router, i, first);
  }
}

/// The windows on one side of a fold share no cell. A cell of a halo whose
/// source is in none of them is too far out to be needed.
void Planner::addLocal() {
  const std::vector<ExchangeStart::Window> &windows = exchange.windows;
  for (size_t target = 0; target < windows.size(); ++target) {
    FieldRouter router(windows[target].field, /*isFilled=*/true, frame,
                       decomposition);
    router.aimAt(
        std::vector(mostParts(decomposition), boxOf(windows[target], frame)),
        /*isFirstWindow=*/false);
    router.forEachBox(decomposition.here, [&](Strips strips, bool isFolded) {
      if (!isFolded && strips[kX].source == strips[kX].target &&
          strips[kY].source == strips[kY].target)
        return;
      for (size_t source = 0; source < windows.size(); ++source) {
        Box box = boxOf(windows[source], frame);
        if (windows[source].field != windows[target].field || box.isEmpty() ||
            (windows[source].isMirrored != windows[target].isMirrored) !=
                isFolded)
          continue;
        Strips part = strips;
        for (int axis : {kX, kY})
          part[axis] =
              strips[axis].withSourcesIn(box.low[axis], box.high[axis]);
        if (part[kX].count <= 0 || part[kY].count <= 0)
          continue;
        put(sent[self], source, part, true, isFolded);
        put(received[self], target, part, false, isFolded);
      }
    });
  }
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
  Planner planner(exchange, frame, decomposition);
  if (exchange.kind == ExchangeStart::Kind::Copies)
    planner.addCopies();
  else if (exchange.kind == ExchangeStart::Kind::Gather)
    planner.addGathers();
  else
    planner.addLocal();
  return planner.finish();
}
