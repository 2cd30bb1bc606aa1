// Checks, counts and translates the memory requests of one launch.

#include "Machine/MemoryUnit.h"

#include "Failure.h"

#include <algorithm>

namespace halocline::emulator {

static bool writes(Access access) {
  return access == Access::Write || access == Access::Atomic;
}

static Space spaceOfGeneric(std::uint64_t address) {
  for (Space space : {Space::Shared, Space::Local})
    if ((address - windowOf(space)) >> 32 == 0)
      return space;
  return Space::Global;
}

MemoryUnit::MemoryUnit(const Launch &launch, Memory &memory, bool detectRaces,
                       ExecutionCounts &counts)
    : launch(launch), memory(memory), counts(counts),
      lastAllocation(launch.kernel.code.size()) {
  if (detectRaces)
    races.emplace(launch.kernel.narrowestAccess);
  for (const Variable &variable : launch.kernel.variables) {
    std::uint64_t size = variable.size;
    if (variable.space == Space::Local)
      size *=
          std::uint64_t{launch.block[0]} * launch.block[1] * launch.block[2];
    else if (size == 0)
      size = launch.dynamicSharedBytes;
    variables.emplace_back(Allocation::Kind::OnChip, size);
  }
}

void MemoryUnit::startBlock() {
  for (Allocation &variable : variables)
    variable.fill(0, variable.size, poisonByte);
  if (races)
    races->startBlock();
}

void MemoryUnit::passBarrier() {
  if (races)
    races->passBarrier();
}

void MemoryUnit::passWarpBarrier(unsigned warp) {
  if (races)
    races->passWarpBarrier(warp);
}

Allocation &MemoryUnit::findGlobal(const Instruction &instruction,
                                   std::uint64_t address, unsigned bytes) {
  Allocation &allocation = memory.require(address, bytes);
  bool constant = allocation.kind == Allocation::Kind::Constant;
  if ((instruction.space != Space::Generic &&
       constant != (instruction.space == Space::Constant)) ||
      (constant && writes(instruction.access)))
    fail(Status::IllegalAddress, hex(address), " is in the wrong state space");
  if (allocation.context != launch.context &&
      allocation.kind != Allocation::Kind::Pinned)
    fail(Status::IllegalAddress, hex(address), " belongs to another context");
  return allocation;
}

std::uint8_t *MemoryUnit::findOnChip(Space space, std::uint64_t address,
                                     unsigned bytes, unsigned thread) {
  // The nearest variable, so that an underrun names the right one.
  std::uint64_t index =
      ((address + (1 << (variableShift - 1))) >> variableShift) - 1;
  if (index >= variables.size() ||
      launch.kernel.variables[index].space != space)
    fail(Status::IllegalAddress, "out of bounds: ", hex(address),
         " is in no variable of that state space");
  const Variable &variable = launch.kernel.variables[index];
  bool local = space == Space::Local;
  std::uint64_t size = local ? variable.size : variables[index].size;
  std::uint64_t offset = address - ((index + 1) << variableShift);
  if (bytes > size || offset > size - bytes)
    fail(Status::IllegalAddress, "out of bounds: ", bytes, " bytes at offset ",
         static_cast<std::int64_t>(offset), " of '", variable.name,
         "', which has ", size, " bytes");
  return variables[index].data(offset + (local ? thread * size : 0), bytes);
}

const MemoryUnit::Places &MemoryUnit::request(Warp &warp,
                                              const Instruction &instruction,
                                              Mask mask, unsigned bytes) {
  const Row &bases = warp.row(instruction, 0);
  Allocation *&allocation =
      lastAllocation[&instruction - launch.kernel.code.data()];
  Mask global = instruction.space == Space::Constant ? 0 : mask;
  forEachLane(mask, [&](unsigned lane) {
    std::uint64_t address = bases[lane] + instruction.offset;
    warp.faultLane = lane;
    if ((address & (bytes - 1)) != 0)
      fail(Status::MisalignedAddress, "misaligned: ", bytes, " bytes at ",
           hex(address));
    Space space = Space::Global;
    if (allocation && allocation->holds(address, bytes)) {
      places[lane] = allocation->data(address, bytes);
    } else {
      space = instruction.space;
      if (space == Space::Generic) {
        space = spaceOfGeneric(address);
        address -= windowOf(space);
      }
      if (space == Space::Shared || space == Space::Local) {
        global &= ~(Mask{1} << lane);
        places[lane] =
            findOnChip(space, address, bytes, warp.index * warpSize + lane);
      } else {
        allocation = &findGlobal(instruction, address, bytes);
        places[lane] = allocation->data(address, bytes);
      }
    }
    // The read-only checker sees every conflict with a read-only load.
    if (races && space != Space::Local &&
        instruction.access != Access::ReadOnly)
      races->record(address + windowOf(space), bytes, space == Space::Shared,
                    instruction, warp.index, lane);
  });
  if (global != 0)
    recordSectors(warp, instruction, global, bytes);
  return places;
}

void MemoryUnit::recordSectors(Warp &warp, const Instruction &instruction,
                               Mask mask, unsigned bytes) {
  struct Run {
    std::uint64_t sector;
    std::uint32_t bytes, firstLane;
  };
  std::array<Run, warpSize> runs;
  Run *end = runs.data();
  const Row &bases = warp.row(instruction, 0);
  auto touched = static_cast<std::uint32_t>((std::uint64_t{1} << bytes) - 1);
  std::uint64_t previous = 0;
  bool ascending = true;
  forEachLane(mask, [&](unsigned lane) {
    std::uint64_t address = bases[lane] + instruction.offset;
    std::uint64_t sector = address / sectorBytes;
    if (end == runs.data() || sector != previous) {
      ascending &= sector > previous;
      *end++ = {sector, 0, lane};
      previous = sector;
    }
    end[-1].bytes |= touched << (address % sectorBytes);
  });

  bool written = writes(instruction.access);
  if (launch.kernel.hasReadOnlyLoad &&
      (written || instruction.access == Access::ReadOnly)) {
    for (const Run *run = runs.data(); run != end; ++run) {
      warp.faultLane = run->firstLane;
      readOnly.record(run->sector, run->bytes, written);
    }
  }

  if (!ascending) {
    std::sort(runs.data(), end,
              [](const Run &a, const Run &b) { return a.sector < b.sector; });
    end = std::unique(runs.data(), end, [](const Run &a, const Run &b) {
      return a.sector == b.sector;
    });
  }
  (written ? counts.storeSectors : counts.loadSectors) += end - runs.data();
}

} // namespace halocline::emulator
