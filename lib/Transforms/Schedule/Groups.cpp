// Merges the tasks of a group into one.

#include "Transforms/Schedule/Groups.h"

using namespace mlir;

namespace halocline::stencil {

/// Moves the operations from `first` up to `end` to where `builder` inserts.
static void splice(OpBuilder &builder, Block &from, Block::iterator first,
                   Block::iterator end) {
  builder.getBlock()->getOperations().splice(builder.getInsertionPoint(),
                                             from.getOperations(), first, end);
}

/// Whether the point, which is in `around`, is in `box` along `axes`. Null if
/// it always is.
static Value isInside(OpBuilder &builder, Location loc, const Box &box,
                      const Box &around, AxisSet axes, Integers &integers) {
  Value all;
  for (int axis : kAxes) {
    if (!axes[axis] || box[axis] == around[axis])
      continue;
    Value index = IndexOp::create(builder, loc, static_cast<Axis>(axis));
    for (auto [predicate, bound] :
         {std::pair(arith::CmpIPredicate::sge, box[axis].low),
          std::pair(arith::CmpIPredicate::slt, box[axis].high)}) {
      Value test = arith::CmpIOp::create(builder, loc, predicate, index,
                                         integers.emit(bound));
      all = all ? arith::AndIOp::create(builder, loc, all, test) : test;
    }
  }
  return all;
}

/// Keeps the effects of `member` within its box, when it runs over `around`.
static void confine(const Member &member, const Box &around,
                    Integers &integers) {
  member.op->walk([&](Operation *op) {
    if (auto write = dyn_cast<WriteOp>(op)) {
      for (int axis : write.getField().getType().getOrder())
        if (member.box[axis] != around[axis])
          write.getBoundsMutable(axis).assign(
              integers.emit(member.box, AxisSet().set(axis)));
    } else if (auto accumulate = dyn_cast<AccumulateOp>(op)) {
      OpBuilder builder(op);
      if (Value mask = isInside(builder, op->getLoc(), member.box, around,
                                member.axes, integers))
        accumulate.getMaskMutable().assign(mask);
    }
  });
}

static void addStatement(const Member &member, const Box &around,
                         OpBuilder &builder, Integers &integers) {
  confine(member, around, integers);
  Block &body = member.op->getRegion(0).front();
  splice(builder, body, body.begin(), body.end());
}

static void addSweep(const Segment &segment, const Group &group, Location loc,
                     OpBuilder &column, Integers &integers) {
  Box around = group.box;
  around[group.sequential] = segment.levels;
  SmallVector<Value> starts, nexts;
  for (const Member *member : segment.members) {
    if (SweepOp own = member->sweep) {
      Block &body = *own->getBlock();
      splice(column, body, body.begin(), own->getIterator());
      llvm::append_range(starts, own.getInits());
    }
  }
  Value low = integers.emit(segment.levels.low);
  Value high = integers.emit(segment.levels.high);
  auto sweep = SweepOp::create(column, loc, ValueRange(starts).getTypes(), low,
                               high, segment.reverse.value_or(false), starts);
  Block &block = sweep.getRegion().emplaceBlock();
  OpBuilder level = OpBuilder::atBlockEnd(&block);

  for (const Member *member : segment.members) {
    SweepOp own = member->sweep;
    if (!own) {
      addStatement(*member, around, level, integers);
      continue;
    }
    confine(*member, around, integers);
    Block &steps = *own.getBody(), &after = *own->getBlock();
    Operation &yield = steps.back();
    splice(level, steps, steps.begin(), yield.getIterator());
    splice(column, after, std::next(own->getIterator()), after.end());
    // At the levels that are not its own, a scan keeps its carries.
    Value spanned = isInside(level, loc, member->box, around,
                             AxisSet().set(group.sequential), integers);
    for (BlockArgument carry : steps.getArguments())
      carry.replaceAllUsesWith(block.addArgument(carry.getType(), loc));
    for (auto [next, result] :
         llvm::zip(yield.getOperands(), own.getResults())) {
      unsigned number = nexts.size();
      result.replaceAllUsesWith(sweep.getResult(number));
      nexts.push_back(spanned
                          ? arith::SelectOp::create(level, loc, spanned, next,
                                                    block.getArgument(number))
                          : next);
    }
  }
  YieldOp::create(level, loc, nexts);
}

TaskOp mergeTasks(const Group &group, OpBuilder &builder, Integers &integers) {
  Box box = group.box;
  // What is written outside the sweeps is due even if a column has no level.
  if (group.sequential != kNoAxis &&
      llvm::any_of(group.segments, [](const Segment &segment) {
        return !segment.sweep ||
               llvm::any_of(segment.members, [](const Member *member) {
                 return member->reducesColumns();
               });
      })) {
    Range &levels = box[group.sequential];
    levels.high = maximum(levels.high, levels.low + 1);
  }
  Location loc = group.members.back()->op->getLoc();
  TaskOp task =
      createTask(builder, loc, group.order, group.sequential, box, integers);
  OpBuilder inside = OpBuilder::atBlockEnd(task.getBody());
  for (const Segment &segment : group.segments) {
    if (segment.sweep)
      addSweep(segment, group, loc, inside, integers);
    else
      for (const Member *member : segment.members)
        addStatement(*member, group.box, inside, integers);
    for (const Member *member : segment.members)
      member->op->erase();
  }
  return task;
}

} // namespace halocline::stencil
