// A program as `stencil-reverse` sees it: one graph of formulas, and statements
// that each give a field new contents.
//
// Contents never change, and belong to no field. So an adjoint can refer to any
// value of the program, a swap leaves no trace, and storage is chosen last.

#ifndef HALOCLINE_TRANSFORMS_DERIVE_PROGRAM_H
#define HALOCLINE_TRANSFORMS_DERIVE_PROGRAM_H

#include "Transforms/Analysis/Integers.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringMap.h"

#include <memory>

namespace halocline::stencil::reverse {

/// Operands have lower numbers than their users.
using Id = uint32_t;
inline constexpr Id kNoId = std::numeric_limits<Id>::max() - 2;

/// What it costs to store a number and to read it back, in additions. Gradients
/// would change their bits with the target if this did.
inline constexpr int64_t kStoring = 36;

/// A node's value at an offset from the point, which is 0 on absent axes.
struct Ref {
  Id id = kNoId;
  Offset offset = {};

  using Key = std::tuple<Id, int64_t, int64_t, int64_t>;
  Key key() const { return {id, offset[0], offset[1], offset[2]}; }
  bool operator==(const Ref &other) const { return key() == other.key(); }
  explicit operator bool() const { return id != kNoId; }
};

/// Here a Box has null ranges along the axes that it lacks.
struct Node {
  enum Kind : uint8_t {
    Constant, ///< `attribute`.
    Number,   ///< The argument `value`.
    Integer,  ///< `integer`.
    Index,    ///< Along `axis`.
    Contents, ///< Of some field of the family `number`, halos included.
    Op,       ///< `name` of the operands, with the predicate `attribute`.
    Alias,    ///< The first operand, with the derivative of a second or none.
    Carry,    ///< What a scan's level before has left.
    Scan,     ///< Over `box`: the starts, the carries, their next values.
    Level,    ///< The carry `number` of a Scan, which it follows.
    Reduce,   ///< The `reduction` of the operand over `box`.
    Position, ///< Where along `axis` that reduction finds its extreme.
    Take,     ///< The operand at the index `integer` along `axis`.
    Lookup,   ///< In the first operand, at an index for each of `spans`.
    Scatter,  ///< Adds the first operand, over `box`, at such indices.
  };
  Node(Kind kind, mlir::Type type) : kind(kind), type(type) {}

  Kind kind;
  mlir::Type type;
  llvm::SmallVector<Ref, 2> operands;
  std::optional<mlir::OperationName> name;
  mlir::Attribute attribute;
  mlir::Value value;
  Sym integer;
  Box box;
  Ends spans;
  int axis = 0;
  int number = 0;
  /// Whether a Scan runs downwards, and whether a Reduce goes level by level.
  bool isReversed = false, isInOrder = false;
  Reduction reduction = Reduction::Sum;

  // Program::add derives the rest; a leaf brings its own.
  mlir::LocationAttr loc;
  AxisSet axes;
  /// The innermost loop whose passes change it, or null.
  mlir::Operation *scope = nullptr;
  bool carries = false;

  template <typename... Ops>
  bool is() const {
    return name && ((name->getTypeID() == mlir::TypeID::get<Ops>()) || ...);
  }
  /// The operands that its value is computed from.
  llvm::ArrayRef<Ref> inputs() const {
    return llvm::ArrayRef(operands).take_front(kind == Alias ? 1
                                                             : operands.size());
  }
};

/// Fields that are alike, so that any of them can hold the others' contents.
struct Family {
  FieldType type;
  std::string name;
  /// The argument whose sizes they have; null for scratch.
  mlir::Value model;
  Box storage;
  /// Whether there is only one field: `model` itself, or scratch.
  bool isSingle = false;
  /// Whether that scratch is written once, and read within the same pass.
  bool isBuffer = false;
  bool holdsCotangents = false;
  /// Whether fills take it as data, and so may read its stale halos.
  bool isData = false;

  Box interior() const;
};

/// One field's contents before a loop, at both ends of a pass, and afterwards.
struct Carried {
  Id entry, head, tail, exit;
};

struct Statement;
struct Block {
  std::vector<Statement> statements;
  /// The first node that is not contents which the block starts with.
  Id start = 0;
};

struct Statement {
  enum Kind : uint8_t {
    Store,  ///< `after` is `before` with `operands[0]` in `box`.
    Fill,   ///< `after` is `before`, filled with the data in `operands`.
    Unfill, ///< The adjoint of its `passes`.
    Break,  ///< On `operands[0]`; `contents` has an entry for each Carried.
    Watch,  ///< `op`: an `inspect` of `before`, a `warn_if` or a fatal break.
    Loop,   ///< `op`, with `count` passes.
    Rewind, ///< Runs `body` for each pass of `forward`, from the last.
  };
  Statement(Kind kind, mlir::Location loc) : kind(kind), loc(loc) {}

  Kind kind;
  mlir::Location loc;
  mlir::Operation *op = nullptr;
  Id before = kNoId, after = kNoId;
  llvm::SmallVector<Ref, 1> operands;
  Box box;
  /// Whether nothing that a Store leaves of `before` can be read.
  bool replaces = false;
  /// Whether the rest of the pass reads `after` in the place of the formula.
  bool standsIn = false;
  llvm::SmallVector<Id, 0> contents;
  FillPasses passes = FillPasses::None;
  Sym count;
  std::vector<Carried> carried;
  std::shared_ptr<Block> body;
  const Statement *forward = nullptr;
  /// The nodes that a Rewind takes from its tape, each with the contents that
  /// hold it, and the body of `forward` with the stores of those. Without them,
  /// it computes all that it reads from the state.
  llvm::MapVector<Id, Id> taped;
  std::shared_ptr<Block> tapingBody;
  /// The first node that was made after it.
  Id end = 0;

  bool hasBreak() const;
};

class Program {
public:
  /// Reads a function whose domains are inferred.
  explicit Program(mlir::func::FuncOp function);

  const Node &operator[](Id id) const { return nodes[id]; }
  const Node &operator[](Ref ref) const { return nodes[ref.id]; }
  Id size() const { return nodes.size(); }
  const Family &familyOf(Id contents) const {
    return families[nodes[contents].number];
  }

  /// Gives the existing node if there is one that differs only by a shift.
  Ref add(Node node);
  Ref shift(Ref ref, const Offset &by) const;
  Id addContents(int family, mlir::Operation *scope);
  /// The node of an operation of `arith` or `math`.
  Ref addArithmetic(mlir::Operation *op, llvm::ArrayRef<Ref> operands);
  Ref constant(mlir::TypedAttr value);
  Ref integer(Sym value);
  Ref index(int axis);
  Ref carry(mlir::Type type, AxisSet axes);
  /// Adds `scan` and its Levels, and gives the first of those.
  Id addScan(Node scan);
  Ref take(Ref ref, int axis, Sym at);

  template <typename OpTy>
  Ref apply(llvm::ArrayRef<Ref> operands) {
    Node node(Node::Op, nodes[operands.back().id].type);
    node.name =
        mlir::OperationName(OpTy::getOperationName(), function.getContext());
    node.operands.assign(operands);
    return add(std::move(node));
  }
  Ref compare(mlir::arith::CmpIPredicate predicate, Ref left, Ref right);
  Ref compare(mlir::arith::CmpFPredicate predicate, Ref left, Ref right);

  mlir::func::FuncOp function;
  Integers integers;
  /// The line of the nodes that are added.
  mlir::Location loc;
  std::deque<Family> families;
  Block body;
  /// By argument: its number or first contents, and a field's last contents.
  std::vector<Id> firsts, lasts;
  llvm::SmallVector<Ref> results;
  /// The points at which a pass computes each of its operations.
  llvm::DenseMap<Id, Box> domains;
  /// What contents and carries get their numbers from.
  llvm::DenseMap<Id, llvm::SmallVector<Id, 2>> sources;

private:
  void derive(Node &node) const;

  std::deque<Node> nodes;
  llvm::StringMap<Id> known;
};

AxisSet axesOf(const Box &box);
/// Whether `outer` is proved to hold `inner`, along the axes that it has.
bool covers(const Box &outer, const Box &inner);

} // namespace halocline::stencil::reverse

#endif // HALOCLINE_TRANSFORMS_DERIVE_PROGRAM_H
