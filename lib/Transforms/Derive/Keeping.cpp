// Each value that a reversed pass reads is kept by the pass itself, or computed
// again from others that are at hand. The cheapest choice is a least cut.
//
// Ranks must all choose alike, so nothing here depends on the target.

#include "Transforms/Derive/Keeping.h"

#include "Transforms/Analysis/Closure.h"
#include "Transforms/Cost/CostModel.h"
#include "Transforms/Derive/Liveness.h"
#include "dialect/Costs.h"
#include "dialect/Queries.h"

using namespace mlir;

namespace halocline::stencil::reverse {

/// What it costs to read a number from the tape, and to have that much less
/// room there, in additions.
static constexpr int64_t kTaping = 24;
/// A pass that keeps values runs more often in little memory than one that is
/// reversed from its state. So it has to save one part in this many.
static constexpr int64_t kLeastGain = 8;

static bool holdsBreak(const Statement &statement) {
  return statement.body &&
         (statement.hasBreak() ||
          llvm::any_of(statement.body->statements, holdsBreak));
}

/// A pass that breaks keeps nothing from there on. Such values get no
/// cotangent, but a loop that waits for a condition on them might never end.
static Id findEndOfKeeping(const Statement &loop) {
  const std::vector<Statement> &statements = loop.body->statements;
  auto first = llvm::find_if(statements, [](const Statement &each) {
    return each.kind == Statement::Break;
  });
  return std::any_of(first, statements.end(), holdsBreak) ? first->end
                                                          : loop.end;
}

namespace {

class Keeper {
public:
  /// `plain` is the Rewind as it runs if nothing is kept.
  Keeper(Program &program, const Activity &activity, Statement &rewind,
         const Action &plain)
      : program(program), activity(activity), rewind(rewind),
        loop(*rewind.forward), plain(plain), end(findEndOfKeeping(loop)) {}
  void run();

private:
  /// Whether a value is at hand in the reversed pass, and whether it is
  /// computed there. They are one choice unless it may be kept.
  struct Choices {
    Closure::Choice isNeeded, isComputed;
  };

  void findContinued();
  std::optional<int> findFamily(Id id) const;

  int64_t pointsOf(Id id) const {
    return static_cast<int64_t>(CostModel::points(program[id].axes));
  }
  int64_t priceOfOperation(Id id) const;
  int64_t priceOfNode(Id id) const;
  int64_t priceOf(const Action &action) const;
  std::optional<int64_t> priceOfKeeping(Id id) const;
  int64_t addNodes();
  int64_t addActions();
  Statement makeStore(Id id);
  bool raisesLeastBudget(ArrayRef<Id> ids) const;
  void keep(ArrayRef<Id> ids);

  Program &program;
  const Activity &activity;
  Statement &rewind;
  const Statement &loop;
  const Action &plain;
  /// No node from this one on may be kept.
  Id end;
  DenseSet<Id> heads;
  /// The contents whose field the program goes on with, so that they would have
  /// to be copied.
  DenseSet<Id> continued;
  Closure closure;
  std::map<Id, Choices> choices;
};

} // namespace

void Keeper::findContinued() {
  const Run &replay = plain.tape->replay;
  for (unsigned position : replay.kept.set_bits())
    continued.insert(loop.carried[position].tail);
  for (const Action &action : replay.actions) {
    const Statement &statement = *action.statement;
    if (!statement.replaces)
      continued.insert(statement.before);
    for (const Carried &carried : statement.carried)
      continued.insert(carried.entry);
  }
  for (const Statement &statement : loop.body->statements)
    continued.insert_range(statement.contents);
}

/// A tape holds local fields, so a formula must fit in one that the loop has.
std::optional<int> Keeper::findFamily(Id id) const {
  const Node &node = program[id];
  Box box = program.domains.lookup(id);
  if (axesOf(box) != node.axes)
    return std::nullopt;
  for (const Carried &carried : loop.carried) {
    const Family &family = program.familyOf(carried.head);
    if (family.type.getStoredType() == node.type &&
        family.type.getAxes() == node.axes && covers(family.storage, box) &&
        !program.function.getArgAttr(numberOf(family.model), kWholeAttr))
      return program[carried.head].number;
  }
  return std::nullopt;
}

int64_t Keeper::priceOfOperation(Id id) const {
  const Node &node = program[id];
  int64_t loads = llvm::count_if(node.inputs(), [&](Ref input) {
    return program[input].kind == Node::Contents;
  });
  return pointsOf(id) * (loads + (node.name ? costOf(*node.name) : 0));
}

/// A formula's adjoint computes much of it again, but in a kernel of its own.
/// So whatever reads the root pays for the whole formula once more.
int64_t Keeper::priceOfNode(Id id) const {
  auto formula = activity.formulas.find(id);
  if (formula == activity.formulas.end())
    return priceOfOperation(id);
  int64_t price = 0;
  for (Ref member : formula->second)
    price += priceOfOperation(member.id);
  return price;
}

int64_t Keeper::priceOf(const Action &action) const {
  const Statement &statement = *action.statement;
  if (statement.kind == Statement::Store)
    return kStoring * pointsOf(statement.after);
  int64_t price = 1;
  for (Id id : llvm::make_first_range(action.pass.uses))
    price += priceOfOperation(id);
  for (const Action &inner : action.pass.actions)
    price += priceOf(inner);
  // Loops in loops count as one, which keeps the sums far from overflow.
  return statement.body && statement.op->getParentOp() == loop.op
             ? price * static_cast<int64_t>(CostModel::kPasses)
             : price;
}

/// Only what every replay computes anyway may be kept.
std::optional<int64_t> Keeper::priceOfKeeping(Id id) const {
  const Node &node = program[id];
  if (id >= end ||
      (!heads.contains(id) && !plain.tape->replay.uses.contains(id)))
    return std::nullopt;
  if (node.kind == Node::Contents)
    return pointsOf(id) * (kTaping + (continued.contains(id) ? kStoring : 0));
  if (node.kind != Node::Op || node.carries || !isa<FloatType>(node.type) ||
      !findFamily(id))
    return std::nullopt;
  // What is read at several offsets may well be stored in any case.
  bool isShared = !plain.tape->replay.uses.lookup(id);
  return pointsOf(id) * (kTaping + kStoring / (isShared ? 3 : 2));
}

/// This and the next give what their choices cost if only the state is kept.
int64_t Keeper::addNodes() {
  for (Id id : llvm::make_first_range(plain.pass.uses))
    choices.try_emplace(id);
  int64_t total = 0;
  for (auto &[id, own] : choices) {
    std::optional<int64_t> keeping = priceOfKeeping(id);
    // The adjoint's own arithmetic is the same whatever is kept.
    int64_t price = heads.contains(id) ? kTaping * pointsOf(id)
                    : id < loop.end    ? priceOfNode(id)
                                       : 0;
    total += price;
    own.isNeeded = own.isComputed = closure.add(keeping.value_or(price));
    if (keeping && !heads.contains(id)) {
      own.isComputed = closure.add(price - *keeping);
      closure.imply(own.isComputed, own.isNeeded);
    }
    for (Ref input : program[id].inputs())
      if (auto found = choices.find(input.id); found != choices.end())
        closure.imply(own.isComputed, found->second.isNeeded);
  }
  return total;
}

int64_t Keeper::addActions() {
  DenseSet<const Statement *> forward(
      llvm::from_range, llvm::make_pointer_range(loop.body->statements));
  int64_t total = 0;
  for (const Action &action : plain.pass.actions) {
    const Statement &statement = *action.statement;
    bool mustRun = action.tape || !forward.contains(&statement);
    int64_t price = mustRun ? 0 : priceOf(action);
    total += price;
    Closure::Choice runs = closure.add(price);
    if (mustRun)
      closure.require(runs);
    for (Id input : action.inputs)
      if (auto found = choices.find(input); found != choices.end())
        closure.imply(runs, found->second.isNeeded);
    SmallVector<Id> made = {statement.after};
    for (const Carried &carried : statement.carried)
      made.push_back(carried.exit);
    for (Id contents : made)
      if (auto found = choices.find(contents); found != choices.end())
        closure.imply(found->second.isComputed, runs);
  }
  return total;
}

/// A tape can do with one state, or with the extracts of all passes if those
/// take less. Kept values need no room in the last pass, so they can only raise
/// that if two of the present extracts are smaller than a state.
bool Keeper::raisesLeastBudget(ArrayRef<Id> ids) const {
  auto sizeOf = [&](Id id) {
    return bytesOf(program[id].type) * CostModel::points(program[id].axes);
  };
  double state = 0, extract = 0, values = 0;
  for (auto [index, position] : llvm::enumerate(plain.tape->state)) {
    double size = sizeOf(loop.carried[position].head);
    state += size;
    extract += index < plain.tape->needed ? size : 0;
  }
  for (Id id : ids)
    values += sizeOf(id);
  return 2 * extract < state && values > extract;
}

Statement Keeper::makeStore(Id id) {
  program.loc = program[id].loc;
  Statement store(Statement::Store, program.loc);
  store.operands = {Ref{id}};
  store.box = program.domains.lookup(id);
  store.replaces = store.standsIn = true;
  store.after = rewind.taped[id] =
      program.addContents(findFamily(id).value(), loop.op);
  return store;
}

/// A formula is stored as soon as its inputs are there and the fills after them
/// are done, so before the program overwrites any of them.
void Keeper::keep(ArrayRef<Id> ids) {
  DenseMap<Id, Id> newestInputs;
  for (Id id = loop.body->start; id < loop.end; ++id) {
    Id newest = program[id].kind == Node::Contents ? id : 0;
    for (Ref input : program[id].inputs())
      newest = std::max(newest, newestInputs.lookup(input.id));
    newestInputs[id] = newest;
  }
  std::multimap<Id, Id> formulas;
  for (Id id : ids) {
    if (program[id].kind == Node::Contents)
      rewind.taped[id] = id;
    else
      formulas.emplace(newestInputs.lookup(id), id);
  }

  rewind.tapingBody = std::make_shared<Block>();
  std::vector<Statement> &statements = rewind.tapingBody->statements;
  Id made = loop.body->start;
  auto next = formulas.begin();
  for (const Statement &statement : loop.body->statements) {
    for (; next != formulas.end() && next->first < made &&
           statement.kind != Statement::Fill;
         ++next)
      statements.push_back(makeStore(next->second));
    statements.push_back(statement);
    made = statement.end;
  }
}

void Keeper::run() {
  for (const Carried &carried : loop.carried)
    heads.insert(carried.head);
  findContinued();
  int64_t before = addNodes();
  before += addActions();
  int64_t after = closure.solve();
  if ((before - after) * kLeastGain <= before)
    return;
  SmallVector<Id> ids;
  for (auto [id, own] : choices)
    if (closure.isChosen(own.isNeeded) &&
        (heads.contains(id) || !closure.isChosen(own.isComputed)))
      ids.push_back(id);
  if (!raisesLeastBudget(ids))
    keep(ids);
}

void keepValues(Program &program, const Activity &activity, Block &adjoint) {
  for (Statement &statement : adjoint.statements) {
    if (statement.kind != Statement::Rewind)
      continue;
    keepValues(program, activity, *statement.body);
    Action plain = findRewinding(program, statement);
    if (plain.tape && plain.tape->needed > 0)
      Keeper(program, activity, statement, plain).run();
  }
}

} // namespace halocline::stencil::reverse
