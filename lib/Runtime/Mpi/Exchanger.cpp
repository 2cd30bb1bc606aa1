// Packs, sends, receives and unpacks messages, and merges accumulators.

#include "Runtime/Mpi/Exchanger.h"

#include <algorithm>

using namespace halocline;
using namespace halocline::mpi;

static constexpr int64_t kWordBytes = 8;

static int64_t bytesOf(const std::vector<MessagePiece> &pieces) {
  return static_cast<int64_t>(pieces.size() * sizeof(MessagePiece));
}

/// Along each axis, the indices round the middle of the share that none of the
/// route's pieces has.
static Box findUntouched(const Route &route,
                         const Decomposition &decomposition) {
  Box untouched = {{}, {}};
  for (int axis : {0, 1}) {
    int32_t part = decomposition.here[axis];
    int64_t middle =
        (decomposition.cut(axis, part) + decomposition.cut(axis, part + 1)) / 2;
    int64_t low = -kMostBytes, high = kMostBytes;
    for (const Box &box : route.boxes) {
      if (box.low[axis] <= middle)
        low = std::max(low, box.high[axis]);
      if (box.high[axis] > middle)
        high = std::min(high, box.low[axis]);
    }
    untouched.low[axis] = low;
    untouched.high[axis] = high;
  }
  return untouched;
}

Exchanger::Exchanger(Frame &frame, Executor &executor,
                     std::shared_ptr<const Decomposition> given)
    : decomposition(std::move(given)), shares(frame, *decomposition),
      frame(frame), executor(executor),
      communicator(decomposition->communicator),
      isStaged(frame.plan.module.target == Device::Cuda
                   ? !communicator.takesDeviceMemory()
                   : frame.plan.module.target != Device::Cpu) {
  collect(frame.plan.entry.steps);
}

void Exchanger::collect(const std::vector<Step> &steps) {
  for (const Step &step : steps) {
    if (const auto *loop = std::get_if<Loop>(&step.action))
      collect(loop->body);
    else if (const auto *exchange = std::get_if<ExchangeStart>(&step.action))
      exchanges[exchange].exchange = exchange;
    else if (const auto *combine = std::get_if<Combine>(&step.action))
      accumulators.push_back(combine->buffer);
  }
}

int64_t Exchanger::plan() {
  underWay = nullptr;
  messageBytes = 0;
  for (auto &[exchange, planned] : exchanges) {
    planned.route = findRoute(*exchange, frame, *decomposition);
    // No tile runs across an exchange of windows.
    planned.untouched = exchange->windows.empty()
                            ? findUntouched(planned.route, *decomposition)
                            : Box({}, {});
    planned.send = [this, messages = &planned.messages] {
      communicator.start(*messages);
    };
    messageBytes = std::max(messageBytes, planned.route.bytes);
  }
  accumulatorBytes = 0;
  for (BufferId id : accumulators)
    accumulatorBytes = std::max(accumulatorBytes,
                                frame.buffers[id].box.extent(0) * kWordBytes);
  if (int64_t most = std::max(messageBytes, accumulatorBytes);
      most / kWordBytes > INT32_MAX)
    refuseCall(frame.plan.entry, {"an exchange moves ", most,
                                  " bytes, past the limit of 16 GiB a rank"});
  zeroBytes = 0;
  for (auto &[exchange, planned] : exchanges) {
    zeroBytes = std::max(zeroBytes, planned.route.zeroBytes);
    for (MessagePiece &piece : planned.route.unpacked)
      if (piece.messageOffset == kNone)
        piece.messageOffset = messageBytes;
  }
  int64_t used = messageBytes + zeroBytes;
  auto addTable = [&](const std::vector<MessagePiece> &pieces) {
    Table table{used, {{}, {0, static_cast<int64_t>(pieces.size()), 1}}};
    for (const MessagePiece &piece : pieces)
      table.box.high[0] =
          std::max(table.box.high[0],
                   piece.counts[0] * piece.counts[1] * piece.counts[2]);
    used += bytesOf(pieces);
    return table;
  };
  for (auto &[exchange, planned] : exchanges) {
    planned.packing = addTable(planned.route.packed);
    planned.unpacking = addTable(planned.route.unpacked);
  }
  return used;
}

void Exchanger::place(uintptr_t address) {
  frame.exchangeMemory[ExchangeStart::kMessages] = base = address;
  host = static_cast<char *>(
      executor.reserveOnHost(accumulatorBytes + (isStaged ? messageBytes : 0)));
  if (zeroBytes)
    executor.clear(base + messageBytes, zeroBytes);
  char *messages =
      isStaged ? host + accumulatorBytes : reinterpret_cast<char *>(base);
  for (auto &[exchange, planned] : exchanges) {
    const Route &route = planned.route;
    if (!route.packed.empty())
      executor.write(base + planned.packing.offset, route.packed.data(),
                     bytesOf(route.packed));
    if (!route.unpacked.empty())
      executor.write(base + planned.unpacking.offset, route.unpacked.data(),
                     bytesOf(route.unpacked));
    planned.messages.clear();
    for (bool isOutgoing : {false, true})
      for (const Message &message :
           isOutgoing ? route.outgoing : route.incoming)
        planned.messages.push_back(
            {messages + message.offset,
             static_cast<int32_t>(message.bytes / kWordBytes), message.rank,
             isOutgoing});
  }
  executor.wait();
}

void Exchanger::launch(const Transfer &transfer, const Table &table) {
  frame.exchangeMemory[ExchangeStart::kPieces] = base + table.offset;
  if (!table.box.isEmpty())
    executor.launchTransfer(transfer, table.box);
}

void Exchanger::start(const ExchangeStart &exchange) {
  underWay = &exchanges.at(&exchange);
  const Route &route = underWay->route;
  Transfer transfer{exchange.pack, underWay->untouched, /*isSending=*/true};
  launch(transfer, underWay->packing);
  if (isStaged && !route.outgoing.empty()) {
    int64_t first = route.outgoing.front().offset;
    executor.read(host + accumulatorBytes + first, base + first,
                  route.packedBytes - first);
  }
  // This also frees the buffer for receiving.
  if (exchange.kind != ExchangeStart::Kind::Local)
    executor.passMessages(transfer, underWay->send);
}

void Exchanger::wait() {
  const Route &route = underWay->route;
  Transfer transfer{underWay->exchange->unpack, underWay->untouched,
                    /*isSending=*/false};
  if (underWay->exchange->kind != ExchangeStart::Kind::Local)
    executor.passMessages(transfer, receive);
  if (isStaged && !route.incoming.empty())
    executor.write(base + route.packedBytes,
                   host + accumulatorBytes + route.packedBytes,
                   route.bytes - route.packedBytes);
  Table round = underWay->unpacking;
  for (int64_t end : route.roundEnds) {
    round.box.high[1] = end;
    launch(transfer, round);
    round.box.low[1] = end;
  }
}

void Exchanger::combine(const Combine &combine) {
  uintptr_t accumulator = frame.buffers[combine.buffer].origin;
  int64_t count = frame.buffers[combine.buffer].box.extent(0);
  auto *words = reinterpret_cast<uint64_t *>(host);
  executor.read(words, accumulator, count * kWordBytes);
  executor.wait();
  if (decomposition->firstWith(decomposition->here, combine.over) !=
      communicator.rank())
    std::fill_n(words, count, 0);
  communicator.combine(words, count, combine.isSum);
  executor.write(accumulator, words, count * kWordBytes);
}
