// Finds accesses within one launch whose outcome a GPU does not define.

#ifndef HALOCLINE_EMULATOR_MACHINE_HAZARDS_H
#define HALOCLINE_EMULATOR_MACHINE_HAZARDS_H

#include "Ptx/Program.h"

#include <unordered_map>

namespace halocline::emulator {

/// One zeroed `Cell` for every index, made a page at a time.
template <class Cell>
class Shadow {
public:
  Cell &operator[](std::uint64_t index) {
    std::uint64_t number = index / cellsPerPage;
    Recent &entry = recent[(number ^ (number >> 13)) % recent.size()];
    if (!entry.page || entry.number != number)
      entry = {number, &pages[number]};
    return (*entry.page)[index % cellsPerPage];
  }

private:
  static constexpr std::uint64_t cellsPerPage = 256;
  using Page = std::array<Cell, cellsPerPage>;
  struct Recent {
    std::uint64_t number;
    Page *page;
  };

  std::unordered_map<std::uint64_t, Page> pages;
  std::array<Recent, 61> recent = {};
};

constexpr unsigned sectorBytes = 32;

/// Fails if a byte is both written and read through `ld.global.nc`.
class ReadOnlyChecker {
public:
  /// `bytes` has one bit for each byte of the sector.
  void record(std::uint64_t sector, std::uint32_t bytes, bool written);

private:
  struct Cell {
    std::uint32_t read, written;
  };
  Shadow<Cell> sectors;
};

/// Fails if two threads touch a byte, one to write and not both atomically, and
/// no barrier lies between. Blocks must run one after another.
class RaceDetector {
public:
  /// Every access is a multiple of `granule` bytes, and aligned to it.
  explicit RaceDetector(unsigned granule) : granule(granule) {}

  void startBlock() { blockStart = lastBarrier = ++clock; }
  void passBarrier() { lastBarrier = ++clock; }
  void passWarpBarrier(unsigned warp) { lastWarpBarrier[warp] = ++clock; }

  void record(std::uint64_t address, unsigned bytes, bool shared,
              const Instruction &instruction, std::uint8_t warp,
              std::uint8_t lane);

private:
  static constexpr std::uint8_t several = 0xFF;

  /// The accesses of one kind to one granule: when the first and the last
  /// were, and who has made them since the barrier before the last.
  struct History {
    std::uint32_t first, last, line;
    std::uint8_t warp, lane;
  };
  struct Cell {
    History reads, writes, atomics;
  };

  void check(const History &earlier, const char *verb, bool shared,
             std::uint8_t warp, std::uint8_t lane) const;

  const unsigned granule;
  Shadow<Cell> cells;
  std::uint32_t clock = 0, blockStart = 0, lastBarrier = 0;
  std::array<std::uint32_t, 32> lastWarpBarrier = {};
};

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_MACHINE_HAZARDS_H
