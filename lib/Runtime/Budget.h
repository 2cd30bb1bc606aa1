// Shares out the memory for saved states among a plan's tapes.

#ifndef HALOCLINE_RUNTIME_BUDGET_H
#define HALOCLINE_RUNTIME_BUDGET_H

#include "Runtime/Schedule.h"

namespace halocline {

/// What one tape has to save.
struct Demand {
  /// Fields that are alike, and so may use one another's storage.
  struct Group {
    /// Of one field.
    int64_t bytes = 0;
    /// How many a state has, and how many an extract.
    int64_t inState = 0, inExtract = 0;

    /// The fields' worth of storage that `room` takes.
    int64_t countIn(Room room) const;
  };

  std::vector<Group> groups;
  /// The most that one recording has.
  int64_t passes = 0;
};

/// The fewest bytes with which all the tapes can be rewound.
int64_t leastBytes(const std::vector<Demand> &demands);

/// A room for each tape, within `bytes` in all, which is at least the least.
std::vector<Room> shareOut(const std::vector<Demand> &demands, int64_t bytes);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_BUDGET_H
