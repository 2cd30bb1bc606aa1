// Checks, counts and translates the memory requests of one launch.

#ifndef HALOCLINE_EMULATOR_MACHINE_MEMORYUNIT_H
#define HALOCLINE_EMULATOR_MACHINE_MEMORYUNIT_H

#include "Machine/Hazards.h"
#include "Machine/Launch.h"
#include "Machine/Warp.h"

#include <deque>

namespace halocline::emulator {

class MemoryUnit {
public:
  using Places = std::array<std::uint8_t *, warpSize>;

  MemoryUnit(const Launch &launch, Memory &memory, bool detectRaces,
             ExecutionCounts &counts);

  /// Where the host keeps the `bytes` that each lane of `mask` addresses. The
  /// result lasts until the next request.
  const Places &request(Warp &warp, const Instruction &instruction, Mask mask,
                        unsigned bytes);

  void startBlock();
  void passBarrier();
  void passWarpBarrier(unsigned warp);

private:
  Allocation &findGlobal(const Instruction &instruction, std::uint64_t address,
                         unsigned bytes);
  std::uint8_t *findOnChip(Space space, std::uint64_t address, unsigned bytes,
                           unsigned thread);
  void recordSectors(Warp &warp, const Instruction &instruction, Mask mask,
                     unsigned bytes);

  const Launch &launch;
  Memory &memory;
  ExecutionCounts &counts;
  /// One for each of the kernel's variables; a local one has a part a thread.
  std::deque<Allocation> variables;
  /// What each instruction addressed last, which it will likely address again.
  std::vector<Allocation *> lastAllocation;
  ReadOnlyChecker readOnly;
  std::optional<RaceDetector> races;
  Places places = {};
};

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_MACHINE_MEMORYUNIT_H
