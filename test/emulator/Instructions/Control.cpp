// Branches, barriers and the instructions that span a warp.

#include "Failure.h"
#include "Instructions/Decode.h"
#include "Machine/MemoryUnit.h"

namespace halocline::emulator {
namespace {

/// The running lanes that `lane` names in the instruction's member mask.
Mask membersOf(Warp &warp, const Instruction &instruction, Mask mask,
               unsigned lane) {
  return mask & fromBits<Mask>(
                    warp.row(instruction, instruction.operandCount - 1)[lane]);
}

enum class Shuffle : std::uint8_t { Up, Down, Butterfly, Index };

/// The operands are the result, whether the source was in range, the value, the
/// lane or distance, the segment and clamp, and the member mask.
template <Shuffle Mode>
void shuffle(Warp &warp, const Instruction &instruction, Mask mask) {
  const Row values = warp.row(instruction, 2);
  forEachLane(mask, [&](unsigned lane) {
    int self = static_cast<int>(lane);
    int b = fromBits<int>(warp.row(instruction, 3)[lane]) & 31;
    int c = fromBits<int>(warp.row(instruction, 4)[lane]);
    int segment = (c >> 8) & 31;
    int bound = (self & segment) | (c & 31 & ~segment);
    int source = (self & segment) | (b & ~segment);
    if (Mode == Shuffle::Up)
      source = self - b;
    else if (Mode == Shuffle::Down)
      source = self + b;
    else if (Mode == Shuffle::Butterfly)
      source = self ^ b;
    bool inRange = Mode == Shuffle::Up ? source >= bound : source <= bound;
    source = inRange ? source : self;
    // A lane that takes no part holds an undefined value.
    bool defined = hasLane(membersOf(warp, instruction, mask, lane), source);
    warp.row(instruction, 0)[lane] = defined ? values[source] : poisonWord;
    warp.row(instruction, 1)[lane] = inRange;
  });
}

enum class Vote : std::uint8_t { All, Any, Uniform, Ballot };

template <Vote Mode>
void vote(Warp &warp, const Instruction &instruction, Mask mask) {
  Mask votes = 0;
  forEachLane(mask, [&](unsigned lane) {
    votes |= (warp.row(instruction, 1)[lane] & 1) << lane;
  });
  forEachLane(mask, [&](unsigned lane) {
    Mask members = membersOf(warp, instruction, mask, lane);
    Mask ayes = votes & members;
    const std::array<Mask, 4> results = {ayes == members, ayes != 0,
                                         ayes == members || ayes == 0, ayes};
    warp.row(instruction, 0)[lane] = results[static_cast<unsigned>(Mode)];
  });
}

void activeMask(Warp &warp, const Instruction &instruction, Mask mask) {
  forEachLane(mask,
              [&](unsigned lane) { warp.row(instruction, 0)[lane] = mask; });
}

void synchronizeWarp(Warp &warp, const Instruction &, Mask) {
  warp.memory->passWarpBarrier(warp.index);
}

void trap(Warp &warp, const Instruction &, Mask mask) {
  warp.faultLane = __builtin_ctz(mask);
  fail(Status::LaunchFailed, "the kernel trapped");
}

void decodeShuffle(Statement &s) {
  int mode = s.takeAny({"up", "down", "bfly", "idx"});
  s.require(mode >= 0 && s.take("sync") && s.take("b32") &&
            !s.operands.empty());
  Instruction &instruction = s.instruction;
  instruction.run =
      std::array{shuffle<Shuffle::Up>, shuffle<Shuffle::Down>,
                 shuffle<Shuffle::Butterfly>, shuffle<Shuffle::Index>}[mode];
  instruction.flow = Flow::Collective;
  s.useValues(s.operands[0].kind == Operand::Kind::List ? 2 : 1, true);
  if (instruction.operandCount == 1)
    instruction.operands[instruction.operandCount++] = Sink;
  for (unsigned source = 0; source < 4; ++source)
    s.useValue();
}

void decodeVote(Statement &s) {
  bool ballot = s.take("b32");
  int mode = s.takeAny({"all", "any", "uni", "ballot"});
  s.require(mode >= 0 && s.take("sync") && ballot == (mode == 3) &&
            ballot != s.take("pred"));
  s.instruction.run = std::array{vote<Vote::All>, vote<Vote::Any>,
                                 vote<Vote::Uniform>, vote<Vote::Ballot>}[mode];
  s.instruction.flow = Flow::Collective;
  s.use(Operand::Kind::Register);
  s.useValue();
  s.useValue();
}

/// Only barrier 0, for the whole block.
void decodeBarrier(Statement &s) {
  s.require(s.take("sync"));
  s.useValue();
  if (s.take("warp")) {
    s.instruction.run = synchronizeWarp;
    s.instruction.flow = Flow::Collective;
    return;
  }
  s.take("cta");
  s.take("aligned");
  s.require(s.instruction.operands[0] == constantSlot(s.kernel, 0));
  s.instruction.flow = Flow::Barrier;
  s.kernel.hasBarrier = true;
}

} // namespace

bool decodeControl(Statement &s) {
  Instruction &instruction = s.instruction;
  if (s.name == "bra" || s.name == "brx") {
    s.take("uni");
    instruction.flow = s.name == "bra" ? Flow::Branch : Flow::IndexedBranch;
    if (s.name == "brx") {
      s.require(s.take("idx"));
      s.useValue();
    }
    instruction.target = s.use(Operand::Kind::Label).offset;
  } else if (s.name == "ret" || s.name == "exit") {
    s.take("uni");
    instruction.flow = Flow::Exit;
  } else if (s.name == "trap") {
    instruction.run = trap;
  } else if (s.name == "bar" || s.name == "barrier") {
    decodeBarrier(s);
  } else if (s.name == "shfl") {
    decodeShuffle(s);
  } else if (s.name == "vote") {
    decodeVote(s);
  } else if (s.name == "activemask") {
    s.require(s.take("b32"));
    s.use(Operand::Kind::Register);
    instruction.run = activeMask;
  } else {
    return false;
  }
  return true;
}

} // namespace halocline::emulator
