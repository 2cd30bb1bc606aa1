// Chooses the field that holds each contents of a reversed program.

#include "Transforms/Derive/Storage.h"

#include "dialect/Control.h"
#include "dialect/Queries.h"

using namespace mlir;

namespace halocline::stencil::reverse {

void Storage::put(Id contents, Value field) {
  fields[contents] = field;
  holders[field] = contents;
  values.load(contents, field);
}

void Storage::release(Id contents) {
  if (holds(contents))
    vacate(fieldOf(contents));
}

Id Storage::vacate(Value field) {
  Id held = holders.lookup_or(field, kNoId);
  holders.erase(field);
  recent.insert(field);
  return held;
}

void Storage::reserve(Value field, Id contents) {
  if (contents != kNoId)
    holders[field] = contents;
}

Value Storage::addLocal(const Family &family) {
  func::FuncOp function = program.function;
  Builder builder(function);
  NamedAttrList attributes;
  attributes.set(kLikeAttr, builder.getI64IntegerAttr(numberOf(family.model)));
  attributes.set(kNameAttr, builder.getStringAttr(family.name));
  if (Attribute whole = function.getArgAttr(numberOf(family.model), kWholeAttr))
    attributes.set(kWholeAttr, whole);
  unsigned position = function.getNumArguments();
  (void)function.insertArgument(position, family.type,
                                attributes.getDictionary(builder.getContext()),
                                function.getLoc());
  return function.getArgument(position);
}

Value Storage::allocate(int number) {
  const Family &family = program.families[number];
  SmallVector<Value> &pool = pools[number];
  if (family.isSingle && family.model)
    return family.model;
  for (Value field : pool)
    if (family.isSingle ||
        (!holders.contains(field) && !recent.contains(field)))
      return field;

  // Declarations follow the arithmetic at the head of the function.
  SmallVector<Value> bounds;
  if (!family.isBuffer)
    bounds = values.bounds(family.storage, family.type.getAxes());
  Operation *first = &*llvm::find_if(program.function.front(), [](auto &op) {
    return !isPure(&op) || isa<func::ReturnOp>(op);
  });
  ImplicitLocOpBuilder head(program.function.getLoc(), first);
  if (family.isBuffer)
    return pool.emplace_back(BufferOp::create(head, family.type));
  if (family.model) {
    pool.push_back(addLocal(family));
    if (!bounds.empty())
      InsideOp::create(head, pool.back(), bounds, ValueRange());
    return pool.back();
  }
  bounds.clear();
  for (const Dimension &dimension : family.type.getDimensions())
    bounds.append(values.bounds(family.storage, AxisSet().set(dimension.axis)));
  return pool.emplace_back(ScratchOp::create(head, family.type, bounds));
}

void Storage::store(Value value, Value field, const Box &box) {
  PerAxis<SmallVector<Value>> bounds;
  for (int axis : kAxes)
    bounds[axis] = values.bounds(box, axesOf(box) & AxisSet().set(axis));
  StoreOp::create(values.builder, value, field, bounds[0], bounds[1], bounds[2],
                  bounds[3]);
}

Value Storage::claim(Id contents, bool isLast) {
  const Family &family = program.familyOf(contents);
  Value field = fieldOf(contents);
  if (family.isSingle || (isLast && isLocal(field) && holds(contents)))
    return field;
  field = allocate(program[contents].number);
  store(values.temp({contents}), field, family.storage);
  return field;
}

Value Storage::chooseFor(const Action &action, const Run &run) {
  const Statement &store = *action.statement;
  int number = program[store.after].number;
  if (!store.replaces)
    return claim(store.before,
                 llvm::is_contained(action.lastUses, store.before));
  // The program's own stores stay in place where they can.
  if (!program.families[number].holdsCotangents) {
    Value field = store.before == kNoId ? Value() : fieldOf(store.before);
    if (field && isLocal(field) && !llvm::is_contained(saved, field) &&
        (!holders.contains(field) ||
         llvm::is_contained(action.lastUses, holders[field])))
      return field;
    return allocate(number);
  }
  for (Id dying : action.lastUses)
    if (program[dying].number == number && !run.isReadAround(dying))
      return fieldOf(dying);
  return allocate(number);
}

void Storage::settle(ArrayRef<std::pair<Id, Value>> homes) {
  DenseSet<Id> moved;
  SmallVector<std::pair<Id, Value>> twins;
  for (auto [contents, home] : homes) {
    Value field = fieldOf(contents);
    if (!moved.insert(contents).second) {
      twins.emplace_back(contents, home);
    } else if (field != home) {
      SwapOp::create(values.builder, field, home);
      vacate(field);
      if (Id other = vacate(home); other != kNoId)
        put(other, field);
      put(contents, home);
    }
  }
  for (auto [contents, home] : twins) {
    if (holders.contains(home)) {
      Value spare = allocate(program[contents].number);
      SwapOp::create(values.builder, spare, home);
      put(vacate(home), spare);
    }
    store(values.temp({contents}), home, program.familyOf(contents).storage);
  }
}

} // namespace halocline::stencil::reverse
