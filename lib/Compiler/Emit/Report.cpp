// Writes the report on a module's plans.
#include "Compiler/Emit/Emit.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <bitset>
#include <set>

using namespace llvm;
using namespace halocline;

using Axes = std::bitset<kMostDimensions>;

/// Nodes are shared, so the text of a whole expression may be exponential.
static constexpr size_t kLongestExpression = 100;

static std::string axisLetter(int32_t axis) { return {"xyzn"[axis]}; }

namespace {

class EntryReport {
public:
  EntryReport(const Module &module, const Entry &entry)
      : module(module), entry(entry) {
    for (const Expr &expr : entry.exprs) {
      std::string text = spell(expr);
      texts.push_back(text.size() > kLongestExpression ? "..." : text);
    }
  }

  void write(raw_ostream &out) {
    int64_t launches = listSteps(entry.steps, 4);
    size_t rank = 0;
    for (const Parameter &parameter : entry.parameters)
      rank = std::max(rank, parameter.dimensions.size());
    int64_t moved = 0;
    for (int64_t bytes : movedByRank)
      moved = bytes ? bytes : moved;
    int64_t kept = 0;
    for (const Scratch &scratch : entry.scratch)
      if (rank > 0 && scratch.axes.size() >= rank && !isAccumulator(scratch) &&
          !isWindow(scratch))
        kept += sizeOf(scratch.type);

    out << "entry: " << entry.name << "\n  kernels: " << kernels.size()
        << "\n  launches: " << launches
        << "\n  launches per loop pass: " << mostInLoop
        << "\n  bytes moved per point: " << moved
        << "\n  scratch buffers: " << entry.scratch.size()
        << "\n  scratch bytes per point: " << kept << "\n  plan:\n";
    for (auto [index, scratch] : enumerate(entry.scratch)) {
      out << formatv("    scratch{0} holds {1}-byte elements", index,
                     sizeOf(scratch.type));
      ListSeparator comma;
      out << (scratch.axes.empty() ? "" : " over ");
      for (auto [axis, range] : zip_equal(scratch.axes, scratch.ranges))
        out << comma << spell(axis, range);
      if (scratch.model != kNone)
        out << ", and is a local field like " << nameOf(scratch.model);
      out << '\n';
    }
    out << listing;
  }

private:
  std::string grouped(ExprId id) const {
    Expr::Op op = entry.exprs[id].op;
    bool bare = entry.exprs[id].arity() == 0 || op == Expr::Op::Min ||
                op == Expr::Op::Max || op == Expr::Op::Select;
    return bare ? texts[id] : "(" + texts[id] + ")";
  }

  std::string spell(const Expr &expr) const {
    auto infix = [&](const std::string &sign) {
      return grouped(expr.a) + " " + sign + " " + grouped(expr.b);
    };
    switch (expr.op) {
    case Expr::Op::Constant:
      return itostr(expr.value);
    case Expr::Op::Argument:
      return entry.parameters[expr.a].name;
    case Expr::Op::Extent:
      return entry.parameters[expr.a].name + ".n" + axisLetter(expr.b);
    case Expr::Op::ShareLow:
      return "share." + axisLetter(expr.a) + "_low";
    case Expr::Op::ShareEnd:
      return "share." + axisLetter(expr.a) + "_end";
    case Expr::Op::Counter:
      return "pass" + itostr(expr.a);
    case Expr::Op::Depth:
      return "depth" + itostr(expr.a);
    case Expr::Op::Add:
      return infix("+");
    case Expr::Op::Sub:
      return infix("-");
    case Expr::Op::Mul:
      return infix("*");
    case Expr::Op::FloorDiv:
      return infix("//");
    case Expr::Op::Less:
      return infix("<");
    case Expr::Op::LessEqual:
      return infix("<=");
    case Expr::Op::Equal:
      return infix("==");
    case Expr::Op::And:
      return infix("&");
    case Expr::Op::Or:
      return infix("|");
    case Expr::Op::Min:
      return formatv("min({0}, {1})", texts[expr.a], texts[expr.b]);
    case Expr::Op::Max:
      return formatv("max({0}, {1})", texts[expr.a], texts[expr.b]);
    case Expr::Op::Select:
      return formatv("where({0}, {1}, {2})", texts[expr.a], texts[expr.b],
                     texts[expr.c]);
    default:
      // A float is only ever a kernel's parameter, and those are not listed.
      return "...";
    }
  }

  std::string spell(int32_t axis, ExprRange range) const {
    return axisLetter(axis) + " [" + texts[range.low] + ", " +
           texts[range.high] + ")";
  }

  /// The length of `range`, if it is the same in every call and seen to be so.
  std::optional<int64_t> fixedLength(ExprRange range) const {
    auto split = [&](ExprId id) {
      uint64_t offset = 0;
      while (true) {
        const Expr &expr = entry.exprs[id];
        if (expr.op == Expr::Op::Constant)
          return std::pair(kNone, offset + expr.value);
        if ((expr.op != Expr::Op::Add && expr.op != Expr::Op::Sub) ||
            entry.exprs[expr.b].op != Expr::Op::Constant)
          return std::pair(id, offset);
        uint64_t term = entry.exprs[expr.b].value;
        offset += expr.op == Expr::Op::Add ? term : -term;
        id = expr.a;
      }
    };
    auto [lowBase, low] = split(range.low);
    auto [highBase, high] = split(range.high);
    if (lowBase != highBase)
      return std::nullopt;
    return static_cast<int64_t>(high - low);
  }

  bool isAccumulator(const Scratch &scratch) const {
    return cleared.count(&scratch);
  }

  bool isWindow(const Scratch &scratch) const {
    return entry.isSplit() && scratch.whole && scratch.model == kNone &&
           !isAccumulator(scratch);
  }

  /// Whether it is the form of a loop that exchanges a wide halo.
  static bool isWideForm(const Loop &loop) {
    auto gathers = [](const Step &step) {
      const auto *start = std::get_if<ExchangeStart>(&step.action);
      return start && start->kind == ExchangeStart::Kind::Gather;
    };
    return any_of(loop.body, gathers);
  }

  /// Whether `launch` takes points that `inner` has left until its messages
  /// have come.
  static bool isRim(const Launch &launch, const Launch *inner) {
    auto abuts = [&](int32_t axis) {
      return launch.box[axis].high == inner->box[axis].low ||
             launch.box[axis].low == inner->box[axis].high;
    };
    return inner && launch.kernel == inner->kernel && (abuts(0) || abuts(1));
  }

  const Scratch *scratchOf(BufferId id) const {
    auto first = static_cast<BufferId>(entry.parameters.size());
    return id < first ? nullptr : &entry.scratch[id - first];
  }

  /// Whether it is an argument or a local field, and so may have halos.
  bool isField(BufferId id) const {
    return !scratchOf(id) || scratchOf(id)->model != kNone;
  }

  std::string nameOf(BufferId id) const {
    const Scratch *scratch = scratchOf(id);
    return scratch ? "scratch" + itostr(scratch - entry.scratch.data())
                   : entry.parameters[id].name;
  }

  /// An element's size, if the buffer has one for each point of `box`.
  int64_t bytesPerPoint(BufferId id, Axes box) const {
    if (const Scratch *scratch = scratchOf(id)) {
      for (int32_t axis : scratch->axes)
        box.reset(axis);
      return box.any() || isAccumulator(*scratch) ? 0 : sizeOf(scratch->type);
    }
    for (const ArrayDimension &dimension : entry.parameters[id].dimensions)
      box.reset(dimension.axis);
    return box.any() ? 0 : sizeOf(entry.parameters[id].type);
  }

  /// Only a fill writes to an argument outside its launch's box.
  bool isFilled(const Operand &operand) const {
    return operand.kind == Operand::Kind::Buffer && operand.writes &&
           isField(operand.index) && !is_contained(operand.anywhere, false);
  }

  /// A launch that hosts fills takes one point in place of an empty box.
  ExprRange ownRange(const Launch &launch, int32_t axis) const {
    ExprRange range = launch.box[axis];
    const Expr &high = entry.exprs[range.high];
    if (high.op == Expr::Op::Select &&
        any_of(launch.operands,
               [&](const Operand &each) { return isFilled(each); }))
      range.high = high.b;
    return range;
  }

  void listLaunch(const Launch &launch, unsigned margin, bool isCounted) {
    kernels.insert(launch.kernel);
    const Kernel &kernel = module.kernels[launch.kernel];
    Axes wide;
    SmallVector<std::string> box, reads, writes, filled;
    for (int32_t axis = 0; axis < kNumAxes; ++axis) {
      ExprRange range = ownRange(launch, axis);
      wide[axis] = fixedLength(range).value_or(2) > 1;
      if (wide[axis] || texts[range.low] != "0")
        box.push_back(spell(axis, range));
    }
    if (launch.hasMembers()) {
      wide[kBatchAxis] = fixedLength(launch.members).value_or(2) > 1;
      box.push_back(spell(kBatchAxis, launch.members));
    }
    int64_t bytes = 0;
    for (const Operand &operand : launch.operands) {
      if (operand.kind != Operand::Kind::Buffer)
        continue;
      if (operand.reads)
        reads.push_back(nameOf(operand.index));
      if (operand.writes)
        (isFilled(operand) || kernel.cost == 0 ? filled : writes)
            .push_back(nameOf(operand.index));
      bytes += (operand.reads + (operand.writes && !isFilled(operand))) *
               bytesPerPoint(operand.index, wide);
    }

    plan.indent(margin) << "launch " << kernel.symbol;
    if (kernel.cost == 0) {
      plan << ", which fills the halos of " << join(filled, ", ") << '\n';
      return;
    }
    movedByRank[wide.count()] += isCounted ? bytes : 0;
    plan << ", which moves " << bytes << " bytes per point\n";
    auto listPart = [&](StringRef verb, ArrayRef<std::string> items) {
      if (!items.empty())
        plan.indent(margin + 2) << verb << ' ' << join(items, ", ") << '\n';
    };
    listPart("over", box);
    listPart("reads", reads);
    listPart("writes", writes);
    listPart("fills the halos of", filled);
  }

  void listExchange(const ExchangeStart &exchange, unsigned margin) {
    kernels.insert({exchange.pack.kernel, exchange.unpack.kernel});
    bool isTransposed = exchange.transposed != ExchangeStart::Transposed::None;
    const char *kind = isTransposed ? "transposed " : "";
    SetVector<BufferId> fields;
    for (const ExchangeStart::Window &window : exchange.windows) {
      kind = exchange.kind == ExchangeStart::Kind::Local ? "local " : "wide ";
      fields.insert(window.field);
    }
    if (fields.empty())
      for (int32_t i = 0; i < exchange.filled + exchange.copied; ++i)
        fields.insert(
            exchange.pack.operands[ExchangeStart::kFirstField + i].index);
    plan.indent(margin) << "start the " << kind << "exchange of ";
    ListSeparator comma;
    for (BufferId field : fields)
      plan << comma << nameOf(field);
    plan << '\n';
  }

  void listRecord(const Record &record, unsigned margin) {
    auto list = [&](StringRef label, ArrayRef<BufferId> fields) {
      ListSeparator comma;
      plan << (fields.empty() ? "" : label);
      for (BufferId field : fields)
        plan << comma << nameOf(field);
    };
    plan.indent(margin) << "record tape " << record.tape;
    ArrayRef<BufferId> state = record.state;
    list(record.keepsValues ? "; a pass keeps " : "; the reverse reads ",
         state.take_front(record.needed));
    list(record.keepsValues ? "; a replay reads " : "; a replay also reads ",
         state.drop_front(record.needed));
    plan << '\n';
  }

  /// Returns the launches, with those of each loop counted once. A wide form
  /// repeats the work of the loop before it, and so is not counted.
  int64_t listSteps(const std::vector<Step> &steps, unsigned margin,
                    bool isCounted = true) {
    int64_t launches = 0;
    const Launch *inner = nullptr;
    for (const Step &step : steps) {
      if (const auto *launch = std::get_if<Launch>(&step.action)) {
        listLaunch(*launch, margin, isCounted && !isRim(*launch, inner));
        ++launches;
        if (&step != &steps.back() &&
            std::holds_alternative<ExchangeWait>((&step + 1)->action))
          inner = launch;
      } else if (const auto *loop = std::get_if<Loop>(&step.action)) {
        plan.indent(margin) << "repeat " << texts[loop->count] << " times\n";
        int64_t inLoop =
            listSteps(loop->body, margin + 2, isCounted && !isWideForm(*loop));
        mostInLoop = std::max(mostInLoop, inLoop);
        launches += inLoop;
      } else if (const auto *swap = std::get_if<Swap>(&step.action)) {
        plan.indent(margin) << "swap " << nameOf(swap->first) << " and "
                            << nameOf(swap->second) << '\n';
      } else if (const auto *clear = std::get_if<Clear>(&step.action)) {
        cleared.insert(scratchOf(clear->buffer));
        plan.indent(margin) << "clear " << nameOf(clear->buffer) << '\n';
      } else if (const auto *start = std::get_if<ExchangeStart>(&step.action)) {
        listExchange(*start, margin);
        inner = nullptr;
        launches += 2;
      } else if (std::holds_alternative<ExchangeWait>(step.action)) {
        plan.indent(margin) << "wait for the exchange\n";
      } else if (const auto *combine = std::get_if<Combine>(&step.action)) {
        plan.indent(margin)
            << "combine " << nameOf(combine->buffer) << " over the ranks\n";
      } else if (const auto *leave = std::get_if<Break>(&step.action)) {
        plan.indent(margin) << "break if " << nameOf(leave->condition) << '\n';
      } else if (const auto *inspect = std::get_if<Inspect>(&step.action)) {
        plan.indent(margin) << "inspect " << nameOf(inspect->buffer) << '\n';
      } else if (const auto *warn = std::get_if<Warn>(&step.action)) {
        plan.indent(margin) << "warn if " << nameOf(warn->condition) << '\n';
      } else if (const auto *stop = std::get_if<Fail>(&step.action)) {
        plan.indent(margin) << "fail if " << nameOf(stop->condition) << '\n';
      } else if (const auto *record = std::get_if<Record>(&step.action)) {
        listRecord(*record, margin);
      } else if (const auto *rewind = std::get_if<Rewind>(&step.action)) {
        plan.indent(margin) << "rewind tape " << rewind->tape << '\n';
      } else if (const auto *replay = std::get_if<Replay>(&step.action)) {
        plan.indent(margin) << "replay tape " << replay->tape << '\n';
      }
    }
    return isCounted ? launches : 0;
  }

  const Module &module;
  const Entry &entry;
  /// By ExprId.
  std::vector<std::string> texts;
  std::set<int32_t> kernels;
  std::set<const Scratch *> cleared;
  /// Indexed by the number of axes along which a box is more than one point.
  std::array<int64_t, kMostDimensions + 1> movedByRank = {};
  int64_t mostInLoop = 0;
  std::string listing;
  raw_string_ostream plan{listing};
};

} // namespace

std::string halocline::writeReport(const Module &module) {
  std::string report;
  raw_string_ostream out(report);
  out << "target: " << module.architecture << '\n';
  for (const Entry &entry : module.entries)
    EntryReport(module, entry).write(out);
  return report;
}
