// A compiled module as plain data: signatures, plans and code.

#ifndef HALOCLINE_MODULE_MODULE_H
#define HALOCLINE_MODULE_MODULE_H

#include <array>
#include <cstdint>
#include <limits>
#include <string>
#include <variant>
#include <vector>

namespace halocline {

/// Axes are numbered x = 0, y = 1, z = 2. Along each, index 0 is a field's
/// first interior point, and its low halo has negative indices.
inline constexpr int kNumAxes = 3;
/// The batch n is axis 3, and needs version 4. Its indices are called members.
/// It may be a dimension of a field or of scratch, at any place in their order,
/// and has no halo, location or rule. No box has it, and no rank splits it.
inline constexpr int kBatchAxis = kNumAxes;
inline constexpr int kMostDimensions = kNumAxes + 1;
/// An extent or stride that is known only at run time.
inline constexpr int64_t kDynamic = std::numeric_limits<int64_t>::min();
/// Further from 0 than any index of any buffer.
inline constexpr int64_t kBeyondAll = int64_t{1} << 58;
/// An absent axis, group or index.
inline constexpr int32_t kNone = -1;

/// Those after Bool are the types of fields alone, and need version 4.
enum class ElementType : uint8_t { F32, F64, I32, I64, Bool, I8, I16, U8 };
enum class RuleKind : uint8_t { None, Periodic, Value, Gradient, FoldU, FoldF };

inline int64_t sizeOf(ElementType type) {
  if (type >= ElementType::Bool)
    return type == ElementType::I16 ? 2 : 1;
  return type == ElementType::F32 || type == ElementType::I32 ? 4 : 8;
}

//===----------------------------------------------------------------------===//
// Signatures
//===----------------------------------------------------------------------===//

/// One dimension of the array behind a field.
struct ArrayDimension {
  int32_t axis = 0;
  /// Interior points, halos excluded.
  int64_t extent = kDynamic;
  /// In elements. A static stride does not bind where the padded extent is
  /// below 2.
  int64_t stride = kDynamic;
  int64_t haloLow = 0;
  int64_t haloHigh = 0;
  /// 'c' centre, 'f' face or '-' not located.
  char location = '-';
  RuleKind ruleLow = RuleKind::None;
  RuleKind ruleHigh = RuleKind::None;
};

/// One argument of an entry: a field or a number.
struct Parameter {
  std::string name;
  ElementType type = ElementType::F64;
  bool isField = false;
  std::vector<ArrayDimension> dimensions;
  /// Fields of one group have equal strides, and kernels may use any one's.
  int32_t layoutGroup = kNone;
  /// An earlier parameter that must be this very view. The plan uses that one.
  int32_t sameAs = kNone;
  bool written = false;
  /// Every rank holds all of it, even along the split axes.
  bool whole = false;
};

//===----------------------------------------------------------------------===//
// Plans
//===----------------------------------------------------------------------===//

/// An index into Entry::exprs.
using ExprId = int32_t;
/// An index into Entry::parameters or, counting on from there, Entry::scratch.
using BufferId = int32_t;

/// One node of the plan's arithmetic. Operands precede their users, truth
/// values are 0 and 1, and an integer's overflow is an argument error. A float
/// is held as its bits, and only a kernel's parameter may depend on one.
struct Expr {
  enum class Op : uint8_t {
    Constant, ///< `value`.
    Argument, ///< The number parameter `a`.
    Extent,   ///< The interior points of the field parameter `a` on axis `b`.
    ShareLow, ///< The first index that this rank owns on axis `a`.
    ShareEnd, ///< One past its last. The outer ranks reach to kBeyondAll.
    Counter,  ///< The counter of the enclosing loop at depth `a`, outermost 0.
    Add,
    Sub,
    Mul,
    FloorDiv,
    Min,
    Max,
    Less,
    LessEqual,
    Equal,
    And,
    Or,
    Select, ///< `a ? b : c`.
    /// These give a float whose ElementType is `value`, and need version 3.
    FloatAdd,
    FloatSub,
    FloatMul,
    FloatDiv,
    FloatSqrt,
    FloatResize, ///< `a`, which is a float of the other width.
    ToFloat,     ///< The integer `a`.
    /// The runtime's choice for Entry::trades[a], which is the same on all
    /// ranks. It needs version 5.
    Depth,
  };
  bool givesFloat() const { return op >= Op::FloatAdd && op <= Op::ToFloat; }
  /// How many of `a`, `b` and `c` are other nodes.
  int arity() const {
    if (op < Op::Add || op == Op::Depth)
      return 0;
    return op == Op::Select ? 3 : op < Op::FloatSqrt ? 2 : 1;
  }
  std::array<int32_t, 3> operands() const { return {a, b, c}; }

  Op op = Op::Constant;
  int32_t a = 0;
  int32_t b = 0;
  int32_t c = 0;
  int64_t value = 0;
};

/// The indices `low <= i < high`; empty where `high <= low`.
struct ExprRange {
  ExprId low = 0;
  ExprId high = 0;
};

/// What a loop on ranks gains and pays if it exchanges a wide halo once for a
/// round of several passes. The runtime chooses the *depth*: the passes of a
/// round, or 0 for the loop as it was written. The expressions precede that of
/// the depth, and depend on no counter.
struct Trade {
  ExprId passes = 0;
  /// These four are for one point of the split axes. A pass moves so many bytes
  /// through memory, and so do the copies into its own storage and back.
  ExprId passBytes = 0;
  ExprId copiedBytes = 0;
  /// A wide halo holds these for each round, and these for the first alone.
  ExprId renewedBytes = 0;
  ExprId keptBytes = 0;
  /// Of one pass as it was written.
  int64_t exchanges = 0;
  /// By axis, for both sides together: the layers of halo that a round of one
  /// pass needs, and those that each further pass adds.
  std::array<int64_t, kNumAxes> layers = {};
  std::array<int64_t, kNumAxes> growth = {};

  std::array<ExprId, 5> exprs() const {
    return {passes, passBytes, copiedBytes, renewedBytes, keptBytes};
  }
};

/// Storage that the runtime owns. Its ranges depend on no loop counter. Its
/// first axis has stride 1, and the other strides follow from the ranges and
/// the element type alone, so that equal scratch shares address arithmetic.
struct Scratch {
  ElementType type = ElementType::F64;
  /// Fastest first; empty for one number.
  std::vector<int32_t> axes;
  std::vector<ExprRange> ranges;
  /// Every rank holds all of its ranges, even along the split axes.
  bool whole = false;

  // The members below came with version 4.
  /// Makes it a local field, whose model is this field parameter. Along each of
  /// its axes it has the model's indices, halos and rules, and ignores
  /// `ranges`.
  int32_t model = kNone;
  /// It has the model's type, axes and strides too.
  bool hasModelStrides = false;
};

/// What a launch hands to its kernel.
struct Operand {
  enum class Kind : uint8_t {
    Buffer,   ///< `index` is a BufferId.
    Computed, ///< `index` is an ExprId.
    Number,   ///< `index` is a number parameter, passed as its own type.
    Exchange, ///< `index` is ExchangeStart::kMessages or kPieces.
  };
  Kind kind = Kind::Buffer;
  int32_t index = 0;
  bool reads = false;
  /// A kernel writes only inside the box that it is given.
  bool writes = false;
  /// On a box [low, high), reads stay in [low + reachLow, high + reachHigh).
  std::array<int64_t, kNumAxes> reachLow = {};
  std::array<int64_t, kNumAxes> reachHigh = {};
  /// Axes on which neither of the above holds: any index may be touched.
  std::array<bool, kNumAxes> anywhere = {};
};

struct Step;

/// Runs a kernel on a box, unless the box is empty. An axis that the kernel
/// lacks has the range [0, 1).
struct Launch {
  int32_t kernel = 0;
  std::array<ExprRange, kNumAxes> box = {};
  std::vector<Operand> operands;

  // The members below came with version 4.
  /// The kernel runs on the box for each of these members of the batch, in any
  /// order or at once. Without expressions, the range is [0, 1).
  ExprRange members = {kNone, kNone};
  /// In every operand that has the batch, the kernel touches its own member
  /// alone. One member may then go through several launches ahead of the next.
  bool keepsToMember = false;

  bool hasMembers() const { return members.low != kNone; }
};

/// Runs `body` with its counter at 0, 1, ... `count - 1`.
struct Loop {
  ExprId count = 0;
  std::vector<Step> body;
};

/// Exchanges the storage behind two parameters or local fields or, from version
/// 5, two windows. Before a call ends, the runtime moves the contents back into
/// the caller's own arrays.
struct Swap {
  BufferId first = 0;
  BufferId second = 0;
};

/// Sets every byte of a scratch buffer to zero.
struct Clear {
  BufferId buffer = 0;
};

/// Refuses the call unless `condition` holds. Every check that a call would
/// reach is evaluated before its first store.
struct Require {
  ExprId condition = 0;
  /// The message is text[0], values[0], text[1], ... and text[0] starts with
  /// the user's "file:line:column: ".
  std::vector<std::string> text;
  std::vector<ExprId> values;
};

/// One row of the table that the kernels of an exchange follow: a box of a
/// field, which lies in the message buffer without gaps and with x fastest.
/// Each member of a batch has rows of its own, so those kernels ignore n.
struct MessagePiece {
  /// The field, among the launch's operands.
  int64_t operand = 0;
  /// Not 0 if packing multiplies by the sign of the field's fold.
  int64_t isFolded = 0;
  /// In bytes.
  int64_t messageOffset = 0;
  /// In elements, from the field's index (0, 0, 0).
  int64_t fieldOffset = 0;
  std::array<int64_t, kNumAxes> strides = {};
  std::array<int64_t, kNumAxes> counts = {};
};

/// By axis: the layers of copies, below and above a share, that are wanted.
struct Margin {
  std::array<int64_t, kNumAxes> low = {};
  std::array<int64_t, kNumAxes> high = {};
};

/// Packs and sends the cells that other ranks hold copies of. The runtime gives
/// the launches their boxes. Their operands are the message buffer, the table
/// of pieces, the fields, and then the signs of folds.
struct ExchangeStart {
  enum : int32_t { kMessages, kPieces, kFirstField };
  Launch pack;
  Launch unpack;
  /// The first `filled` fields also get their periodic and folded halos.
  int32_t filled = 0;
  int32_t copied = 0;

  /// Makes it the adjoint of one pass of a fill. The owner of each cell that
  /// the pass writes sends it to its source, whose owner adds it. It needs
  /// version 4.
  enum class Transposed : uint8_t { None, PeriodicX, PeriodicY, Fold };
  Transposed transposed = Transposed::None;

  // The members below came with version 5.
  enum class Kind : uint8_t {
    Copies, ///< Renews the copies round each share.
    Gather, ///< Gives windows their cells, from the owners' first windows.
    /// Fills the periodic and folded halos in a rank's windows from its own
    /// windows, with no message.
    Local,
  };
  Kind kind = Kind::Copies;
  /// For Copies, one for each field; without any, all copies are renewed.
  std::vector<Margin> margins = {};
  /// Scratch in which a widened loop keeps a box of a field, at the field's own
  /// indices. A field's first window holds the share and what surrounds it. The
  /// others hold what lies across a periodic side or a fold.
  struct Window {
    BufferId field = 0;
    /// It lies across the fold.
    bool isMirrored = false;
    /// The box that the exchange serves, with all of z and of a batch. Each
    /// range depends on the share along its own axis alone.
    ExprRange x, y;
  };
  /// For the other kinds, one for each field.
  std::vector<Window> windows = {};
};

/// Receives and unpacks. Only launches come between a start and its wait.
struct ExchangeWait {};

/// Merges a reduction's accumulators over the ranks, word by word.
struct Combine {
  BufferId buffer = 0;
  /// Otherwise the maximum.
  bool isSum = false;
  /// Along the other axes, the ranks hold equal words and the first counts.
  std::array<bool, kNumAxes> over = {};
};

/// Leaves the innermost loop if the scratch truth value holds, on any rank.
/// This step and the next two need version 4.
struct Break {
  BufferId condition = 0;
};

/// Ends the run if a float in a box of a buffer is a NaN or an infinity.
struct Inspect {
  BufferId buffer = 0;
  /// By axis, with the batch last; [0, 1) where the buffer lacks the axis.
  std::vector<ExprRange> box;
  /// The user's "file:line:column: ", and the field's name.
  std::string place;
  std::string name;
};

/// A message that is due if the scratch truth value holds.
struct Notice {
  BufferId condition = 0;
  /// As in a Require, but each value is a scratch int64 or float64.
  std::vector<std::string> text;
  std::vector<BufferId> values;
};

/// Notes a warning for the caller, once a run.
struct Warn : Notice {};

/// Ends the run of a derivative with an error. It needs version 6.
struct Fail : Notice {};

/// As the first step of a loop, lets its passes be visited again. The runtime
/// counts those that begin, and saves the state of some on the tape.
/// This step and the next three need version 4.
struct Record {
  int64_t tape = 0;
  /// The local fields from which a pass makes the next one's, after any values
  /// that it keeps. They are swapped with local fields alone.
  std::vector<BufferId> state;
  /// How many of them, from the first on, the reverse of a pass reads.
  int32_t needed = 0;
  /// The most bytes that all tapes hold together. If it is absent or below 1,
  /// the runtime chooses.
  ExprId memory = kNone;
  /// Whether a state may be saved after the fills and exchanges that lead its
  /// pass, which then need no copy of it. They must bear being run twice.
  bool afterFills = false;
  /// Whether the `needed` fields are no part of a state, but are written by
  /// each pass, and read by its reverse as it left them. Needs version 6.
  bool keepsValues = false;
};

/// As the first step of a later loop, makes its counter fall from the last
/// recorded pass to 0. Each pass begins with its own extract if that was saved,
/// and otherwise with the latest state saved before it.
struct Rewind {
  int64_t tape = 0;
};

/// As the first step of a loop in that one, makes its counter run from the
/// saved state's pass up to the rewound one. It runs that one too if it needs
/// the values that the pass keeps.
struct Replay {
  int64_t tape = 0;
};

/// Says that the next launch writes all of a box in a buffer, and reads none.
struct Discard {
  BufferId buffer = 0;
  /// By axis, with the batch last; [0, 1) where the buffer lacks the axis.
  std::vector<ExprRange> box;
};

struct Step {
  std::variant<Launch, Loop, Swap, Clear, Require, ExchangeStart, ExchangeWait,
               Combine, Break, Inspect, Warn, Record, Rewind, Replay, Discard,
               Fail>
      action;
};

/// One function of the program.
struct Entry {
  std::string name;
  /// "file:line:column" of the function, for messages about its arguments.
  std::string source;
  std::vector<Parameter> parameters;
  std::vector<Expr> exprs;
  std::vector<Scratch> scratch;
  std::vector<Step> steps;
  /// Scratch buffers of one number each, read when the steps are done.
  std::vector<BufferId> results;
  /// The axes that ranks share out. Extents and indices are global, and a rank
  /// stores what it owns with a margin: a field's halo, or `scratchMargin`.
  std::array<bool, kNumAxes> split = {};
  std::array<int64_t, kNumAxes> scratchMargin = {};

  // The members below came with version 5.
  std::vector<Trade> trades = {};
  /// It may run on shares with holes.
  bool allowsHoles = false;

  bool isSplit() const { return split[0] || split[1]; }
};

//===----------------------------------------------------------------------===//
// Code
//===----------------------------------------------------------------------===//

/// Where one flat parameter of a kernel comes from. Each fills one 8-byte slot;
/// a narrower number sits in the slot's low bytes, and a bool is one byte.
/// Stride, Low and High may name the batch. An Address is that of member 0, so
/// a kernel adds its Member times the operand's Stride.
struct KernelParameter {
  enum class Kind : uint8_t {
    Address,   ///< Of the operand's index (0, 0, 0), even if that is outside.
    Stride,    ///< Of the operand along `axis`, in elements.
    Low,       ///< The operand's first stored index along `axis`.
    High,      ///< One past its last; above Low even for an empty array.
    Value,     ///< The operand's number.
    BoxLow,    ///< Of the box that this call covers, along `axis`.
    BoxHigh,   ///< One past its last index.
    Workspace, ///< The calling CPU thread's own memory, aligned to 64 bytes.
    /// These two are 0 or 1 on the CPU, change no result, and need version 2.
    Prefetch, ///< The operands are unlikely to be in the cache.
    Stream,   ///< The results would leave the cache before they are read.
    /// The steps of a GPU thread along `axis`, from 1 up. It needs version 3.
    March,
    /// The member of the batch that this call is for. It needs version 4.
    Member,
    /// With this, a GPU kernel takes that many members, from Member on, in one
    /// launch. The grid is then as many times longer along its x: block b is
    /// block `b / count` of the member `Member + b % count`.
    MemberCount,
    /// The address of a 32-bit word. Unless that is 0, a break has fired and
    /// the GPU kernel must do nothing. It needs version 4.
    Gate,
  };
  Kind kind = Kind::Value;
  int32_t operand = kNone;
  int32_t axis = kNone;
};

/// A kernel is right on any part of its box that keeps `wholeAxes` whole, and
/// parts may run at once. On the CPU, `symbol` is a
/// `void(const uint64_t *slots)`. In PTX it takes the slots as parameters. In
/// SPIR-V it takes a buffer of slots, and the index of its first one there.
struct Kernel {
  std::string symbol;
  std::vector<KernelParameter> parameters;
  /// All three axes, fastest first: on a GPU, those of the grid's x, y and z.
  std::array<int32_t, kNumAxes> order = {0, 1, 2};
  /// Indexed by axis.
  std::array<bool, kNumAxes> wholeAxes = {};
  /// In `order`. On a GPU, the points that one block covers (ignored on a whole
  /// axis, which gets one block). On the CPU, the multiples to split a box at.
  std::array<int64_t, kNumAxes> tile = {1, 1, 1};
  /// Threads of a GPU block.
  std::array<int64_t, kNumAxes> block = {1, 1, 1};
  /// The workspace holds `workspace + workspacePerLevel * n` bytes, where n is
  /// the box's longest extent along a whole axis.
  int64_t workspace = 0;
  int64_t workspacePerLevel = 0;
  /// Roughly the operations a point of the box, to judge whether threads pay.
  /// 0 marks a halo fill, whose work follows the box's surface.
  int64_t cost = 1;

  // The members below came with version 3.
  /// Along this many axes of `order`, a block may have another number of
  /// threads, and its tile changes in proportion. It keeps whole warps and
  /// at most kMostThreads, and whole warps in each row if they overlap.
  int32_t freeAxes = 0;
  static constexpr int64_t kMostThreads = 256;
  /// A block of a kernel with a March parameter covers that many tiles. These
  /// are the shortest and the longest march that are worth choosing.
  int64_t leastMarch = 1;
  int64_t mostMarch = 1;
};

/// What SPIR-V code may need that OpenCL leaves optional.
namespace spirv_features {
inline constexpr const char *kFloat64 = "float64";
/// Correctly rounded division and square roots of float32.
inline constexpr const char *kRounding32 = "float32-rounding";
/// Subnormal float32 numbers that are not flushed to zero.
inline constexpr const char *kSubnormals32 = "float32-subnormals";
inline constexpr const char *kAtomics64 = "int64-atomics";
} // namespace spirv_features

struct Module {
  /// The values are those of HC_CPU, HC_CUDA and HC_OPENCL. The last needs
  /// version 4.
  enum class Target : uint8_t { Cpu, Cuda, OpenCl };
  Target target = Target::Cpu;
  /// "sm_90", "spirv", or LLVM's name for the CPU.
  std::string architecture;
  /// LLVM's names for the CPU features that the code needs, such as "avx2";
  /// or those of `spirv_features` that an OpenCL device must have.
  std::vector<std::string> features;
  std::vector<Entry> entries;
  std::vector<Kernel> kernels;
  /// PTX text, a SPIR-V binary, or an ELF shared object.
  std::string code;
};

} // namespace halocline

#endif // HALOCLINE_MODULE_MODULE_H
