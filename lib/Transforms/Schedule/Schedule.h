// The scheduler's state, and the phases that fill it in.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_SCHEDULE_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_SCHEDULE_H

#include "Transforms/Analysis/Facts.h"
#include "Transforms/Schedule/Graph.h"
#include "Transforms/Schedule/Policy.h"

namespace halocline::stencil {

/// All three axes, from the innermost loop or the shortest stride outwards.
using Order = std::array<int, 3>;
/// The first buffers are the function's arguments, by number.
using BufferId = int;
/// How far apart the sides of boxes may be to share a kernel, and to share
/// allocations.
inline constexpr int64_t kBoxSlack = 4, kScratchSlack = 256;

struct Buffer {
  enum class Home : uint8_t {
    Argument,
    Scratch,
    Column,    ///< In the thread's workspace, from one sweep to the next.
    Registers, ///< Never in memory: its readers follow its writer.
  };
  Home home = Home::Scratch;
  mlir::Type type;
  AxisSet axes;
  Order order = {0, 1, 2};
  bool accumulator = false;
  bool returned = false;
  /// The indices that are stored, and the allocation that holds them.
  Box storage;
  int allocation = -1;
};

struct Allocation {
  FieldType type;
  Box box;
};

/// How a task or a kernel uses one buffer.
struct Access {
  OffsetRange reads;
  /// The axes on which reads are at indices of their own.
  AxisSet anywhere;
  bool writes = false;

  void add(const Access &other);
  /// Whether it stays at the point's own index on each of `axes`.
  bool isPointwise(AxisSet axes) const;
};
using Accesses = std::map<BufferId, Access>;

/// One statement, or the computation of one stored value.
struct Task {
  enum Kind : uint8_t {
    Write,      ///< `values[0]` goes to `outputs[0]`.
    Scan,       ///< `values` are as the operands of a Node::Scan.
    Accumulate, ///< `values[0]` is added into `outputs[0]`.
    Total,      ///< The accumulator `input` is rounded to `outputs[0]`.
    Marker,     ///< `op` is a fill, a swap, a loop, or the yield that ends one.
  };
  Task(Kind kind, Time time, mlir::Location loc)
      : kind(kind), time(time), loc(loc) {}

  Kind kind;
  Time time;
  mlir::Location loc;
  mlir::Operation *op = nullptr;
  /// The node that it stores. Statements come after those of their time.
  NodeId node = std::numeric_limits<NodeId>::max();
  AxisSet axes;
  Order order = {0, 1, 2};
  Box box;
  llvm::SmallVector<Ref, 1> values;
  llvm::SmallVector<BufferId, 1> outputs;
  BufferId input = -1;

  Accesses accesses;
  /// Instructions a point: with each node once, and the repeats on top of that.
  int32_t size = 0, repeats = 0;
  int32_t reads = 0, numbers = 0;
};

/// Tasks that run together at a point: in one sweep, or outside any.
struct Segment {
  bool sweep = false;
  std::optional<bool> reverse;
  Range levels;
  std::vector<const Task *> tasks;
};

struct Kernel {
  AxisSet axes;
  Order order = {0, 1, 2};
  int sequential = kNoAxis;
  Box box;
  /// The loop that it runs in, or null.
  mlir::Operation *scope = nullptr;
  std::vector<Segment> segments;
  int32_t size = 0, repeats = 0, reads = 0, numbers = 0;
};

/// A kernel, or program operations that stay: fills, or one other marker.
struct Step {
  std::optional<Kernel> kernel;
  llvm::SmallVector<mlir::Operation *, 1> ops;
  Accesses accesses;
};

struct Schedule {
  Schedule(Facts &facts, Policy policy) : facts(facts), policy(policy) {}

  /// A box of one point.
  Box unitBox() const;
  BufferId addBuffer(mlir::Type type, AxisSet axes, Order order);
  Ref read(BufferId buffer, mlir::Location loc);
  /// Whether one loop over both ranges wastes little, at likely sizes.
  bool areSimilar(Range left, Range right, int64_t slack = kBoxSlack);
  bool areSimilar(const Box &left, const Box &right, AxisSet axes,
                  int64_t slack = kBoxSlack);

  Facts &facts;
  Policy policy;
  Graph graph;
  std::vector<Buffer> buffers;
  /// The order that most of the fields have.
  Order usualOrder = {0, 1, 2};
  /// For each time, the loop that it is in, and for each loop, its start.
  std::vector<mlir::Operation *> scopes = {nullptr};
  llvm::DenseMap<mlir::Operation *, Time> starts;
  std::deque<Task> tasks;
  std::vector<BufferId> results;
  std::vector<Step> steps;
  std::vector<Allocation> allocations;

private:
  int64_t estimate(Sym value);
  llvm::DenseMap<unsigned, int64_t> estimates;
};

/// Makes the graph, and a task for each statement.
mlir::LogicalResult buildGraph(Schedule &schedule);
/// Adds a task for each value that is stored, and puts all tasks in order.
/// Afterwards a task's formula holds no scan, and reads only present values.
void storeValues(Schedule &schedule);
/// Groups the tasks into steps.
void fuseTasks(Schedule &schedule);
/// Gives each stored value its home, and shares allocations.
void assignStorage(Schedule &schedule);
/// Rewrites the function as a plan, with its kernels in `kernels`.
void emitPlan(Schedule &schedule, mlir::SymbolTable &kernels);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_SCHEDULE_H
