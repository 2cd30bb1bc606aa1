// The adjoint of a loop: a loop that reverses its passes, from the last.

#include "Transforms/Derive/Delays.h"
#include "Transforms/Derive/Reversal.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil::reverse {

struct Reversal::Pass {
  std::optional<Reversal> reversal;
  /// The contents that bring the cotangent of a tail, if it has one.
  SmallVector<Id> given;
  /// The cotangent of a head.
  std::vector<Terms> heads;
  /// If that is left to the next pass, the formula and the contents of its own.
  SmallVector<std::pair<Ref, Id>> delayed;
};

/// Runs the loop itself on the cotangent of its last store.
void Reversal::reverseSelfAdjoint(const Statement &loop) {
  Statement again = loop;
  auto last = llvm::find_if(
      llvm::reverse(loop.body->statements),
      [](const Statement &each) { return each.kind == Statement::Store; });
  Id entry = kNoId, exit = kNoId;
  for (Carried &carried : again.carried) {
    int family = program[carried.exit].number;
    Term term = cotangents.sum(cotangents.take(carried.exit));
    carried.exit = program.addContents(family, scope);
    if (!term || last == loop.body->statements.rend() ||
        carried.tail != last->after)
      continue;
    exit = carried.exit;
    entry = std::exchange(carried.entry,
                          store(family, kNoId, term.value,
                                program.families[family].interior(), true));
  }
  if (entry == kNoId)
    return;
  adjoint.statements.push_back(std::move(again));
  cotangents.add({entry}, cotangents.confine(
                              Ref{exit}, program.familyOf(exit).interior()));
}

/// Gives `lasts` to the contents that a pass leaves. A pass is recomputed past
/// its breaks, and what follows the one that was taken gets no cotangent.
void Reversal::enterPass(const Statement &loop, ArrayRef<Term> lasts) {
  for (auto [position, term] : llvm::enumerate(lasts)) {
    if (!term)
      continue;
    Id tail = loop.carried[position].tail;
    ArrayRef<Statement> statements = loop.body->statements;
    while (!statements.empty() &&
           (statements.back().kind != Statement::Break ||
            statements.back().contents[position] == tail))
      statements = statements.drop_back();
    Term rest = term;
    Ref zero = cotangents.zero(program[tail].type);
    for (const Statement &each : statements) {
      if (each.kind != Statement::Break)
        continue;
      Ref leaves = each.operands[0];
      cotangents.add(
          {each.contents[position]},
          {program.apply<arith::SelectOp>({leaves, rest.value, zero}),
           rest.support});
      rest.value = program.apply<arith::SelectOp>({leaves, zero, rest.value});
    }
    cotangents.add({tail}, rest);
  }
}

/// The cotangent that a pass has left in `contents`. Where it `isFresh`, no
/// pass has run, and they hold it as it is.
Term Reversal::resume(const Pass &pass, size_t position, Id contents, Part part,
                      Ref isFresh) {
  Term term = recall(contents, part);
  if (Ref formula = pass.delayed[position].first; formula && term)
    term.value = program.apply<arith::SelectOp>(
        {isFresh, term.value, withContents(program, formula, contents)});
  return term;
}

LogicalResult Reversal::reversePass(const Statement &loop, Pass &pass) {
  Sym counter =
      program.integers.read(cast<scf::ForOp>(loop.op).getInductionVar());
  Ref isFirst =
      program.compare(arith::CmpIPredicate::eq, program.integer(counter),
                      program.integer(loop.count - 1));
  Terms lasts;
  for (auto [position, carried] : llvm::enumerate(loop.carried)) {
    Part part = context.parts[carried.head];
    Id &given = pass.given[position];
    if (part != Part::None && given == kNoId)
      given = program.addContents(cotangentFamily(carried.head), loop.op);
    lasts.push_back(
        given == kNoId ? Term() : resume(pass, position, given, part, isFirst));
  }
  Reversal &reversal = pass.reversal.emplace(context, loop.op);
  reversal.enterPass(loop, lasts);
  if (failed(reversal.reverse(*loop.body)))
    return failure();
  pass.heads.clear();
  for (const Carried &carried : loop.carried)
    pass.heads.push_back(reversal.cotangents.take(carried.head));
  return success();
}

/// Where a head's cotangent is a small formula of one that the pass was given,
/// the pass hands on that one's field, and stores nothing.
bool Reversal::findDelays(const Statement &loop, Pass &pass) {
  if (loop.hasBreak())
    return false;
  // Each field is handed on once, and then keeps its meaning.
  BitVector isTaken(pass.given.size());
  for (auto [position, terms] : llvm::enumerate(pass.heads)) {
    if (terms.empty() || isTaken[position])
      continue;
    Ref formula = cotangents.sum(terms).value;
    Id source = findOnlyContents(program, formula, loop.op);
    size_t other = llvm::find(pass.given, source) - pass.given.begin();
    if (source == kNoId || other == pass.given.size() || other == position ||
        isTaken[other] ||
        program[source].number != program[pass.given[position]].number ||
        context.parts[loop.carried[position].head] !=
            context.parts[loop.carried[other].head])
      continue;
    pass.delayed[position] = {formula, source};
    isTaken.set(position).set(other);
  }
  return isTaken.any();
}

LogicalResult Reversal::reverseLoop(const Statement &loop) {
  std::vector<Terms> exits;
  for (const Carried &carried : loop.carried) {
    exits.push_back(cotangents.take(carried.exit));
    Part &part = context.parts[carried.head];
    part = std::max(part, partOf(exits.back(), carried.exit));
  }
  if (llvm::all_of(exits, [](const Terms &terms) { return terms.empty(); }))
    return success();

  // A pass is reversed again until it reaches no further than it was given.
  Pass state;
  state.given.resize(exits.size(), kNoId);
  state.delayed.resize(exits.size());
  for (bool grew = true; std::exchange(grew, false);) {
    if (failed(reversePass(loop, state)))
      return failure();
    for (auto [carried, head] : llvm::zip_equal(loop.carried, state.heads)) {
      Part part = partOf(head, carried.head);
      grew |= part > context.parts[carried.head];
      context.parts[carried.head] = std::max(context.parts[carried.head], part);
    }
  }
  if (findDelays(loop, state) && failed(reversePass(loop, state)))
    return failure();

  program.loc = loop.loc;
  Reversal *pass = &*state.reversal;
  Statement rewind(Statement::Rewind, loop.loc);
  rewind.forward = &loop;
  Ref neverRuns =
      program.compare(arith::CmpIPredicate::sle, program.integer(loop.count),
                      program.integer(program.integers.constant(0)));
  for (auto [position, carried] : llvm::enumerate(loop.carried)) {
    Id given = state.given[position];
    if (given == kNoId)
      continue;
    Part part = context.parts[carried.head];
    Id entry = keep(exits[position], carried.exit, part);
    Id tail = state.delayed[position].first
                  ? state.delayed[position].second
                  : pass->keep(state.heads[position], carried.head, part);
    Id last = program.addContents(program[given].number, scope);
    rewind.carried.push_back({entry, given, tail, last});
    cotangents.add({carried.entry},
                   resume(state, position, last, part, neverRuns));
  }
  for (Id id : pass->cotangents.waiting()) {
    Term term = cotangents.sum(pass->cotangents.take(id));
    int family = addSum(id, term.support);
    Box all = program.families[family].storage;
    Id entry =
        store(family, kNoId, cotangents.zero(program[id].type), all, true);
    Id head = program.addContents(family, loop.op);
    Ref more = program.apply<arith::AddFOp>({Ref{head}, term.value});
    Id tail = pass->store(family, head, more, term.support, false);
    Id last = program.addContents(family, scope);
    rewind.carried.push_back({entry, head, tail, last});
    cotangents.add({id}, cotangents.confine(Ref{last}, all));
  }
  rewind.body = std::make_shared<Block>(std::move(pass->adjoint));
  adjoint.statements.push_back(std::move(rewind));
  return success();
}

} // namespace halocline::stencil::reverse
