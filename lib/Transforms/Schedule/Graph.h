// A program's formulas as one graph, in which shifted copies are one node.

#ifndef HALOCLINE_TRANSFORMS_SCHEDULE_GRAPH_H
#define HALOCLINE_TRANSFORMS_SCHEDULE_GRAPH_H

#include "Transforms/Analysis/Symbolic.h"
#include "llvm/ADT/StringMap.h"

namespace halocline::stencil {

/// Operands have lower numbers than their users.
using NodeId = uint32_t;
/// A place in the program: each statement, and each end of a loop, has one.
using Time = int32_t;
inline constexpr Time kNever = std::numeric_limits<Time>::max();

/// A node's value at an offset from the point, which is 0 on absent axes.
struct Ref {
  NodeId node = 0;
  Offset offset = {};

  using Key = std::tuple<NodeId, int64_t, int64_t, int64_t>;
  Key key() const { return {node, offset[0], offset[1], offset[2]}; }
};

struct Node {
  enum Kind : uint8_t {
    Constant, ///< `attribute`.
    Number,   ///< `value`, which comes from outside the task.
    Integer,  ///< `symbols[0]`.
    Index,    ///< Along `axis`.
    Read,     ///< Of the field `value`, as it is from `born` to `dies`.
    Take,     ///< A Read or a Level, with the indices that `symbols` fixes.
    Table,    ///< The operand within the spans `symbols`, without their axes.
    Lookup,   ///< In a Table, at an index for each of its spans.
    Op,       ///< `name` of the operands, with the predicate `attribute`.
    Carry,    ///< What `value` was at the level before.
    Scan,     ///< The starts, the carries, then their next values.
    Level,    ///< The carry `number` of a Scan.
    Started,  ///< Selects a scan's start before its first level, or its Level.
    Reduce,   ///< The `reduction` of the first operand, in any order.
  };
  Node(Kind kind, mlir::Type type, mlir::Location loc)
      : kind(kind), type(type), loc(loc) {}

  Kind kind;
  mlir::Type type;
  mlir::Location loc;
  llvm::SmallVector<Ref, 2> operands;
  std::optional<mlir::OperationName> name;
  mlir::Attribute attribute;
  mlir::Value value;
  /// For Scan, Started and Reduce, the ends of the axes that they span.
  Ends symbols;
  /// For a reduction, where those axes start; null stands for 0.
  Ends starts;
  /// A Reduce with spans is a scatter. It has an index for each after its first
  /// operand, and these name the point of the result that a point goes to.
  Ends spans;
  int axis = 0;
  int number = 0;
  bool reverse = false;
  /// A Scan whose result is its last level alone: a reduction along its axis.
  bool onlyLast = false;
  Reduction reduction = Reduction::Sum;

  // Graph::add derives the rest from the operands; a leaf brings its own.
  AxisSet axes;
  /// Statements after `born`, up to and with `dies`, can compute the node.
  Time born = 0, dies = kNever;
  /// For Scan and Reduce, whose stored results never die: when an input does.
  Time deadline = kNever;
  /// The operations in the formula if no operand is shared, up to a bound.
  int32_t size = 0;
  /// The work of this node alone at each point, in additions of two f64.
  double cost = 0;
  bool uniform = true; ///< Reads no memory and has no axis.
  bool carries = false;
  bool positional = true; ///< Follows from the indices and numbers alone.

  bool isStored() const { return kind == Scan || kind == Reduce; }
  bool isFormula() const {
    return kind == Op || kind == Started || kind == Lookup;
  }
};

class Graph {
public:
  /// Scratch is 0 in a hole. So with `hasHoles`, a formula with x and y stays
  /// at its own point along them, and only what is masked is read at an offset.
  explicit Graph(bool hasHoles = false) : hasHoles(hasHoles) {}

  const Node &operator[](NodeId id) const { return nodes[id]; }
  const Node &operator[](Ref ref) const { return nodes[ref.node]; }
  NodeId size() const { return nodes.size(); }

  /// Gives the existing node if there is one that differs only by a shift.
  Ref add(Node node);
  Ref shift(Ref ref, Offset by) const;
  /// The nodes that `roots` are computed from, users first.
  std::vector<NodeId> cone(llvm::ArrayRef<Ref> roots) const;

private:
  void derive(Node &node) const;

  bool hasHoles;
  std::deque<Node> nodes;
  llvm::StringMap<NodeId> known;
};

/// The least and the greatest of some offsets.
struct OffsetRange {
  Offset low = {}, high = {};
  bool empty = true;

  void add(const Offset &offset);
  /// Adds each offset of `other`, moved by `by`, on the given axes.
  void add(const OffsetRange &other, const Offset &by, AxisSet axes);
  bool isZero(int axis) const { return low[axis] == 0 && high[axis] == 0; }
  int64_t width(int axis) const { return high[axis] - low[axis]; }
};

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_SCHEDULE_GRAPH_H
