// The cotangents of formulas, each gathered from those of its users.
//
// A formula is reversed once, however many offsets it is read at. The order of
// every sum follows from the program alone, so gradients keep their bits.

#include "Transforms/Derive/Cotangents.h"

using namespace mlir;

namespace halocline::stencil::reverse {

using arith::CmpIPredicate;
using arith::SelectOp;

Box hull(Box left, const Box &right) {
  for (int axis : kAxes)
    left[axis] = stencil::hull(left[axis], right[axis]);
  return left;
}

void Cotangents::add(Ref ref, Term term) {
  if (!term || !active[ref.id])
    return;
  // A sum skips the holes, so it comes before a shift can move terms into them.
  AxisSet axes = program[ref].axes;
  if ((ref.offset[0] || ref.offset[1]) && !hasBothSplitAxes(axes) &&
      hasBothSplitAxes(axesOf(term.support)) && hasHoles(program.function)) {
    Box across;
    int lacking = axes[0] ? 1 : 0;
    std::swap(across[lacking], term.support[lacking]);
    term.value = sumOver(term.value, across);
  }
  Offset back = {};
  for (int axis : kAxes) {
    if (int64_t offset = ref.offset[axis]) {
      back[axis] = -offset;
      term.support[axis] = term.support[axis].widen(offset, offset);
    }
  }
  term.value = program.shift(term.value, back);
  (program[ref].scope == scope ? own : outer)[ref.id].push_back(term);
}

SmallVector<Id> Cotangents::waiting() const {
  SmallVector<Id> ids(llvm::make_first_range(outer));
  llvm::append_range(ids, llvm::make_first_range(own));
  return ids;
}

Ref Cotangents::zero(Type type) {
  return program.constant(FloatAttr::get(type, 0));
}

void Cotangents::reach(Outputs &outputs, Ref target, const Term &term) {
  auto &[ref, terms] = outputs[target.key()];
  ref = target;
  terms.push_back(term);
}

/// Whether the end of `limit` on `side` may cut something off `range`.
static bool cuts(Range limit, Range range, int side) {
  if (side)
    return limit.high && !(range.high && provesAtMost(range.high, limit.high));
  return limit.low && !(range.low && provesAtMost(limit.low, range.low));
}

Ref Cotangents::isInside(const Box &box, const Box &known) {
  Ref all;
  // The tests that a row shares come first.
  for (int axis : llvm::reverse(kAxes)) {
    for (int side : kSides) {
      if (!cuts(box[axis], known[axis], side))
        continue;
      Ref bound = program.integer(side ? box[axis].high : box[axis].low);
      Ref test = program.compare(side ? CmpIPredicate::slt : CmpIPredicate::sge,
                                 program.index(axis), bound);
      all = all ? program.apply<arith::AndIOp>({all, test}) : test;
    }
  }
  return all;
}

Term Cotangents::confine(Ref value, const Box &box, const Box &known) {
  Term term{value, known};
  for (int axis : kAxes) {
    Range &range = term.support[axis];
    if (cuts(box[axis], known[axis], 0))
      range.low = box[axis].low;
    if (cuts(box[axis], known[axis], 1))
      range.high = box[axis].high;
    if (range.low && provesAtMost(range.high, range.low))
      return {};
  }
  if (Ref inside = isInside(box, known))
    term.value =
        program.apply<SelectOp>({inside, value, zero(program[value].type)});
  return term;
}

/// Ranks may share out x and y, so a sum along either must be exact. One along
/// z or n alone has the same order everywhere, and is much quicker so.
Ref Cotangents::sumOver(Ref value, Box box) {
  while (axesOf(box).any()) {
    Node node(Node::Reduce, program[value].type);
    node.operands = {value};
    node.isInOrder = !box[0].low && !box[1].low;
    if (node.isInOrder) {
      node.axis = box[kBatchAxis].low ? kBatchAxis : 2;
      node.box[node.axis] = std::exchange(box[node.axis], {});
    } else {
      node.box = std::exchange(box, {});
    }
    value = program.add(node);
  }
  return value;
}

Terms Cotangents::take(Id id) {
  auto entry = (program[id].scope == scope ? own : outer).extract(id);
  if (!entry)
    return {};
  // The users that broadcast it along the same axes share one reduction.
  Terms terms;
  std::map<unsigned long, Terms> broadcast;
  for (const Term &term : entry.mapped()) {
    AxisSet extra = axesOf(term.support) & ~program[id].axes;
    (extra.any() ? broadcast[extra.to_ulong()] : terms).push_back(term);
  }
  for (const auto &[extra, group] : broadcast) {
    Term total = sum(group);
    Box gathered;
    for (int axis : kAxes)
      if (AxisSet(extra)[axis])
        std::swap(gathered[axis], total.support[axis]);
    terms.push_back({sumOver(total.value, gathered), total.support});
  }
  return terms;
}

LogicalResult Cotangents::sumColumns() {
  for (auto next = own.end(); next != own.begin();) {
    Id id = std::prev(next)->first;
    if (activity.spread[id] && failed(reverseFormula(id)))
      return failure();
    next = own.lower_bound(id);
  }
  constexpr int kColumn = 2;
  for (std::map<Id, Terms> *all : {&own, &outer}) {
    for (auto &[id, terms] : *all) {
      AxisSet axes = program[id].axes;
      auto isOfColumn = [&](const Term &term) {
        return (axesOf(term.support) & ~axes) == AxisSet().set(kColumn);
      };
      Term total = sum(llvm::filter_to_vector<2>(terms, isOfColumn));
      if (!total)
        continue;
      program.loc = program[id].loc;
      Box levels;
      std::swap(levels[kColumn], total.support[kColumn]);
      llvm::erase_if(terms, isOfColumn);
      if (Term kept = spill({sumOver(total.value, levels), total.support}))
        terms.push_back(kept);
    }
  }
  return success();
}

Term Cotangents::reverseLookup(const Node &node, ArrayRef<Ref> operands,
                               const Term &term) {
  Node scatter(Node::Scatter, node.type);
  scatter.operands = {term.value};
  scatter.box = term.support;
  scatter.axes = program[operands[0]].axes;
  Box table = term.support;
  AxisSet looked, varying;
  Ref first = program.integer(program.integers.constant(0));
  const Ref *index = operands.begin();
  for (int axis : kAxes) {
    Sym span = node.spans[axis];
    index += bool(span);
    if (!span || !scatter.axes[axis])
      continue;
    Ref last = program.integer(span - 1);
    scatter.operands.push_back(program.apply<arith::MinSIOp>(
        {program.apply<arith::MaxSIOp>({*index, first}), last}));
    scatter.spans[axis] = span;
    table[axis] = {program.integers.constant(0), span};
    looked.set(axis);
    varying |= program[*index].axes;
  }
  if (looked.none())
    return term;

  if ((node.axes & looked).any() || (varying & ~scatter.axes).any()) {
    for (int axis : kAxes)
      if (!scatter.axes[axis])
        table[axis] = {};
    return confine(program.add(scatter), table);
  }
  // One point at most looks each entry up, so that entry can find it.
  Ref value = term.value;
  index = scatter.operands.begin();
  for (int axis : kAxes) {
    if (!looked[axis])
      continue;
    Ref here =
        program.compare(CmpIPredicate::eq, program.index(axis), *++index);
    value = program.apply<SelectOp>({here, value, zero(node.type)});
  }
  return {value, table};
}

/// Points that tie for an extreme share its cotangent equally.
Term Cotangents::reverseReduce(Id id, const Term &term) {
  const Node &node = program[id];
  Ref value = term.value;
  if (node.reduction != Reduction::Sum) {
    Ref none = zero(node.type);
    Ref one = program.constant(FloatAttr::get(node.type, 1));
    Ref ties =
        program.compare(arith::CmpFPredicate::OEQ, node.operands[0], {id});
    Ref count = sumOver(program.apply<SelectOp>({ties, one, none}), node.box);
    count = program.apply<arith::MaximumFOp>({count, one});
    value = program.apply<SelectOp>(
        {ties, program.apply<arith::DivFOp>({value, count}), none});
  }
  return confine(value, node.box, term.support);
}

LogicalResult Cotangents::propagate(Id first) {
  while (!own.empty() && own.rbegin()->first >= first) {
    Id id = own.rbegin()->first;
    const Node &node = program[id];
    program.loc = node.loc;
    if (node.kind == Node::Level || node.kind == Node::Op) {
      if (failed(node.kind == Node::Op ? reverseFormula(id)
                                       : reverseScan(node.operands[0].id)))
        return failure();
      continue;
    }
    Term term = sum(take(id));
    if (!term)
      continue;
    if (node.kind == Node::Reduce) {
      add(node.operands[0], reverseReduce(id, term));
    } else if (node.kind == Node::Take) {
      Box level;
      level[node.axis] = {node.integer, node.integer + 1};
      add(node.operands[0], confine(term, level));
    } else if (failed(passOn(id, node.operands, {id}, term,
                             [&](Ref ref, Term part) { add(ref, part); }))) {
      return failure();
    }
  }
  return success();
}

} // namespace halocline::stencil::reverse
