// Decides which values go to scratch, and when they are computed.
//
// Nodes are visited users first, so each knows all the tasks that need it and
// at which offsets. It then joins their formulas, or becomes a task itself.

#include "Transforms/Cost/CostModel.h"
#include "Transforms/Schedule/Shares.h"
#include "Transforms/Schedule/Stages.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

#include <numeric>
#include <set>

using namespace mlir;

namespace halocline::stencil {

namespace {

/// Scratch needs no guards, and shares its strides.
constexpr int64_t kScratchParameters = 4;

// These bound the size of kernels, and so the time to compile them.
/// A formula that one task needs at more offsets is stored, which keeps chains
/// of shifted values from growing exponentially.
constexpr size_t kMostOffsets = 16;
/// A formula is not cut to set apart fewer operations than this.
constexpr int32_t kLeastPiece = 24;

struct Use {
  size_t task;
  /// The indices that a `take` or a `lookup` may put in the place of the
  /// point's.
  Box fixed;
  SmallVector<Offset, 2> offsets;
};
using Uses = SmallVector<Use, 1>;

/// A task's formula while it is being cut out of the graph.
struct Cut {
  /// Users first. An entry with a value is read from scratch, or is skipped.
  std::vector<std::pair<NodeId, std::optional<Ref>>> nodes;
  /// The Started nodes that are never read before the first level.
  DenseSet<NodeId> begun;
  /// Its operations, the values that wait to be combined, and its parameters.
  int64_t size = 0, pending = 0, parameters = 0;
  /// The work of those operations, and the numbers that they load.
  double arithmetic = 0, loads = 0;
  /// Among the tasks of one time, those of a lower level run first. A task is
  /// below its users only if they cannot share its loop.
  int32_t level = 0;
  /// The most scans that follow one another from this task on, itself included.
  int scansAhead = 0;
};

class Storer {
public:
  Storer(Drafts &drafts, bool fuse)
      : drafts(drafts), graph(drafts.graph), model(drafts.function), fuse(fuse),
        shares(computeShares(drafts)), tasks(drafts.tasks), uses(graph.size()) {
  }
  void run();

private:
  void addUse(Ref ref, size_t task, const Box &fixed, ArrayRef<Offset> offsets);
  void visit(NodeId id);
  double countPasses(const Node &node, const Draft &task);
  bool paysToStore(NodeId id, const Uses &all);
  bool isCrowded(const Node &node, const Cut &cut) const;
  bool mustCut(NodeId id, const Use &use) const;
  AxisSet sharedAxesOf(const Node &node) const;
  bool passesHalo(const Node &node, const Use &use) const;
  size_t addTask(Draft::Kind kind, NodeId id, const Uses &users, Offset anchor);
  void store(NodeId id, const Uses &users);
  void storeScanOrTotal(NodeId id, const Uses &users);
  void inlineInto(NodeId id, const Use &use);
  void rewrite(size_t task);

  Drafts &drafts;
  Graph &graph;
  CostModel model;
  bool fuse;
  std::vector<Share> shares;
  /// By node, whether nothing in its formula is at an offset.
  BitVector isPointwise;
  /// For each time, how many fills, swaps and ends of loops come before it.
  std::vector<int32_t> barriers;
  std::deque<Draft> &tasks;
  std::vector<Uses> uses;
  std::deque<Cut> cuts;
  DenseMap<NodeId, size_t> scans;
};

} // namespace

static OffsetRange rangeOf(const Use &use) {
  OffsetRange range;
  for (const Offset &offset : use.offsets)
    range.add(offset);
  return range;
}

/// The offset of all of `uses`, if they have just one.
static std::optional<Offset> commonOffset(const Uses &uses) {
  Offset first = uses.front().offsets.front();
  for (const Use &use : uses)
    if (use.offsets.size() > 1 || use.offsets[0] != first || use.fixed != Box())
      return std::nullopt;
  return first;
}

void Storer::addUse(Ref ref, size_t task, const Box &fixed,
                    ArrayRef<Offset> offsets) {
  Uses &all = uses[ref.node];
  auto found = llvm::find_if(llvm::reverse(all), [&](const Use &use) {
    return use.task == task && use.fixed == fixed;
  });
  bool added = found == all.rend();
  Use &use = added ? all.emplace_back(Use{task, fixed, {}}) : *found;
  cuts[task].pending += added && graph[ref].isFormula() && !graph[ref].uniform;
  // A load counts from its first use, since it is visited long after that.
  cuts[task].loads +=
      added && llvm::is_contained({Node::Read, Node::Take}, graph[ref].kind);
  for (const Offset &offset : offsets)
    use.offsets.push_back(graph.shift(ref, offset).offset);
  llvm::sort(use.offsets);
  use.offsets.erase(llvm::unique(use.offsets), use.offsets.end());
}

/// How often `task` runs for each time that a stored `node` would be computed.
double Storer::countPasses(const Node &node, const Draft &task) {
  double passes = 1;
  for (Operation *loop = drafts.scopes[task.time];
       loop && node.born < drafts.starts.lookup(loop);
       loop = loop->getParentOfType<scf::ForOp>()) {
    std::optional<int64_t> count =
        drafts.integers.read(cast<scf::ForOp>(loop).getUpperBound())
            .asConstant();
    passes *= count ? static_cast<double>(*count) : CostModel::kPasses;
  }
  return passes;
}

/// Compares the time of all the users with the formula in them, and with a read
/// in its place. Tasks that will probably be fused compute a formula once.
bool Storer::paysToStore(NodeId id, const Uses &all) {
  const Node &node = graph[id];
  const Share &share = shares[id];
  if (node.axes.none())
    return false;
  const Draft &first = tasks[all.front().task];
  if (all.size() == 1 && first.kind != Draft::Scan && first.axes == node.axes &&
      !drafts.scopes[first.time])
    return false;
  // A copy that all read at their own point costs nothing if they are fused
  // after all, so it is judged by what happens if they are not.
  bool pointwise = commonOffset(all) && llvm::all_of(all, [&](const Use &use) {
                     const Draft &task = tasks[use.task];
                     return task.axes == node.axes &&
                            drafts.integers.areSimilar(first.box, task.box,
                                                       node.axes, kBoxSlack);
                   });
  double points = CostModel::points(node.axes), size = bytesOf(node.type);
  Work producer;
  producer.arithmetic = share.arithmetic;
  producer.accesses = 1;
  producer.bytes = share.bytes / points + 2 * size;
  double stored = points * model.time(producer), inlined = 0;
  double launches = 0;
  std::set<std::tuple<int32_t, int32_t, unsigned long, int, size_t>> kernels;
  for (const Use &use : all) {
    const Draft &task = tasks[use.task];
    // A scan parts the tasks that feed it from those that read it.
    int side = task.kind == Draft::Scan ? -1 : cuts[use.task].scansAhead;
    if (!kernels
             .emplace(barriers[task.time], cuts[use.task].level,
                      task.axes.to_ulong(), side,
                      pointwise || (task.kind == Draft::Write &&
                                    task.values.size() > 1)
                          ? use.task
                          : 0)
             .second)
      continue;
    double own = CostModel::points(task.axes | node.axes);
    auto offsets = static_cast<double>(use.offsets.size());
    bool sweeps = task.kind == Draft::Scan;
    bool staged = !sweeps && (task.axes & kSpace) == (node.axes & kSpace);
    double fetches = CostModel::fetches(node.axes, task.axes);
    Order order = among(task.order, task.axes | node.axes);
    double varying = node.axes[order.front()] ? 1 : model.getPrices().alongRow;

    Work formula, read;
    formula.sweeps = read.sweeps = sweeps;
    formula.arithmetic =
        varying * (staged ? share.arithmetic : share.unstaged * offsets);
    formula.bytes = fetches * share.bytes / own;
    // A stage that is read across planes has to keep them.
    if (int64_t depth = staged && inSpace(order).size() == 3
                            ? rangeOf(use).width(inSpace(order).back())
                            : 0) {
      Work ring = formula;
      ring.stages = 1;
      ring.planes = static_cast<double>(depth + 1);
      formula.arithmetic *= offsets;
      if (model.time(ring) < model.time(formula))
        formula = ring;
    }
    read.accesses = varying * (staged ? 1 : offsets);
    read.bytes = fetches * size * points / own;
    double passes = countPasses(node, task);
    inlined += passes * own * model.time(formula);
    stored += passes * own * model.time(read);
    if (task.axes != node.axes)
      launches = std::max(launches, own);
  }
  Work launch;
  launch.launches = launches;
  return stored + model.time(launch) < inlined;
}

/// Whether a task is faster if it loads `node` than if one more value waits in
/// its registers. A GPU's thread also makes all its loads before it uses any.
bool Storer::isCrowded(const Node &node, const Cut &cut) const {
  double each = model.registersFor(node.type);
  Work loading;
  loading.arithmetic = cut.arithmetic;
  loading.live = each * (static_cast<double>(cut.pending) +
                         (model.stagesInRegisters() ? cut.loads : 0));
  Work waiting = loading;
  waiting.live += each;
  Work copy;
  copy.accesses = 2;
  copy.bytes = 2 * bytesOf(node.type);
  return model.spills(waiting) ||
         model.time(loading) + model.time(copy) < model.time(waiting);
}

bool Storer::mustCut(NodeId id, const Use &use) const {
  const Node &node = graph[id];
  const Cut &cut = cuts[use.task];
  if (cut.parameters > kMostParameters)
    return true;
  if (node.uniform)
    return false;
  // A formula without offsets ends its chain, and a ring can hold it.
  bool fitsRing = fuse && isPointwise[id] && !model.stagesInRegisters() &&
                  tasks[use.task].kind != Draft::Scan &&
                  mayStageOver(rangeOf(use), model);
  // A long formula is cut where it is narrow, or at twice the size anywhere.
  return (use.offsets.size() > (fuse ? kMostOffsets : 1) && !fitsRing) ||
         isCrowded(node, cut) ||
         (node.size >= kLeastPiece &&
          cut.size > kMostOperations * (cut.pending <= 2 ? 1 : 2));
}

/// The axes along which ranks share out the field that `node` reads, if it is a
/// read of an argument.
AxisSet Storer::sharedAxesOf(const Node &node) const {
  if (node.kind != Node::Read || !isa<BlockArgument>(node.value) ||
      drafts.function.getArgAttr(numberOf(node.value), kWholeAttr))
    return {};
  return splitAxes(drafts.function) & node.axes;
}

/// A rank keeps other ranks' cells in a field's halo. What reads further needs
/// a copy in scratch, which has room for any offset.
bool Storer::passesHalo(const Node &node, const Use &use) const {
  AxisSet shared = sharedAxesOf(node);
  if (shared.none())
    return false;
  OffsetRange offsets = rangeOf(use);
  bool passes = false;
  for (const Dimension &each : typeOfField(node.value).getDimensions()) {
    if (shared[each.axis] && use.fixed[each.axis].low)
      return false;
    passes |= shared[each.axis] && (-offsets.low[each.axis] > each.halo[0] ||
                                    offsets.high[each.axis] > each.halo[1]);
  }
  return passes;
}

size_t Storer::addTask(Draft::Kind kind, NodeId id, const Uses &users,
                       Offset anchor) {
  const Node &node = graph[id];
  Time time = kNever;
  for (const Use &use : users)
    time = std::min(time, tasks[use.task].time);
  if (Time last = std::min(node.dies, node.deadline);
      last > node.born && (!node.isStored() || shares[id].isWorthKeeping))
    time = std::min(time, last);
  // What no pass changes is computed before the loop.
  while (Operation *loop = drafts.scopes[time]) {
    if (node.born >= drafts.starts.lookup(loop))
      break;
    time = drafts.starts.lookup(loop);
  }

  Draft task(kind, time, node.loc);
  task.node = id;
  task.axes = node.axes;
  const Draft &first = tasks[users.front().task];
  task.order =
      (node.axes & ~first.axes).any() ? drafts.usualOrder : first.order;
  task.box = drafts.integers.unitBox();
  for (int axis : kAxes) {
    if (!node.axes[axis])
      continue;
    SmallVector<Sym> lows, highs;
    for (const Use &use : users) {
      OffsetRange offsets = rangeOf(use);
      Range range =
          use.fixed[axis].low ? use.fixed[axis] : tasks[use.task].box[axis];
      range = outside(range.widen(offsets.low[axis] - anchor[axis],
                                  offsets.high[axis] - anchor[axis]),
                      drafts.scopes[time]);
      lows.push_back(range.low);
      highs.push_back(range.high);
    }
    task.box[axis] = {minimum(lows), maximum(highs)};
  }
  tasks.push_back(task);
  int scansAhead = 0;
  for (const Use &use : users)
    scansAhead = std::max(scansAhead, cuts[use.task].scansAhead);
  Cut &cut = cuts.emplace_back();
  cut.scansAhead = scansAhead + (kind == Draft::Scan);
  bool pointwise = commonOffset(users) == anchor;
  for (const Use &use : users)
    if (const Draft &user = tasks[use.task]; user.time == time)
      cut.level =
          std::min(cut.level, cuts[use.task].level -
                                  (!pointwise || user.axes != node.axes));
  return tasks.size() - 1;
}

void Storer::store(NodeId id, const Uses &users) {
  // The copy is shifted so that its users can read it at their own point.
  Offset anchor = commonOffset(users).value_or(Offset{});
  if (sharedAxesOf(graph[id]).any() || id == drafts.held)
    anchor = {};
  size_t index = addTask(Draft::Write, id, users, anchor);
  Draft &task = tasks[index];
  task.values = {{id, anchor}};
  task.outputs = {
      drafts.addBuffer(graph[id].type, among(task.order, task.axes))};
  Ref copy = graph.shift(drafts.read(task.outputs[0], task.loc),
                         {-anchor[0], -anchor[1], -anchor[2]});
  for (const Use &use : users) {
    cuts[use.task].nodes.emplace_back(id, copy);
    ++cuts[use.task].loads;
    cuts[use.task].parameters += kScratchParameters;
  }
  inlineInto(id, {index, {}, {anchor}});
}

void Storer::storeScanOrTotal(NodeId id, const Uses &users) {
  const Node &node = graph[id];
  bool scan = node.kind == Node::Scan;
  size_t index = addTask(scan ? Draft::Scan : Draft::Accumulate, id, users, {});
  Draft &task = tasks[index];
  task.values.assign(node.operands.begin(), node.operands.end());
  for (int axis : kAxes)
    if (Sym start = node.starts[axis]; node.symbols[axis])
      task.box[axis] = {start ? start : drafts.integers.constant(0),
                        node.symbols[axis]};
  Ref replacement;
  if (scan) {
    AxisSet axes = AxisSet(task.axes).set(node.axis, !node.onlyLast);
    for (Ref start :
         ArrayRef(node.operands).take_front(node.operands.size() / 3))
      task.outputs.push_back(
          drafts.addBuffer(graph[start].type, among(task.order, axes)));
    scans[id] = index;
  } else {
    task.axes.reset();
    for (Ref operand : node.operands)
      task.axes |= graph[operand].axes;
    task.order = drafts.usualOrder;
    task.outputs = {drafts.addBuffer(node.type, among(task.order, node.axes))};
    replacement = drafts.read(task.outputs[0], node.loc);
  }
  for (const Use &use : users) {
    cuts[use.task].nodes.emplace_back(id, replacement);
    cuts[use.task].parameters += kScratchParameters;
  }
  for (Ref operand : node.operands)
    addUse(operand, index, {}, Offset{});
}

void Storer::inlineInto(NodeId id, const Use &use) {
  const Node &node = graph[id];
  Draft &task = tasks[use.task];
  Cut &cut = cuts[use.task];
  cut.nodes.emplace_back(id, std::nullopt);
  cut.size += !node.uniform;
  cut.arithmetic += node.cost;
  // Its read stands for a take from here on.
  cut.loads -= node.kind == Node::Take;
  if (node.kind == Node::Read)
    cut.parameters += kFieldParameters;
  if (llvm::is_contained({Node::Number, Node::Integer, Node::Take},
                         node.kind)) {
    ++cut.parameters;
  }

  ArrayRef<Ref> operands = node.operands;
  Box fixed = use.fixed;
  Sym zero = drafts.integers.constant(0);
  if (node.kind == Node::Take || node.kind == Node::Table) {
    for (int axis : kAxes)
      if (Sym symbol = node.symbols[axis])
        fixed[axis] = node.kind == Node::Take ? Range{symbol, symbol + 1}
                                              : Range{zero, symbol};
  } else if (node.kind == Node::Level && node.onlyLast) {
    fixed[node.axis] = {zero, zero + 1};
  } else if (node.kind == Node::Started && node.axes[node.axis]) {
    OffsetRange offsets = rangeOf(use);
    Range levels = task.box[node.axis].widen(offsets.low[node.axis],
                                             offsets.high[node.axis]);
    if (node.reverse ? provesAtMost(levels.high, node.symbols[node.axis])
                     : provesAtLeast(levels.low, 0)) {
      cut.begun.insert(id);
      operands = operands.take_back();
    }
  }
  for (Ref operand : operands)
    addUse(operand, use.task, fixed, use.offsets);
}

void Storer::visit(NodeId id) {
  Uses all = std::move(uses[id]);
  const Node &node = graph[id];
  if (all.empty())
    return;
  if (node.isStored())
    return storeScanOrTotal(id, all);

  bool free = node.isFormula() && !node.carries;
  bool pays = free && (drafts.alwaysStored.contains(id) ||
                       (fuse && paysToStore(id, all)));
  // A value that outlives an input is stored just before that changes, unless
  // some of its operands take less room.
  bool keepable = shares[id].isWorthKeeping;
  Uses stored, inlined;
  for (Use &use : all) {
    const Draft &task = tasks[use.task];
    bool whole =
        task.kind == Draft::Write &&
        llvm::any_of(task.values, [&](Ref value) { return value.node == id; });
    bool apart = pays || (free && !whole && mustCut(id, use)) ||
                 (keepable && task.time > node.dies) || passesHalo(node, use);
    cuts[use.task].pending -= node.isFormula() && !node.uniform;
    (apart ? stored : inlined).push_back(std::move(use));
  }
  if (!stored.empty())
    store(id, stored);
  for (const Use &use : inlined)
    inlineInto(id, use);
}

void Storer::rewrite(size_t index) {
  DenseMap<NodeId, Ref> made;
  auto remade = [&](Ref ref) {
    return graph.shift(made[ref.node], ref.offset);
  };
  Cut cut = std::move(cuts[index]);
  for (auto [id, replacement] : llvm::reverse(cut.nodes)) {
    const Node &old = graph[id];
    Ref result = {id, {}};
    if (replacement) {
      result = *replacement;
    } else if (old.kind == Node::Level) {
      result = drafts.read(
          tasks[scans[old.operands[0].node]].outputs[old.number], old.loc);
    } else if (cut.begun.contains(id)) {
      result = remade(old.operands.back());
    } else if (!old.operands.empty()) {
      Node node(old.kind, old.type, old.loc);
      node.name = old.name;
      node.attribute = old.attribute;
      if (old.kind == Node::Take || old.kind == Node::Table)
        node.symbols = old.symbols;
      for (Ref operand : old.operands)
        node.operands.push_back(remade(operand));
      result = graph.add(node);
    }
    made[id] = result;
  }
  for (Ref &value : tasks[index].values)
    value = remade(value);
}

void Storer::run() {
  for (NodeId id = 0; id < graph.size(); ++id)
    isPointwise.push_back(
        graph[id].isStored() || llvm::all_of(graph[id].operands, [&](Ref ref) {
          return isPointwise[ref.node] && ref.offset == Offset{};
        }));
  cuts.resize(tasks.size());
  barriers.resize(drafts.scopes.size() + 1);
  for (const Draft &task : tasks)
    barriers[task.time + 1] += task.kind == Draft::Marker;
  std::partial_sum(barriers.begin(), barriers.end(), barriers.begin());
  for (auto [index, task] : llvm::enumerate(tasks))
    for (Ref value : task.values)
      addUse(value, index, {}, Offset{});
  for (auto id = static_cast<NodeId>(uses.size()); id-- > 0;)
    visit(id);

  std::vector<std::tuple<Time, int32_t, NodeId, size_t>> sequence;
  for (auto [index, task] : llvm::enumerate(tasks)) {
    sequence.emplace_back(task.time, cuts[index].level, task.node, index);
    rewrite(index);
  }
  llvm::sort(sequence);
  std::deque<Draft> unordered = std::exchange(tasks, {});
  for (auto [time, level, node, index] : sequence)
    tasks.push_back(std::move(unordered[index]));
}

void storeValues(Drafts &drafts, bool fuse) { Storer(drafts, fuse).run(); }

} // namespace halocline::stencil
