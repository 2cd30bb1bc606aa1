// The adjoint of the arithmetic at one point.
//
// A product must be 0 where its weight is, even if the other factor is not
// finite. If a result is finite, so is all that was added or multiplied to make
// it. So one test of its weight serves for all of those, and is applied last.

#include "Transforms/Derive/Cotangents.h"

#include "Transforms/Derive/Rules.h"
#include "dialect/Costs.h"

using namespace mlir;

namespace halocline::stencil::reverse {

using arith::AddFOp;
using arith::DivFOp;
using arith::MulFOp;
using arith::NegFOp;
using arith::SubFOp;

/// An adjoint has about this many operations for each of its formula's.
static constexpr int64_t kGrowth = 3;

/// Whether `ref` is a constant that keeps 0 as it is, and only 0.
static bool isPlainFactor(const Program &program, Ref ref) {
  auto number = dyn_cast_if_present<FloatAttr>(program[ref].attribute);
  return number && number.getValue().isFiniteNonZero();
}

static bool isScaling(const Program &program, Ref ref) {
  return program[ref].is<MulFOp>() &&
         isPlainFactor(program, program[ref].operands[1]);
}

static Ref firstOperand(const Program &program, Ref ref) {
  return program.shift(program[ref].operands[0], ref.offset);
}

/// Signs and constant factors stay outside the test, so that terms which differ
/// only in those share it.
Term Cotangents::settle(Term term) {
  Ref value = term.value, isVoid = std::exchange(term.isVoid, {});
  if (!isVoid)
    return term;
  bool negates = program[value].is<NegFOp>();
  if (!negates && !isScaling(program, value)) {
    term.value = program.apply<arith::SelectOp>(
        {isVoid, zero(program[value].type), value});
    return term;
  }
  Ref inner = settle({firstOperand(program, value), {}, isVoid}).value;
  term.value = negates
                   ? program.apply<NegFOp>(inner)
                   : program.apply<MulFOp>({inner, program[value].operands[1]});
  return term;
}

/// The values that share a constant factor are added before it is applied.
Ref Cotangents::addUp(ArrayRef<Ref> values) {
  if (values.size() == 1)
    return values[0];
  auto join = [&](Ref &total, Ref value) {
    if (!total)
      total = value;
    else if (program[value].is<NegFOp>())
      total = program.apply<SubFOp>({total, firstOperand(program, value)});
    else
      total = program.apply<AddFOp>({total, value});
  };
  Ref total;
  llvm::SmallMapVector<Id, Ref, 4> byFactor;
  for (Ref value : values) {
    if (isScaling(program, value))
      join(byFactor[program[value].operands[1].id],
           firstOperand(program, value));
    else
      join(total, value);
  }
  for (auto [factor, part] : byFactor)
    join(total, program.apply<MulFOp>({part, Ref{factor}}));
  return total;
}

Term Cotangents::gather(ArrayRef<Term> terms) {
  llvm::SmallMapVector<Ref::Key, std::pair<Ref, SmallVector<Ref>>, 2> byTest;
  Box support;
  for (const Term &term : terms) {
    if (!term)
      continue;
    auto &[isVoid, values] = byTest[term.isVoid.key()];
    isVoid = term.isVoid;
    values.push_back(term.value);
    support = hull(support, term.support);
  }
  SmallVector<Ref> parts;
  for (const auto &[isVoid, values] : llvm::make_second_range(byTest)) {
    Term part = {addUp(values), support, isVoid};
    if (byTest.size() == 1)
      return part;
    parts.push_back(settle(part).value);
  }
  return parts.empty() ? Term() : Term{addUp(parts), support};
}

Ref Cotangents::timesPartial(const Node &node, ArrayRef<Ref> operands,
                             Ref result, unsigned index, Ref weight) {
  mlir::Block block;
  auto builder = ImplicitLocOpBuilder(program.loc, program.loc.getContext());
  builder.setInsertionPointToEnd(&block);
  llvm::SmallDenseMap<Value, Ref, 16> refs;
  auto standIn = [&](Ref ref) -> Value {
    if (program[ref].kind == Node::Constant)
      return arith::ConstantOp::create(builder,
                                       cast<TypedAttr>(program[ref].attribute));
    for (auto [known, same] : refs)
      if (same == ref)
        return known;
    Value value = block.addArgument(program[ref].type, program.loc);
    refs[value] = ref;
    return value;
  };
  SmallVector<Value, 3> values = llvm::map_to_vector<3>(operands, standIn);
  Value outcome = standIn(result);
  Value product = stencil::timesPartial(builder, *node.name, values, outcome,
                                        index, standIn(weight));
  if (!product)
    return {};
  if (Type wanted = values[index].getType(); wanted != product.getType())
    product = wanted.isF64()
                  ? arith::ExtFOp::create(builder, wanted, product).getOut()
                  : arith::TruncFOp::create(builder, wanted, product).getOut();
  for (Operation &op : block) {
    Ref ref = program.addArithmetic(
        &op, llvm::map_to_vector<3>(op.getOperands(),
                                    [&](Value each) { return refs[each]; }));
    refs[op.getResult(0)] = ref;
  }
  return refs[product];
}

/// Of a product or a quotient whose weight is finite.
void Cotangents::passOnProduct(const Node &node, ArrayRef<Ref> operands,
                               Ref result, Term term, Sink sink) {
  auto isZero = [&](Ref value) {
    return program.compare(arith::CmpFPredicate::OEQ, value, zero(node.type));
  };
  auto pass = [&](unsigned index, Ref value) {
    sink(node.operands[index], {value, term.support, term.isVoid});
  };
  if (!term.isVoid)
    term.isVoid = isZero(term.value);
  if (node.is<MulFOp>()) {
    for (unsigned index : {0, 1})
      if (active[node.operands[index].id])
        pass(index, program.apply<MulFOp>({term.value, operands[1 - index]}));
    return;
  }
  Ref quotient = program.apply<DivFOp>({term.value, operands[1]});
  if (active[node.operands[1].id]) {
    // A quotient is finite even if its divisor is not.
    term.isVoid = program.apply<arith::OrIOp>({term.isVoid, isZero(quotient)});
    pass(1, program.apply<NegFOp>(program.apply<MulFOp>({quotient, result})));
  }
  pass(0, quotient);
}

LogicalResult Cotangents::passOn(Id id, ArrayRef<Ref> operands, Ref result,
                                 Term term, Sink sink) {
  const Node &node = program[id];
  program.loc = node.loc;
  if (node.is<arith::BitcastOp>())
    return emitError(node.loc)
           << "cannot differentiate a float that is made from the bits of "
              "another; give it to stop_gradient if it needs no derivative";
  bool isProduct = node.is<MulFOp, DivFOp>();
  bool scales =
      isProduct && (isPlainFactor(program, operands[1]) ||
                    (node.is<MulFOp>() && isPlainFactor(program, operands[0])));
  if (isProduct && !scales && !activity.steep[id]) {
    passOnProduct(node, operands, result, term, sink);
    return success();
  }
  if (!scales && !node.is<AddFOp, SubFOp, NegFOp>())
    term = settle(term);
  if (node.kind == Node::Alias)
    sink(node.operands.back(), term);
  else if (node.kind == Node::Lookup)
    sink(node.operands[0], reverseLookup(node, operands, term));
  else
    for (auto [index, operand] : llvm::enumerate(node.operands))
      if (active[operand.id] && isa<FloatType>(program[operand].type))
        if (Ref part = timesPartial(node, operands, result, index, term.value))
          sink(operand, {part, term.support, term.isVoid});
  return success();
}

/// The most values that go to one node from different offsets, if signs and
/// constant factors do not tell them apart.
static int64_t countCopies(const Program &program,
                           ArrayRef<std::pair<Ref, Term>> outputs) {
  DenseMap<Id, DenseSet<Id>> values;
  unsigned most = 0;
  for (const auto &[target, term] : outputs) {
    Ref value = term.value;
    while (program[value].is<NegFOp>() || isScaling(program, value))
      value = firstOperand(program, value);
    values[target.id].insert(value.id);
    most = std::max(most, values[target.id].size());
  }
  return most;
}

SmallVector<std::pair<Ref, Term>> Cotangents::sumEach(const Outputs &outputs) {
  return llvm::map_to_vector(outputs, [&](const auto &output) {
    return std::pair(output.second.first, sum(output.second.second));
  });
}

/// Each kernel that uses a term would read all the arrays that it is made of,
/// so a copy is quicker from three on. Until a term has been stored or has come
/// through a sweep, though, one kernel may yet do the whole pass.
Term Cotangents::spillIfWide(const Term &term) {
  if (!term)
    return term;
  SetVector<Id> cone;
  cone.insert(term.value.id);
  int arrays = 0;
  bool isParted = false;
  for (size_t next = 0; next < cone.size(); ++next) {
    const Node &node = program[cone[next]];
    if (node.axes != program[term.value].axes)
      continue;
    if (node.kind != Node::Contents && node.kind != Node::Level) {
      for (Ref input : node.inputs())
        cone.insert(input.id);
      continue;
    }
    isParted |=
        node.kind == Node::Level || program.familyOf(cone[next]).isBuffer;
    if (++arrays >= 3 && isParted)
      return spill(term);
  }
  return term;
}

/// A formula that reads a value at several offsets hands a term to each. They
/// share their arithmetic at the formula's point, but not at the points where
/// they are added up. So those of a costly formula are stored first.
LogicalResult Cotangents::reverseFormula(Id root) {
  ArrayRef<Ref> members = activity.formulas.at(root);
  DenseMap<Id, Terms> inner;
  for (Ref member : members)
    inner.try_emplace(member.id);
  Term whole = sum(take(root));
  inner[root] = {activity.spread[root] ? whole : spillIfWide(whole)};
  Outputs reached;
  int64_t cost = 0;
  for (Ref member : members) {
    Term term = gather(inner[member.id]);
    if (!term)
      continue;
    auto sink = [&](Ref ref, const Term &part) {
      if (auto found = inner.find(ref.id); found != inner.end())
        found->second.push_back(part);
      else if (part && active[ref.id])
        reach(reached, program.shift(ref, member.offset), part);
    };
    auto operands =
        llvm::map_to_vector(program[member].operands, [&](Ref operand) {
          return program.shift(operand, member.offset);
        });
    if (failed(passOn(member.id, operands, member, term, sink)))
      return failure();
    cost += kGrowth * costOf(*program[member].name);
  }

  program.loc = program[root].loc;
  SmallVector<std::pair<Ref, Term>> outputs = sumEach(reached);
  bool stores = cost * (countCopies(program, outputs) - 1) >
                kStoring * static_cast<int64_t>(outputs.size());
  llvm::MapVector<Id, int> counts;
  for (const auto &[target, term] : outputs) {
    add(target, stores ? spill(term) : term);
    ++counts[target.id];
  }
  // Adding them up at once frees their memory for the next such formula.
  for (auto [target, count] : counts)
    if (stores && count > 1)
      add({target}, spill(sum(take(target))));
  return success();
}

} // namespace halocline::stencil::reverse
