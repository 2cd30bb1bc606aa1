// The statements of a program's adjoint.
//
// The cotangent of a field's contents stays a formula for as long as it can. It
// is stored only for the adjoint of a fill, and between the passes of a loop.

#include "Transforms/Derive/Adjoint.h"

#include "Transforms/Derive/Keeping.h"
#include "Transforms/Derive/Request.h"
#include "Transforms/Derive/Reversal.h"
#include "Transforms/Derive/RuleData.h"
#include "dialect/Queries.h"

using namespace mlir;

namespace halocline::stencil::reverse {

static Box boxOf(const Family &family, Part part) {
  return part == Part::Whole ? family.storage : family.interior();
}

int Reversal::addFamily(Family family) {
  family.holdsCotangents = true;
  program.families.push_back(std::move(family));
  return static_cast<int>(program.families.size()) - 1;
}

int Reversal::cotangentFamily(Id primal) {
  auto [found, added] = context.families.try_emplace(program[primal].number);
  if (added) {
    Family family = program.familyOf(primal);
    family.name += ".cotangent";
    found->second = addFamily(family);
  }
  return found->second;
}

Part Reversal::partOf(ArrayRef<Term> terms, Id primal) {
  const Family &family = program.familyOf(primal);
  Box interior = family.interior();
  for (const Term &term : terms)
    for (const Dimension &each : family.type.getDimensions()) {
      Range range = term.support[each.axis], limit = interior[each.axis];
      if ((each.halo[0] && !provesAtMost(limit.low, range.low)) ||
          (each.halo[1] && !provesAtMost(range.high, limit.high)))
        return Part::Whole;
    }
  return terms.empty() ? Part::None : Part::Interior;
}

/// The term of a cotangent that is stored in `part` of some contents.
Term Reversal::recall(Id contents, Part part) {
  Term term = cotangents.confine(Ref{contents},
                                 boxOf(program.familyOf(contents), part));
  if (term)
    context.memories[term.value.id] = {contents, part, std::nullopt};
  return term;
}

const Memory *Reversal::findMemory(const Term &term) {
  auto found = context.memories.find(term.value.id);
  return found == context.memories.end() || term.value.offset != Offset{}
             ? nullptr
             : &found->second;
}

Id Reversal::store(int family, Id before, Ref value, const Box &box,
                   bool replaces) {
  Statement &statement =
      adjoint.statements.emplace_back(Statement::Store, program.loc);
  statement.before = before;
  statement.operands = {value};
  statement.box = box;
  statement.replaces = replaces;
  return statement.after = program.addContents(family, scope);
}

/// Gives contents that hold the sum of `terms` in `part`. If a term is stored
/// already, only the points that the others reach are written.
Id Reversal::keep(Terms terms, Id primal, Part part) {
  int family = cotangentFamily(primal);
  Box whole = boxOf(program.families[family], part);
  std::optional<Box> changed;
  auto change = [&](const Box &box) {
    changed = changed ? hull(*changed, box) : box;
  };
  Id base = kNoId;
  for (Term &term : terms) {
    const Memory *memory = findMemory(term);
    if (!memory ||
        !covers(boxOf(program.familyOf(memory->contents), memory->part),
                whole)) {
      change(term.support);
      continue;
    }
    if (base != kNoId || program[memory->contents].number != family)
      change(term.support);
    else
      base = memory->contents;
    if (memory->changed)
      change(*memory->changed);
    else
      term.value = {memory->contents};
  }
  if (base != kNoId && !changed)
    return base;

  Ref value = terms.empty() ? cotangents.zero(program[primal].type)
                            : cotangents.sum(terms).value;
  if (base == kNoId || covers(*changed, whole))
    return store(family, base, value, whole, true);
  for (int axis : kAxes)
    whole[axis] = {maximum(whole[axis].low, (*changed)[axis].low),
                   minimum(whole[axis].high, (*changed)[axis].high)};
  return store(family, base, value, whole, false);
}

void Reversal::reverseStore(const Statement &statement) {
  const Family &family = program.familyOf(statement.after);
  // No term reaches past the storage, so only the halos need testing.
  Box rim = statement.box;
  for (int axis : kAxes) {
    if (rim[axis].low && provesAtMost(rim[axis].low, family.storage[axis].low))
      rim[axis].low = {};
    if (rim[axis].high &&
        provesAtMost(family.storage[axis].high, rim[axis].high))
      rim[axis].high = {};
  }
  Terms terms = cotangents.take(statement.after);
  std::optional<Memory> memory;
  if (const Memory *found = terms.size() == 1 ? findMemory(terms[0]) : nullptr)
    memory = *found;
  Term total = cotangents.sum(terms);
  if (!total)
    return;

  if (memory && !memory->changed && covers(total.support, statement.box) &&
      !covers(statement.box, total.support))
    cotangents.add(statement.operands[0],
                   cotangents.confine(Ref{memory->contents}, statement.box));
  else
    cotangents.add(statement.operands[0],
                   cotangents.confine(total, statement.box));

  Ref isWritten = cotangents.isInside(rim, total.support);
  if (!isWritten)
    return;
  total.value = program.apply<arith::SelectOp>(
      {isWritten, cotangents.zero(program[total.value].type), total.value});
  cotangents.add({statement.before}, total);
  if (memory && !covers(statement.box, family.interior()) &&
      total.value.offset == Offset{}) {
    memory->changed = hull(memory->changed.value_or(Box()), statement.box);
    context.memories[total.value.id] = *memory;
  }
}

void Reversal::releaseUnfills() {
  llvm::append_range(adjoint.statements, std::exchange(unfills, {}));
}

/// Gives the contents that the adjoint of some passes makes of `halos`.
Id Reversal::unfill(const Statement &fill, Id halos, FillPasses passes) {
  if (passes == FillPasses::None)
    return halos;
  Statement &statement = unfills.emplace_back(Statement::Unfill, fill.loc);
  // Of the data, it reads only the sign of a fold.
  for (const RuleDatum &datum : dataOf(program, fill))
    statement.operands.push_back(datum.side == 1 && hasFold(*datum.dimension)
                                     ? datum.ref
                                     : cotangents.zero(program[halos].type));
  statement.passes = passes;
  statement.before = halos;
  return statement.after = program.addContents(program[halos].number, scope);
}

LogicalResult Reversal::reverseFill(const Statement &fill) {
  Terms terms = cotangents.take(fill.after);
  bool writesInterior = false, writesAllHalos = true;
  for (const Dimension &each :
       program.familyOf(fill.after).type.getDimensions()) {
    for (int side : kSides) {
      writesInterior |= writesEdge(each, side);
      writesAllHalos &= filledWidth(each, side) == each.halo[side];
    }
  }
  if (terms.empty() ||
      (!writesInterior && partOf(terms, fill.after) != Part::Whole)) {
    for (const Term &term : terms)
      cotangents.add({fill.before}, term);
    return success();
  }

  Id halos = keep(terms, fill.after, Part::Whole);
  FillPasses done = FillPasses::None, due = FillPasses::None;
  for (const FillPass &pass : kFillPasses) {
    for (const RuleDatum &datum : dataOf(program, fill)) {
      if (!pass.writes(*datum.dimension, datum.side) ||
          !context.active[datum.ref.id] ||
          !isa<FloatType>(program[datum.ref].type))
        continue;
      if (pass.kind == FillPass::Fold)
        return emitError(fill.loc)
               << "there is no gradient by the sign of the "
               << "fold of '" << program.familyOf(fill.after).name << "'";
      // A wall's share is stored before its pass empties the halo.
      halos = unfill(fill, halos, due);
      done = done | std::exchange(due, FillPasses::None);
      Term term = gatherWall(program, cotangents, datum, halos, done);
      if (!term)
        continue;
      releaseUnfills();
      int family = addSum(datum.ref.id, term.support);
      Box all = program.families[family].storage;
      cotangents.add(
          datum.ref,
          cotangents.confine(Ref{store(family, kNoId, term.value, all, true)},
                             all));
    }
    due = due | (pass.bit & passesOf(program.familyOf(fill.after).type));
  }
  cotangents.add({fill.before},
                 recall(unfill(fill, halos, due),
                        writesAllHalos ? Part::Interior : Part::Whole));
  return success();
}

/// Scratch with the axes of `storage`, in the order of a field that has them.
int Reversal::addScratch(Type element, const Box &storage) {
  AxisSet axes = axesOf(storage);
  SmallVector<int, 4> order(kAxes.begin(), kAxes.end());
  for (const Family &other : program.families) {
    if ((axes & kSpace & ~other.type.getAxes()).none()) {
      llvm::copy(withAllAxes(other.type.getOrder()), order.begin());
      break;
    }
  }
  SmallVector<Dimension, 4> dimensions;
  for (int axis : order) {
    if (!axes[axis])
      continue;
    Dimension &dimension = dimensions.emplace_back();
    dimension.axis = axis;
    dimension.rank = static_cast<int>(dimensions.size()) - 1;
    dimension.stride = dimension.rank == 0 ? 1 : kUnknown;
  }
  Family family;
  family.type = FieldType::get(element.getContext(), dimensions, element, "");
  family.storage = storage;
  family.isSingle = true;
  return addFamily(family);
}

/// The family of scratch in which the passes of a loop add up the cotangent of
/// a value that none of them changes.
int Reversal::addSum(Id id, const Box &support) {
  Box storage;
  for (int axis : kAxes)
    if (program[id].axes[axis])
      storage[axis] = outside(support[axis], nullptr);
  return addScratch(program[id].type, storage);
}

Term Reversal::spill(const Term &term) {
  if (!term)
    return term;
  releaseUnfills();
  int family = addScratch(program[term.value].type, term.support);
  program.families[family].isBuffer = true;
  return cotangents.confine(
      Ref{store(family, kNoId, term.value, term.support, true)}, term.support);
}

LogicalResult Reversal::reverse(const Block &block) {
  // The contents whose cotangents the waiting unfills give.
  SmallVector<Id> awaited;
  for (const Statement &statement : llvm::reverse(block.statements)) {
    if (failed(cotangents.propagate(statement.end)) ||
        failed(cotangents.sumColumns()))
      return failure();
    if (statement.kind != Statement::Fill ||
        llvm::is_contained(awaited, statement.after)) {
      releaseUnfills();
      awaited.clear();
    }
    program.loc = statement.loc;
    if (statement.kind == Statement::Store) {
      reverseStore(statement);
    } else if (statement.kind == Statement::Fill) {
      if (failed(reverseFill(statement)))
        return failure();
      awaited.append(program.sources[statement.after]);
    } else if (statement.kind != Statement::Loop) {
      continue;
    } else if (statement.op->hasAttr(kSelfAdjointAttr)) {
      reverseSelfAdjoint(statement);
    } else if (failed(reverseLoop(statement))) {
      return failure();
    }
  }
  releaseUnfills();
  return cotangents.propagate(block.start);
}

LogicalResult Reversal::reverseFunction() {
  func::FuncOp function = program.function;
  for (BlockArgument argument : function.getArguments()) {
    unsigned position = argument.getArgNumber();
    Id own = program.firsts[position];
    if (auto result =
            function.getArgAttrOfType<IntegerAttr>(position, kSeedAttr))
      cotangents.add(program.results[result.getValue().getZExtValue()],
                     {{own}, {}});
    if (function.getArgAttr(position, kSeededAttr))
      cotangents.add({program.lasts[primalOf(argument).getArgNumber()]},
                     recall(own, Part::Whole));
  }
  if (failed(reverse(program.body)))
    return failure();

  program.loc = function.getLoc();
  DenseMap<Id, Ref> gradients;
  for (BlockArgument argument : function.getArguments()) {
    BlockArgument primal = primalOf(argument);
    if (!primal)
      continue;
    Id first = program.firsts[primal.getArgNumber()];
    auto [found, added] = gradients.try_emplace(first);
    if (added) {
      // Adding 0 leaves no -0, whose sign would tell which masks were spared.
      Ref zero = cotangents.zero(program[first].type);
      Term total = cotangents.sum(cotangents.take(first));
      found->second =
          total ? program.apply<arith::AddFOp>({total.value, zero}) : zero;
    }
    int family = program[program.firsts[argument.getArgNumber()]].number;
    store(family, kNoId, found->second, program.families[family].storage, true);
  }
  return success();
}

FailureOr<Block> findAdjoint(Program &program) {
  Activity activity(program);
  Context context{program, activity};
  Reversal reversal(context, nullptr);
  if (failed(reversal.reverseFunction()))
    return failure();
  keepValues(program, activity, reversal.adjoint);
  return std::move(reversal.adjoint);
}

} // namespace halocline::stencil::reverse
