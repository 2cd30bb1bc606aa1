// Saves and restores local fields by handing their storage round.

#include "Runtime/Tapes.h"

#include "Runtime/Locals.h"

#include <algorithm>
#include <unistd.h>
#include <utility>

using namespace halocline;

static constexpr int64_t kLineBytes = 128, kPageBytes = 4096;

Tapes::Tapes(Frame &frame, const Arguments &arguments, Executor &executor)
    : frame(frame), arguments(arguments), executor(executor) {
  for (const Record *record : frame.plan.records)
    tapes.emplace_back().record = record;
}

std::pair<size_t, size_t> Tapes::Tape::fieldsIn(Saving what) const {
  if (what == Saving::State)
    return {record->keepsValues ? record->needed : 0, record->state.size()};
  return {0, what == Saving::Extract ? record->needed : 0};
}

//===----------------------------------------------------------------------===//
// Before the first step
//===----------------------------------------------------------------------===//

/// Tiles rely on an index meaning one place in a store, whoever has it.
int32_t Tapes::poolOf(const Buffer &buffer) {
  Array array = buffer.asArray(Device::Cpu);
  for (size_t id = 0; id < pools.size(); ++id)
    if (const Buffer &model = pools[id].model;
        model.asArray(Device::Cpu).isLike(array) &&
        model.box.low == buffer.box.low && model.hasAxis == buffer.hasAxis)
      return static_cast<int32_t>(id);

  Pool &pool = pools.emplace_back();
  pool.model = buffer;
  // Index 0 starts a line, as it does in the fields' own storage.
  auto below = static_cast<int64_t>(buffer.origin - array.begin());
  int64_t gap = -below & (kLineBytes - 1);
  pool.lead = gap + below;
  pool.pitch = roundUp(gap + static_cast<int64_t>(array.end() - array.begin()),
                       kLineBytes);
  // Neighbours should not share their cache sets.
  pool.pitch += pool.pitch % kPageBytes ? 0 : kLineBytes;
  return static_cast<int32_t>(pools.size()) - 1;
}

void Tapes::measure(const std::vector<int64_t> &counts, int64_t mostPasses) {
  pools.clear();
  demands.clear();
  for (Tape &tape : tapes) {
    tape.pools.clear();
    tape.groups.clear();
    // If the reverse reads nothing, no state has to be made again either.
    for (size_t i = 0; tape.record->needed && i < tape.record->state.size();
         ++i) {
      int32_t pool = poolOf(frame.buffers[tape.record->state[i]]);
      tape.pools.push_back(pool);
      tape.groups.resize(pools.size());
      Demand::Group &group = tape.groups[pool];
      group.bytes = pools[pool].pitch;
      group.inState += i >= tape.fieldsIn(Saving::State).first;
      group.inExtract += i < tape.fieldsIn(Saving::Extract).second;
    }
    int64_t passes = std::min(counts[demands.size()], mostPasses);
    passes -= passes > 0 && tape.record->keepsValues;
    demands.push_back({tape.groups, tape.groups.empty() ? 0 : passes});
  }
  usualBytes = executor.spareBytes();
}

void Tapes::agree(const mpi::Communicator &ranks) {
  struct Offer {
    std::array<char, 64> host;
    int64_t bytes;
  } own = {{}, usualBytes};
  gethostname(own.host.data(), own.host.size() - 1);
  std::map<std::array<char, 64>, int64_t> sharers;
  std::vector<Offer> offers = ranks.gather(own);
  for (const Offer &offer : offers)
    ++sharers[offer.host];
  for (const Offer &offer : offers)
    usualBytes = std::min(usualBytes, offer.bytes / sharers[offer.host]);

  // Which fields are alike may differ from rank to rank. So the storage that
  // serves states and extracts counts as one field, and the rest of each as
  // another.
  for (Demand &demand : demands) {
    std::array<uint64_t, 4> most = {0, 0, 0,
                                    static_cast<uint64_t>(demand.passes)};
    for (const Demand::Group &group : demand.groups) {
      int64_t both = std::min(group.inState, group.inExtract);
      most[0] += group.bytes * both;
      most[1] += group.bytes * (group.inState - both);
      most[2] += group.bytes * (group.inExtract - both);
    }
    ranks.combine(most.data(), most.size(), /*isSum=*/false);
    demand = {{{static_cast<int64_t>(most[0]), 1, 1},
               {static_cast<int64_t>(most[1]), 1, 0},
               {static_cast<int64_t>(most[2]), 0, 1}},
              static_cast<int64_t>(most[3])};
  }
}

int64_t Tapes::plan() {
  const Entry &entry = frame.plan.entry;
  ExprId memory = tapes.front().record->memory;
  int64_t given = memory == kNone ? 0 : frame.value(memory);
  int64_t least = leastBytes(demands);
  if (least > kMostBytes)
    fail(Fault::Memory,
         {"'", entry.name, "' needs more than 2^56 bytes for saved states"});
  if (given > 0 && given < least)
    refuseCall(entry,
               {"the memory for saved states is too small: it has ", given,
                " bytes, and the least that would do is ", least});
  int64_t budget =
      std::clamp(given > 0 ? given : usualBytes, least, kMostBytes);
  std::vector<Room> rooms = shareOut(demands, budget);

  for (size_t id = 0; id < tapes.size(); ++id) {
    Tape &tape = tapes[id];
    tape.room = rooms[id];
    int64_t count = 0;
    for (size_t pool = 0; pool < tape.groups.size(); ++pool) {
      pools[pool].count += tape.groups[pool].countIn(rooms[id]);
      count += tape.groups[pool].countIn(rooms[id]);
    }
    tape.held.reserve(count);
  }
  int64_t bytes = 0;
  frame.spareHomes = 0;
  for (const Pool &pool : pools) {
    bytes += pool.count * pool.pitch;
    frame.spareHomes += pool.count;
  }
  if (heldBytes > budget) {
    executor.dropScratch();
    heldBytes = 0;
  }
  heldBytes = std::max(heldBytes, bytes);
  return bytes;
}

void Tapes::place(uintptr_t address) {
  stores.assign(frame.buffers.size(), {});
  for (const Buffer &buffer : frame.buffers)
    stores[buffer.home].origin = buffer.origin;
  for (size_t id = 0; id < pools.size(); ++id) {
    Pool &pool = pools[id];
    pool.free.reserve(pool.count + frame.buffers.size());
    for (int64_t i = 0; i < pool.count; ++i, address += pool.pitch)
      stores.push_back({address + pool.lead, 0, static_cast<int32_t>(id)});
  }
}

void Tapes::startRun() {
  for (Tape &tape : tapes) {
    tape.schedule.reset(tape.room);
    tape.held.clear();
    tape.recorded = 0;
    tape.awaitsValues = false;
  }
  for (Pool &pool : pools)
    pool.free.clear();
  for (BufferId id = 0; id < static_cast<BufferId>(stores.size()); ++id) {
    Store &store = stores[id];
    store.holders = id < static_cast<BufferId>(frame.buffers.size());
    if (!store.holders)
      pools[store.pool].free.push_back(id);
    else if (std::exchange(frame.buffers[id].home, id) != id)
      frame.buffers[id].origin = store.origin;
  }
}

//===----------------------------------------------------------------------===//
// During the steps
//===----------------------------------------------------------------------===//

void Tapes::own(const Launch &launch) {
  if (isEmpty())
    return;
  for (const Operand &operand : launch.operands)
    if (operand.kind == Operand::Kind::Buffer && operand.writes)
      own(operand.index);
}

void Tapes::move(BufferId id, Box hole) {
  Buffer &buffer = frame.buffers[id], old = buffer;
  --stores[old.home].holders;
  std::vector<BufferId> &free = pools[stores[old.home].pool].free;
  if (free.empty())
    fail(Fault::Module, {"a plan saves more states than it has room for"});
  buffer.home = free.back();
  free.pop_back();
  stores[buffer.home].holders = 1;
  buffer.origin = stores[buffer.home].origin;

  // The cells that stand in for an empty array may overlap, and hold nothing.
  if (BufferId model = modelOf(frame.plan.entry, id);
      model != kNone && arguments.array(model).isEmpty())
    return;
  for (int axis = 0; axis < kMostDimensions; ++axis) {
    hole.low[axis] = std::max(hole.low[axis], buffer.box.low[axis]);
    hole.high[axis] = std::min(hole.high[axis], buffer.box.high[axis]);
  }
  if (hole.low != buffer.box.low || hole.high != buffer.box.high)
    executor.copy(buffer, old, hole);
}

void Tapes::release(BufferId store, int32_t pool) {
  stores[store].pool = pool;
  if (--stores[store].holders == 0)
    pools[pool].free.push_back(store);
}

void Tapes::hold(Tape &tape, Saving what) {
  for (auto [i, end] = tape.fieldsIn(what); i < end; ++i) {
    BufferId store = frame.buffers[tape.record->state[i]].home;
    ++stores[store].holders;
    stores[store].pool = tape.pools[i];
    tape.held.push_back(store);
  }
}

void Tapes::save(const Block &body) {
  Tape &tape = tapes[body.tape];
  if (tape.record->needed == 0 || tape.isInPlace(tape.present))
    return;
  Saving what = tape.schedule.arrive(tape.present);
  tape.awaitsValues = what == Saving::Extract && tape.record->keepsValues;
  if (!tape.awaitsValues)
    hold(tape, what);
}

void Tapes::end(const Block &body) {
  Tape &tape = tapes[body.tape];
  if (!std::exchange(tape.awaitsValues, false))
    return;
  hold(tape, Saving::Extract);
  // No later pass reads them, so nothing needs to be copied.
  for (auto [i, end] = tape.fieldsIn(Saving::Extract); i < end; ++i)
    own(tape.record->state[i], frame.buffers[tape.record->state[i]].box);
}

Schedule::Saved Tapes::pop(Tape &tape, int64_t wanted) {
  Schedule::Saved saved = tape.schedule.pop();
  for (auto [first, i] = tape.fieldsIn(saved.what); i-- > first;
       tape.held.pop_back()) {
    BufferId store = tape.held.back();
    if (saved.pass <= wanted) {
      Buffer &buffer = frame.buffers[tape.record->state[i]];
      buffer.origin = stores[store].origin;
      std::swap(buffer.home, store);
    }
    release(store, tape.pools[i]);
  }
  return saved;
}

Passes Tapes::open(const Block &body, int64_t count) {
  Tape &tape = tapes[body.tape];
  if (body.role == Block::Role::Replays) {
    tape.schedule.aim(tape.restored, tape.rewound);
    int64_t first = std::exchange(tape.restored, tape.replayed);
    return {first, std::min(tape.replayed, count) - first};
  }
  int64_t recorded = std::min(std::exchange(tape.recorded, 0), count);
  if (body.role == Block::Role::Rewinds)
    return {recorded - 1, recorded, -1};
  while (!tape.schedule.isEmpty())
    pop(tape, /*wanted=*/-1);
  tape.rewound = count - tape.record->keepsValues;
  tape.schedule.aim(0, tape.rewound);
  return {0, count};
}

void Tapes::begin(const Block &body, int64_t counter) {
  Tape &tape = tapes[body.tape];
  if (body.role == Block::Role::Records)
    tape.recorded = counter + 1;
  if (body.role != Block::Role::Rewinds) {
    tape.present = counter;
    return;
  }
  bool isInPlace = tape.isInPlace(counter);
  tape.restored = tape.rewound = tape.replayed = counter;
  while (!isInPlace && !tape.schedule.isEmpty())
    if (auto [pass, what] = pop(tape, counter); pass <= counter) {
      tape.restored = pass;
      tape.replayed += tape.record->keepsValues && what == Saving::State;
      return;
    }
}
