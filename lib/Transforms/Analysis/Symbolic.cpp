// Integers that are known only at run time, and proofs about their order.

#include "Transforms/Analysis/Symbolic.h"

using namespace mlir;

namespace halocline::stencil {

/// The case splits that one proof may try.
static constexpr int kProofBudget = 300;
/// Products past this stay symbolic, so that later sums cannot overflow here.
static constexpr int64_t kLargestFactor = int64_t{1} << 52;

std::optional<int64_t> Sym::asConstant() const {
  return node->terms.empty() ? std::optional(node->constant) : std::nullopt;
}

Sym SymContext::intern(SymNode &&node) {
  SmallVector<int64_t, 16> key = {
      node.kind, node.axis, node.constant,
      reinterpret_cast<intptr_t>(node.value.getAsOpaquePointer())};
  for (Sym operand : node.operands)
    key.push_back(operand.id());
  for (auto [atom, factor] : node.terms) {
    key.push_back(atom.id());
    key.push_back(factor);
  }
  if (Sym found = known.lookup(key))
    return found;

  auto parts = node.operands;
  llvm::append_range(parts, llvm::make_first_range(node.terms));
  node.context = this;
  node.id = nodes.size() + 1;
  node.kinds = 1U << node.kind;
  for (Sym part : parts) {
    node.kinds |= part->kinds;
    node.depth = std::max(node.depth, part->depth + 1);
    if (part->loop && (!node.loop || node.loop->isAncestor(part->loop)))
      node.loop = part->loop;
  }
  if (node.kind == SymNode::Counter)
    node.loop = node.value.getParentBlock()->getParentOp();
  SymNode &stored = nodes.emplace_back(std::move(node));
  if (stored.kind != SymNode::Sum)
    stored.terms = {{&stored, 1}};
  return known[ArrayRef(key).copy(keys)] = &stored;
}

Sym SymContext::constant(int64_t value) {
  Sym &found = constants[value];
  return found = found ? found : sum({}, value);
}

Sym SymContext::atom(SymNode::Kind kind, int axis, Value value,
                     ArrayRef<Sym> operands) {
  SymNode node;
  node.kind = kind;
  node.axis = axis;
  node.value = value;
  node.operands.assign(operands);
  return intern(std::move(node));
}

Sym SymContext::sum(SmallVector<std::pair<Sym, int64_t>, 2> terms,
                    int64_t constant) {
  llvm::sort(terms);
  SymNode node;
  node.constant = constant;
  for (auto [atom, factor] : terms) {
    if (!node.terms.empty() && node.terms.back().first == atom)
      node.terms.back().second += factor;
    else
      node.terms.emplace_back(atom, factor);
  }
  llvm::erase_if(node.terms, [](auto term) { return term.second == 0; });
  if (constant == 0 && node.terms.size() == 1 && node.terms[0].second == 1)
    return node.terms[0].first;
  return intern(std::move(node));
}

static Sym scale(Sym value, int64_t factor) {
  SymContext &context = *value->context;
  bool fits = true;
  auto times = [&](int64_t number) {
    int64_t product = 0;
    fits &= !llvm::MulOverflow(number, factor, product) &&
            (factor == 1 || factor == -1 ||
             (product < kLargestFactor && product > -kLargestFactor));
    return product;
  };
  auto terms = value->terms;
  for (auto &term : terms)
    term.second = times(term.second);
  int64_t constant = times(value->constant);
  if (fits)
    return context.sum(terms, constant);
  return context.atom(SymNode::Product, 0, {},
                      {value, context.constant(factor)});
}

bool SymContext::prove(Sym value, int &budget) {
  if (auto proof = proofs.find(value.id());
      proof != proofs.end() && proof->second)
    return true;
  if (--budget < 0)
    return false;

  // An atom is replaced by its cases. Those that must all hold go first, so
  // that each may then pick its own alternative.
  std::pair<Sym, int64_t> every, any, counter;
  int64_t least = value->constant;
  bool bounded = true;
  for (auto term : value->terms) {
    auto [atom, factor] = term;
    SymNode::Kind kind = atom->kind;
    if (kind == SymNode::IfPositive ||
        kind == (factor > 0 ? SymNode::Min : SymNode::Max))
      every = term;
    else if (kind == SymNode::Min || kind == SymNode::Max)
      any = term;
    else if (kind == SymNode::Counter && factor < 0)
      counter = term;
    else if (kind == SymNode::Excess)
      least += std::min<int64_t>(factor, 0);
    else
      bounded &=
          factor > 0 && (kind == SymNode::Extent || kind == SymNode::Counter ||
                         kind == SymNode::End);
  }
  auto holdsWith = [&](std::pair<Sym, int64_t> term, Sym replacement) {
    return prove(value + scale(replacement - term.first, term.second), budget);
  };
  if (every.first)
    return llvm::all_of(ArrayRef(every.first->operands).take_back(2),
                        [&](Sym each) { return holdsWith(every, each); });
  if (any.first)
    return llvm::any_of(any.first->operands,
                        [&](Sym each) { return holdsWith(any, each); });
  if (counter.first)
    return holdsWith(counter, counter.first->operands[0] - 1);
  return bounded && least >= 0;
}

bool SymContext::provesNonNegative(Sym value) {
  if (std::optional<int64_t> number = value.asConstant())
    return *number >= 0;
  if (auto proof = proofs.find(value.id()); proof != proofs.end())
    return proof->second;
  int budget = kProofBudget;
  bool holds = prove(value, budget);
  return proofs[value.id()] = holds;
}

bool SymContext::provesAtMost(Sym left, Sym right) {
  std::pair key(left.id(), right.id());
  if (auto order = orders.find(key); order != orders.end())
    return order->second;
  bool holds = provesNonNegative(right - left);
  return orders[key] = holds;
}

Sym operator+(Sym left, Sym right) {
  auto terms = left->terms;
  terms.append(right->terms);
  return left->context->sum(terms, left->constant + right->constant);
}

Sym operator+(Sym left, int64_t right) {
  return right ? left->context->sum(left->terms, left->constant + right) : left;
}

Sym operator-(Sym left, Sym right) { return left + scale(right, -1); }

Sym operator-(Sym left, int64_t right) { return left + -right; }

Sym operator*(Sym left, Sym right) {
  if (std::optional<int64_t> factor = right.asConstant())
    return scale(left, *factor);
  if (std::optional<int64_t> factor = left.asConstant())
    return scale(right, *factor);
  return left->context->atom(SymNode::Product, 0, {},
                             {std::min(left, right), std::max(left, right)});
}

bool provesAtMost(Sym left, Sym right) {
  return left == right || left->context->provesAtMost(left, right);
}

bool provesAtMost(Sym left, int64_t right) {
  return provesAtMost(left, left->context->constant(right));
}

bool provesAtLeast(Sym left, int64_t right) {
  return left->context->provesNonNegative(left - right);
}

static Sym extreme(SymNode::Kind kind, Sym left, Sym right) {
  if (!left || !right)
    return left ? left : right;
  if (provesAtMost(left, right))
    return kind == SymNode::Min ? left : right;
  if (provesAtMost(right, left))
    return kind == SymNode::Min ? right : left;
  // With the constant outside, shifted copies share one atom.
  if (right - right->constant < left - left->constant)
    std::swap(left, right);
  int64_t shift = left->constant;
  return left->context->atom(kind, 0, {}, {left - shift, right - shift}) +
         shift;
}

static Sym extreme(SymNode::Kind kind, ArrayRef<Sym> values) {
  if (values.size() < 2)
    return values.empty() ? Sym() : values.front();
  size_t half = values.size() / 2;
  Sym left = extreme(kind, values.take_front(half));
  return extreme(kind, left, extreme(kind, values.drop_front(half)));
}

Sym minimum(Sym left, Sym right) { return extreme(SymNode::Min, left, right); }
Sym maximum(Sym left, Sym right) { return extreme(SymNode::Max, left, right); }
Sym minimum(ArrayRef<Sym> values) { return extreme(SymNode::Min, values); }
Sym maximum(ArrayRef<Sym> values) { return extreme(SymNode::Max, values); }

Sym ifPositive(Sym test, Sym then, Sym otherwise) {
  if (then == otherwise || provesAtLeast(test, 1))
    return then;
  if (provesAtMost(test, 0))
    return otherwise;
  return test->context->atom(SymNode::IfPositive, 0, {},
                             {test, then, otherwise});
}

Sym provided(Sym test, Sym value) {
  if (provesAtMost(test, 0) || provesAtMost(value, 0))
    return test->context->constant(0);
  if (test == value || provesAtLeast(test, 1))
    return value;
  return test->context->atom(SymNode::Provided, 0, {}, {test, value});
}

Sym either(Sym left, Sym right) {
  if (left == right || provesAtLeast(left, 1) || provesAtMost(right, 0))
    return left;
  if (provesAtLeast(right, 1) || provesAtMost(left, 0))
    return right;
  return left->context->atom(SymNode::Either, 0, {}, {left, right});
}

Sym remainder(Sym value, int64_t divisor) {
  SymContext &context = *value->context;
  if (value.asConstant() || divisor == 1)
    return context.constant(llvm::mod(value->constant, divisor));
  return context.atom(SymNode::Remainder, 0, {},
                      {value, context.constant(divisor)});
}

static Sym substitute(Sym value, function_ref<Sym(Sym)> replace,
                      std::map<Sym, Sym> &done) {
  auto visit = [&](Sym atom) {
    if (Sym replacement = replace(atom))
      return replacement;
    if (atom->kind < SymNode::Min)
      return atom;
    SmallVector<Sym, 3> parts;
    for (Sym operand : atom->operands)
      parts.push_back(substitute(operand, replace, done));
    if (parts == atom->operands)
      return atom;
    if (atom->kind == SymNode::Product)
      return parts[0] * parts[1];
    if (atom->kind == SymNode::IfPositive)
      return ifPositive(parts[0], parts[1], parts[2]);
    if (atom->kind == SymNode::Provided)
      return provided(parts[0], parts[1]);
    if (atom->kind == SymNode::Either)
      return either(parts[0], parts[1]);
    if (atom->kind == SymNode::Remainder)
      return remainder(parts[0], parts[1]->constant);
    return extreme(atom->kind, parts[0], parts[1]);
  };
  Sym result = value->context->constant(value->constant);
  for (auto [atom, factor] : value->terms) {
    Sym &replacement = done[atom];
    if (!replacement)
      replacement = visit(atom);
    result = result + scale(replacement, factor);
  }
  return result;
}

Sym substitute(Sym value, function_ref<Sym(Sym)> replace) {
  std::map<Sym, Sym> done;
  return substitute(value, replace, done);
}

Sym onGridOf(int64_t points, Sym value) {
  return substitute(value, [&](Sym atom) {
    return atom->kind == SymNode::Extent ? atom->context->constant(points)
                                         : Sym();
  });
}

Range hull(Range left, Range right) {
  return {minimum(left.low, right.low), maximum(left.high, right.high)};
}

/// The least and the greatest that `value` can be, seen from `scope`.
static Range extremes(Sym value, Operation *scope, std::map<Sym, Range> &done) {
  if (!value->loop || (scope && value->loop->isAncestor(scope)))
    return {value, value};
  if (auto found = done.find(value); found != done.end())
    return found->second;
  Sym start = value->context->constant(value->constant);
  Range result = {start, start};
  SmallVector<Range, 3> parts;
  for (Sym operand : value->operands)
    parts.push_back(extremes(operand, scope, done));
  if (value->kind == SymNode::Sum) {
    for (auto [atom, factor] : value->terms) {
      Range part = extremes(atom, scope, done);
      if (factor < 0)
        std::swap(part.low, part.high);
      result = {result.low + scale(part.low, factor),
                result.high + scale(part.high, factor)};
    }
  } else if (value->kind == SymNode::Counter) {
    result.high = maximum(parts[0].high - 1, start);
  } else if (value->kind == SymNode::Product) {
    SmallVector<Sym> corners;
    for (Sym left : {parts[0].low, parts[0].high})
      for (Sym right : {parts[1].low, parts[1].high})
        corners.push_back(left * right);
    result = {minimum(corners), maximum(corners)};
  } else if (value->kind == SymNode::IfPositive) {
    result = hull(parts[1], parts[2]);
  } else if (value->kind == SymNode::Provided) {
    result = {provided(parts[0].low, parts[1].low),
              provided(parts[0].high, parts[1].high)};
  } else if (value->kind == SymNode::Either) {
    result = {either(parts[0].low, parts[1].low),
              either(parts[0].high, parts[1].high)};
  } else if (value->kind == SymNode::Remainder) {
    result.high = parts[1].high - 1;
  } else {
    result = {extreme(value->kind, parts[0].low, parts[1].low),
              extreme(value->kind, parts[0].high, parts[1].high)};
  }
  return done[value] = result;
}

Range outside(Range range, Operation *scope) {
  std::map<Sym, Range> done;
  return {extremes(range.low, scope, done).low,
          extremes(range.high, scope, done).high};
}

Sym resolveEnds(Sym value, const Ends &ends) {
  if (!value->has(SymNode::End))
    return value;
  Sym result = substitute(value, [&](Sym atom) {
    return atom->kind == SymNode::End ? ends[atom->axis] : Sym();
  });
  return result->has(SymNode::End) ? Sym() : result;
}

} // namespace halocline::stencil
