// Writes the nodes of a reversed program as values of the dialect.

#include "Transforms/Derive/Values.h"

using namespace mlir;

namespace halocline::stencil::reverse {

static void gatherStatements(const Run &run,
                             SetVector<const Statement *> &statements) {
  for (const Action &action : run.actions) {
    statements.insert(action.statement);
    gatherStatements(action.pass, statements);
  }
}

ValueWriter::ValueWriter(Program &program, const Run &whole)
    : builder(program.function.getLoc(), program.function.getContext()),
      program(program), named(program.size()) {
  frames.push_back({nullptr, program.function.front().getTerminator()});
  builder.setInsertionPoint(frames.back().place);
  chooseNamed(whole);
}

void ValueWriter::chooseNamed(const Run &whole) {
  // By node: the body that uses it, and the offset there.
  std::vector<Ref> places(program.size());
  Id bodies = program.size();
  auto use = [&](Ref ref, Ref from) {
    Ref &place = places[ref.id];
    Offset offset = program.shift(ref, from.offset).offset;
    if (place && (place.id != from.id || place.offset != offset))
      named.set(ref.id);
    place = {from.id, offset};
  };
  // A replay runs no statement that its loop's first run does not.
  SetVector<const Statement *> statements;
  gatherStatements(whole, statements);
  for (const Statement *statement : statements) {
    for (Ref operand : statement->operands)
      use(operand, {bodies++});
    for (Id id : llvm::make_first_range(statement->taped))
      named.set(id);
  }
  for (Ref result : program.results)
    use(result, {bodies++});

  for (Id id = program.size(); id-- > 0;) {
    const Node &node = program[id];
    bool isFormula = node.kind == Node::Op || node.kind == Node::Alias;
    named[id] = node.kind >= Node::Contents && !node.carries &&
                (named[id] || !isFormula);
    if (!places[id])
      continue;
    for (auto [position, input] : llvm::enumerate(node.inputs())) {
      bool isInBody =
          node.kind == Node::Scan
              ? 3 * position >= node.operands.size()
              : isFormula || (node.kind == Node::Lookup && position);
      use(input, !isInBody ? Ref{bodies++} : named[id] ? Ref{id} : places[id]);
    }
  }
}

ValueWriter::Frame &ValueWriter::frameOf(Id id) {
  Operation *scope = program[id].scope;
  return scope ? *llvm::find_if(
                     llvm::reverse(frames),
                     [&](const Frame &frame) { return frame.scope == scope; })
               : frames.front();
}

scf::ForOp ValueWriter::beginLoop(Sym count) {
  Integers &integers = program.integers;
  Value zero = emit(integers.constant(0)), one = emit(integers.constant(1));
  auto loop = scf::ForOp::create(builder, zero, emit(count), one);
  frames.back().place = loop;
  frames.push_back({nullptr, loop.getBody()->getTerminator()});
  builder.setInsertionPoint(frames.back().place);
  return loop;
}

void ValueWriter::bind(Operation *scope, Sym counter) {
  frames.back().scope = scope;
  counters[scope] = counter;
}

void ValueWriter::endLoop() {
  frames.pop_back();
  Operation *&place = frames.back().place;
  place = place->getBlock()->getTerminator();
  builder.setInsertionPoint(place);
}

TempType ValueWriter::typeOf(Id id) {
  return TempType::get(builder.getContext(), program[id].type,
                       builder.getStringAttr(axisNames(program[id].axes)),
                       nullptr);
}

void ValueWriter::load(Id contents, Value field) {
  Value loaded = LoadOp::create(
      builder, typeOf(contents), field,
      bounds(program.familyOf(contents).storage, program[contents].axes));
  Frame &frame = frameOf(contents);
  frame.values[contents] = loaded;
  if (auto found = frame.standsFor.find(contents);
      found != frame.standsFor.end())
    frame.values[found->second] = loaded;
}

void ValueWriter::recall(Id id, Id contents) {
  Frame &frame = frameOf(contents);
  Value loaded = frame.values.lookup(contents);
  frame.values[id] = loaded;
  frame.standsFor[contents] = id;
}

Sym ValueWriter::translate(Sym value) {
  if (!value->loop)
    return value;
  return substitute(value, [&](Sym atom) {
    return atom->kind == SymNode::Counter ? counters.lookup(atom->loop) : Sym();
  });
}

Value ValueWriter::emit(Sym value) {
  return program.integers.emit(translate(value));
}

SmallVector<Value> ValueWriter::bounds(const Box &box, AxisSet axes) {
  SmallVector<Value> values;
  for (int axis : kAxes)
    if (axes[axis])
      for (Sym bound : {box[axis].low, box[axis].high})
        values.push_back(emit(bound ? bound : program.integers.constant(0)));
  return values;
}

/// The names of the axes that have spans, and those spans.
static std::string namesOf(const Ends &spans, SmallVectorImpl<Sym> &given) {
  std::string names;
  for (int axis : kAxes) {
    if (spans[axis]) {
      names += axisName(axis);
      given.push_back(spans[axis]);
    }
  }
  return names;
}

/// The operands of `ref` that stand in its body, at their offsets there.
static SmallVector<Ref> numbersIn(const Program &program, Ref ref) {
  const Node &node = program[ref];
  return llvm::map_to_vector(
      node.inputs().drop_front(node.kind == Node::Lookup),
      [&](Ref input) { return program.shift(input, ref.offset); });
}

Value ValueWriter::compute(Ref ref, Numbers &numbers) {
  const Node &node = program[ref];
  SmallVector<Value> operands;
  for (Ref input : numbersIn(program, ref))
    operands.push_back(numbers.lookup(input.key()));
  builder.setLoc(node.loc);
  switch (node.kind) {
  case Node::Constant:
    return arith::ConstantOp::create(builder, cast<TypedAttr>(node.attribute));
  case Node::Number:
    return node.value;
  case Node::Integer:
    return GivenOp::create(builder, emit(node.integer));
  case Node::Index:
    return IndexOp::create(builder, static_cast<Axis>(node.axis));
  case Node::Alias:
    return operands[0];
  case Node::Lookup: {
    SmallVector<Sym> spans;
    std::string names = namesOf(node.spans, spans);
    Value table;
    {
      OpBuilder::InsertionGuard guard(builder);
      builder.setInsertionPoint(builder.getBlock()->getParentOp());
      table = wrap(node.operands[0]);
    }
    return LookupOp::create(
        builder, node.type, table, names, operands,
        llvm::map_to_vector(spans, [&](Sym span) { return emit(span); }));
  }
  default:
    break;
  }
  OperationState state(node.loc, *node.name, operands, node.type);
  Operation *op = builder.create(state);
  if (node.attribute)
    op->setAttr("predicate", node.attribute);
  return op->getResult(0);
}

/// Writes `root` in the present body. What it reads must have been written.
Value ValueWriter::evaluate(Ref root, Numbers &numbers) {
  for (SmallVector<Ref> waiting = {root}; !waiting.empty();) {
    Ref ref = waiting.back();
    size_t depth = waiting.size();
    Value value = numbers.lookup(ref.key());
    // An access keeps the offset, which a sum would hide from the scheduler.
    bool isShiftedIndex =
        program[ref].kind == Node::Index && ref.offset != Offset{};
    if (!value && (named[ref.id] || isShiftedIndex)) {
      Value source;
      {
        OpBuilder::InsertionGuard guard(builder);
        builder.setInsertionPoint(builder.getBlock()->getParentOp());
        source = wrap({ref.id});
      }
      value =
          AccessOp::create(builder, program[ref].type, source,
                           builder.getDenseI64ArrayAttr(spatial(ref.offset)));
    } else if (!value) {
      SmallVector<Ref> inputs = numbersIn(program, ref);
      for (Ref input : llvm::reverse(inputs))
        if (!numbers.contains(input.key()))
          waiting.push_back(input);
      if (waiting.size() > depth)
        continue;
      value = compute(ref, numbers);
    }
    numbers[ref.key()] = value;
    waiting.pop_back();
  }
  return numbers.lookup(root.key());
}

/// If it `computesIt`, the body holds the formula of a node that is named.
Value ValueWriter::writeApply(Ref ref, bool computesIt) {
  auto apply = ApplyOp::create(builder, TypeRange(typeOf(ref.id)),
                               bounds({}, program[ref].axes));
  OpBuilder::InsertionGuard guard(builder);
  Location loc = builder.getLoc();
  builder.createBlock(&apply.getRegion());
  Numbers numbers;
  if (computesIt)
    for (Ref input : numbersIn(program, ref))
      evaluate(input, numbers);
  YieldOp::create(builder,
                  computesIt ? compute(ref, numbers) : evaluate(ref, numbers));
  builder.setLoc(loc);
  return apply.getResult(0);
}

Value ValueWriter::wrap(Ref ref) {
  return named[ref.id] && ref.offset == Offset{}
             ? frameOf(ref.id).values.lookup(ref.id)
             : writeApply(ref);
}

Value ValueWriter::writeScan(const Node &scan, Id id) {
  size_t count = scan.operands.size() / 3;
  SmallVector<Value> inputs, nexts;
  SmallVector<Type> types;
  for (size_t i = 0; i < count; ++i) {
    inputs.push_back(wrap(scan.operands[i]));
    types.push_back(typeOf(id + 1 + i));
  }
  inputs.append(bounds(scan.box, scan.axes));
  auto op = ScanOp::create(builder, types, static_cast<Axis>(scan.axis),
                           scan.isReversed, inputs);
  OpBuilder::InsertionGuard guard(builder);
  mlir::Block *body = builder.createBlock(&op.getRegion());
  Numbers numbers;
  for (Ref carry : ArrayRef(scan.operands).slice(count, count))
    numbers[carry.key()] = body->addArgument(program[carry].type, scan.loc);
  for (Ref next : ArrayRef(scan.operands).take_back(count))
    nexts.push_back(evaluate(next, numbers));
  YieldOp::create(builder, nexts);
  return op.getResult(0);
}

Value ValueWriter::writeNamed(Id id) {
  const Node &node = program[id];
  builder.setLoc(node.loc);
  if (node.kind == Node::Scan)
    return writeScan(node, id);
  if (node.kind < Node::Scan || node.kind == Node::Lookup)
    return writeApply({id}, /*computesIt=*/true);
  Value operand = wrap(node.operands[0]);
  if (node.kind == Node::Level)
    return operand.getDefiningOp()->getResult(node.number);
  auto axis = static_cast<Axis>(node.axis);
  if (node.kind == Node::Take)
    return TakeOp::create(builder, typeOf(id), operand, axis,
                          emit(node.integer), bounds({}, node.axes));
  SmallVector<Value> box = bounds(node.box, program[node.operands[0]].axes);
  if (node.kind == Node::Position)
    return PositionOp::create(builder, typeOf(id), node.reduction, operand,
                              axis, box);
  if (node.kind == Node::Reduce) {
    std::string gathered = axisNames(axesOf(node.box));
    return ReduceOp::create(
        builder, typeOf(id), node.reduction, operand,
        node.isInOrder ? AxisAttr::get(builder.getContext(), axis) : nullptr,
        box,
        node.isInOrder || node.axes.none() ? nullptr
                                           : builder.getStringAttr(gathered));
  }
  SmallVector<Sym> spans;
  std::string names = namesOf(node.spans, spans);
  SmallVector<Value> indices = llvm::map_to_vector(
      llvm::drop_begin(node.operands), [&](Ref index) { return wrap(index); });
  return ScatterOp::create(
      builder, typeOf(id), operand, names, indices,
      llvm::map_to_vector(spans, [&](Sym span) { return emit(span); }), box);
}

/// Writes the named nodes that `root` needs, each outside the loops that do not
/// change it.
void ValueWriter::prepare(Ref root) {
  SetVector<Id> cone;
  cone.insert(root.id);
  std::vector<Id> missing;
  for (size_t next = 0; next < cone.size(); ++next) {
    Id id = cone[next];
    if (named[id] && frameOf(id).values.contains(id))
      continue;
    if (named[id])
      missing.push_back(id);
    for (Ref input : program[id].inputs())
      cone.insert(input.id);
  }
  llvm::sort(missing);
  OpBuilder::InsertionGuard guard(builder);
  Location loc = builder.getLoc();
  for (Id id : missing) {
    builder.setInsertionPoint(frameOf(id).place);
    Value value = writeNamed(id);
    frameOf(id).values[id] = value;
  }
  builder.setLoc(loc);
}

Value ValueWriter::temp(Ref ref) {
  prepare(ref);
  return wrap(ref);
}

Value ValueWriter::number(Ref ref) {
  return NumberOp::create(builder, program[ref].type, temp(ref));
}

} // namespace halocline::stencil::reverse
