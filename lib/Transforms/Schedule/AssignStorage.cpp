// Gives each stored value its home: registers, a column, or shared scratch.

#include "Transforms/Schedule/Schedule.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil {

namespace {

/// The steps from a buffer's writer to its last reader.
struct Life {
  size_t first = 0, last = 0;
  const Segment *writer = nullptr;
  bool leavesSegment = false;
  /// The indices that any kernel touches, so that reads need no guard.
  Box box;
};

/// Buffers of one type and about one size. They share their bounds, and so
/// their strides, and one takes the place of another that is no longer read.
struct Layout {
  const Buffer *first;
  Box box;
  std::vector<BufferId> members;
};

} // namespace

static void touch(Life &life, const Kernel &kernel, const Segment &segment,
                  const Task &task, const Access &access, AxisSet axes) {
  for (int axis : kAxes) {
    if (!axes[axis] || access.anywhere[axis])
      continue;
    Range range = axis == kernel.sequential ? segment.levels : kernel.box[axis];
    range = access.writes
                ? task.box[axis]
                : range.widen(access.reads.low[axis], access.reads.high[axis]);
    life.box[axis] = hull(life.box[axis], outside(range, nullptr));
  }
}

static std::vector<Life> findLives(Schedule &schedule) {
  DenseMap<Operation *, size_t> loopEnds;
  for (auto [index, step] : llvm::enumerate(schedule.steps))
    if (!step.kernel && isa<scf::YieldOp>(step.ops.front()))
      loopEnds[step.ops.front()->getParentOp()] = index;

  std::vector<Life> lives(schedule.buffers.size());
  for (auto [index, step] : llvm::enumerate(schedule.steps)) {
    if (!step.kernel)
      continue;
    for (const Segment &segment : step.kernel->segments) {
      for (const Task *task : segment.tasks) {
        for (const auto &[id, access] : task->accesses) {
          const Buffer &buffer = schedule.buffers[id];
          if (buffer.home == Buffer::Home::Argument)
            continue;
          Life &life = lives[id];
          if (access.writes) {
            life.first = index;
            life.writer = &segment;
          }
          life.leavesSegment |= life.writer != &segment;
          life.last = std::max(life.last, index);
          // What was written before a loop is read by each of its passes.
          Operation *home = schedule.steps[life.first].kernel->scope;
          for (Operation *loop = step.kernel->scope;
               loop && !(home && loop->isAncestor(home));
               loop = loop->getParentOfType<scf::ForOp>())
            life.last = std::max(life.last, loopEnds[loop]);
          touch(life, *step.kernel, segment, *task, access, buffer.axes);
        }
      }
    }
  }
  return lives;
}

static Buffer::Home homeOf(const Buffer &buffer, const Life &life,
                           const Schedule &schedule) {
  if (buffer.returned || buffer.accumulator || life.last != life.first)
    return Buffer::Home::Scratch;
  int axis = schedule.steps[life.first].kernel->sequential;
  if (!life.leavesSegment || !buffer.axes[axis])
    return Buffer::Home::Registers;
  return schedule.policy.gpu ? Buffer::Home::Scratch : Buffer::Home::Column;
}

static FieldType typeOf(const Buffer &buffer, const Twine &layout) {
  SmallVector<Dimension, 3> dimensions;
  for (int axis : buffer.order) {
    if (!buffer.axes[axis] && !(buffer.accumulator && axis == 0))
      continue;
    Dimension &dimension = dimensions.emplace_back();
    dimension.axis = axis;
    dimension.rank = static_cast<int>(dimensions.size()) - 1;
    dimension.stride = dimension.rank == 0 ? 1 : kUnknown;
    dimension.extent = buffer.accumulator ? kAccumulatorWords : kUnknown;
  }
  return FieldType::get(buffer.type.getContext(), dimensions, buffer.type,
                        dimensions.size() > 1 ? layout.str() : "");
}

static void allocate(const Layout &layout, FieldType type, ArrayRef<Life> lives,
                     Schedule &schedule) {
  // By the step after which each allocation is free.
  std::multimap<size_t, int> taken;
  for (BufferId id : layout.members) {
    Buffer &buffer = schedule.buffers[id];
    buffer.storage = layout.box;
    if (!taken.empty() && taken.begin()->first < lives[id].first) {
      buffer.allocation = taken.begin()->second;
      taken.erase(taken.begin());
    } else {
      buffer.allocation = static_cast<int>(schedule.allocations.size());
      schedule.allocations.push_back({type, layout.box});
    }
    if (!buffer.returned)
      taken.emplace(lives[id].last, buffer.allocation);
  }
}

/// A prefix for layouts' names that no argument's layout starts with.
static std::string unusedLayoutPrefix(func::FuncOp function) {
  std::string prefix = "scratch";
  for (Type type : function.getArgumentTypes())
    if (auto field = dyn_cast<FieldType>(type))
      while (field.getLayout().starts_with(prefix))
        prefix += "_";
  return prefix;
}

void assignStorage(Schedule &schedule) {
  std::vector<Life> lives = findLives(schedule);
  std::vector<std::pair<size_t, BufferId>> births;
  for (auto [id, buffer] : llvm::enumerate(schedule.buffers)) {
    if (buffer.home == Buffer::Home::Argument)
      continue;
    buffer.home = homeOf(buffer, lives[id], schedule);
    if (buffer.home == Buffer::Home::Scratch)
      births.emplace_back(lives[id].first, id);
    else
      buffer.storage = schedule.steps[lives[id].first].kernel->box;
  }
  llvm::sort(births);

  std::vector<Layout> layouts;
  for (auto [birth, id] : births) {
    const Buffer &buffer = schedule.buffers[id];
    Box box = schedule.unitBox();
    for (int axis : kAxes)
      if (buffer.axes[axis])
        box[axis] = lives[id].box[axis];
    if (buffer.accumulator)
      box[0].high = schedule.facts.context.constant(kAccumulatorWords);
    auto layout = llvm::find_if(layouts, [&](const Layout &other) {
      return typeOf(*other.first, "") == typeOf(buffer, "") &&
             schedule.areSimilar(other.box, box, buffer.axes, kScratchSlack);
    });
    if (layout == layouts.end())
      layout = layouts.insert(layout, {&buffer, box, {}});
    for (int axis : kAxes)
      layout->box[axis] = hull(layout->box[axis], box[axis]);
    layout->members.push_back(id);
  }
  std::string prefix = unusedLayoutPrefix(schedule.facts.function);
  for (auto [index, layout] : llvm::enumerate(layouts))
    allocate(layout, typeOf(*layout.first, prefix + Twine(index)), lives,
             schedule);
}

} // namespace halocline::stencil
