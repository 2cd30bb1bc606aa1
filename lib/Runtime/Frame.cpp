// Evaluates a plan's expressions and the slots of its kernels.

#include "Runtime/Frame.h"

#include "Runtime/FloatExpr.h"

#include <algorithm>
#include <optional>

using namespace halocline;

Array Buffer::asArray(Device device) const {
  Array array;
  array.data = origin;
  array.type = type;
  array.device = device;
  array.rank = kMostDimensions;
  for (int axis = 0; axis < kMostDimensions; ++axis) {
    array.extents[axis] = box.extent(axis);
    array.strides[axis] = strides[axis] * sizeOf(type);
    array.data += static_cast<uint64_t>(box.low[axis]) * array.strides[axis];
  }
  return array;
}

double Buffer::bytesIn(const Box &part) const {
  auto total = static_cast<double>(sizeOf(type));
  for (int axis = 0; axis < kMostDimensions; ++axis)
    if (hasAxis[axis])
      total *= static_cast<double>(part.extent(axis));
  return total;
}

Frame::Frame(const Plan &plan)
    : plan(plan), numbers(plan.entry.parameters.size()),
      extents(numbers.size()),
      buffers(numbers.size() + plan.entry.scratch.size()),
      values(plan.entry.exprs.size()) {}

using Wide = __int128;

static std::optional<Interval> hull(std::initializer_list<Wide> corners) {
  auto [low, high] = std::minmax(corners);
  if (low < INT64_MIN || high > INT64_MAX)
    return std::nullopt;
  return Interval{static_cast<int64_t>(low), static_cast<int64_t>(high)};
}

static Wide floorDiv(Wide a, Wide b) {
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static Interval truth(bool always, bool sometimes) {
  return {always, sometimes};
}

/// Exact where the operands are single values.
static std::optional<Interval> combine(const Expr &expr,
                                       const std::vector<Interval> &values) {
  Interval a = values[expr.a], b = values[expr.b];
  Wide low = a.low, high = a.high;
  switch (expr.op) {
  case Expr::Op::Add:
    return hull({low + b.low, high + b.high});
  case Expr::Op::Sub:
    return hull({low - b.high, high - b.low});
  case Expr::Op::Mul:
    return hull({low * b.low, low * b.high, high * b.low, high * b.high});
  case Expr::Op::FloorDiv:
    if (b.low <= 0 && b.high >= 0)
      return std::nullopt;
    return hull({floorDiv(low, b.low), floorDiv(low, b.high),
                 floorDiv(high, b.low), floorDiv(high, b.high)});
  case Expr::Op::Min:
  case Expr::Op::And:
    return Interval{std::min(a.low, b.low), std::min(a.high, b.high)};
  case Expr::Op::Max:
  case Expr::Op::Or:
    return Interval{std::max(a.low, b.low), std::max(a.high, b.high)};
  case Expr::Op::Less:
    return truth(a.high < b.low, a.low < b.high);
  case Expr::Op::LessEqual:
    return truth(a.high <= b.low, a.low <= b.high);
  case Expr::Op::Equal:
    return truth(a.low == b.high && a.high == b.low,
                 a.low <= b.high && b.low <= a.high);
  default:
    break;
  }
  Interval c = values[expr.c];
  if (a.low > 0 || a.high < 0)
    return b;
  if (a.low == a.high)
    return c;
  return hull({b.low, b.high, c.low, c.high});
}

/// Nothing is proved about a float, so one that varies may be anything.
static Interval combineFloats(const Expr &expr,
                              const std::vector<Interval> &values) {
  Interval a = values[expr.a], b = expr.arity() > 1 ? values[expr.b] : a;
  if (a.low != a.high || b.low != b.high)
    return {INT64_MIN, INT64_MAX};
  int64_t bits = evaluateFloat(expr, a.low, b.low);
  return {bits, bits};
}

bool Frame::evaluate(const Block &block, Interval counter) {
  auto exactly = [](int64_t number) { return Interval{number, number}; };
  for (ExprId id : block.exprs) {
    const Expr &expr = plan.entry.exprs[id];
    if (expr.op == Expr::Op::Constant)
      values[id] = exactly(expr.value);
    else if (expr.op == Expr::Op::Argument)
      values[id] = exactly(static_cast<int64_t>(numbers[expr.a]));
    else if (expr.op == Expr::Op::Extent)
      values[id] = exactly(extents[expr.a][expr.b]);
    else if (expr.op == Expr::Op::ShareLow)
      values[id] = exactly(share.low[expr.a]);
    else if (expr.op == Expr::Op::ShareEnd)
      values[id] = exactly(share.high[expr.a]);
    else if (expr.op == Expr::Op::Counter)
      values[id] = counter;
    else if (expr.op == Expr::Op::Depth)
      values[id] = exactly(chooseDepth(plan.entry.trades[expr.a], *this));
    else if (expr.givesFloat())
      values[id] = combineFloats(expr, values);
    else if (std::optional<Interval> result = combine(expr, values))
      values[id] = *result;
    else
      return false;
  }
  return true;
}

Box Frame::boxOf(const Launch &launch) const {
  Box box;
  for (int axis = 0; axis < kNumAxes; ++axis) {
    box.low[axis] = value(launch.box[axis].low);
    box.high[axis] = value(launch.box[axis].high);
  }
  if (launch.hasMembers()) {
    box.low[kBatchAxis] = value(launch.members.low);
    box.high[kBatchAxis] = value(launch.members.high);
  }
  return box;
}

Box Frame::boxOf(const std::vector<ExprRange> &ranges) const {
  Box box;
  for (int axis = 0; axis < kMostDimensions; ++axis) {
    box.low[axis] = value(ranges[axis].low);
    box.high[axis] = value(ranges[axis].high);
  }
  return box;
}

void Frame::fillSlots(const Launch &launch, uint64_t *slots) const {
  using Kind = KernelParameter::Kind;
  for (const KernelParameter &parameter :
       plan.module.kernels[launch.kernel].parameters) {
    uint64_t &slot = *slots++;
    if (parameter.kind > Kind::Value)
      continue;
    const Operand &operand = launch.operands[parameter.operand];
    if (operand.kind == Operand::Kind::Computed)
      slot = value(operand.index);
    else if (operand.kind == Operand::Kind::Number)
      slot = numbers[operand.index];
    else if (operand.kind == Operand::Kind::Exchange)
      slot = exchangeMemory[operand.index];
    else if (parameter.kind == Kind::Address)
      slot = buffers[operand.index].origin;
    else if (parameter.kind == Kind::Stride)
      slot = buffers[operand.index].strides[parameter.axis];
    else if (parameter.kind == Kind::Low)
      slot = buffers[operand.index].box.low[parameter.axis];
    else
      slot = buffers[operand.index].box.high[parameter.axis];
  }
}

void halocline::placeSlots(const Kernel &kernel, const Box &box,
                           uint64_t *slots, const Placement &placement) {
  using Kind = KernelParameter::Kind;
  for (const KernelParameter &parameter : kernel.parameters) {
    if (parameter.kind == Kind::BoxLow)
      *slots = box.low[parameter.axis];
    else if (parameter.kind == Kind::BoxHigh)
      *slots = box.high[parameter.axis];
    else if (parameter.kind == Kind::Workspace)
      *slots = placement.workspace;
    else if (parameter.kind == Kind::Prefetch)
      *slots = placement.hints.prefetch;
    else if (parameter.kind == Kind::Stream)
      *slots = placement.hints.stream;
    else if (parameter.kind == Kind::March)
      *slots = placement.march;
    else if (parameter.kind == Kind::Gate)
      *slots = placement.gate;
    else if (parameter.kind == Kind::Member)
      *slots = box.low[kBatchAxis];
    else if (parameter.kind == Kind::MemberCount)
      *slots = box.members();
    ++slots;
  }
}
