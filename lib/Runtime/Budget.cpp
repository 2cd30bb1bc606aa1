// Shares out the memory for saved states among a plan's tapes.

#include "Runtime/Budget.h"

#include <algorithm>
#include <numeric>

using namespace halocline;

/// Bounds the host's own tables. With this many, running each pass twice
/// reverses two billion of them.
static constexpr int64_t kMostSaved = 1 << 16;

static constexpr Room kOneState = {1, 0};

using Wide = __int128;

int64_t Demand::Group::countIn(Room room) const {
  return std::max(room.states * inState, room.extracts * inExtract);
}

static int64_t bytesOf(const Demand &demand, Room room) {
  Wide bytes = 0;
  for (const Demand::Group &group : demand.groups)
    bytes += Wide{group.bytes} * group.countIn(room);
  return static_cast<int64_t>(std::min<Wide>(bytes, INT64_MAX));
}

/// The least room in which no pass is run again, if there is any such.
static Room ample(const Demand &demand) {
  return demand.passes <= kMostSaved ? Room{0, demand.passes}
                                     : Room{kMostSaved, kMostSaved};
}

static int64_t leastOf(const Demand &demand) {
  return std::min(bytesOf(demand, ample(demand)), bytesOf(demand, kOneState));
}

int64_t halocline::leastBytes(const std::vector<Demand> &demands) {
  Wide bytes = 0;
  for (const Demand &demand : demands)
    bytes += leastOf(demand);
  return static_cast<int64_t>(std::min<Wide>(bytes, INT64_MAX));
}

/// The room with the most extracts beside `states`, which fit.
static Room fill(const Demand &demand, int64_t states, int64_t bytes) {
  Room room = {states, 0};
  for (int64_t more = kMostSaved; more > 0; more /= 2)
    if (Room larger = {states, room.extracts + more};
        larger.extracts <= kMostSaved && bytesOf(demand, larger) <= bytes)
      room = larger;
  return room;
}

/// Fewer states leave more for the extracts, if those have storage of their
/// own.
static Room chooseRoom(const Demand &demand, int64_t bytes) {
  if (bytesOf(demand, ample(demand)) <= bytes)
    return ample(demand);
  constexpr int64_t kTrialsPerHalving = 8;
  int64_t most = kMostSaved;
  if (int64_t one = bytesOf(demand, kOneState))
    most = std::min(bytes / one, most);
  Room best = fill(demand, most, bytes);
  for (int64_t states = most; (states -= states / kTrialsPerHalving + 1) > 0;)
    if (Room room = fill(demand, states, bytes);
        room.extracts > best.extracts &&
        room.estimatePasses(demand.passes) < best.estimatePasses(demand.passes))
      best = room;
  return best;
}

/// Each tape gets an equal part of what is spare. The modest ones come first,
/// and leave to the others what they cannot use.
std::vector<Room> halocline::shareOut(const std::vector<Demand> &demands,
                                      int64_t bytes) {
  std::vector<size_t> order(demands.size());
  std::iota(order.begin(), order.end(), 0);
  auto wish = [&](size_t tape) {
    const Demand &demand = demands[tape];
    return std::pair(bytesOf(demand, ample(demand)) - leastOf(demand), tape);
  };
  std::sort(order.begin(), order.end(),
            [&](size_t a, size_t b) { return wish(a) < wish(b); });

  std::vector<Room> rooms(demands.size());
  int64_t spare = bytes - leastBytes(demands);
  auto waiting = static_cast<int64_t>(demands.size());
  for (size_t tape : order) {
    const Demand &demand = demands[tape];
    rooms[tape] = chooseRoom(demand, leastOf(demand) + spare / waiting--);
    spare -= bytesOf(demand, rooms[tape]) - leastOf(demand);
  }
  return rooms;
}
