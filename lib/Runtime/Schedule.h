// Decides which states of a loop to save, so that its passes can be visited
// from the last to the first with few of them run again.

#ifndef HALOCLINE_RUNTIME_SCHEDULE_H
#define HALOCLINE_RUNTIME_SCHEDULE_H

#include <cstdint>
#include <vector>

namespace halocline {

/// A pass's *state* is all that it starts from. Its *extract* is what its
/// reverse reads, from which no later state can be made.
enum class Saving : uint8_t { Nothing, Extract, State };

/// Memory for so many states, or for so many extracts, or for a share of each.
struct Room {
  int64_t states = 0;
  int64_t extracts = 0;

  /// About how many passes are run, the first sweep included, to reverse
  /// `count` of them. `states` is positive.
  double estimatePasses(int64_t count) const;
};

/// The binomial schedule of Griewank and Walther, but for the last stretch of
/// each sweep, which takes extracts. Where those are as large as states, no
/// schedule runs fewer passes.
class Schedule {
public:
  struct Saved {
    int64_t pass;
    Saving what;
  };

  /// Forgets all that is saved. A loop needs room for one state, or else for
  /// the extracts of all its passes.
  void reset(Room given);

  /// Begins a sweep through the passes from `first` up to `end`, which it
  /// leaves out. It may stop early.
  void aim(int64_t first, int64_t end);
  /// What to save as the sweep begins `pass`. It then counts as saved.
  Saving arrive(int64_t pass);

  bool isEmpty() const { return saved.empty(); }
  /// Gives up what was saved last. A sweep from there saves it anew.
  Saved pop();

private:
  Room room;
  std::vector<Saved> saved;
  /// For how many more states there is room.
  int64_t free = 0;
  /// The pass at which the sweep saves next, and its end.
  int64_t next = 0, target = 0;
  bool takesExtracts = false;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_SCHEDULE_H
