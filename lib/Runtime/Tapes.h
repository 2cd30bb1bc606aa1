// Holds the saved states of the loops that a plan runs in reverse.

#ifndef HALOCLINE_RUNTIME_TAPES_H
#define HALOCLINE_RUNTIME_TAPES_H

#include "Runtime/Budget.h"
#include "Runtime/Executor.h"
#include "Runtime/Mpi/Communicator.h"

namespace halocline {

/// The counters of a loop's passes: `count` of them, `step` apart.
struct Passes {
  int64_t first = 0, count = 0, step = 1;
};

/// Saving a field copies nothing: the tape holds its storage along with it.
/// Before the field is next written, it moves to spare storage, which lies in
/// the call's block of scratch. Restoring it moves it back.
class Tapes {
public:
  Tapes(Frame &frame, const Arguments &arguments, Executor &executor);

  bool isEmpty() const { return tapes.empty(); }

  /// Finds what each tape has to save, once the frame's buffers have their
  /// shapes, if none records more than its own `counts` or than `mostPasses`.
  void measure(const std::vector<int64_t> &counts, int64_t mostPasses);
  /// Makes what was measured the same on all ranks, whose exchanges pair up
  /// only if all follow one schedule.
  void agree(const mpi::Communicator &ranks);
  /// Shares out the memory, or refuses the call. Returns the bytes needed.
  int64_t plan();
  /// Takes those bytes, at a multiple of 256 on the call's device.
  void place(uintptr_t address);
  /// Puts all storage back where `place` found it, so that equal runs make
  /// equal launches. The caller's arrays must be there already.
  void startRun();

  /// Starts a loop that has a role, and at most `count` passes.
  Passes open(const Block &body, int64_t count);
  /// Restores a state if that loop rewinds, as it begins a pass.
  void begin(const Block &body, int64_t counter);
  /// Saves what the schedule wants of the pass that has begun.
  void save(const Block &body);
  /// Saves the values that the pass has kept, if the schedule wants those.
  void end(const Block &body);

  /// Makes a buffer safe to write. Within `hole` it may lose its contents.
  void own(BufferId id, const Box &hole = {{}, {}}) {
    if (!isEmpty() && stores[frame.buffers[id].home].holders > 1)
      move(id, hole);
  }
  /// The same for all that `launch` writes.
  void own(const Launch &launch);

private:
  /// One field's worth of memory. `Buffer::home` is its number.
  struct Store {
    uintptr_t origin = 0;
    /// The buffers and saved states that have it.
    int32_t holders = 0;
    /// It is known once the store has been spare or saved.
    int32_t pool = kNone;
  };
  /// The spare stores for fields that are alike.
  struct Pool {
    Buffer model;
    /// From one store to the next, and from a store's start to its origin.
    int64_t pitch = 0, lead = 0;
    int64_t count = 0;
    /// The last was given up last, and is the likeliest to be in a cache.
    std::vector<BufferId> free;
  };
  struct Tape {
    const Record *record = nullptr;
    /// The pool of each field in the record's list.
    std::vector<int32_t> pools;
    /// This rank's own groups, by pool.
    std::vector<Demand::Group> groups;
    Room room;
    Schedule schedule;
    /// The stores of all that the schedule has saved, in its order.
    std::vector<BufferId> held;
    /// The passes that have been recorded, and not yet rewound.
    int64_t recorded = 0;
    /// The one that is being recorded or replayed.
    int64_t present = 0;
    /// The pass that the present sweep aims at. A replay runs those from
    /// `restored` up to `replayed`, which it leaves out.
    int64_t rewound = 0, restored = 0, replayed = 0;

    /// Whether the present pass's extract is to be saved once it has ended.
    bool awaitsValues = false;

    /// Whether `pass` keeps values and ends its sweep. Its reverse comes next,
    /// and finds them where it left them.
    bool isInPlace(int64_t pass) const {
      return record->keepsValues && pass == rewound;
    }
    /// The first position in the record's list, and the one past the last.
    std::pair<size_t, size_t> fieldsIn(Saving what) const;
  };

  int32_t poolOf(const Buffer &buffer);
  void move(BufferId id, Box hole);
  void hold(Tape &tape, Saving what);
  void release(BufferId store, int32_t pool);
  /// Takes what was saved last off the tape, and gives it to the fields unless
  /// it is of a pass after `wanted`.
  Schedule::Saved pop(Tape &tape, int64_t wanted);

  Frame &frame;
  const Arguments &arguments;
  Executor &executor;
  std::vector<Tape> tapes;
  std::vector<Demand> demands;
  std::vector<Pool> pools;
  std::vector<Store> stores;
  /// The bytes to use if the caller names none.
  int64_t usualBytes = 0;
  /// The most that a run has taken of the present block of scratch.
  int64_t heldBytes = 0;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_TAPES_H
