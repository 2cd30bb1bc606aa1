// Replaces a program by one that computes its results and its gradient.

#include "Transforms/Check/Checks.h"
#include "Transforms/Check/Order.h"
#include "Transforms/Derive/Adjoint.h"
#include "Transforms/Derive/Request.h"
#include "Transforms/Derive/Storage.h"
#include "Transforms/Passes.h"
#include "dialect/Control.h"
#include "dialect/Limits.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace halocline {
#define GEN_PASS_DEF_REVERSEPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;

namespace halocline::stencil::reverse {

namespace {

/// Writes the statements that are needed after the function's own.
class Writer {
public:
  Writer(Program &program, const Run &whole)
      : program(program), whole(whole), values(program, whole),
        builder(values.builder), storage(program, values) {}
  void run();

private:
  /// A loop that is being written, and the field of each Carried that it keeps.
  struct Homes {
    const Statement *loop;
    SmallVector<Value> fields;
    /// Those that every saving on its tape holds.
    SmallVector<Value> saved{};
    /// Where a pass leaves each of the contents that it keeps for its reverse.
    llvm::MapVector<Id, Value> values{};
  };
  struct Recording {
    int64_t number;
    SmallVector<Value> state;
    Homes homes;
  };

  void define(Id contents, Value field, const Run &run);
  SmallVector<Value> dataOf(const Statement &statement);
  Homes enter(const Action &action);
  void startPass(const Homes &homes, const Run &pass);
  void writePass(const Homes &homes, const Run &pass);
  void leave(const Homes &homes, const Run &around);
  void record(const Tape &tape, Homes &homes);
  void writeLoop(const Action &action, const Run &around);
  void writeRewind(const Action &action, const Run &around);
  void claimForFills(ArrayRef<Action> actions);
  void writeFill(const Action &action, const Run &run);
  void writeWatch(const Statement &watch);
  void write(const Run &run, const Homes *homes);

  Program &program;
  const Run &whole;
  ValueWriter values;
  ImplicitLocOpBuilder &builder;
  Storage storage;
  DenseMap<const Tape *, Recording> recordings;
  DenseMap<const Action *, Value> claimed;
};

} // namespace

void Writer::define(Id contents, Value field, const Run &run) {
  if (run.uses.contains(contents))
    storage.put(contents, field);
  else
    storage.vacate(field);
}

SmallVector<Value> Writer::dataOf(const Statement &statement) {
  return llvm::map_to_vector(statement.operands, [&](Ref ref) -> Value {
    const Node &node = program[ref];
    if (node.kind == Node::Constant)
      return arith::ConstantOp::create(builder,
                                       cast<TypedAttr>(node.attribute));
    return node.kind == Node::Number ? node.value : storage.fieldOf(ref.id);
  });
}

Writer::Homes Writer::enter(const Action &action) {
  Homes homes{action.statement, {}};
  for (auto [position, carried] : llvm::enumerate(homes.loop->carried)) {
    Value &field = homes.fields.emplace_back();
    if (!action.pass.kept[position])
      continue;
    field = storage.claim(carried.entry,
                          llvm::is_contained(action.lastUses, carried.entry));
    storage.reserve(field, carried.head);
  }
  return homes;
}

void Writer::startPass(const Homes &homes, const Run &pass) {
  for (auto [carried, field] : llvm::zip(homes.loop->carried, homes.fields))
    if (field)
      define(carried.head, field, pass);
  storage.passBarrier();
}

/// Writes the body of the present loop, and ends that.
void Writer::writePass(const Homes &homes, const Run &pass) {
  startPass(homes, pass);
  SmallVector<Value> outer = storage.setSaved(homes.saved);
  write(pass, &homes);
  storage.setSaved(outer);
  builder.setLoc(homes.loop->loc);
  SmallVector<std::pair<Id, Value>> tails;
  for (unsigned position : pass.kept.set_bits())
    tails.emplace_back(homes.loop->carried[position].tail,
                       homes.fields[position]);
  llvm::append_range(tails, homes.values);
  storage.settle(tails);
  for (Value field : llvm::make_second_range(tails))
    storage.vacate(field);
  values.endLoop();
}

void Writer::leave(const Homes &homes, const Run &around) {
  for (auto [carried, field] : llvm::zip(homes.loop->carried, homes.fields))
    if (field)
      define(carried.exit, field, around);
}

void Writer::record(const Tape &tape, Homes &homes) {
  Recording &recording = recordings[&tape];
  recording.number = recordings.size() - 1;
  for (Id contents : tape.values) {
    Value field = storage.allocate(program[contents].number);
    storage.reserve(homes.values[contents] = field, contents);
    recording.state.push_back(field);
  }
  for (Value field : recording.state)
    storage.vacate(field);

  SmallVector<Value> fields(homes.fields.size());
  for (size_t position : tape.state)
    recording.state.push_back(fields[position] = homes.fields[position]);
  homes.saved.assign(ArrayRef(recording.state).take_front(tape.needed));
  recording.homes = {homes.loop, fields, homes.saved, homes.values};
  auto op = RecordOp::create(builder, recording.number,
                             tape.needed + tape.values.size(), recording.state);
  if (maySaveAfterFills(program, *homes.loop))
    op->setAttr(kAfterFillsAttr, builder.getUnitAttr());
  if (!tape.values.empty())
    op->setAttr(kKeepsValuesAttr, builder.getUnitAttr());
}

void Writer::writeLoop(const Action &action, const Run &around) {
  const Statement &loop = *action.statement;
  Homes homes = enter(action);
  Value counter = values.beginLoop(loop.count).getInductionVar();
  values.bind(loop.op, program.integers.read(counter));
  if (action.tape)
    record(*action.tape, homes);
  writePass(homes, action.pass);
  leave(homes, around);
  // The last pass's values stay where they are until it is reversed.
  for (auto [contents, field] : homes.values)
    storage.reserve(field, contents);
}

void Writer::writeRewind(const Action &action, const Run &around) {
  const Statement &loop = *action.statement->forward;
  Homes homes = enter(action);
  Sym counter =
      program.integers.read(values.beginLoop(loop.count).getInductionVar());
  SmallVector<std::pair<Value, Id>> displaced;
  if (action.tape) {
    // The scheduler keeps whatever is still to be read from these fields.
    Recording recording = recordings[action.tape.get()];
    for (Value field : llvm::make_second_range(recording.homes.values))
      storage.vacate(field);
    for (Value field : recording.state)
      displaced.emplace_back(field, storage.vacate(field));
    RewindOp::create(builder, recording.number, recording.state);
    if (!recording.state.empty()) {
      Value inner = values.beginLoop(loop.count).getInductionVar();
      values.bind(loop.op, program.integers.read(inner));
      ReplayOp::create(builder, recording.number, recording.state);
      writePass(recording.homes, action.tape->replay);
    }
    values.bind(loop.op, counter);
    startPass(recording.homes, action.pass);
    for (auto [id, contents] : action.pass.recalled) {
      storage.put(contents, recording.homes.values.lookup(contents));
      values.recall(id, contents);
    }
  } else {
    values.bind(loop.op, values.translate(loop.count) - 1 - counter);
  }
  writePass(homes, action.pass);
  for (Id contents : llvm::make_second_range(action.pass.recalled))
    storage.release(contents);
  for (auto [field, contents] : displaced)
    storage.reserve(field, contents);
  leave(homes, around);
}

/// Makes the copies for a whole series of fills first, so that those stay
/// together. It stops at a fill of what an earlier one leaves.
void Writer::claimForFills(ArrayRef<Action> actions) {
  SmallVector<Id> made;
  for (const Action &action : actions) {
    const Statement &fill = *action.statement;
    if (fill.kind != actions.front().statement->kind ||
        llvm::is_contained(made, fill.before))
      return;
    Value field = storage.claim(
        fill.before, llvm::is_contained(action.lastUses, fill.before));
    storage.reserve(claimed[&action] = field, fill.after);
    made.push_back(fill.after);
  }
}

void Writer::writeFill(const Action &action, const Run &run) {
  const Statement &fill = *action.statement;
  if (!claimed.contains(&action))
    claimForFills(ArrayRef(&action, run.actions.data() + run.actions.size()));
  Value field = claimed.lookup(&action);
  FillHaloOp::create(builder, field, dataOf(fill), fill.passes);
  define(fill.after, field, run);
}

void Writer::writeWatch(const Statement &watch) {
  if (watch.before != kNoId) {
    InspectOp::create(builder, storage.fieldOf(watch.before),
                      values.bounds(watch.box, axesOf(watch.box)));
    return;
  }
  SmallVector<Value> numbers = llvm::map_to_vector(
      watch.operands, [&](Ref operand) { return values.number(operand); });
  builder.clone(*watch.op)->setOperands(numbers);
}

void Writer::write(const Run &run, const Homes *homes) {
  for (const Action &action : run.actions) {
    const Statement &statement = *action.statement;
    builder.setLoc(statement.loc);
    switch (statement.kind) {
    case Statement::Store: {
      Value value = values.temp(statement.operands[0]);
      Value field = storage.chooseFor(action, run);
      storage.store(value, field, statement.box);
      define(statement.after, field, run);
      if (statement.standsIn)
        values.recall(statement.operands[0].id, statement.after);
      break;
    }
    case Statement::Fill:
    case Statement::Unfill:
      writeFill(action, run);
      break;
    case Statement::Break: {
      Value condition = values.number(statement.operands[0]);
      SmallVector<std::pair<Id, Value>> left;
      for (unsigned position : run.outlives.set_bits())
        left.emplace_back(statement.contents[position],
                          homes->fields[position]);
      // The values that are yet to be made will get no cotangent.
      for (auto [contents, home] : homes->values)
        if (storage.holds(contents))
          left.emplace_back(contents, home);
      storage.settle(left);
      BreakIfOp::create(builder, condition);
      break;
    }
    case Statement::Watch:
      writeWatch(statement);
      break;
    case Statement::Loop:
      writeLoop(action, run);
      break;
    case Statement::Rewind:
      writeRewind(action, run);
      break;
    }
    for (Id contents : action.lastUses)
      storage.release(contents);
    if (statement.kind != Statement::Store)
      storage.passBarrier();
  }
}

/// Erases the statements of `ops`, and all that only they use. The checks stay,
/// in loops that do nothing else.
static void eraseStatements(ArrayRef<Operation *> ops, bool isInLoop) {
  for (Operation *op : llvm::reverse(ops)) {
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      eraseStatements(llvm::to_vector(llvm::make_pointer_range(
                          loop.getBody()->without_terminator())),
                      true);
      if (!loop.getBody()->without_terminator().empty())
        continue;
    }
    auto inside = dyn_cast<InsideOp>(op);
    bool stays = isa<RequireOp, AlikeOp>(op) ||
                 (inside && !isInLoop && !isLocal(inside.getField()));
    if (!stays && op->use_empty())
      op->erase();
  }
}

void Writer::run() {
  func::FuncOp function = program.function;
  mlir::Block &body = function.front();
  SmallVector<Operation *> old(
      llvm::make_pointer_range(body.without_terminator()));
  SmallVector<Value> arguments(body.getArguments());
  for (auto [argument, first] : llvm::zip_equal(arguments, program.firsts))
    if (isa<FieldType>(argument.getType()) && whole.uses.contains(first))
      storage.put(first, isLocal(argument)
                             ? storage.allocate(program[first].number)
                             : argument);
  write(whole, nullptr);
  for (auto [use, result] : llvm::zip_equal(
           body.getTerminator()->getOpOperands(), program.results)) {
    builder.setLoc(use.get().getLoc());
    use.set(values.number(result));
  }

  eraseStatements(old, false);
  function.walk([](LoadOp load) {
    if (load->use_empty())
      load.erase();
  });
  BitVector unused;
  for (Value argument : body.getArguments())
    unused.push_back(isLocal(argument) && argument.use_empty());
  (void)function.eraseArguments(unused);
}

static LogicalResult reverseFunction(func::FuncOp function) {
  makeFailuresFatal(function);
  Program program(function);
  FailureOr<Block> adjoint = findAdjoint(program);
  if (failed(adjoint))
    return failure();
  Run whole = findLive(program, *adjoint);
  Writer(program, whole).run();
  if (function.getNumArguments() > limits::kArguments)
    return emitError(function.getLoc())
           << "the gradient of '" << function.getName() << "' keeps more than "
           << limits::kArguments << " fields; put repeated steps in a loop";
  function->removeAttr(kReverseAttr);
  function->setAttr(kReversedAttr, UnitAttr::get(function.getContext()));
  return success();
}

} // namespace halocline::stencil::reverse

namespace {
struct Reverse : halocline::impl::ReversePassBase<Reverse> {
  void runOnOperation() override {
    using namespace halocline::stencil;
    for (auto function : getOperation().getOps<func::FuncOp>()) {
      if (!function->hasAttr(kReverseAttr))
        continue;
      auto after = function->getAttrOfType<StringAttr>(kAfterAttr);
      if (!after || after != "infer-domains") {
        refuseOrder(function, getArgument(), "stencil-infer-domains");
        return signalPassFailure();
      }
      if (awaitsMasks(function)) {
        refuseOrder(function, getArgument(), "stencil-mask-holes");
        return signalPassFailure();
      }
      if (failed(checkLegality(function)) ||
          failed(reverse::reverseFunction(function)))
        return signalPassFailure();
    }
  }
};
} // namespace
