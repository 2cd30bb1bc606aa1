// What the scheduler's phases share.

#include "Transforms/Schedule/Schedule.h"

using namespace mlir;

namespace halocline::stencil {

void Access::add(const Access &other) {
  reads.add(other.reads, {}, AxisSet().set());
  anywhere |= other.anywhere;
  writes |= other.writes;
}

bool Access::isPointwise(AxisSet axes) const {
  return (anywhere & axes).none() && llvm::all_of(kAxes, [&](int axis) {
           return !axes[axis] || reads.isZero(axis);
         });
}

Box Schedule::unitBox() const {
  Range unit = {facts.context.constant(0), facts.context.constant(1)};
  return {unit, unit, unit};
}

BufferId Schedule::addBuffer(Type type, AxisSet axes, Order order) {
  Buffer &buffer = buffers.emplace_back();
  buffer.type = type;
  buffer.axes = axes;
  buffer.order = order;
  return static_cast<BufferId>(buffers.size()) - 1;
}

Ref Schedule::read(BufferId buffer, Location loc) {
  Node node(Node::Read, buffers[buffer].type, loc);
  node.number = buffer;
  node.axes = buffers[buffer].axes;
  return graph.add(node);
}

/// Evaluates with large extents that differ from grid to grid, and with small
/// arguments and counters that differ from each other.
int64_t Schedule::estimate(Sym value) {
  if (auto found = estimates.find(value.id()); found != estimates.end())
    return found->second;
  SmallVector<int64_t, 3> parts;
  for (Sym operand : value->operands)
    parts.push_back(estimate(operand));
  auto result = static_cast<double>(value->constant);
  switch (value->kind) {
  case SymNode::Sum:
    for (auto [atom, factor] : value->terms)
      result +=
          static_cast<double>(factor) * static_cast<double>(estimate(atom));
    break;
  case SymNode::Extent:
    result = 1e8 + 1e5 * facts.shapes.gridOf(value->value, value->axis);
    break;
  case SymNode::Argument:
  case SymNode::Counter:
    result = 64.0 * value.id();
    break;
  case SymNode::Min:
  case SymNode::Max:
    result = static_cast<double>(
        parts[(parts[0] < parts[1]) == (value->kind == SymNode::Max)]);
    break;
  case SymNode::Product:
    result = static_cast<double>(parts[0]) * static_cast<double>(parts[1]);
    break;
  default:
    break;
  }
  return estimates[value.id()] =
             static_cast<int64_t>(std::clamp(result, -1e17, 1e17));
}

bool Schedule::areSimilar(Range left, Range right, int64_t slack) {
  if (left == right)
    return true;
  int64_t low = std::abs(estimate(left.low) - estimate(right.low));
  int64_t high = std::abs(estimate(left.high) - estimate(right.high));
  int64_t size = std::min(estimate(left.high) - estimate(left.low),
                          estimate(right.high) - estimate(right.low));
  return std::max(low, high) <= slack &&
         (low + high == 0 || 2 * (low + high) <= size);
}

bool Schedule::areSimilar(const Box &left, const Box &right, AxisSet axes,
                          int64_t slack) {
  return llvm::all_of(kAxes, [&](int axis) {
    return !axes[axis] || areSimilar(left[axis], right[axis], slack);
  });
}

} // namespace halocline::stencil
