// Sorts an entry's expressions into the loops whose counters they follow.

#include "Runtime/Plan.h"

#include <algorithm>
#include <map>
#include <numeric>

using namespace halocline;

template <typename Visit>
static void forEachOperand(const Expr &expr, Visit visit) {
  for (int i = 0; i < expr.arity(); ++i)
    visit(expr.operands()[i]);
}

/// The passes until the swaps among `steps` have undone themselves, or 1 if
/// that takes very long.
static int findSwapPeriod(const std::vector<Step> &steps) {
  constexpr int kLongestPeriod = 64;
  std::map<BufferId, BufferId> moved;
  for (const Step &step : steps)
    if (const auto *swap = std::get_if<Swap>(&step.action))
      std::swap(moved.emplace(swap->first, swap->first).first->second,
                moved.emplace(swap->second, swap->second).first->second);
  int period = 1;
  for (auto [start, next] : moved) {
    int cycle = 1;
    for (; next != start && cycle <= kLongestPeriod; next = moved[next])
      ++cycle;
    period = std::lcm(period, cycle);
    if (period > kLongestPeriod)
      return 1;
  }
  return period;
}

/// The other steps are checked beforehand, or tell what their loop is for.
static bool isAction(const Step &step) {
  return !std::holds_alternative<Require>(step.action) &&
         !std::holds_alternative<Record>(step.action) &&
         !std::holds_alternative<Rewind>(step.action) &&
         !std::holds_alternative<Replay>(step.action);
}

namespace {

class PlanBuilder {
public:
  explicit PlanBuilder(Plan &plan)
      : plan(plan), owners(plan.entry.exprs.size(), kNone) {
    for (const Expr &expr : plan.entry.exprs) {
      int64_t level = expr.op == Expr::Op::Counter ? int64_t{expr.a} + 1 : 0;
      forEachOperand(expr,
                     [&](ExprId id) { level = std::max(level, levels[id]); });
      levels.push_back(level);
      plan.hasFloats |= expr.givesFloat() ||
                        (expr.op == Expr::Op::Argument &&
                         plan.entry.parameters[expr.a].type < ElementType::I32);
    }
  }

  void build(Block &block, const std::vector<Step> &steps) {
    block.id = blockCount++;
    block.depth = static_cast<int>(open.size());
    block.period = findSwapPeriod(steps);
    open.push_back(&block);
    if (block.depth == 0) {
      for (const Scratch &scratch : plan.entry.scratch)
        for (const ExprRange &range : scratch.ranges)
          claim(range);
      for (const Trade &trade : plan.entry.trades)
        for (ExprId id : trade.exprs())
          claim(id);
    }
    for (const Step &step : steps) {
      if (isAction(step))
        block.actions.push_back(&step);
      std::visit(*this, step.action);
    }
    if (block.role == Block::Role::Records ||
        block.role == Block::Role::Replays)
      block.saving = findSaving(block);
    std::sort(block.exprs.begin(), block.exprs.end());
    open.pop_back();
  }

  void operator()(const Launch &launch) {
    for (const ExprRange &range : launch.box)
      claim(range);
    if (launch.hasMembers())
      claim(launch.members);
    for (const Operand &operand : launch.operands) {
      if (operand.kind == Operand::Kind::Computed)
        claim(operand.index);
      else if (operand.kind == Operand::Kind::Buffer && operand.writes &&
               static_cast<size_t>(operand.index) < plan.written.size())
        plan.written[operand.index] = true;
    }
    const Kernel &kernel = plan.module.kernels[launch.kernel];
    plan.mostSlots = std::max(plan.mostSlots, kernel.parameters.size());
    // An entry without a break may share a kernel with one that has.
    for (const KernelParameter &parameter : kernel.parameters)
      plan.hasGate |= parameter.kind == KernelParameter::Kind::Gate;
  }

  void operator()(const Loop &loop) {
    claim(loop.count);
    build(open.back()->loops.emplace_back(), loop.body);
  }

  void operator()(const Swap &swap) {
    plan.swaps.push_back(swap);
    for (BufferId id : {swap.first, swap.second})
      if (static_cast<size_t>(id) < plan.written.size())
        plan.written[id] = true;
  }

  void operator()(const Clear &) {}

  void operator()(const ExchangeStart &exchange) {
    ++plan.crossings;
    (*this)(exchange.pack);
    (*this)(exchange.unpack);
    for (const ExchangeStart::Window &window : exchange.windows) {
      claim(window.x);
      claim(window.y);
    }
  }
  void operator()(const ExchangeWait &) { ++plan.crossings; }
  void operator()(const Combine &) { ++plan.crossings; }

  void operator()(const Break &) {
    open.back()->hasBreak = plan.hasBreaks = true;
    plan.hasGate |= !plan.entry.isSplit();
  }
  void operator()(const Inspect &inspect) {
    plan.isDebugged = true;
    for (const ExprRange &range : inspect.box)
      claim(range);
  }
  void operator()(const Warn &) { plan.isDebugged = true; }
  void operator()(const Fail &) { plan.hasBreaks = true; }

  void operator()(const Require &require) {
    open.back()->checks.push_back(&require);
    claim(require.condition);
    for (ExprId value : require.values)
      claim(value);
  }

  void operator()(const Record &record) {
    tapes[record.tape] = plan.records.size();
    plan.records.push_back(&record);
    if (record.memory != kNone)
      claim(record.memory);
    assign(Block::Role::Records, record.tape);
  }
  void operator()(const Rewind &step) {
    assign(Block::Role::Rewinds, step.tape);
  }
  void operator()(const Replay &step) {
    assign(Block::Role::Replays, step.tape);
  }
  void operator()(const Discard &discard) {
    for (const ExprRange &range : discard.box)
      claim(range);
  }

private:
  const Step *findSaving(const Block &block) const {
    const Step *saving = nullptr;
    bool isExchanging = false;
    for (const Step *step : block.actions) {
      if (!isExchanging)
        saving = step;
      const auto *launch = std::get_if<Launch>(&step->action);
      bool isFill = launch && plan.module.kernels[launch->kernel].cost == 0;
      bool starts = std::holds_alternative<ExchangeStart>(step->action);
      if (!plan.records[block.tape]->afterFills ||
          !(isFill || starts ||
            std::holds_alternative<ExchangeWait>(step->action)))
        break;
      isExchanging = isFill ? isExchanging : starts;
    }
    return saving;
  }

  void assign(Block::Role role, int64_t tape) {
    open.back()->role = role;
    open.back()->tape = tapes.at(tape);
  }

  void claim(const ExprRange &range) {
    claim(range.low);
    claim(range.high);
  }

  /// Gives `root` and all it needs to the outermost blocks that can hold them.
  void claim(ExprId root) {
    for (pending.push_back(root); !pending.empty();) {
      ExprId id = pending.back();
      pending.pop_back();
      Block &block = *open[levels[id]];
      if (owners[id] == block.id)
        continue;
      owners[id] = block.id;
      block.exprs.push_back(id);
      forEachOperand(plan.entry.exprs[id],
                     [&](ExprId operand) { pending.push_back(operand); });
    }
  }

  Plan &plan;
  std::vector<int64_t> levels;
  std::vector<int> owners;
  std::vector<ExprId> pending;
  std::vector<Block *> open;
  std::map<int64_t, size_t> tapes;
  int blockCount = 0;
};

} // namespace

Plan::Plan(const Module &module, const Entry &entry)
    : module(module), entry(entry) {
  std::map<int32_t, int32_t> leaders;
  auto count = static_cast<int32_t>(entry.parameters.size());
  for (int32_t i = 0; i < count; ++i) {
    const Parameter &parameter = entry.parameters[i];
    written.push_back(parameter.written);
    layoutLeader.push_back(
        parameter.layoutGroup == kNone
            ? i
            : leaders.emplace(parameter.layoutGroup, i).first->second);
  }
  PlanBuilder(*this).build(body, entry.steps);
  for (int32_t i = count - 1; i >= 0; --i)
    if (int32_t first = entry.parameters[i].sameAs;
        first != kNone && written[i])
      written[first] = true;
  for (int32_t i = 0; i < count; ++i)
    if (int32_t first = entry.parameters[i].sameAs; first != kNone)
      written[i] = written[first];
}
