// Which statements each version of a block must run, and what a tape must hold.

#ifndef HALOCLINE_TRANSFORMS_DERIVE_LIVENESS_H
#define HALOCLINE_TRANSFORMS_DERIVE_LIVENESS_H

#include "Transforms/Derive/Program.h"
#include "llvm/ADT/BitVector.h"

namespace halocline::stencil::reverse {

struct Action;

/// The function's body, or one pass of a loop, with only what is needed.
struct Run {
  std::vector<Action> actions;
  /// The nodes that it uses, with their offset if they have only one.
  llvm::DenseMap<Id, std::optional<Offset>> uses;
  /// Those that it takes from a tape instead, with the contents that hold them.
  llvm::MapVector<Id, Id> recalled;
  /// Of a loop's Carried: those that it keeps, and those that are used after
  /// it.
  llvm::BitVector kept, outlives;

  bool isReadAround(Id id) const { return uses.lookup(id) != Offset{}; }
};

/// What lets the passes of a loop be visited again.
struct Tape {
  /// Positions among the loop's Carried. A reversed pass reads the first
  /// `needed`, and the others serve to compute those.
  llvm::SmallVector<size_t> state;
  size_t needed = 0;
  /// The contents that a pass keeps for its reverse. If there are any, that
  /// needs nothing of the state.
  llvm::SmallVector<Id> values;
  /// The statements of a pass.
  const Block *body = nullptr;
  Run replay;
};

struct Action {
  const Statement *statement;
  /// The contents that no later action uses.
  llvm::SmallVector<Id, 2> lastUses;
  /// The nodes that it needs, without those that they need in turn.
  llvm::SmallVector<Id, 2> inputs;
  Run pass;
  /// A Loop shares it with its Rewind. It is null if neither needs one.
  std::shared_ptr<Tape> tape;
};

/// Whether a pass of `loop` can as well be run from its state as the fills at
/// its start leave that: they may be repeated, and nothing reads what they
/// find.
bool maySaveAfterFills(const Program &program, const Statement &loop);

/// A Rewind by itself, as it runs if all that it leaves is needed.
Action findRewinding(const Program &program, const Statement &rewind);

/// The program's own statements, and then those of `adjoint`.
Run findLive(const Program &program, const Block &adjoint);

} // namespace halocline::stencil::reverse

#endif // HALOCLINE_TRANSFORMS_DERIVE_LIVENESS_H
