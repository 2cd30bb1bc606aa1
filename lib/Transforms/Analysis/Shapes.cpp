// The axes, locations and sizes of a program's values.

#include "Transforms/Analysis/Shapes.h"

#include "Transforms/Derive/Request.h"
#include "dialect/Control.h"
#include "dialect/Queries.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using llvm::formatv;

namespace halocline::stencil {

SmallVector<Value> inputsOf(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || isa<LoadOp, SpanOp>(op))
    return {};
  if (auto apply = dyn_cast<ApplyOp>(op))
    return {apply.getBody()->back().getOperand(
        cast<OpResult>(value).getResultNumber())};
  SmallVector<Value> inputs(op->getOperands());
  if (auto scan = dyn_cast<ScanOp>(op))
    llvm::append_range(inputs, scan.getBody()->back().getOperands());
  return inputs;
}

const Dimension *dimensionOf(Value field, int axis) {
  return cast<FieldType>(field.getType()).find(axis);
}

static StringRef placeName(Stagger at) {
  return at == Stagger::Face ? "on faces" : "at centres";
}

static void dropAxis(Shape &shape, int axis) {
  shape.axes.reset(axis);
  shape.at[axis] = Stagger::Unlocated;
  shape.fields[axis] = 0;
}

/// Takes, scans and reductions decide the ends that their fields can.
static void closeEnds(Shape &shape) {
  for (int axis : kAxes)
    if (shape.fields[axis])
      shape.openEnds.reset(axis);
}

static LogicalResult refuseUnsized(Operation *op, StringRef action, int axis) {
  return emitError(op->getLoc())
         << formatv("cannot {0} along {1}: no field in the operand has that "
                    "axis to give its size",
                    action, axisName(axis));
}

/// The axes that a reduction or a position gathers, of the `all` of its
/// operand.
static AxisSet gatheredAxes(Operation *op, AxisSet all) {
  auto reduce = dyn_cast<ReduceOp>(op);
  if (!reduce)
    return all.set(axisOf(op));
  if (std::optional<StringRef> names = reduce.getAcross())
    return axesIn(*names);
  return reduce.getAxis() ? AxisSet().set(axisOf(op)) : all;
}

const Shape &Shapes::of(Value value) const {
  static const Shape number;
  auto found = shapes.find(value);
  return found == shapes.end() ? number : found->second;
}

unsigned Shapes::intern(const llvm::BitVector &set) {
  // A map takes the vector of no bits, for no arguments, as a free slot.
  if (set.empty()) {
    sets.resize(1);
    return 0;
  }
  auto [found, added] = setNames.try_emplace(set, sets.size());
  if (added)
    sets.push_back(set);
  return found->second;
}

unsigned Shapes::unite(unsigned left, unsigned right) {
  if (left == right || !left || !right)
    return std::max(left, right);
  llvm::BitVector set = sets[left];
  return intern(set |= sets[right]);
}

SmallVector<Value> Shapes::members(unsigned set) {
  SmallVector<Value> fields;
  for (unsigned number : sets[set].set_bits())
    fields.push_back(function.getArgument(number));
  return fields;
}

void Shapes::addGroup(Operation *op, int axis, unsigned set, bool equal) {
  equal |= axis == kBatchAxis;
  if (sets[set].count() > 1 && grouped.emplace(axis, set, equal).second)
    groups.push_back({op, axis, members(set), equal});
}

Shape Shapes::ofField(Value field) {
  Shape shape;
  llvm::BitVector set(function.getNumArguments());
  unsigned name = intern(set.set(numberOf(modelOf(field))));
  for (const Dimension &each :
       cast<FieldType>(field.getType()).getDimensions()) {
    shape.axes.set(each.axis);
    shape.at[each.axis] = each.at;
    shape.locatedBy[each.axis] = field;
    shape.fields[each.axis] = name;
  }
  return shape;
}

LogicalResult Shapes::merge(Shape &into, const Shape &other, Operation *op) {
  // Batches are compared where they meet, so that a refusal names that line.
  if (unsigned left = into.fields[kBatchAxis], right = other.fields[kBatchAxis];
      left && right && left != right) {
    llvm::BitVector pair(function.getNumArguments());
    pair.set(sets[left].find_first()).set(sets[right].find_first());
    addGroup(op, kBatchAxis, intern(pair));
  }
  into.axes |= other.axes;
  into.openEnds |= other.openEnds;
  for (int axis : kAxes) {
    into.fields[axis] = unite(into.fields[axis], other.fields[axis]);
    if (other.at[axis] == Stagger::Unlocated || other.at[axis] == into.at[axis])
      continue;
    if (into.at[axis] != Stagger::Unlocated)
      return emitError(op->getLoc()) << formatv(
                 isa<StoreOp>(op)
                     ? "along {0}, '{1}' is {2}, but the value stored to it is "
                       "{4} (from '{3}'); move the value with mean or delta"
                     : "along {0}, a value {2} (from '{1}') is combined with "
                       "one {4} (from '{3}'); move one with mean or delta",
                 axisName(axis), nameOf(into.locatedBy[axis]),
                 placeName(into.at[axis]), nameOf(other.locatedBy[axis]),
                 placeName(other.at[axis]));
    into.at[axis] = other.at[axis];
    into.locatedBy[axis] = other.locatedBy[axis];
  }
  return success();
}

LogicalResult Shapes::visitStore(StoreOp store) {
  Shape shape = ofField(store.getField());
  const Shape &value = of(store.getValue());
  for (int axis : kAxes)
    if (!shape.axes[axis] && (value.axes[axis] || value.openEnds[axis]))
      return emitError(store.getLoc())
             << formatv("'{0}' lacks the axis {1}, but the stored value {2}",
                        nameOf(store.getField()), axisName(axis),
                        value.axes[axis] ? "varies along it" : "uses its end");
  if (failed(merge(shape, value, store)))
    return failure();
  for (int axis : kAxes)
    addGroup(store, axis, shape.fields[axis]);
  return success();
}

LogicalResult Shapes::visitLookup(LookupOp lookup) {
  Shape shape = of(lookup.getTemp());
  closeEnds(shape);
  for (int axis : lookup.getAxisList()) {
    if (shape.axes[axis] && !shape.fields[axis])
      return refuseUnsized(lookup, "look up", axis);
    addGroup(lookup, axis, shape.fields[axis]);
    dropAxis(shape, axis);
  }
  for (Value index : lookup.getIndices())
    if (failed(merge(shape, of(index), lookup)))
      return failure();
  shapes[lookup] = shape;
  return success();
}

LogicalResult Shapes::visit(Operation *op) {
  auto error = [&] { return emitError(op->getLoc()); };
  if (auto store = dyn_cast<StoreOp>(op))
    return visitStore(store);
  if (auto lookup = dyn_cast<LookupOp>(op))
    return visitLookup(lookup);
  if (auto swap = dyn_cast<SwapOp>(op)) {
    Shape first = ofField(swap.getFirst()), second = ofField(swap.getSecond());
    for (int axis : kAxes)
      addGroup(op, axis, unite(first.fields[axis], second.fields[axis]), true);
  }
  if (isa<BreakIfOp>(op))
    for (auto [index, operand] : llvm::enumerate(op->getOperands()))
      if (AxisSet ends = of(operand).openEnds; ends.any())
        return error() << "the " << (index ? "message" : "condition")
                       << " of a break_if uses the end of \"" << axisNames(ends)
                       << "\", but no field says where that is";
  if (isa<ApplyOp>(op)) {
    for (Value result : op->getResults()) {
      Shape shape = of(inputsOf(result).front());
      shapes[result] = shape;
    }
    return success();
  }
  if (op->getNumResults() == 0)
    return success();

  Shape shape;
  for (Value input : inputsOf(op->getResult(0)))
    if (failed(merge(shape, of(input), op)))
      return failure();
  int axis = axisOf(op);

  if (auto load = dyn_cast<LoadOp>(op)) {
    shape = ofField(load.getField());
  } else if (auto access = dyn_cast<AccessOp>(op)) {
    if (access.getOffsets())
      shape.at.fill(Stagger::Unlocated);
  } else if (isa<DeltaOp, MeanOp>(op)) {
    if (shape.at[axis] == Stagger::Unlocated)
      return error() << formatv(
                 "{0} along {1} needs a value at centres or on faces, but {2} "
                 "{3}",
                 op->getName().stripDialect(), axisName(axis),
                 shape.fields[axis]
                     ? "this one (from '" +
                           nameOf(members(shape.fields[axis]).front()) + "')"
                     : "this one",
                 shape.axes[axis] ? "is not located there" : "lacks that axis");
    shape.at[axis] =
        shape.at[axis] == Stagger::Face ? Stagger::Centre : Stagger::Face;
  } else if (isa<IndexOp>(op)) {
    shape.axes.set(axis);
  } else if (isa<EndOp>(op)) {
    shape.openEnds.set(axis);
  } else if (isa<TakeOp>(op)) {
    addGroup(op, axis, shape.fields[axis]);
    closeEnds(shape);
    dropAxis(shape, axis);
  } else if (auto scan = dyn_cast<ScanOp>(op)) {
    for (Value init : scan.getInits())
      if (of(init).axes[axis])
        return error() << formatv("a scan along {0} must start from a value "
                                  "that lacks {0}; take one level of it",
                                  axisName(axis));
    // An input that the body ignores still gives the scan its span.
    for (AccessOp access : scan.getBody()->getOps<AccessOp>())
      if (access->use_empty() && failed(merge(shape, of(access), op)))
        return failure();
    shape.axes.set(axis);
    shape.openEnds.set(axis);
    closeEnds(shape);
  } else if (auto length = dyn_cast<SpanOp>(op)) {
    unsigned fields = of(length.getTemp()).fields[axis];
    if (!fields)
      return refuseUnsized(op, "find the end", axis);
    addGroup(op, axis, fields);
  } else if (isa<ReduceOp, PositionOp>(op)) {
    closeEnds(shape);
    AxisSet reduced = gatheredAxes(op, shape.axes);
    for (int each : kAxes) {
      if (!reduced[each])
        continue;
      if (!shape.fields[each])
        return refuseUnsized(op, "reduce", each);
      addGroup(op, each, shape.fields[each]);
      dropAxis(shape, each);
    }
  } else if (isa<NumberOp>(op) && shape.axes.any()) {
    if (op->getResult(0).getType().isInteger(1) &&
        llvm::any_of(op->getUsers(), llvm::IsaPred<BreakIfOp>))
      return error() << "break_if needs one truth value, but its condition "
                        "varies along \""
                     << axisNames(shape.axes)
                     << "\"; reduce it first, with max for any or min for all";
    return error() << "a number is needed, but the value varies along \""
                   << axisNames(shape.axes) << "\"; reduce it first";
  }
  for (Value result : op->getResults())
    shapes[result] = shape;
  return success();
}

void Shapes::relateExtents() {
  llvm::StringMap<unsigned> layouts;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<FieldType>(argument.getType());
    unsigned number = argument.getArgNumber();
    unsigned like =
        type && !type.getLayout().empty()
            ? layouts.insert({type.getLayout(), number}).first->second
            : number;
    for (int axis : kAxes) {
      equals[axis].insert(number);
      // Batches of one layout may have any lengths.
      grids[axis].unionSets(axis == kBatchAxis ? number : like, number);
    }
  }
  auto firstCentre = [](const SizeGroup &group) {
    const auto *found = llvm::find_if(group.fields, [&](Value field) {
      return dimensionOf(field, group.axis)->at == Stagger::Centre;
    });
    return found == group.fields.end() ? Value() : *found;
  };
  for (const SizeGroup &group : groups) {
    Value first = group.equal ? group.fields.front() : firstCentre(group);
    for (Value field : group.fields) {
      grids[group.axis].unionSets(numberOf(group.fields.front()),
                                  numberOf(field));
      if (group.equal || dimensionOf(field, group.axis)->at == Stagger::Centre)
        equals[group.axis].unionSets(numberOf(first), numberOf(field));
    }
  }
  for (const SizeGroup &group : groups)
    if (Value centre = firstCentre(group))
      for (Value field : group.fields)
        if (dimensionOf(field, group.axis)->at != Stagger::Centre)
          centres[group.axis].try_emplace(
              equals[group.axis].getLeaderValue(numberOf(field)), centre);
}

LogicalResult Shapes::compute() {
  intern(llvm::BitVector(function.getNumArguments()));
  WalkResult walk = function.getBody().walk(
      [&](Operation *op) { return WalkResult(visit(op)); });
  if (walk.wasInterrupted())
    return failure();
  Operation *last = function.front().getTerminator();
  for (Value result : last->getOperands())
    if (of(result).openEnds.any())
      return emitError(last->getLoc())
             << "a result uses the end of \"" << axisNames(of(result).openEnds)
             << "\", but no field says where that is";
  for (BlockArgument gradient : function.getArguments())
    if (Value primal = primalOf(gradient);
        primal && isa<FieldType>(primal.getType()))
      for (int axis : kAxes)
        addGroup(
            function, axis,
            unite(ofField(primal).fields[axis], ofField(gradient).fields[axis]),
            true);
  relateExtents();
  return success();
}

Sym Shapes::givenExtent(Value field, int axis) {
  int64_t fixed = dimensionOf(field, axis)->extent;
  return fixed == kUnknown ? context.atom(SymNode::Extent, axis, modelOf(field))
                           : context.constant(fixed);
}

Sym Shapes::extent(Value field, int axis) {
  unsigned leader = equals[axis].getLeaderValue(numberOf(modelOf(field)));
  Sym given = givenExtent(function.getArgument(leader), axis);
  Value centre = centres[axis].lookup(leader);
  if (!centre || given.asConstant())
    return given;
  Sym cells = extent(centre, axis);
  return cells + context.atom(SymNode::Excess, axis, {}, given - cells);
}

Range Shapes::storage(Value field, int axis) {
  const auto &halo = dimensionOf(field, axis)->halo;
  return {context.constant(-halo[0]), extent(field, axis) + halo[1]};
}

Ends Shapes::endsOf(Value field) {
  Ends ends;
  for (int axis : kAxes)
    if (dimensionOf(field, axis))
      ends[axis] = extent(field, axis);
  return ends;
}

Sym Shapes::span(const Shape &shape, int axis) {
  Sym &known = spans[{axis, shape.fields[axis], shape.at[axis]}];
  if (known)
    return known;
  SmallVector<Sym> all, faces, cells;
  for (Value field : members(shape.fields[axis])) {
    const Dimension *dimension = dimensionOf(field, axis);
    all.push_back(extent(field, axis));
    if (dimension->at != Stagger::Face)
      continue;
    faces.push_back(all.back());
    // A rule for the high wall shows that the last face closes the last cell.
    bool closed = llvm::is_contained({Rule::Value, Rule::Gradient, Rule::FoldF},
                                     dimension->rule[1]);
    cells.push_back(maximum(all.back() - closed, context.constant(0)));
  }
  if (shape.at[axis] == Stagger::Face && !faces.empty())
    return known = maximum(faces);
  if (shape.at[axis] == Stagger::Centre && faces.size() == all.size())
    return known = minimum(cells);
  return known = minimum(all);
}

Ends Shapes::spanOf(Value value, const Ends &outer) {
  Ends ends = outer;
  const Shape &shape = of(value);
  for (int axis : kAxes)
    if (shape.fields[axis])
      ends[axis] = span(shape, axis);
  return ends;
}

unsigned Shapes::gridOf(Value field, int axis) {
  return grids[axis].getLeaderValue(numberOf(modelOf(field)));
}

} // namespace halocline::stencil
