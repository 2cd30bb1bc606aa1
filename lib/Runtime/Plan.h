// Works out, once for each entry, what the runtime needs to walk its steps.

#ifndef HALOCLINE_RUNTIME_PLAN_H
#define HALOCLINE_RUNTIME_PLAN_H

#include "Module/Module.h"

namespace halocline {

/// The body of an entry or of a loop.
struct Block {
  enum class Role : uint8_t { Plain, Records, Rewinds, Replays };

  /// Distinct within the entry.
  int id = 0;
  /// The loops round the steps.
  int depth = 0;
  /// What each pass must evaluate first, operands before their users.
  std::vector<ExprId> exprs;
  std::vector<const Require *> checks;
  /// All the other steps.
  std::vector<const Step *> actions;
  /// The bodies of the loops among the actions, in order.
  std::vector<Block> loops;
  /// After this many passes, its own swaps have undone themselves.
  int period = 1;
  /// Whether a Break is among its own actions.
  bool hasBreak = false;
  /// What its loop does with a tape, and which of Plan::records names that.
  Role role = Role::Plain;
  size_t tape = 0;
  /// The action before which a pass saves its state, if any does.
  const Step *saving = nullptr;
};

struct Plan {
  /// `entry` is valid, and both outlive the plan.
  Plan(const Module &module, const Entry &entry);

  const Module &module;
  const Entry &entry;
  Block body;
  /// Whether an expression depends on a float.
  bool hasFloats = false;
  bool hasBreaks = false;
  /// Whether a GPU needs a gate: to take breaks by itself, as it does on one
  /// rank, or since a kernel asks for one.
  bool hasGate = false;
  /// Whether it has an Inspect or a Warn.
  bool isDebugged = false;
  std::vector<Swap> swaps;
  /// One for each tape.
  std::vector<const Record *> records;
  /// By parameter: whether a step changes it, under any of its names.
  std::vector<bool> written;
  /// By parameter: the first of its layout group, or itself.
  std::vector<int32_t> layoutLeader;
  /// The most parameters that a kernel has.
  size_t mostSlots = 0;
  /// The steps that pass data between ranks, each counted once.
  size_t crossings = 0;
};

} // namespace halocline

#endif // HALOCLINE_RUNTIME_PLAN_H
