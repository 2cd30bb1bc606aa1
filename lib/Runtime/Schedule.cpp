// With room for s states, and no pass run more than r times, the binomial
// coefficient (s + r over s) is the most states that can be visited in reverse.
// Rounding in these numbers can cost passes, but never makes a result wrong.

#include "Runtime/Schedule.h"

#include <algorithm>
#include <cmath>

using namespace halocline;

/// More than any count of passes.
static constexpr double kCountless = 0x1p64;

static double binomial(int64_t a, int64_t b) {
  auto [fewer, more] = std::minmax(a, b);
  double ways = 1;
  for (int64_t i = 1; i <= fewer && ways < kCountless; ++i)
    ways = ways * (static_cast<double>(more) + static_cast<double>(i)) /
           static_cast<double>(i);
  return ways;
}

/// How many states `repeats` runs of each pass can surely visit, if `free` of
/// the room's states are left. Each extract more or fewer than the states
/// changes every last stretch, which may also lose a fraction to rounding.
static double reach(Room room, int64_t free, int64_t repeats) {
  if (free == 0 || repeats == 0)
    return 1;
  auto beyond = static_cast<double>(room.extracts - room.states);
  auto states = static_cast<double>(room.states);
  double weight = binomial(free - 1, repeats);
  double lost = repeats == 1 ? 0 : binomial(free - 1, repeats - 1);
  // It can also treat each state as if that took the room of an extract.
  int64_t fewer = std::min(free, free * room.extracts / room.states);
  return std::max(binomial(fewer, repeats),
                  binomial(free, repeats) +
                      std::max(std::floor(weight * beyond / states) - lost,
                               weight * std::floor(beyond / states)));
}

/// The fewest runs of each pass that visit so many states.
static int64_t repeatsFor(Room room, int64_t free, double visited) {
  int64_t tooFew = 0, enough = 1;
  while (reach(room, free, enough) < visited && enough < INT64_MAX / 2) {
    tooFew = enough;
    enough *= 2;
  }
  while (enough - tooFew > 1) {
    int64_t middle = tooFew + (enough - tooFew) / 2;
    (reach(room, free, middle) < visited ? tooFew : enough) = middle;
  }
  return enough;
}

double Room::estimatePasses(int64_t count) const {
  double visited = static_cast<double>(count) + 1;
  int64_t repeats = repeatsFor(*this, states, visited);
  return static_cast<double>(repeats) * visited -
         reach(*this, states + 1, repeats - 1);
}

/// How many of `passes` to run after saving one of `free` states. What lies
/// before the next save is run once more than what lies after it.
static int64_t stride(Room room, int64_t free, int64_t passes) {
  if (free == 1)
    return passes;
  double visited = static_cast<double>(passes) + 1;
  int64_t repeats = repeatsFor(room, free, visited);
  double best = std::min(reach(room, free, repeats - 1),
                         visited - reach(room, free - 1, repeats - 1));
  return best < static_cast<double>(passes)
             ? static_cast<int64_t>(std::max(best, 1.0))
             : passes;
}

void Schedule::reset(Room given) {
  room = given;
  free = room.states;
  saved.clear();
  saved.reserve(std::max(room.states, room.extracts));
}

void Schedule::aim(int64_t first, int64_t end) {
  next = first;
  target = end;
  takesExtracts = false;
}

Saving Schedule::arrive(int64_t pass) {
  if (pass < next)
    return Saving::Nothing;
  int64_t extracts =
      room.states ? free * room.extracts / room.states : room.extracts;
  takesExtracts |= target - pass <= extracts;
  if (takesExtracts)
    return saved.emplace_back(Saved{pass, Saving::Extract}).what;
  if (free == 0)
    return Saving::Nothing;
  next = pass + stride(room, free--, target - pass);
  return saved.emplace_back(Saved{pass, Saving::State}).what;
}

Schedule::Saved Schedule::pop() {
  Saved last = saved.back();
  saved.pop_back();
  free += last.what == Saving::State;
  return last;
}
