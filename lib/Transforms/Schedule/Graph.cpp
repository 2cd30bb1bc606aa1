// A program's formulas as one graph, in which shifted copies are one node.

#include "Transforms/Schedule/Graph.h"

#include "Transforms/Analysis/Offsets.h"
#include "dialect/Costs.h"
#include "llvm/ADT/DenseSet.h"

using namespace mlir;

namespace halocline::stencil {

static constexpr int32_t kGreatestSize = 1 << 20;

void Graph::derive(Node &node) const {
  for (Ref ref : node.operands) {
    const Node &operand = nodes[ref.node];
    node.axes |= operand.axes;
    node.born = std::max(node.born, operand.born);
    node.dies = std::min(node.dies, operand.dies);
    node.size = std::min(node.size + operand.size, kGreatestSize);
    node.uniform &= operand.uniform;
    node.carries |= operand.carries;
    node.positional &= operand.positional;
  }
  if (node.isStored()) {
    node.deadline = std::exchange(node.dies, kNever);
    node.size = 0;
    node.carries = false;
  }
  for (int axis : kAxes)
    if ((node.symbols[axis] &&
         llvm::is_contained({Node::Take, Node::Table, Node::Reduce},
                            node.kind)) ||
        (node.kind == Node::Level && node.onlyLast && node.axis == axis))
      node.axes.reset(axis);
  for (int axis : kAxes)
    if (node.spans[axis])
      node.axes.set(axis);
  node.uniform &=
      node.axes.none() && node.kind != Node::Read && !node.isStored();
  node.positional &=
      node.kind != Node::Read && node.kind != Node::Carry && !node.isStored();
  if (node.uniform || node.isStored())
    return;
  ++node.size;
  // A test of the position is decided once for the interior of a box.
  if (node.positional && (node.kind == Node::Index || node.type.isInteger(1)))
    return;
  // A vector holds twice as many narrow numbers.
  Type type =
      node.kind == Node::Op ? nodes[node.operands.back().node].type : node.type;
  node.cost = (node.kind == Node::Op ? costOf(*node.name) : 1) *
              (type.getIntOrFloatBitWidth() == 64 ? 1 : 0.5);
}

Ref Graph::add(Node node) {
  Offset origin = node.isFormula()
                      ? measureFromFirst(*this, node.operands, hasHoles)
                      : Offset{};

  auto address = [](const void *pointer) {
    return reinterpret_cast<intptr_t>(pointer);
  };
  SmallVector<int64_t, 24> key = {
      node.kind | node.axis << 8 | node.reverse << 12 | node.onlyLast << 13 |
          static_cast<int>(node.reduction) << 14,
      node.number,
      static_cast<int64_t>(node.axes.to_ulong()),
      node.born,
      address(node.type.getAsOpaquePointer()),
      address(node.name ? node.name->getAsOpaquePointer() : nullptr),
      address(node.attribute.getAsOpaquePointer()),
      address(node.value.getAsOpaquePointer())};
  for (Sym symbol : node.symbols)
    key.push_back(symbol.id());
  for (int axis : kAxes)
    if (node.isStored())
      key.append({node.starts[axis].id(), node.spans[axis].id()});
  for (Ref ref : node.operands)
    key.append({ref.node, ref.offset[0], ref.offset[1], ref.offset[2]});
  auto [found, added] =
      known.try_emplace(StringRef(reinterpret_cast<const char *>(key.data()),
                                  key.size_in_bytes()),
                        size());
  if (added) {
    derive(node);
    nodes.push_back(std::move(node));
  }
  return {found->second, origin};
}

Ref Graph::shift(Ref ref, Offset by) const {
  return {ref.node, shiftAlong(nodes[ref.node].axes, ref.offset, by)};
}

std::vector<NodeId> Graph::cone(ArrayRef<Ref> roots) const {
  std::vector<NodeId> found;
  DenseSet<NodeId> seen;
  auto visit = [&](ArrayRef<Ref> refs) {
    for (Ref ref : refs)
      if (seen.insert(ref.node).second)
        found.push_back(ref.node);
  };
  visit(roots);
  for (size_t next = 0; next < found.size(); ++next)
    visit(nodes[found[next]].operands);
  llvm::sort(found, std::greater<>());
  return found;
}

void OffsetRange::add(const Offset &offset) {
  for (int axis : kAxes) {
    low[axis] = empty ? offset[axis] : std::min(low[axis], offset[axis]);
    high[axis] = empty ? offset[axis] : std::max(high[axis], offset[axis]);
  }
  empty = false;
}

void OffsetRange::add(const OffsetRange &other, const Offset &by,
                      AxisSet axes) {
  if (other.empty)
    return;
  for (Offset corner : {other.low, other.high}) {
    for (int axis : kAxes)
      corner[axis] = axes[axis] ? corner[axis] + by[axis] : 0;
    add(corner);
  }
}

} // namespace halocline::stencil
