// Merges tasks that can share a loop, and brings fills together.
//
// A task moves up past what it does not depend on, and joins the group that it
// shares most with. Within a group, tasks depend on each other only at the same
// point, or in the same column, so no two points ever race.

#include "Transforms/Schedule/Groups.h"
#include "Transforms/Schedule/Policy.h"
#include "Transforms/Schedule/Steps.h"
#include "Transforms/Schedule/TaskReader.h"
#include "dialect/Machine.h"

#include <set>

namespace halocline {
#define GEN_PASS_DEF_FUSEPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

namespace {

/// How a statement relates to what ran before it.
struct Overlap {
  size_t shared = 0;
  /// One of the two writes a field that the other uses.
  bool depends = false;
  /// The statement reads what was written.
  bool consumes = false;
  /// Every dependence stays at the point's index on the axes that were asked.
  bool pointwise = true;
};

struct Size {
  int32_t size = 0, repeats = 0, reads = 0, numbers = 0;
};

/// A group of tasks, or operations that stay as they are: fills, or one other.
struct Slot {
  Group group;
  SmallVector<Operation *, 1> ops;
  Accesses accesses;
  Size size;
};

class Fuser {
public:
  explicit Fuser(func::FuncOp function)
      : integers(function), reader(graph, integers),
        policy(Policy::forTarget(targetOf(function).isGpu(), true)) {}
  void visit(Block &block);

private:
  const Member *describe(TaskOp task);
  Size measure(ArrayRef<Ref> roots);
  void add(Operation *statement);
  bool fits(const Slot &slot, const Member &task, Size size);
  bool fitsSweep(const Segment &segment, const Member &task, int axis);
  void join(Group &group, const Member &task);
  void flush(Block &block);

  Integers integers;
  Graph graph;
  TaskReader reader;
  Policy policy;
  std::deque<Member> members;
  std::vector<Slot> slots;
};

} // namespace

static Overlap overlap(const Accesses &earlier, const Accesses &later,
                       AxisSet axes = {}) {
  Overlap result;
  for (const auto &[field, access] : later) {
    const auto *other = earlier.find(field);
    if (other == earlier.end())
      continue;
    ++result.shared;
    if (!access.writes && !other->second.writes)
      continue;
    result.depends = true;
    result.consumes |= other->second.writes && !access.reads.empty;
    result.pointwise &=
        access.isPointwise(axes) && other->second.isPointwise(axes);
  }
  return result;
}

/// Whether the task stores values, and is no scan or full reduction.
static bool isStatement(const Member &task) {
  return !task.sweep && llvm::none_of(task.op->getRegion(0).front(),
                                      llvm::IsaPred<AccumulateOp, TotalOp>);
}

/// Null for a task that has been fused by hand.
const Member *Fuser::describe(TaskOp task) {
  auto sweeps = task.getOps<SweepOp>();
  bool confined = false;
  task.walk([&](WriteOp write) { confined |= write.getNumOperands() > 2; });
  if (confined || llvm::range_size(sweeps) != (task.getSequential() ? 1 : 0))
    return nullptr;
  Member &member = members.emplace_back();
  member.op = task;
  member.axes = task.getAxes();
  member.order = *parseAxes(task.getOrder());
  member.box = integers.readBox(task.getBox(), member.axes);
  member.axis = task.getSweptAxis();
  member.accesses = accessesOf(task);
  if (!sweeps.empty()) {
    member.sweep = *sweeps.begin();
    member.box = pointsOf(&member.sweep.getBody()->back(), integers);
  }
  return &member;
}

Size Fuser::measure(ArrayRef<Ref> roots) {
  Size size;
  DenseMap<NodeId, std::set<Offset>> offsets;
  for (Ref root : roots)
    offsets[root.node].insert(root.offset);
  for (NodeId id : graph.cone(roots)) {
    const Node &node = graph[id];
    std::set<Offset> here = std::move(offsets[id]);
    auto count = static_cast<int32_t>(here.size());
    size.size += node.ownCost();
    if (node.kind == Node::Read)
      size.reads += count;
    else
      size.repeats += node.ownCost() * (count - 1);
    size.numbers += node.kind == Node::Number || node.kind == Node::Take;
    for (Ref operand : node.operands)
      for (const Offset &offset : here)
        offsets[operand.node].insert(graph.shift(operand, offset).offset);
  }
  return size;
}

bool Fuser::fits(const Slot &slot, const Member &task, Size size) {
  const Group &group = slot.group;
  int sequential = task.sweep ? task.axis : group.sequential;
  AxisSet parallel = AxisSet().set();
  if (sequential != kNoAxis)
    parallel.reset(sequential);
  Overlap common = overlap(slot.accesses, task.accesses, parallel);
  size_t buffers = slot.accesses.size() + task.accesses.size() - common.shared;
  if (!common.pointwise || ((group.axes ^ task.axes) & parallel).any() ||
      buffers > policy.kernelBuffers ||
      slot.size.size + size.size > policy.kernelSize ||
      slot.size.numbers + size.numbers > policy.kernelNumbers ||
      slot.size.reads + size.reads > policy.kernelReads ||
      among(group.order, parallel) != among(task.order, parallel) ||
      !integers.areSimilar(group.box, task.box, task.axes & parallel,
                           kBoxSlack))
    return false;
  if (sequential == kNoAxis)
    return true;

  // Sweeps have no stages and walk memory by columns, so only small statements
  // that feed a scan, or that it feeds, go into them.
  auto isLight = [&](Size work) {
    return work.size <= policy.sweepSize && work.repeats <= policy.repeatedWork;
  };
  if (!task.sweep)
    return isStatement(task) && common.consumes && isLight(size);
  if (group.sequential != kNoAxis)
    return group.sequential == task.axis;
  return common.consumes && isLight(slot.size) &&
         llvm::all_of(group.segments.front().members,
                      [](const Member *each) { return isStatement(*each); });
}

bool Fuser::fitsSweep(const Segment &segment, const Member &task, int axis) {
  if (!integers.areSimilar(segment.levels, task.box[axis], kBoxSlack) ||
      (task.sweep && segment.reverse &&
       *segment.reverse != SweepOp(task.sweep).getReverse()))
    return false;
  return llvm::all_of(segment.members, [&](const Member *other) {
    Overlap common = overlap(other->accesses, task.accesses, AxisSet().set());
    return common.pointwise && !(other->reducesColumns() && common.consumes);
  });
}

void Fuser::join(Group &group, const Member &task) {
  if (group.segments.empty())
    group.box = integers.unitBox();
  if ((task.axes & ~group.axes).any())
    group.order = task.order;
  if (task.sweep && group.sequential != task.axis) {
    group.sequential = task.axis;
    for (Segment &segment : group.segments) {
      segment.sweep = group.axes[task.axis];
      segment.levels = segment.sweep ? group.box[task.axis] : stencil::Range();
    }
  }
  for (int axis : task.order)
    group.box[axis] = hull(
        group.axes[axis] ? group.box[axis] : stencil::Range(), task.box[axis]);
  group.axes |= task.axes;

  int axis = group.sequential;
  bool sweep = axis != kNoAxis && task.axes[axis];
  if (group.segments.empty() || group.segments.back().sweep != sweep ||
      (sweep && !fitsSweep(group.segments.back(), task, axis)))
    group.segments.emplace_back().sweep = sweep;
  Segment &segment = group.segments.back();
  segment.members.push_back(&task);
  if (sweep)
    segment.levels = hull(segment.levels, task.box[axis]);
  if (task.sweep)
    segment.reverse = SweepOp(task.sweep).getReverse();
}

void Fuser::add(Operation *statement) {
  Size size = measure(reader.read(statement));
  const Member *task =
      isa<TaskOp>(statement) ? describe(cast<TaskOp>(statement)) : nullptr;
  Accesses accesses = task ? task->accesses : accessesOf(statement);
  Slot *best = nullptr;
  size_t mostShared = 0, seen = 0;
  for (Slot &slot : llvm::reverse(slots)) {
    if (++seen > policy.window)
      break;
    Overlap common = overlap(slot.accesses, accesses);
    auto joins = [&] {
      if (slot.ops.empty())
        return task && fits(slot, *task, size);
      return isa<FillHaloOp>(statement) && isa<FillHaloOp>(slot.ops.front()) &&
             !common.depends;
    };
    if ((!best || common.shared > mostShared) && joins()) {
      best = &slot;
      mostShared = common.shared;
    }
    if (common.depends)
      break;
  }

  Slot &slot = best ? *best : slots.emplace_back();
  for (const auto &[field, access] : accesses)
    slot.accesses[field].add(access);
  slot.size.size += size.size;
  slot.size.repeats += size.repeats;
  slot.size.reads += size.reads;
  slot.size.numbers += size.numbers;
  if (task)
    join(slot.group, *task);
  else
    slot.ops.push_back(statement);
}

/// Puts the statements so far at the end of `block`, in the order of the slots.
void Fuser::flush(Block &block) {
  OpBuilder builder(block.getTerminator());
  for (Slot &slot : std::exchange(slots, {})) {
    const std::vector<Segment> &segments = slot.group.segments;
    if (segments.size() == 1 && segments[0].members.size() == 1)
      slot.ops.push_back(segments[0].members[0]->op);
    else if (!segments.empty())
      mergeTasks(slot.group, builder, integers);
    for (Operation *op : slot.ops)
      op->moveBefore(block.getTerminator());
  }
  members.clear();
  reader.forgetNumbers();
}

void Fuser::visit(Block &block) {
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block))) {
    if (isa<TaskOp, FillHaloOp, SwapOp>(op)) {
      add(op);
    } else if (isa<scf::ForOp, ResultOp>(op)) {
      flush(block);
      op->moveBefore(block.getTerminator());
      if (auto loop = dyn_cast<scf::ForOp>(op))
        visit(*loop.getBody());
    }
  }
  flush(block);
}

namespace {
struct Fuse : halocline::impl::FusePassBase<Fuse> {
  void runOnOperation() override {
    if (failed(runStep(getOperation(), Step::Fuse, [](func::FuncOp function) {
          Fuser(function).visit(function.front());
          return success();
        })))
      signalPassFailure();
  }
};
} // namespace
