// Follows a halo cell back through the passes of a loop. Swaps permute the
// fields, so among k of them the trail ends or closes within k passes.

#include "Transforms/Analysis/Origins.h"

#include "llvm/ADT/SetVector.h"

using namespace mlir;

namespace halocline::stencil {

/// Passes that differ are followed one by one: so many of them, or as many as
/// keep the result within so many terms.
static constexpr int64_t kMostPasses = 16, kMostTerms = 4096;

Origin Origin::unchanged(SymContext &context, Value field) {
  Origin origin = fresh(context);
  origin.kept[field] = context.constant(1);
  return origin;
}

void Origin::add(Sym when, const Origin &other) {
  stale = either(stale, provided(when, other.stale));
  for (auto [field, condition] : other.kept) {
    Sym both = provided(when, condition);
    if (provesAtMost(both, 0))
      continue;
    Sym &own = kept[field];
    own = own ? either(own, both) : both;
  }
}

Origin Origin::through(function_ref<Origin(Value)> earlier) const {
  Origin result = {stale, {}};
  for (auto [field, when] : kept)
    result.add(when, earlier(field));
  return result;
}

Origin Effect::of(Value field) const {
  const auto *found = origins.find(field);
  return found == origins.end() ? Origin::unchanged(*context, field)
                                : found->second;
}

/// Positive where `number`, which is not negative, is `value`.
static Sym equals(Sym number, int64_t value) {
  Sym notAbove = number->context->constant(value + 1) - number;
  return value ? provided(number - (value - 1), notAbove) : notAbove;
}

static Origin changed(const Origin &origin, function_ref<Sym(Sym)> change) {
  SymContext &context = *origin.stale->context;
  Origin raw = origin, result = Origin::fresh(context);
  raw.stale = change(raw.stale);
  for (auto &entry : raw.kept)
    entry.second = change(entry.second);
  result.add(context.constant(1), raw);
  return result;
}

namespace {

/// The way back from one field, pass by pass.
class Trail {
public:
  Trail(Value field, const Effect &pass, Sym counter);
  Origin after(Sym count) const {
    return varying ? afterUnlike(count) : afterAlike(count);
  }
  Origin before(bool anyPass) const {
    if (varying || !anyPass)
      return after(counter);
    return spread(Origin::unchanged(context, field), counter->operands[0]);
  }

private:
  Origin afterAlike(Sym count) const;
  Origin afterUnlike(Sym count) const;
  /// Takes `origin` back through any number of passes below `count`.
  Origin spread(Origin origin, Sym count) const;
  /// What any one pass may do.
  Origin widest(Value each) const;

  Value field;
  const Effect &pass;
  Sym counter;
  SymContext &context;
  /// The fields on the trail, and the terms of their origins with the counter.
  int64_t length = 0, varying = 0;
};

} // namespace

Trail::Trail(Value field, const Effect &pass, Sym counter)
    : field(field), pass(pass), counter(counter), context(*pass.context) {
  llvm::SetVector<Value> fields;
  fields.insert(field);
  SmallVector<Sym> waiting;
  for (; length < static_cast<int64_t>(fields.size()); ++length) {
    Origin origin = pass.of(fields[length]);
    waiting.push_back(origin.stale);
    for (auto [source, when] : origin.kept) {
      fields.insert(source);
      waiting.push_back(when);
    }
  }
  DenseSet<unsigned> seen;
  while (!waiting.empty()) {
    Sym term = waiting.pop_back_val();
    if (term->loop != counter->loop || !seen.insert(term.id()).second)
      continue;
    waiting.append(term->operands);
    llvm::append_range(waiting, llvm::make_first_range(term->terms));
  }
  varying = static_cast<int64_t>(seen.size());
}

Origin Trail::afterAlike(Sym count) const {
  Origin result = Origin::fresh(context);
  SmallVector<Origin> steps = {Origin::unchanged(context, field)};
  bool closes = false;
  for (int64_t passes = 1; passes <= length && !closes; ++passes) {
    steps.push_back(
        steps.back().through([&](Value each) { return pass.of(each); }));
    result.add(count - (passes - 1), {steps.back().stale, {}});
    Sym back = steps.back().kept.lookup(field);
    if (!back)
      continue;
    closes = provesAtLeast(back, 1);
    for (int64_t rest = 0; rest < passes; ++rest)
      result.add(provided(back, equals(remainder(count, passes), rest)),
                 {context.constant(0), steps[rest].kept});
  }
  for (int64_t passes = 0; passes < length && !closes; ++passes)
    result.add(equals(count, passes),
               {context.constant(0), steps[passes].kept});
  return result;
}

Origin Trail::afterUnlike(Sym count) const {
  Origin result = Origin::fresh(context);
  Origin step = Origin::unchanged(context, field);
  int64_t followed = std::min(kMostTerms / varying, kMostPasses);
  for (int64_t passes = 0;; ++passes) {
    result.add(equals(count, passes), {context.constant(0), step.kept});
    if (step.kept.empty() || provesAtMost(count, passes))
      return result;
    if (passes == followed)
      break;
    auto inThatPass = [&](Sym atom) {
      return atom == counter ? count - (passes + 1) : Sym();
    };
    step = step.through([&](Value each) {
      return changed(pass.of(each),
                     [&](Sym value) { return substitute(value, inThatPass); });
    });
    result.add(count - passes, {step.stale, {}});
  }
  step = step.through([&](Value each) { return widest(each); });
  result.add(count - followed, spread(step, count - followed));
  return result;
}

Origin Trail::widest(Value each) const {
  return changed(pass.of(each), [&](Sym value) {
    return outside({value, value}, counter->loop->getParentOp()).high;
  });
}

Origin Trail::spread(Origin origin, Sym count) const {
  Origin result = origin;
  for (int64_t passes = 1; passes <= length; ++passes) {
    origin = origin.through([&](Value each) { return widest(each); });
    result.add(count - passes, origin);
  }
  return result;
}

Origin afterPasses(Value field, const Effect &pass, Sym counter, Sym count) {
  return Trail(field, pass, counter)
      .after(maximum(count, pass.context->constant(0)));
}

Origin beforePass(Value field, const Effect &pass, Sym counter, bool anyPass) {
  return Trail(field, pass, counter).before(anyPass);
}

} // namespace halocline::stencil
