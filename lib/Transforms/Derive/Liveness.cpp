// Which statements each version of a block must run, and what a tape must hold.
//
// A reversed pass recomputes only what its adjoint reads. So a loop that is
// linear in its state recomputes nothing, and saves nothing.

#include "Transforms/Derive/Liveness.h"

#include "dialect/Derive.h"
#include "dialect/HaloRules.h"

using namespace mlir;

namespace halocline::stencil::reverse {

namespace {

/// Only a pass's first run takes its breaks, and only the function's own
/// passes are watched.
enum class Visit : uint8_t { Repeated, First, Watched };

/// Visits the statements of one run, from the last to the first.
class Walker {
public:
  Walker(const Program &program, Operation *scope, Visit visit)
      : program(program), scope(scope), visit(visit) {}
  void need(Ref root, std::optional<Offset> offset = Offset{});
  void walk(ArrayRef<const Block *> blocks);
  void walkRewind(Action &action, const BitVector &outlives);

  Run run;
  /// What it needs from the runs around it.
  SetVector<Id> outer;

private:
  bool isLive(Id id) const { return run.uses.contains(id); }
  BitVector findOutliving(const Statement &loop) const;
  Run walkLoop(ArrayRef<const Block *> blocks, const Statement &loop,
               BitVector kept, const BitVector &outlives, Visit how,
               ArrayRef<Id> values = {});
  void needEntries(const Statement &loop, const Run &pass);
  bool visitLoop(Action &action);
  bool visitRewind(Action &action);
  bool visitStatement(Action &action);

  const Program &program;
  Operation *scope;
  Visit visit;
  /// The Rewind whose pass this is, if it is one.
  const Statement *rewind = nullptr;
  /// The contents that the statements yet to be visited leave for formulas.
  DenseMap<Id, Id> standIns;
  SmallVector<Id, 2> firstSeen, inputs;
  DenseMap<const Statement *, std::shared_ptr<Tape>> tapes;
};

} // namespace

void Walker::need(Ref root, std::optional<Offset> offset) {
  SmallVector<std::pair<Id, std::optional<Offset>>> waiting;
  auto push = [&](Ref ref, std::optional<Offset> from) {
    waiting.emplace_back(
        ref.id, from ? std::optional(program.shift(ref, *from).offset) : from);
  };
  inputs.push_back(root.id);
  for (push(root, offset); !waiting.empty();) {
    auto [id, at] = waiting.pop_back_val();
    const Node &node = program[id];
    if (node.scope != scope) {
      if (!node.carries)
        outer.insert(id);
      else if (run.uses.try_emplace(id, at).second)
        for (Ref input : node.inputs())
          push(input, at);
      continue;
    }
    if (rewind && rewind->taped.contains(id)) {
      run.recalled.try_emplace(id, rewind->taped.lookup(id));
      continue;
    }
    if (Id copy = standIns.lookup_or(id, kNoId); copy != kNoId) {
      push({copy}, at);
      continue;
    }
    // What is stored is computed once, at its own points.
    if (node.kind == Node::Scan || node.kind == Node::Reduce)
      at = Offset{};
    auto [found, added] = run.uses.try_emplace(id, at);
    if (!added && (!found->second || found->second == at))
      continue;
    if (!added)
      at = found->second = std::nullopt;
    else if (node.kind == Node::Contents)
      firstSeen.push_back(id);
    if (node.kind >= Node::Take)
      at = std::nullopt;
    for (Ref input : node.inputs())
      push(input, at);
  }
}

BitVector Walker::findOutliving(const Statement &loop) const {
  BitVector outlives;
  for (const Carried &carried : loop.carried)
    outlives.push_back(isLive(carried.exit));
  return outlives;
}

/// Keeps more of the loop's fields, until a pass needs no others. A pass must
/// also end with the contents in `values`.
Run Walker::walkLoop(ArrayRef<const Block *> blocks, const Statement &loop,
                     BitVector kept, const BitVector &outlives, Visit how,
                     ArrayRef<Id> values) {
  while (true) {
    Walker pass(program, loop.forward ? loop.forward->op : loop.op, how);
    pass.rewind = loop.forward ? &loop : nullptr;
    for (Id contents : values)
      pass.need({contents});
    pass.run.kept = kept;
    pass.run.outlives = outlives;
    for (unsigned position : kept.set_bits())
      pass.need({loop.carried[position].tail});
    pass.walk(blocks);
    for (auto [position, carried] : llvm::enumerate(loop.carried))
      if (pass.isLive(carried.head))
        kept.set(position);
    if (kept != pass.run.kept)
      continue;
    for (Id id : pass.outer)
      need({id}, std::nullopt);
    return std::move(pass.run);
  }
}

void Walker::needEntries(const Statement &loop, const Run &pass) {
  for (unsigned position : pass.kept.set_bits())
    need({loop.carried[position].entry});
}

static bool hasWatch(const Statement &statement) {
  return statement.kind == Statement::Watch ||
         (statement.kind == Statement::Loop &&
          !statement.op->hasAttr(kSelfAdjointAttr) &&
          llvm::any_of(statement.body->statements, hasWatch));
}

bool Walker::visitLoop(Action &action) {
  const Statement &loop = *action.statement;
  BitVector outlives = findOutliving(loop), kept = outlives;
  action.tape = tapes.lookup(&loop);
  bool isWatched = visit == Visit::Watched && hasWatch(loop);
  if (outlives.none() && !action.tape && !isWatched)
    return false;
  Visit how = isWatched ? Visit::Watched : Visit::First;
  if (const Tape *tape = action.tape.get()) {
    kept |= tape->replay.kept;
    action.pass = walkLoop(tape->body, loop, kept, outlives, how, tape->values);
  } else {
    action.pass = walkLoop(loop.body.get(), loop, kept, outlives, how);
  }
  needEntries(loop, action.pass);
  return true;
}

void Walker::walkRewind(Action &action, const BitVector &outlives) {
  const Statement &back = *action.statement, &loop = *back.forward;
  action.pass = walkLoop({loop.body.get(), back.body.get()}, back, outlives,
                         outlives, Visit::Repeated);
  needEntries(back, action.pass);

  BitVector needed;
  for (const Carried &carried : loop.carried)
    needed.push_back(action.pass.uses.contains(carried.head));
  if (needed.none() && action.pass.recalled.empty() && !loop.hasBreak())
    return;
  Tape &tape = *(tapes[&loop] = action.tape = std::make_shared<Tape>());
  llvm::append_range(tape.values,
                     llvm::make_second_range(action.pass.recalled));
  tape.body = back.tapingBody ? back.tapingBody.get() : loop.body.get();
  tape.replay =
      walkLoop(tape.body, loop, needed, {}, Visit::Repeated, tape.values);
  tape.needed = needed.count();
  llvm::append_range(tape.state, needed.set_bits());
  for (unsigned position : tape.replay.kept.set_bits())
    if (!needed[position])
      tape.state.push_back(position);
}

bool Walker::visitRewind(Action &action) {
  BitVector outlives = findOutliving(*action.statement);
  if (outlives.any())
    walkRewind(action, outlives);
  return outlives.any();
}

/// False if the statement is not needed.
bool Walker::visitStatement(Action &action) {
  const Statement &statement = *action.statement;
  switch (statement.kind) {
  case Statement::Loop:
    return visitLoop(action);
  case Statement::Rewind:
    return visitRewind(action);
  case Statement::Break:
    if (visit == Visit::Repeated)
      return false;
    for (unsigned position : run.outlives.set_bits())
      need({statement.contents[position]});
    break;
  case Statement::Watch:
    if (visit != Visit::Watched)
      return false;
    break;
  default:
    if (!isLive(statement.after) &&
        llvm::none_of(statement.contents, [&](Id id) { return isLive(id); }))
      return false;
  }
  if (statement.before != kNoId && !statement.replaces)
    need({statement.before});
  for (Ref operand : statement.operands)
    need(operand);
  return true;
}

void Walker::walk(ArrayRef<const Block *> blocks) {
  for (const Block *block : llvm::reverse(blocks)) {
    for (const Statement &statement : block->statements)
      if (statement.standsIn)
        standIns[statement.operands[0].id] = statement.after;
    for (const Statement &statement : llvm::reverse(block->statements)) {
      if (statement.standsIn)
        standIns.erase(statement.operands[0].id);
      Action action{&statement, {}, {}, Run(), {}};
      firstSeen.clear();
      inputs.clear();
      if (!visitStatement(action))
        continue;
      action.lastUses = firstSeen;
      action.inputs = inputs;
      run.actions.push_back(std::move(action));
    }
  }
  std::reverse(run.actions.begin(), run.actions.end());
}

bool maySaveAfterFills(const Program &program, const Statement &loop) {
  DenseSet<Id> heads, filled;
  for (const Carried &carried : loop.carried)
    heads.insert(carried.head);
  DenseMap<Id, int> uses;
  for (const Statement &statement : loop.body->statements) {
    ++uses[statement.before];
    for (Id contents : statement.contents)
      ++uses[contents];
    for (const Carried &inner : statement.carried)
      ++uses[inner.entry];
    if (statement.kind != Statement::Fill || !heads.contains(statement.before))
      continue;
    if (llvm::any_of(program.familyOf(statement.before).type.getDimensions(),
                     hasFold) ||
        llvm::any_of(statement.operands,
                     [&](Ref datum) { return program[datum].scope; }))
      return false;
    filled.insert(statement.before);
    heads.insert(statement.after);
  }
  for (const Carried &carried : loop.carried)
    ++uses[carried.tail];
  for (Id id = loop.body->start; id < loop.end; ++id)
    for (Ref operand : program[id].operands)
      ++uses[operand.id];
  for (SmallVector<const Statement *> waiting = {&loop}; !waiting.empty();) {
    for (const Statement &statement :
         waiting.pop_back_val()->body->statements) {
      for (Ref operand : statement.operands)
        ++uses[operand.id];
      if (statement.body)
        waiting.push_back(&statement);
    }
  }
  return !filled.empty() &&
         llvm::all_of(filled, [&](Id head) { return uses[head] == 1; });
}

Action findRewinding(const Program &program, const Statement &rewind) {
  Action action{&rewind, {}, {}, Run(), {}};
  Walker(program, nullptr, Visit::Repeated)
      .walkRewind(action, BitVector(rewind.carried.size(), true));
  return action;
}

Run findLive(const Program &program, const Block &adjoint) {
  Walker walker(program, nullptr, Visit::Watched);
  for (Ref result : program.results)
    walker.need(result);
  for (const Statement &statement : adjoint.statements)
    if (statement.kind == Statement::Store &&
        program.familyOf(statement.after).isSingle &&
        program.familyOf(statement.after).model)
      walker.need({statement.after});
  walker.walk({&program.body, &adjoint});
  return std::move(walker.run);
}

} // namespace halocline::stencil::reverse
