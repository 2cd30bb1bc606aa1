// Reads a function's operations as nodes and statements.

#include "Transforms/Derive/Program.h"
#include "Transforms/Derive/Request.h"
#include "dialect/Control.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;

namespace halocline::stencil::reverse {

namespace {

class Reader {
public:
  explicit Reader(Program &program) : program(program) {}
  void run();

private:
  void readArguments();
  Box readBox(ValueRange bounds, AxisSet axes);
  template <typename OpTy>
  Ref readReduction(Node::Kind kind, OpTy op);
  Ref readLookup(LookupOp lookup);
  void readBody(mlir::Block &body, const Box &box);
  void readScan(ScanOp scan);
  Ref readValue(Operation *op);
  Id change(Value field, Statement &statement);
  Statement readStore(StoreOp store);
  Statement readFill(FillHaloOp fill);
  Statement readLoop(scf::ForOp loop);
  std::optional<Statement> read(Operation *op);
  void readBlock(mlir::Block &source, Block &block);

  SmallVector<Ref> refsOf(ValueRange values) {
    return llvm::map_to_vector(values, [&](Value each) { return refs[each]; });
  }

  Program &program;
  /// For a field, its present contents.
  DenseMap<Value, Ref> refs;
  Operation *scope = nullptr;
  /// The fields that the present loop changes.
  SmallVector<Value> changed;
};

} // namespace

Box Reader::readBox(ValueRange bounds, AxisSet axes) {
  Box box = program.integers.readBox(bounds, axes);
  for (int axis : kAxes)
    if (!axes[axis])
      box[axis] = {};
  return box;
}

void Reader::readArguments() {
  func::FuncOp function = program.function;
  llvm::EquivalenceClasses<int> swapped;
  function.walk([&](SwapOp swap) {
    swapped.unionSets(numberOf(swap.getFirst()), numberOf(swap.getSecond()));
  });
  // The first promise about a field gives its storage.
  DenseMap<Value, InsideOp> promises;
  for (InsideOp inside : function.getOps<InsideOp>())
    promises.try_emplace(inside.getField(), inside);

  DenseMap<int, int> families;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<FieldType>(argument.getType());
    if (!type) {
      Node node(Node::Number, argument.getType());
      node.value = argument;
      program.firsts.push_back((refs[argument] = program.add(node)).id);
      continue;
    }
    auto [found, added] =
        families.try_emplace(swapped.getOrInsertLeaderValue(numberOf(argument)),
                             program.families.size());
    if (added) {
      Family &family = program.families.emplace_back();
      family.type = type;
      family.name = nameOf(argument);
      family.model = modelOf(argument);
      family.isSingle = bool(primalOf(argument));
      if (type.getAxes().any())
        family.storage = readBox(promises[argument].getBox(), type.getAxes());
    }
    program.families[found->second].isData |=
        llvm::any_of(argument.getUses(), [](OpOperand &use) {
          return isa<FillHaloOp>(use.getOwner()) && use.getOperandNumber() > 0;
        });
    refs[argument] = {program.addContents(found->second, nullptr)};
    program.firsts.push_back(refs[argument].id);
  }
}

template <typename OpTy>
Ref Reader::readReduction(Node::Kind kind, OpTy op) {
  Node node(kind, op.getType().getElementType());
  node.operands = {refs[op.getTemp()]};
  node.reduction = op.getKind();
  node.axis = axisOf(op);
  node.isInOrder = kind == Node::Reduce && op->hasAttr("axis");
  node.box = readBox(op.getBox(), op.getTemp().getType().getAxisSet());
  for (int axis : kAxes)
    if (op.getType().getAxisSet()[axis])
      node.box[axis] = {};
  if (kind == Node::Reduce && axesOf(node.box).none())
    return node.operands[0];
  return program.add(node);
}

Ref Reader::readLookup(LookupOp lookup) {
  Node node(Node::Lookup, lookup.getType());
  PerAxis<Ref> indices;
  for (auto [axis, index, span] : llvm::zip_equal(
           lookup.getAxisList(), lookup.getIndices(), lookup.getSpans())) {
    indices[axis] = refs[index];
    node.spans[axis] = program.integers.read(span);
  }
  node.operands = {refs[lookup.getTemp()]};
  for (Ref index : indices)
    if (index)
      node.operands.push_back(index);
  return program.add(node);
}

/// Reads the operations that are computed at each point of `box`.
void Reader::readBody(mlir::Block &body, const Box &box) {
  for (Operation &op : body.without_terminator()) {
    read(&op);
    if (op.getNumResults() != 1 || isa<AccessOp>(op))
      continue;
    Ref ref = refs[op.getResult(0)];
    const Node &node = program[ref];
    if (node.kind != Node::Op || !node.scope)
      continue;
    Box &domain = program.domains[ref.id];
    for (int axis : kAxes)
      if (int64_t offset = ref.offset[axis]; node.axes[axis] && box[axis].low)
        domain[axis] = hull(
            domain[axis], outside(box[axis].widen(offset, offset), node.scope));
  }
}

void Reader::readScan(ScanOp scan) {
  Node node(Node::Scan, {});
  node.axes = cast<TempType>(scan.getType(0)).getAxisSet();
  node.axis = axisOf(scan);
  node.isReversed = scan.getReverse();
  node.box[node.axis] = readBox(scan.getBox(), node.axes)[node.axis];
  node.operands = refsOf(scan.getInits());
  for (Value carry : scan.getBody()->getArguments())
    node.operands.push_back(refs[carry] =
                                program.carry(carry.getType(), node.axes));
  readBody(*scan.getBody(), readBox(scan.getBox(), node.axes));
  node.operands.append(refsOf(scan.getBody()->back().getOperands()));

  program.loc = scan.getLoc();
  Id level = program.addScan(node);
  size_t count = scan.getNumResults();
  for (size_t i = 0; i < count; ++i, ++level) {
    refs[scan.getResult(i)] = {level};
    SmallVector<Id, 2> origins = {node.operands[i].id,
                                  node.operands[2 * count + i].id};
    program.sources[level] = origins;
    program.sources[node.operands[count + i].id] = origins;
  }
}

Ref Reader::readValue(Operation *op) {
  if (isa<LoadOp, NumberOp, ExcessOp>(op))
    return refs[op->getOperand(0)];
  if (isa<GivenOp>(op))
    return program.integer(program.integers.read(op->getOperand(0)));
  if (isa<ExtentOp>(op))
    return program.integer(program.integers.read(op->getResult(0)));
  if (isa<IndexOp>(op))
    return program.index(axisOf(op));
  if (auto access = dyn_cast<AccessOp>(op))
    return program.shift(refs[access.getTemp()], access.getOffset());
  if (auto take = dyn_cast<TakeOp>(op))
    return program.take(refs[take.getTemp()], axisOf(op),
                        program.integers.read(take.getIndex()));
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return readReduction(Node::Reduce, reduce);
  if (auto position = dyn_cast<PositionOp>(op))
    return readReduction(Node::Position, position);
  if (auto lookup = dyn_cast<LookupOp>(op))
    return readLookup(lookup);
  if (isa<StopGradientOp>(op)) {
    Node node(Node::Alias, op->getResult(0).getType());
    node.operands = refsOf(op->getOperands());
    return program.add(node);
  }
  return program.addArithmetic(op, refsOf(op->getOperands()));
}

/// Gives `field` the new contents that `statement` makes.
Id Reader::change(Value field, Statement &statement) {
  statement.before = refs[field].id;
  statement.after = program.addContents(program[refs[field]].number, scope);
  return refs[field].id = statement.after;
}

Statement Reader::readStore(StoreOp store) {
  Statement statement(Statement::Store, store.getLoc());
  statement.operands = {refs[store.getValue()]};
  statement.box = readBox(store->getOperands().drop_front(2),
                          store.getField().getType().getAxes());
  Id after = change(store.getField(), statement);
  const Family &family = program.familyOf(after);
  program.sources[after] = {statement.operands[0].id};
  if (!covers(statement.box, family.storage))
    program.sources[after].push_back(statement.before);

  // The checks have shown that no stale halo is read.
  Box readable = family.storage, interior = family.interior();
  for (const Dimension &dimension : family.type.getDimensions()) {
    if (dimension.rule[0] != Rule::None && !family.isData)
      readable[dimension.axis].low = interior[dimension.axis].low;
    if (dimension.rule[1] != Rule::None && !family.isData)
      readable[dimension.axis].high = interior[dimension.axis].high;
  }
  statement.replaces = covers(statement.box, readable);
  return statement;
}

Statement Reader::readFill(FillHaloOp fill) {
  Statement statement(Statement::Fill, fill.getLoc());
  statement.operands = refsOf(fill.getData());
  Id after = change(fill.getField(), statement);
  program.sources[after] = {statement.before};
  for (Ref datum : statement.operands)
    program.sources[after].push_back(datum.id);
  return statement;
}

Statement Reader::readLoop(scf::ForOp loop) {
  Statement statement(Statement::Loop, loop.getLoc());
  statement.op = loop;
  statement.count = program.integers.read(loop.getUpperBound());
  statement.body = std::make_shared<Block>();
  SetVector<Value> fields(llvm::from_range, fieldsWrittenBy(loop));
  for (Value field : fields) {
    Id entry = refs[field].id;
    refs[field].id = program.addContents(program[entry].number, loop);
    statement.carried.push_back({entry, refs[field].id, kNoId, kNoId});
  }

  Operation *outer = std::exchange(scope, loop);
  SmallVector<Value> others =
      std::exchange(changed, SmallVector<Value>(fields.getArrayRef()));
  refs[loop.getInductionVar()] =
      program.integer(program.integers.read(loop.getInductionVar()));
  readBlock(*loop.getBody(), *statement.body);
  scope = outer;
  changed = std::move(others);

  for (auto [position, carried] : llvm::enumerate(statement.carried)) {
    Ref &present = refs[fields[position]];
    carried.tail = present.id;
    carried.exit = present.id =
        program.addContents(program[carried.entry].number, scope);
    program.sources[carried.head] = {carried.entry, carried.tail};
    program.sources[carried.exit] = {carried.head};
    for (const Statement &inner : statement.body->statements)
      if (inner.kind == Statement::Break)
        program.sources[carried.exit].push_back(inner.contents[position]);
  }
  return statement;
}

std::optional<Statement> Reader::read(Operation *op) {
  program.loc = op->getLoc();
  if (auto store = dyn_cast<StoreOp>(op))
    return readStore(store);
  if (auto fill = dyn_cast<FillHaloOp>(op))
    return readFill(fill);
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return readLoop(loop);
  // The adjoint runs only if no fatal break was taken.
  if (auto leave = dyn_cast<BreakIfOp>(op); leave && !isFatal(leave)) {
    Statement statement(Statement::Break, op->getLoc());
    statement.operands = refsOf(op->getOperands());
    for (Ref contents : refsOf(changed))
      statement.contents.push_back(contents.id);
    return statement;
  }
  if (isa<BreakIfOp, InspectOp, WarnIfOp>(op)) {
    Statement statement(Statement::Watch, op->getLoc());
    statement.op = op;
    if (auto inspect = dyn_cast<InspectOp>(op)) {
      statement.before = refs[inspect.getField()].id;
      statement.box =
          readBox(inspect.getBox(), inspect.getField().getType().getAxes());
    } else {
      statement.operands = refsOf(op->getOperands());
    }
    return statement;
  }

  if (auto swap = dyn_cast<SwapOp>(op)) {
    std::swap(refs[swap.getFirst()], refs[swap.getSecond()]);
  } else if (auto scan = dyn_cast<ScanOp>(op)) {
    readScan(scan);
  } else if (auto apply = dyn_cast<ApplyOp>(op)) {
    AxisSet axes;
    for (Type type : apply.getResultTypes())
      axes |= cast<TempType>(type).getAxisSet();
    readBody(*apply.getBody(), readBox(apply.getBox(), axes));
    for (auto [result, ref] : llvm::zip_equal(
             apply.getResults(), refsOf(apply.getBody()->back().getOperands())))
      refs[result] = ref;
  } else if (op->getNumResults()) {
    Ref ref = readValue(op);
    refs[op->getResult(0)] = ref;
  }
  return std::nullopt;
}

void Reader::readBlock(mlir::Block &source, Block &block) {
  block.start = program.size();
  for (Operation &op : source.without_terminator()) {
    if (std::optional<Statement> statement = read(&op)) {
      statement->end = program.size();
      block.statements.push_back(std::move(*statement));
    }
  }
}

void Reader::run() {
  readArguments();
  mlir::Block &body = program.function.front();
  readBlock(body, program.body);
  program.results = refsOf(body.getTerminator()->getOperands());
  for (Ref last : refsOf(body.getArguments()))
    program.lasts.push_back(last.id);
}

Program::Program(func::FuncOp function)
    : function(function), integers(function), loc(function.getLoc()) {
  Reader(*this).run();
}

} // namespace halocline::stencil::reverse
