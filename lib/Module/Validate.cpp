// Checks everything in a module that the runtime follows without looking.

#include "Module/Error.h"
#include "Module/Format.h"

#include <algorithm>
#include <set>

using namespace halocline;

/// Sums and small multiples of sizes below this cannot overflow.
static constexpr int64_t kLargestSize = int64_t{1} << 56;
static constexpr int64_t kLongestReach = int64_t{1} << 48;
static constexpr int64_t kLargestTile = int64_t{1} << 30;
static constexpr int64_t kLongestMarch = 1024;
static constexpr size_t kMostGpuSlots = 4096 / 8;

static void expect(bool holds, const char *fault) {
  if (!holds)
    fail(Fault::Module, {"the module is not valid: ", fault});
}

static bool within(int64_t value, int64_t low, int64_t high) {
  return low <= value && value <= high;
}

template <typename List>
static bool indexes(int64_t index, const List &list) {
  return index >= 0 && static_cast<size_t>(index) < list.size();
}

static bool isAxis(int32_t axis) { return within(axis, 0, kNumAxes - 1); }
static bool isDimension(int32_t axis) { return within(axis, 0, kBatchAxis); }

static bool isName(const std::string &text) {
  return !text.empty() && text.find('\0') == std::string::npos;
}

template <typename List>
static bool areDistinctAxes(const List &axes) {
  std::array<bool, kMostDimensions> seen = {};
  for (int32_t axis : axes) {
    if (!isDimension(axis) || seen[axis])
      return false;
    seen[axis] = true;
  }
  return true;
}

static bool haveSameShape(const Parameter &a, const Parameter &b) {
  return a.type == b.type &&
         std::equal(a.dimensions.begin(), a.dimensions.end(),
                    b.dimensions.begin(), b.dimensions.end(),
                    [](const ArrayDimension &x, const ArrayDimension &y) {
                      return x.axis == y.axis && x.haloLow == y.haloLow &&
                             x.haloHigh == y.haloHigh;
                    });
}

static bool supplies(const Operand &operand, const KernelParameter &parameter) {
  if (operand.kind == Operand::Kind::Exchange)
    return parameter.kind == KernelParameter::Kind::Address;
  return (operand.kind == Operand::Kind::Buffer) ==
         (parameter.kind != KernelParameter::Kind::Value);
}

static void validateKernel(const Kernel &kernel, Module::Target target) {
  using Kind = KernelParameter::Kind;
  bool isGpu = target != Module::Target::Cpu;
  expect(isName(kernel.symbol), "a kernel has no name");
  expect(areDistinctAxes(kernel.order) &&
             std::all_of(kernel.order.begin(), kernel.order.end(), isAxis),
         "a kernel's order lacks an axis");
  for (int i = 0; i < kNumAxes; ++i)
    expect(within(kernel.tile[i], 1, kLargestTile) &&
               within(kernel.block[i], 1, 1024),
           "a kernel's tile or block is out of range");
  expect(within(kernel.workspace, 0, kLargestSize) &&
             within(kernel.workspacePerLevel, 0, kLargestSize) &&
             kernel.cost >= 0,
         "a kernel's workspace or cost is out of range");
  expect(within(kernel.freeAxes, 0, 2) &&
             within(kernel.mostMarch, 1, kLongestMarch) &&
             within(kernel.leastMarch, 1, kernel.mostMarch),
         "a kernel's launch shape is out of range");
  expect(!isGpu || kernel.parameters.size() <= kMostGpuSlots,
         "a GPU kernel's parameters exceed 4 KiB");
  for (const KernelParameter &parameter : kernel.parameters) {
    if (parameter.kind == Kind::Member ||
        (isGpu &&
         (parameter.kind == Kind::MemberCount || parameter.kind == Kind::Gate)))
      continue;
    bool isCpuOnly =
        parameter.kind >= Kind::Workspace && parameter.kind <= Kind::Stream;
    expect(parameter.kind <= Kind::BoxHigh ||
               (isGpu ? parameter.kind == Kind::March : isCpuOnly),
           "a kernel parameter is of no known kind");
    expect(parameter.kind == Kind::Address || parameter.kind == Kind::Value ||
               isCpuOnly || isAxis(parameter.axis) ||
               (parameter.kind < Kind::Value && parameter.axis == kBatchAxis),
           "a kernel parameter names no axis");
  }
}

namespace {

class EntryValidator {
public:
  EntryValidator(const Module &module, const Entry &entry)
      : module(module), entry(entry) {}

  void validate() {
    for (const Parameter &parameter : entry.parameters)
      validateParameter(parameter);
    for (const Expr &expr : entry.exprs) {
      levels.push_back(levelOf(expr));
      areFloats.push_back(followsFloat(expr));
    }
    for (const Scratch &scratch : entry.scratch) {
      expect(scratch.type <= ElementType::U8 && areDistinctAxes(scratch.axes) &&
                 scratch.axes.size() == scratch.ranges.size(),
             "a scratch buffer has a wrong type or wrong axes");
      for (const ExprRange &range : scratch.ranges)
        use(range);
      if (scratch.model != kNone)
        validateLocal(scratch);
    }
    expect(!entry.split[2], "z is split");
    for (int64_t margin : entry.scratchMargin)
      expect(within(margin, 0, kLargestTile), "a margin is out of range");
    for (const Trade &trade : entry.trades)
      for (ExprId id : trade.exprs())
        use(id);
    validate(entry.steps);
    validateSaved();
    for (BufferId result : entry.results)
      expect(isScratch(result) &&
                 entry.scratch[result - entry.parameters.size()].axes.empty() &&
                 entry.scratch[result - entry.parameters.size()].type <=
                     ElementType::Bool,
             "a result is not a scratch number");
  }

  void operator()(const Launch &launch) {
    expect(indexes(launch.kernel, module.kernels), "a launch names no kernel");
    for (const ExprRange &range : launch.box)
      use(range);
    if (launch.hasMembers())
      use(launch.members);
    for (const Operand &operand : launch.operands)
      validateOperand(operand);
    for (const KernelParameter &parameter :
         module.kernels[launch.kernel].parameters) {
      if (parameter.kind > KernelParameter::Kind::Value)
        continue;
      expect(indexes(parameter.operand, launch.operands) &&
                 supplies(launch.operands[parameter.operand], parameter),
             "a launch's operands do not fit its kernel");
    }
  }

  void operator()(const Loop &loop) {
    use(loop.count);
    heads.push_back(loop.body.empty() ? nullptr : &loop.body.front());
    ++depth;
    validate(loop.body);
    --depth;
    heads.pop_back();
  }

  void operator()(const Swap &swap) {
    Parameter first = describeField(swap.first);
    Parameter second = describeField(swap.second);
    expect(first.isField ? second.isField && haveSameShape(first, second)
                         : areTwinWindows(swap.first, swap.second),
           "a swap is not between two fields of one type");
    swaps.push_back(swap);
  }

  void operator()(const Clear &clear) {
    expect(isScratch(clear.buffer), "a clear names no scratch buffer");
  }

  void operator()(const Require &require) {
    use(require.condition);
    expect(within(require.text.size() - require.values.size(), 0, 1),
           "a check's text and values do not alternate");
    for (ExprId value : require.values)
      use(value);
  }

  void operator()(const ExchangeStart &exchange) {
    isExchanging = true;
    expect(exchange.transposed <= ExchangeStart::Transposed::Fold,
           "an exchange is of no known kind");
    expect(exchange.transposed == ExchangeStart::Transposed::None ||
               exchange.copied == 0,
           "a transposed exchange has fields that are only copied");
    int64_t end =
        int64_t{ExchangeStart::kFirstField} + exchange.filled + exchange.copied;
    for (const Launch *launch : {&exchange.pack, &exchange.unpack}) {
      (*this)(*launch);
      expect(entry.isSplit() && exchange.filled >= 0 && exchange.copied >= 0 &&
                 indexes(end - 1, launch->operands),
             "an exchange lacks its fields");
      for (int64_t i = ExchangeStart::kFirstField; i < end; ++i)
        expect(launch->operands[i].kind == Operand::Kind::Buffer,
               "an exchange names no buffer");
    }
    validateParts(exchange);
  }

  void operator()(const ExchangeWait &) { isExchanging = false; }

  void operator()(const Combine &combine) {
    expect(entry.isSplit() && isScratch(combine.buffer),
           "a combine names no scratch buffer");
    const Scratch &scratch =
        entry.scratch[combine.buffer - entry.parameters.size()];
    auto isZero = [&](ExprId id) {
      return entry.exprs[id].op == Expr::Op::Constant &&
             entry.exprs[id].value == 0;
    };
    expect(scratch.whole && scratch.type == ElementType::I64 &&
               scratch.axes == std::vector<int32_t>{0} &&
               isZero(scratch.ranges[0].low),
           "a combine names no accumulator");
  }

  void operator()(const Break &leave) {
    expect(depth > 0 && holdsOne(leave.condition, ElementType::Bool),
           "a break has no loop or no condition");
  }

  void operator()(const Inspect &inspect) {
    Parameter field = describeField(inspect.buffer);
    expect(field.isField && field.type <= ElementType::F64 &&
               inspect.box.size() == kMostDimensions,
           "an inspection names no box of floats");
    for (const ExprRange &range : inspect.box)
      use(range);
  }

  void operator()(const Notice &notice) {
    expect(holdsOne(notice.condition, ElementType::Bool) &&
               notice.text.size() == notice.values.size() + 1,
           "a message has no condition, or the wrong text");
    for (BufferId value : notice.values)
      expect(holdsOne(value, ElementType::I64) ||
                 holdsOne(value, ElementType::F64),
             "a message names no number");
  }

  void operator()(const Record &record) {
    expect(headOf<Record>(0) == &record && tapes.insert(record.tape).second,
           "a record does not begin a loop, or has no tape of its own");
    expect(within(record.needed, 0, static_cast<int64_t>(record.state.size())),
           "a record needs more than its state");
    std::set<BufferId> state;
    for (BufferId id : record.state)
      expect(isScratch(id) && describeField(id).isField &&
                 state.insert(id).second,
             "a record's state is not made of distinct local fields");
    saved.merge(state);
    if (record.memory != kNone) {
      use(record.memory);
      expect(levelOf(record.memory) == 0, "a tape's memory follows a counter");
    }
  }

  void operator()(const Rewind &rewind) {
    expect(headOf<Rewind>(0) == &rewind && tapes.count(rewind.tape),
           "a rewind does not begin a loop, or follows no record");
  }

  void operator()(const Replay &replay) {
    const auto *rewind = headOf<Rewind>(1);
    expect(headOf<Replay>(0) == &replay && rewind &&
               rewind->tape == replay.tape,
           "a replay does not begin a loop inside that of its rewind");
  }

  void operator()(const Discard &discard) {
    expect(isScratch(discard.buffer) && discard.box.size() == kMostDimensions,
           "a discard names no box of scratch");
    for (const ExprRange &range : discard.box)
      use(range);
  }

private:
  /// The first step of the loop that lies `outwards` from the innermost.
  template <typename Action>
  const Action *headOf(size_t outwards) const {
    return outwards < heads.size()
               ? std::get_if<Action>(&heads.rbegin()[outwards]->action)
               : nullptr;
  }

  /// A tape keeps storage for itself, so none of the caller's may reach it.
  void validateSaved() {
    for (size_t known = 0; known != saved.size();) {
      known = saved.size();
      for (const Swap &swap : swaps)
        if (saved.count(swap.first) || saved.count(swap.second))
          saved.insert({swap.first, swap.second});
    }
    for (BufferId id : saved)
      expect(isScratch(id), "a tape's state is swapped with a parameter");
  }

  bool mayBeWindow(BufferId id) const {
    if (!entry.isSplit() || !isScratch(id))
      return false;
    const Scratch &scratch = entry.scratch[id - entry.parameters.size()];
    return scratch.whole && scratch.model == kNone && !scratch.axes.empty();
  }

  bool areTwinWindows(BufferId first, BufferId second) const {
    if (!mayBeWindow(first) || !mayBeWindow(second))
      return false;
    const Scratch &a = entry.scratch[first - entry.parameters.size()];
    const Scratch &b = entry.scratch[second - entry.parameters.size()];
    return a.type == b.type && a.axes == b.axes &&
           std::equal(a.ranges.begin(), a.ranges.end(), b.ranges.begin(),
                      [](const ExprRange &x, const ExprRange &y) {
                        return x.low == y.low && x.high == y.high;
                      });
  }

  void validateParts(const ExchangeStart &exchange) {
    size_t fields = exchange.filled + exchange.copied;
    expect(exchange.kind == ExchangeStart::Kind::Copies
               ? exchange.windows.empty() && (exchange.margins.empty() ||
                                              exchange.margins.size() == fields)
               : exchange.kind <= ExchangeStart::Kind::Local &&
                     exchange.transposed == ExchangeStart::Transposed::None &&
                     exchange.margins.empty() &&
                     exchange.windows.size() == fields,
           "an exchange's margins or windows do not fit its kind");
    for (const Margin &margin : exchange.margins)
      for (int axis = 0; axis < kNumAxes; ++axis)
        expect(margin.low[axis] >= 0 && margin.high[axis] >= 0,
               "a margin is out of range");
    const Operand *operand =
        exchange.pack.operands.data() + ExchangeStart::kFirstField;
    for (const ExchangeStart::Window &window : exchange.windows) {
      expect(mayBeWindow((operand++)->index) &&
                 (isField(window.field) || isScratch(window.field)),
             "a window is no scratch, or shows no field");
      for (ExprId id :
           {window.x.low, window.x.high, window.y.low, window.y.high}) {
        use(id);
        expect(levelOf(id) == 0, "a window follows a counter");
      }
    }
  }

  bool holdsOne(BufferId id, ElementType type) const {
    if (!isScratch(id))
      return false;
    const Scratch &scratch = entry.scratch[id - entry.parameters.size()];
    return scratch.type == type && scratch.axes.empty();
  }

  /// A local field as if it were a parameter, with its dimensions in the order
  /// of its model's. Any other scratch is no field.
  Parameter describeField(BufferId id) const {
    if (isField(id))
      return entry.parameters[id];
    return isScratch(id)
               ? describeLocal(entry.scratch[id - entry.parameters.size()])
               : Parameter();
  }

  Parameter describeLocal(const Scratch &scratch) const {
    Parameter local;
    local.type = scratch.type;
    local.isField = isField(scratch.model);
    if (local.isField)
      for (const ArrayDimension &dimension :
           entry.parameters[scratch.model].dimensions)
        if (std::count(scratch.axes.begin(), scratch.axes.end(),
                       dimension.axis))
          local.dimensions.push_back(dimension);
    return local;
  }

  void validateLocal(const Scratch &scratch) const {
    Parameter local = describeLocal(scratch);
    expect(local.isField && local.dimensions.size() == scratch.axes.size() &&
               (!scratch.hasModelStrides ||
                haveSameShape(local, entry.parameters[scratch.model])),
           "a local field does not fit its model");
  }

  void validate(const std::vector<Step> &steps) {
    for (const Step &step : steps) {
      expect(std::holds_alternative<Launch>(step.action) ||
                 std::holds_alternative<ExchangeWait>(step.action) ==
                     isExchanging,
             "the starts and waits of exchanges do not pair up");
      std::visit(*this, step.action);
    }
    expect(!isExchanging, "an exchange has no wait");
  }

  void validateParameter(const Parameter &parameter) {
    expect(parameter.type <=
               (parameter.isField ? ElementType::U8 : ElementType::Bool),
           "a parameter has no type");
    expect(parameter.isField || parameter.dimensions.empty(),
           "a number has dimensions");
    std::vector<int32_t> axes;
    for (const ArrayDimension &dimension : parameter.dimensions) {
      axes.push_back(dimension.axis);
      expect((dimension.extent == kDynamic ||
              within(dimension.extent, 0, kLargestSize)) &&
                 (dimension.stride == kDynamic ||
                  within(dimension.stride, -kLargestSize, kLargestSize)) &&
                 within(dimension.haloLow, 0, kLargestTile) &&
                 within(dimension.haloHigh, 0, kLargestTile),
             "an extent, stride or halo is out of range");
      expect(std::string_view("cf-").find(dimension.location) !=
                     std::string_view::npos &&
                 std::max(dimension.ruleLow, dimension.ruleHigh) <=
                     RuleKind::FoldF,
             "a location or rule is of no known kind");
      expect(dimension.axis != kBatchAxis ||
                 (dimension.haloLow == 0 && dimension.haloHigh == 0),
             "a batch has a halo");
    }
    expect(areDistinctAxes(axes), "a field's axes are not distinct");
    expect(parameter.sameAs == kNone ||
               (parameter.isField && isField(parameter.sameAs) &&
                parameter.sameAs < &parameter - entry.parameters.data()),
           "a field is the same as no earlier field");
  }

  void validateOperand(const Operand &operand) {
    for (int axis = 0; axis < kNumAxes; ++axis)
      expect(within(operand.reachLow[axis], -kLongestReach, kLongestReach) &&
                 within(operand.reachHigh[axis], -kLongestReach, kLongestReach),
             "an operand's reach is out of range");
    if (operand.kind == Operand::Kind::Computed)
      useNumber(operand.index);
    else if (operand.kind == Operand::Kind::Number)
      expect(isNumber(operand.index), "an operand names no number");
    else if (operand.kind == Operand::Kind::Exchange)
      expect(isExchanging && within(operand.index, 0, ExchangeStart::kPieces),
             "an operand names no part of an exchange");
    else
      expect(operand.kind == Operand::Kind::Buffer &&
                 (isField(operand.index) || isScratch(operand.index)),
             "an operand names no buffer");
  }

  /// How many loops must enclose a use of `expr`.
  int64_t levelOf(const Expr &expr) {
    switch (expr.op) {
    case Expr::Op::Constant:
      return 0;
    case Expr::Op::Argument:
      expect(isNumber(expr.a), "an expression names no number argument");
      return 0;
    case Expr::Op::Extent:
      expect(isField(expr.a) && isDimension(expr.b),
             "an expression names no extent");
      return 0;
    case Expr::Op::ShareLow:
    case Expr::Op::ShareEnd:
      expect(isAxis(expr.a), "an expression names no share");
      return 0;
    case Expr::Op::Counter:
      expect(expr.a >= 0, "an expression names no counter");
      return int64_t{expr.a} + 1;
    case Expr::Op::Depth:
      expect(entry.isSplit() && indexes(expr.a, entry.trades),
             "an expression names no trade");
      for (ExprId id : entry.trades[expr.a].exprs())
        expect(levelOf(id) == 0, "a trade follows a counter");
      return 0;
    default:
      break;
    }
    expect(expr.op <= Expr::Op::Select ||
               (expr.givesFloat() &&
                within(expr.value, 0, static_cast<int64_t>(ElementType::F64))),
           "an expression is of no known kind");
    int64_t level = 0;
    for (int i = 0; i < expr.arity(); ++i)
      level = std::max(level, levelOf(expr.operands()[i]));
    return level;
  }

  /// A run checks its bounds again only when an integer has changed.
  bool followsFloat(const Expr &expr) const {
    if (expr.op == Expr::Op::Argument)
      return entry.parameters[expr.a].type < ElementType::I32;
    if (expr.givesFloat())
      return true;
    int integers = expr.op == Expr::Op::Select ? 1 : expr.arity();
    for (int i = 0; i < integers; ++i)
      expect(!areFloats[expr.operands()[i]], "a float stands for an integer");
    return expr.op == Expr::Op::Select &&
           (areFloats[expr.b] || areFloats[expr.c]);
  }

  int64_t levelOf(ExprId id) {
    expect(indexes(id, levels), "an expression is used before it is defined");
    return levels[id];
  }

  void useNumber(ExprId id) {
    expect(levelOf(id) <= depth, "a counter is used outside its loop");
  }
  void use(ExprId id) {
    useNumber(id);
    expect(!areFloats[id], "a float stands for an integer");
  }
  void use(const ExprRange &range) {
    use(range.low);
    use(range.high);
  }

  bool isField(int32_t id) const {
    return indexes(id, entry.parameters) && entry.parameters[id].isField;
  }
  bool isNumber(int32_t id) const {
    return indexes(id, entry.parameters) && !entry.parameters[id].isField;
  }
  bool isScratch(BufferId id) const {
    return indexes(id - static_cast<int64_t>(entry.parameters.size()),
                   entry.scratch);
  }

  const Module &module;
  const Entry &entry;
  std::vector<int64_t> levels;
  std::vector<bool> areFloats;
  int64_t depth = 0;
  /// The first step of each open loop.
  std::vector<const Step *> heads;
  std::vector<Swap> swaps;
  std::set<int64_t> tapes;
  std::set<BufferId> saved;
  bool isExchanging = false;
};

} // namespace

void halocline::validateModule(const Module &module) {
  expect(module.target <= Module::Target::OpenCl, "its target is unknown");
  for (const Kernel &kernel : module.kernels)
    validateKernel(kernel, module.target);
  std::set<std::string_view> names;
  for (const Entry &entry : module.entries) {
    expect(isName(entry.name) && names.insert(entry.name).second,
           "an entry has no name of its own");
    EntryValidator(module, entry).validate();
  }
}
