// The integers of a scheduled function, read as symbols and written back.

#include "Transforms/Analysis/Integers.h"

#include "dialect/Queries.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;

namespace halocline::stencil {

/// Sums of numbers up to this size cannot overflow here.
static constexpr int64_t kLargestNumber = int64_t{1} << 56;

static bool isSmall(Sym value) {
  auto small = [](int64_t number) {
    return -kLargestNumber <= number && number <= kLargestNumber;
  };
  return small(value->constant) && llvm::all_of(value->terms, [&](auto term) {
           return small(term.second);
         });
}

Integers::Integers(func::FuncOp function)
    : emitter(function, SymEmitter::KeepExcess) {
  adoptHead(function.front(), nullptr);
  for (AlikeOp alike : function.getOps<AlikeOp>()) {
    SmallVector<Sym> extents = llvm::map_to_vector(
        alike.getExtents(), [&](Value each) { return read(each); });
    const Sym *fixed = llvm::find_if(
        extents, [](Sym each) { return each.asConstant().has_value(); });
    for (Sym extent : extents)
      if (extent->kind == SymNode::Extent)
        roughAtoms[extent.id()] = fixed == extents.end() ? extents[0] : *fixed;
  }
}

void Integers::adoptHead(Block &block, Operation *loop) {
  using namespace arith;
  for (Operation &op : block) {
    if (!isa<ConstantOp, ExtentOp, ExcessOp, AddIOp, SubIOp, MulIOp, MinSIOp,
             MaxSIOp, ExtSIOp, CmpIOp, SelectOp>(op))
      break;
    Value value = op.getResult(0);
    if (value.getType().isInteger(64) && read(value)->loop == loop)
      emitter.adopt(read(value), value);
  }
  for (scf::ForOp inner : block.getOps<scf::ForOp>())
    adoptHead(*inner.getBody(), inner);
}

Sym Integers::evaluate(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op) {
    auto loop = scf::getForInductionVarOwner(value);
    return loop ? context.atom(SymNode::Counter, 0, value,
                               read(loop.getUpperBound()))
                : Sym();
  }
  if (!value.getType().isInteger(64))
    return {};
  if (auto number = dyn_cast<arith::ConstantOp>(op)) {
    auto integer = dyn_cast<IntegerAttr>(number.getValue());
    return integer ? context.constant(integer.getInt()) : Sym();
  }
  if (auto extent = dyn_cast<ExtentOp>(op)) {
    int axis = static_cast<int>(extent.getAxis());
    int64_t fixed = extent.getField().getType().find(axis)->extent;
    return fixed == kUnknown
               ? context.atom(SymNode::Extent, axis, extent.getField())
               : context.constant(fixed);
  }
  auto part = [&](unsigned index) { return read(op->getOperand(index)); };
  if (isa<ExcessOp>(op))
    return context.atom(SymNode::Excess, 0, {}, part(0));
  if (isa<arith::ExtSIOp>(op))
    return isa<BlockArgument>(op->getOperand(0)) ? part(0) : Sym();
  if (auto choice = dyn_cast<arith::SelectOp>(op)) {
    auto test = choice.getCondition().getDefiningOp<arith::CmpIOp>();
    if (!test || test.getPredicate() != arith::CmpIPredicate::slt ||
        !test.getLhs().getType().isInteger(64))
      return {};
    Sym margin = readRange(test.getLhs(), test.getRhs()).size();
    Sym then = part(1);
    return ifPositive(margin, then, part(2));
  }
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::MinSIOp,
           arith::MaxSIOp>(op))
    return {};
  Sym left = part(0), right = part(1);
  if (isa<arith::AddIOp, arith::SubIOp>(op))
    return isa<arith::AddIOp>(op) ? left + right : left - right;
  if (isa<arith::MulIOp>(op))
    return left * right;
  return isa<arith::MinSIOp>(op) ? minimum(left, right) : maximum(left, right);
}

Sym Integers::read(Value value) {
  if (Sym known = symbols.lookup(value))
    return known;
  Sym result = evaluate(value);
  if (!result || !isSmall(result))
    result = context.atom(SymNode::Argument, 0, value);
  return symbols[value] = result;
}

Box Integers::readBox(ValueRange bounds, AxisSet axes) {
  Box box;
  for (int axis : kAxes) {
    box[axis] = axes[axis] ? readRange(bounds[0], bounds[1])
                           : Range{constant(0), constant(1)};
    bounds = bounds.drop_front(axes[axis] ? 2 : 0);
  }
  return box;
}

/// Extents outweigh the other atoms, and those outweigh the constant.
static bool isRoughlyPositive(Sym sum) {
  for (bool extents : {true, false}) {
    int64_t total = 0, first = 0;
    for (auto [atom, factor] : sum->terms) {
      if (atom->has(SymNode::Extent) != extents)
        continue;
      total += factor;
      first = first ? first : factor;
    }
    if (first)
      return (total ? total : first) > 0;
  }
  return sum->constant > 0;
}

bool growsWithGrid(Sym sum) {
  int64_t slope = 0;
  for (auto [atom, factor] : sum->terms)
    slope += atom->kind == SymNode::Extent ? factor : 0;
  return slope > 0;
}

Sym Integers::simplify(Sym atom) {
  if (atom->kind == SymNode::Excess)
    return constant(0);
  SmallVector<Sym, 3> parts = llvm::map_to_vector<3>(
      atom->operands, [&](Sym each) { return roughly(each); });
  switch (atom->kind) {
  case SymNode::Min:
  case SymNode::Max:
    return parts[isRoughlyPositive(parts[1] - parts[0]) ==
                 (atom->kind == SymNode::Max)];
  case SymNode::IfPositive:
    return isRoughlyPositive(parts[0]) ? parts[1] : parts[2];
  case SymNode::Product:
    return parts[0] * parts[1];
  default:
    return atom;
  }
}

Sym Integers::roughly(Sym value) {
  Sym result = constant(value->constant);
  for (auto [atom, factor] : value->terms) {
    Sym rough = roughAtoms.lookup(atom.id());
    if (!rough) {
      rough = simplify(atom);
      roughAtoms[atom.id()] = rough;
    }
    result = result + (factor == 1 ? rough : rough * constant(factor));
  }
  return result;
}

bool Integers::areSimilar(Range left, Range right, int64_t slack) {
  if (left == right)
    return true;
  int64_t waste = 0;
  for (Sym difference : {left.low - right.low, left.high - right.high}) {
    std::optional<int64_t> points = roughly(difference).asConstant();
    if (!points || std::abs(*points) > slack)
      return false;
    waste += std::abs(*points);
  }
  return waste == 0 || llvm::all_of(ArrayRef{left, right}, [&](Range range) {
           return roughly(range.size()).asConstant().value_or(INT64_MAX) >=
                  2 * waste;
         });
}

bool Integers::areSimilar(const Box &left, const Box &right, AxisSet axes,
                          int64_t slack) {
  return llvm::all_of(kAxes, [&](int axis) {
    return !axes[axis] || areSimilar(left[axis], right[axis], slack);
  });
}

} // namespace halocline::stencil
