// Runs a kernel over a grid: block after block, a warp at a time.

#include "Machine/Launch.h"

#include "Failure.h"
#include "Machine/MemoryUnit.h"

#include <algorithm>
#include <numeric>

namespace halocline::emulator {
namespace {

/// Lanes of a warp that are at the same instruction.
struct Path {
  std::uint32_t pc;
  Mask lanes;
  /// At a barrier, or at a collective that other lanes have yet to reach.
  bool waiting;
};

struct WarpState : Warp {
  /// No two are at one instruction.
  std::vector<Path> paths;
  Mask live = 0;
};

/// The host's rounding and flushing modes must not reach a kernel.
class DefaultFloatEnvironment {
public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment &) = delete;
  DefaultFloatEnvironment &operator=(const DefaultFloatEnvironment &) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved); }

private:
  std::fenv_t saved = {};
};

std::uint64_t volume(Dim3 size) {
  return std::uint64_t{size[0]} * size[1] * size[2];
}

Dim3 position(std::uint64_t index, Dim3 size) {
  return {static_cast<std::uint32_t>(index % size[0]),
          static_cast<std::uint32_t>(index / size[0] % size[1]),
          static_cast<std::uint32_t>(index / size[0] / size[1])};
}

std::string spell(Dim3 index) {
  return concat("(", index[0], ", ", index[1], ", ", index[2], ")");
}

class Executor {
public:
  Executor(const Launch &launch, Memory &memory, ExecutionOptions &options,
           ExecutionCounts &counts)
      : launch(launch), kernel(launch.kernel), options(options), counts(counts),
        memoryUnit(launch, memory,
                   volume(launch.grid) <=
                       options.raceThreads / volume(launch.block),
                   counts),
        issued(kernel.opcodes.size()),
        warps((volume(launch.block) + warpSize - 1) / warpSize),
        threadIndices(warps.size()) {
    // Without a barrier each warp runs to its end, so all share one file.
    Row poison;
    poison.fill(poisonWord);
    registers.assign(kernel.slotCount * (kernel.hasBarrier ? warps.size() : 1),
                     poison);
    for (unsigned index = 0; index < warps.size(); ++index)
      setUpWarp(index);
  }

  void run() {
    // A stride coprime to the count visits each block once, in no extra space.
    std::uint64_t blocks = volume(launch.grid), block = 0, stride = 1;
    if (auto &random = options.shuffle) {
      block = (*random)() % blocks;
      do
        stride = (*random)() % blocks + 1;
      while (std::gcd(stride, blocks) != 1);
    }
    for (std::uint64_t done = 0; done < blocks; ++done) {
      blockIndex = position(block, launch.grid);
      runBlock();
      block = (block + stride) % blocks;
    }
    ++counts.launches;
    counts.threads += blocks * volume(launch.block);
    for (std::size_t opcode = 0; opcode < issued.size(); ++opcode)
      if (issued[opcode] != 0)
        counts.opcodes[kernel.opcodes[opcode]] += issued[opcode];
  }

private:
  void setUpWarp(unsigned index) {
    WarpState &warp = warps[index];
    warp.index = index;
    warp.parameters = launch.parameters.data();
    warp.parameterBytes = launch.parameters.size();
    warp.memory = &memoryUnit;
    std::iota(warp.laneOrder.begin(), warp.laneOrder.end(), 0);
    if (options.shuffle)
      std::shuffle(warp.laneOrder.begin(), warp.laneOrder.end(),
                   *options.shuffle);
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      Dim3 thread = position(index * warpSize + lane, launch.block);
      for (unsigned axis = 0; axis < 3; ++axis)
        threadIndices[index][axis][lane] = thread[axis];
    }

    std::size_t file = kernel.hasBarrier ? index : 0;
    Row *rows = warp.registers = &registers[file * kernel.slotCount];
    if (file != index)
      return;
    for (auto [value, slot] : kernel.constants)
      rows[slot].fill(value);
    for (unsigned axis = 0; axis < 3; ++axis) {
      rows[BlockSize + axis].fill(launch.block[axis]);
      rows[GridSize + axis].fill(launch.grid[axis]);
    }
    std::iota(rows[LaneIndex].begin(), rows[LaneIndex].end(), 0);
  }

  void startWarp(WarpState &warp) {
    for (unsigned axis = 0; axis < 3; ++axis) {
      warp.registers[ThreadIndex + axis] = threadIndices[warp.index][axis];
      warp.registers[BlockIndex + axis].fill(blockIndex[axis]);
    }
    warp.registers[WarpIndex].fill(warp.index);
    std::uint64_t lanes =
        volume(launch.block) - std::uint64_t{warp.index} * warpSize;
    warp.live = lanes >= warpSize ? allLanes : (Mask{1} << lanes) - 1;
    warp.paths.assign(1, {0, warp.live, false});
  }

  void runBlock() {
    memoryUnit.startBlock();
    running.clear();
    for (WarpState &warp : warps)
      running.push_back(&warp);
    for (bool first = true; !running.empty(); first = false) {
      if (options.shuffle)
        std::shuffle(running.begin(), running.end(), *options.shuffle);
      for (WarpState *warp : running) {
        if (first)
          startWarp(*warp);
        else
          warp->paths[0] = {warp->paths[0].pc + 1, warp->live, false};
        runWarp(*warp);
      }
      running.erase(std::remove_if(running.begin(), running.end(),
                                   [](WarpState *warp) { return !warp->live; }),
                    running.end());
      if (!running.empty())
        memoryUnit.passBarrier();
    }
  }

  /// Runs until every lane has exited or is at one barrier.
  void runWarp(WarpState &warp) {
    std::uint32_t pc = 0;
    try {
      while (Path *next = nextPath(warp)) {
        pc = next->pc;
        Mask lanes = next->lanes;
        *next = warp.paths.back();
        warp.paths.pop_back();
        runPath(warp, pc, lanes);
      }
      for (const Path &path : warp.paths) {
        pc = path.pc;
        warp.faultLane = __builtin_ctz(path.lanes);
        if (kernel.code[pc].flow != Flow::Barrier || path.lanes != warp.live)
          fail(Status::LaunchFailed, "deadlock: lanes ", hex(path.lanes),
               " wait here for lanes that wait elsewhere");
      }
    } catch (const Failure &failure) {
      const Instruction &instruction = kernel.code[pc];
      fail(failure.status, failure.what(), ", in kernel '", kernel.name,
           "' at line ", instruction.line, " (",
           kernel.opcodes[instruction.opcode], "), block ", spell(blockIndex),
           ", thread ",
           spell(
               position(warp.index * warpSize + warp.faultLane, launch.block)));
    }
  }

  Path *nextPath(WarpState &warp) const {
    Path *next = nullptr;
    for (Path &path : warp.paths)
      if (!path.waiting &&
          (!next || kernel.code[path.pc].rank < kernel.code[next->pc].rank))
        next = &path;
    return next;
  }

  static void addPath(WarpState &warp, std::uint32_t pc, Mask lanes,
                      bool waiting = false) {
    if (lanes == 0)
      return;
    for (Path &path : warp.paths) {
      if (path.pc == pc) {
        path = {pc, path.lanes | lanes, waiting};
        return;
      }
    }
    warp.paths.push_back({pc, lanes, waiting});
  }

  static Mask guardedLanes(const Warp &warp, const Instruction &instruction,
                           Mask lanes) {
    if (instruction.guard == noSlot)
      return lanes;
    const Row &guard = warp.registers[instruction.guard];
    Mask set = 0;
    for (unsigned lane = 0; lane < warpSize; ++lane)
      set |= (guard[lane] & 1) << lane;
    return lanes & (instruction.guardNegated ? ~set : set);
  }

  /// Runs `lanes` to where they branch, wait, or may meet another path.
  void runPath(WarpState &warp, std::uint32_t &pc, Mask lanes) {
    unsigned threads = __builtin_popcount(lanes);
    bool diverged = !warp.paths.empty();
    do {
      const Instruction &instruction = kernel.code[pc];
      Mask active = guardedLanes(warp, instruction, lanes);
      if (instruction.flow != Flow::Next) {
        addPath(warp, pc + 1, lanes & ~active);
        Mask waiting = active == 0 ? 0 : transfer(warp, pc, active);
        addPath(warp, pc, waiting, true);
        // Lanes that must wait count when they come back.
        issued[instruction.opcode] += threads - __builtin_popcount(waiting);
        return;
      }
      issued[instruction.opcode] += threads;
      if (active != 0 && instruction.rounding == FE_TONEAREST) {
        instruction.run(warp, instruction, active);
      } else if (active != 0) {
        std::fesetround(instruction.rounding);
        instruction.run(warp, instruction, active);
        std::fesetround(FE_TONEAREST);
      }
      ++pc;
    } while (!diverged || !kernel.code[pc].startsBlock);
    addPath(warp, pc, lanes);
  }

  /// Sends `lanes` on from a control instruction; returns those that must wait.
  Mask transfer(WarpState &warp, std::uint32_t pc, Mask lanes) {
    const Instruction &instruction = kernel.code[pc];
    switch (instruction.flow) {
    case Flow::Branch:
      addPath(warp, kernel.targets[instruction.target][0], lanes);
      return 0;
    case Flow::IndexedBranch:
      forEachLane(lanes, [&](unsigned lane) {
        const auto &targets = kernel.targets[instruction.target];
        auto index = fromBits<std::uint32_t>(warp.row(instruction, 0)[lane]);
        warp.faultLane = lane;
        if (index >= targets.size())
          fail(Status::IllegalInstruction, "branch index ", index,
               " is past the table");
        addPath(warp, targets[index], Mask{1} << lane);
      });
      return 0;
    case Flow::Exit:
      warp.live &= ~lanes;
      for (Path &path : warp.paths)
        path.waiting = false;
      return 0;
    case Flow::Collective:
      if ((members(warp, instruction, lanes) & warp.live & ~lanes) != 0)
        return lanes;
      instruction.run(warp, instruction, lanes);
      addPath(warp, pc + 1, lanes);
      return 0;
    default:
      if (lanes != warp.live)
        return lanes;
      addPath(warp, pc, lanes, true);
      return 0;
    }
  }

  static Mask members(Warp &warp, const Instruction &instruction, Mask lanes) {
    const Row &masks = warp.row(instruction, instruction.operandCount - 1);
    Mask all = 0;
    forEachLane(lanes, [&](unsigned lane) {
      warp.faultLane = lane;
      if (!hasLane(masks[lane], lane))
        fail(Status::IllegalInstruction, "lane ", lane,
             " is not in its own member mask");
      all |= masks[lane];
    });
    return all;
  }

  const Launch &launch;
  const Kernel &kernel;
  ExecutionOptions &options;
  ExecutionCounts &counts;
  MemoryUnit memoryUnit;
  std::vector<std::uint64_t> issued;
  std::vector<Row> registers;
  std::vector<WarpState> warps;
  std::vector<WarpState *> running;
  std::vector<std::array<Row, 3>> threadIndices;
  Dim3 blockIndex = {};
};

} // namespace

void execute(const Launch &launch, Memory &memory, ExecutionOptions &options,
             ExecutionCounts &counts) {
  DefaultFloatEnvironment environment;
  Executor(launch, memory, options, counts).run();
}

} // namespace halocline::emulator
