// Finds accesses within one launch whose outcome a GPU does not define.

#include "Machine/Hazards.h"

#include "Failure.h"

namespace halocline::emulator {

void ReadOnlyChecker::record(std::uint64_t sector, std::uint32_t bytes,
                             bool written) {
  Cell &cell = sectors[sector];
  (written ? cell.written : cell.read) |= bytes;
  if (std::uint32_t both = cell.written & cell.read)
    fail(Status::LaunchFailed, "the launch writes ",
         hex(sector * sectorBytes + __builtin_ctz(both)),
         " and also reads it through ld.global.nc");
}

void RaceDetector::check(const History &earlier, const char *verb, bool shared,
                         std::uint8_t warp, std::uint8_t lane) const {
  if (earlier.first == 0)
    return;
  if (!shared && earlier.first < blockStart)
    fail(Status::LaunchFailed, "data race: another block ", verb,
         " the same bytes (line ", earlier.line, ")");
  bool ordered =
      earlier.last < lastBarrier ||
      (earlier.warp == warp &&
       (earlier.lane == lane || earlier.last < lastWarpBarrier[warp]));
  if (!ordered)
    fail(Status::LaunchFailed, "data race: another thread of the block ", verb,
         " the same bytes (line ", earlier.line, ") with no barrier between");
}

void RaceDetector::record(std::uint64_t address, unsigned bytes, bool shared,
                          const Instruction &instruction, std::uint8_t warp,
                          std::uint8_t lane) {
  unsigned shift = __builtin_ctz(granule);
  for (std::uint64_t index = address >> shift;
       index < (address + bytes) >> shift; ++index) {
    Cell &cell = cells[index];
    check(cell.writes, "wrote", shared, warp, lane);
    Access access = instruction.access;
    if (access == Access::Write || access == Access::Atomic)
      check(cell.reads, "read", shared, warp, lane);
    if (access == Access::Write || access == Access::Read)
      check(cell.atomics, "updated", shared, warp, lane);
    if (access == Access::AtomicRead)
      continue;
    History *history = access == Access::Write    ? &cell.writes
                       : access == Access::Atomic ? &cell.atomics
                                                  : &cell.reads;

    if (history->last < lastBarrier) {
      history->warp = warp;
      history->lane = lane;
    } else if (history->warp != warp) {
      history->warp = several;
    } else if (history->lane != lane) {
      history->lane = history->last < lastWarpBarrier[warp] ? lane : several;
    }
    if (history->first == 0) {
      history->first = clock;
      history->line = instruction.line;
    }
    history->last = clock;
  }
}

} // namespace halocline::emulator
