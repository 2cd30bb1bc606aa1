// Groups tasks into kernels, and fills into runs.
//
// A task moves up past the steps that it does not depend on, and joins the
// kernel that it shares most with. Within a kernel, tasks depend on each other
// only at the same point, or the same column, so no two points ever race.

#include "Transforms/Schedule/Schedule.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil {

namespace {

/// How a task relates to what ran before it.
struct Overlap {
  size_t shared = 0;
  /// One of the two writes a buffer that the other uses.
  bool depends = false;
  /// The task reads what was written.
  bool consumes = false;
  /// Every dependence stays at the point's index on the axes that were asked.
  bool pointwise = true;
};

class Fuser {
public:
  explicit Fuser(Schedule &schedule)
      : schedule(schedule), policy(schedule.policy) {}
  void add(const Task &task);

private:
  int axisOf(const Task &task) const;
  bool fits(const Step &step, const Task &task);
  bool fitsSweep(const Segment &segment, const Task &task, int axis);
  void join(Kernel &kernel, const Task &task);

  Schedule &schedule;
  const Policy &policy;
};

} // namespace

static Overlap overlap(const Accesses &earlier, const Accesses &later,
                       AxisSet axes = {}) {
  Overlap result;
  for (const auto &[buffer, access] : later) {
    auto other = earlier.find(buffer);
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

static bool sameOrder(Order left, Order right, AxisSet axes) {
  auto among = [&](const Order &order) {
    return llvm::filter_to_vector<3>(order,
                                     [&](int axis) { return axes[axis]; });
  };
  return among(left) == among(right);
}

int Fuser::axisOf(const Task &task) const {
  return task.kind == Task::Scan ? schedule.graph[task.node].axis : kNoAxis;
}

bool Fuser::fits(const Step &step, const Task &task) {
  if (task.kind == Task::Marker)
    return !step.kernel && isa<FillHaloOp>(task.op) &&
           isa<FillHaloOp>(step.ops.front()) &&
           !overlap(step.accesses, task.accesses).depends;
  if (!step.kernel || !policy.fuse)
    return false;

  const Kernel &kernel = *step.kernel;
  int own = axisOf(task);
  int sequential = own == kNoAxis ? kernel.sequential : own;
  AxisSet parallel = AxisSet().set();
  if (sequential != kNoAxis)
    parallel.reset(sequential);
  Overlap common = overlap(step.accesses, task.accesses, parallel);
  size_t buffers = step.accesses.size() + task.accesses.size() - common.shared;
  if (!common.pointwise || ((kernel.axes ^ task.axes) & parallel).any() ||
      buffers > policy.kernelBuffers ||
      kernel.size + task.size > policy.kernelSize ||
      kernel.numbers + task.numbers > policy.kernelNumbers ||
      kernel.reads + task.reads > policy.kernelReads ||
      !sameOrder(kernel.order, task.order, task.axes & parallel) ||
      !schedule.areSimilar(kernel.box, task.box, task.axes & parallel))
    return false;
  if (sequential == kNoAxis)
    return true;

  // Sweeps have no stages and walk memory by columns, so only small statements
  // that feed a scan, or that it feeds, go into them.
  auto isLight = [&](const auto &work) {
    return work.size <= policy.sweepSize && work.repeats <= policy.repeatedWork;
  };
  if (own == kNoAxis)
    return task.kind == Task::Write && common.consumes && isLight(task);
  if (kernel.sequential != kNoAxis)
    return kernel.sequential == own;
  return common.consumes && isLight(kernel) &&
         llvm::all_of(kernel.segments.front().tasks, [](const Task *each) {
           return each->kind == Task::Write;
         });
}

bool Fuser::fitsSweep(const Segment &segment, const Task &task, int axis) {
  const Graph &graph = schedule.graph;
  if (!schedule.areSimilar(segment.levels, task.box[axis]) ||
      (task.kind == Task::Scan && segment.reverse &&
       *segment.reverse != graph[task.node].reverse))
    return false;
  return llvm::all_of(segment.tasks, [&](const Task *other) {
    Overlap common = overlap(other->accesses, task.accesses, AxisSet().set());
    if (other->kind != Task::Scan)
      return common.pointwise;
    // Two readings of one scan operation name their carries alike.
    auto carryOf = [](const Task &scan) {
      return scan.values[scan.outputs.size()].node;
    };
    if (task.kind == Task::Scan && carryOf(task) == carryOf(*other))
      return false;
    return common.pointwise &&
           !(graph[other->node].onlyLast && common.consumes);
  });
}

void Fuser::join(Kernel &kernel, const Task &task) {
  if (kernel.segments.empty() || (task.axes & ~kernel.axes).any())
    kernel.order = task.order;
  if (int axis = axisOf(task); axis != kNoAxis && kernel.sequential != axis) {
    kernel.sequential = axis;
    for (Segment &segment : kernel.segments) {
      segment.sweep = kernel.axes[axis];
      segment.levels = segment.sweep ? kernel.box[axis] : Range();
    }
  }
  for (int axis : kAxes)
    if (task.axes[axis])
      kernel.box[axis] =
          hull(kernel.axes[axis] ? kernel.box[axis] : Range(), task.box[axis]);
  kernel.axes |= task.axes;
  kernel.size += task.size;
  kernel.repeats += task.repeats;
  kernel.reads += task.reads;
  kernel.numbers += task.numbers;

  int axis = kernel.sequential;
  bool sweep = axis != kNoAxis && task.axes[axis];
  if (kernel.segments.empty() || kernel.segments.back().sweep != sweep ||
      (sweep && !fitsSweep(kernel.segments.back(), task, axis)))
    kernel.segments.emplace_back().sweep = sweep;
  Segment &segment = kernel.segments.back();
  segment.tasks.push_back(&task);
  if (sweep)
    segment.levels = hull(segment.levels, task.box[axis]);
  if (task.kind == Task::Scan)
    segment.reverse = schedule.graph[task.node].reverse;
}

void Fuser::add(const Task &task) {
  auto endsBlock = [](Operation *op) {
    return isa_and_present<scf::ForOp, scf::YieldOp>(op);
  };
  Step *best = nullptr;
  size_t mostShared = 0, seen = 0;
  for (Step &step : llvm::reverse(schedule.steps)) {
    if (++seen > policy.window || (!step.kernel && endsBlock(step.ops.front())))
      break;
    Overlap common = overlap(step.accesses, task.accesses);
    if ((!best || common.shared > mostShared) && fits(step, task)) {
      best = &step;
      mostShared = common.shared;
    }
    if (common.depends)
      break;
  }

  Step &step = best ? *best : schedule.steps.emplace_back();
  for (const auto &[buffer, access] : task.accesses)
    step.accesses[buffer].add(access);
  if (task.kind == Task::Marker)
    return step.ops.push_back(task.op);
  if (!step.kernel) {
    step.kernel.emplace().box = schedule.unitBox();
    step.kernel->scope = schedule.scopes[task.time];
  }
  join(*step.kernel, task);
}

void fuseTasks(Schedule &schedule) {
  Fuser fuser(schedule);
  for (const Task &task : schedule.tasks)
    fuser.add(task);

  // What is written outside the sweeps is due even if a column has no level.
  for (Step &step : schedule.steps) {
    if (!step.kernel || step.kernel->sequential == kNoAxis)
      continue;
    int axis = step.kernel->sequential;
    Range &levels = step.kernel->box[axis];
    if (llvm::any_of(step.accesses, [&](const auto &entry) {
          return entry.second.writes &&
                 !schedule.buffers[entry.first].axes[axis];
        }))
      levels.high = maximum(levels.high, levels.low + 1);
  }
}

} // namespace halocline::stencil
