// Runs a kernel over a grid.

#ifndef HALOCLINE_EMULATOR_MACHINE_LAUNCH_H
#define HALOCLINE_EMULATOR_MACHINE_LAUNCH_H

#include "Machine/Memory.h"
#include "Ptx/Program.h"

#include <optional>
#include <random>

namespace halocline::emulator {

constexpr Dim3 maxGrid = {0x7FFFFFFF, 65535, 65535};
constexpr Dim3 maxBlock = {1024, 1024, 64};

struct Launch {
  const Kernel &kernel;
  Dim3 grid, block;
  std::uint32_t dynamicSharedBytes;
  std::vector<std::uint8_t> parameters;
  std::uintptr_t context;
};

struct ExecutionOptions {
  /// Draws the order of blocks, warps and lanes; without it they run in order.
  std::optional<std::mt19937_64> shuffle;
  /// Larger launches are not checked for races, which costs time and memory.
  std::uint64_t raceThreads = 1 << 16;
};

struct ExecutionCounts {
  std::uint64_t launches = 0, threads = 0;
  std::uint64_t loadSectors = 0, storeSectors = 0;
  /// Instructions issued, once for each thread on the path, guards ignored.
  std::map<std::string, std::uint64_t> opcodes;
};

/// A failure names the kernel, the line and the thread.
void execute(const Launch &launch, Memory &memory, ExecutionOptions &options,
             ExecutionCounts &counts);

} // namespace halocline::emulator

#endif // HALOCLINE_EMULATOR_MACHINE_LAUNCH_H
