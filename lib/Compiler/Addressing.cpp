// Takes addresses apart into sums, and builds them again from shared parts.
#include "Compiler/Addressing.h"

#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/LoopUtils.h"

#include <map>

using namespace llvm;

/// A longer sum is left whole, which keeps the work linear.
static constexpr size_t kMostTerms = 12;
/// The largest factor by which an address can scale its index.
static constexpr uint64_t kLargestScale = 8;

namespace {
/// A value's number, and its factor. Values are numbered so that each comes
/// after those that dominate it. All arithmetic wraps, as that of addresses
/// does.
using Term = std::pair<unsigned, uint64_t>;
using Terms = SmallVector<Term, 4>;

/// `root + terms + constant`. An integer has no root.
struct Sum {
  Value *root = nullptr;
  Terms terms;
  uint64_t constant = 0;
};

/// An address in a loop: `root + (still + outer + inner) * scale + constant`.
/// The loop changes `inner`, and the loop around it `outer`.
struct Access {
  Use *use;
  Value *root;
  Terms still, outer, inner;
  uint64_t scale, constant;
};

/// `stride` times a loop's counter, which goes up from `start` by `step`.
struct Progression {
  Value *start, *step, *stride;
};

class Addressing {
public:
  explicit Addressing(Function &function)
      : function(function), dominators(function), loops(dominators),
        builder(function.getContext()) {}

  void run();

private:
  unsigned numberOf(Value *value);
  Sum sumOf(Value *value) const { return sums.lookup(value); }
  std::optional<Sum> expand(Value *value);
  Sum operandSum(Value *value);
  Access describe(Use &use, Loop *loop) const;
  Value *emitCounter(Loop *loop, Progression progression, uint64_t factor,
                     Value *offset);
  Value *emitSum(ArrayRef<Term> terms, Instruction *before);
  Value *emitOffset(Value *base, Value *index, uint64_t scale);
  Value *emitBase(const Access &access, ArrayRef<Term> terms, Loop *loop);
  void replace(const Access &access, Value *base, Value *index);
  void rewritePlainly(const Access &access);
  void rewrite(Loop *loop, ArrayRef<Access> accesses);

  Function &function;
  DominatorTree dominators;
  LoopInfo loops;
  IRBuilder<> builder;
  std::vector<Value *> values;
  DenseMap<Value *, Sum> sums;
  std::map<std::pair<BasicBlock *, Terms>, Value *> emitted;
  std::map<std::tuple<Loop *, Value *, Value *, uint64_t>, Value *> bases;
  SmallVector<WeakTrackingVH> replaced;
};
} // namespace

static Use *addressOf(Instruction &instruction) {
  if (isa<LoadInst>(instruction))
    return &instruction.getOperandUse(LoadInst::getPointerOperandIndex());
  if (isa<StoreInst>(instruction))
    return &instruction.getOperandUse(StoreInst::getPointerOperandIndex());
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  switch (call ? call->getIntrinsicID() : Intrinsic::not_intrinsic) {
  case Intrinsic::masked_load:
  case Intrinsic::prefetch:
    return &call->getArgOperandUse(0);
  case Intrinsic::masked_store:
    return &call->getArgOperandUse(1);
  default:
    return nullptr;
  }
}

/// `left + right * factor`, where `right` has no root.
static Sum add(Sum left, const Sum &right, uint64_t factor) {
  left.constant += right.constant * factor;
  for (auto [number, times] : right.terms) {
    auto *place = llvm::lower_bound(left.terms, Term(number, 0));
    if (place == left.terms.end() || place->first != number)
      place = left.terms.insert(place, {number, 0});
    place->second += times * factor;
    if (place->second == 0)
      left.terms.erase(place);
  }
  return left;
}

unsigned Addressing::numberOf(Value *value) {
  values.push_back(value);
  return values.size() - 1;
}

/// A value that has no sum yet is taken whole.
Sum Addressing::operandSum(Value *value) {
  if (auto *number = dyn_cast<ConstantInt>(value))
    return {nullptr, {}, number->getZExtValue()};
  auto [place, isNew] = sums.try_emplace(value);
  if (isNew && value->getType()->isPointerTy())
    place->second.root = value;
  else if (isNew)
    place->second.terms = {{numberOf(value), 1}};
  return place->second;
}

std::optional<Sum> Addressing::expand(Value *value) {
  using namespace PatternMatch;
  Value *left, *right;
  uint64_t number;
  if (match(value, m_AddLike(m_Value(left), m_Value(right))))
    return add(operandSum(left), operandSum(right), 1);
  if (match(value, m_Sub(m_Value(left), m_Value(right))))
    return add(operandSum(left), operandSum(right), -uint64_t{1});
  if (match(value, m_Mul(m_Value(left), m_ConstantInt(number))))
    return add({}, operandSum(left), number);
  if (match(value, m_Shl(m_Value(left), m_ConstantInt(number))) && number < 64)
    return add({}, operandSum(left), uint64_t{1} << number);
  auto *step = dyn_cast<GetElementPtrInst>(value);
  if (!step || step->getNumIndices() != 1 ||
      !step->getOperand(1)->getType()->isIntegerTy(64))
    return std::nullopt;
  return add(
      operandSum(step->getPointerOperand()), operandSum(step->getOperand(1)),
      function.getDataLayout().getTypeAllocSize(step->getSourceElementType()));
}

Access Addressing::describe(Use &use, Loop *loop) const {
  Sum sum = sumOf(use.get());
  uint64_t factors = kLargestScale;
  for (Term term : sum.terms)
    factors |= term.second;
  int64_t scale = int64_t{1} << llvm::countr_zero(factors);
  Access access{&use, sum.root, {}, {}, {}, uint64_t(scale), sum.constant};
  Loop *around = loop->getParentLoop();
  for (auto [number, factor] : sum.terms) {
    Terms *part = &access.still;
    if (!loop->isLoopInvariant(values[number]))
      part = &access.inner;
    else if (around && !around->isLoopInvariant(values[number]))
      part = &access.outer;
    part->emplace_back(number, int64_t(factor) / scale);
  }
  return access;
}

static std::optional<Progression> asProgression(Value *value, Loop *loop) {
  Progression found{nullptr, nullptr, ConstantInt::get(value->getType(), 1)};
  if (auto *product = dyn_cast<MulOperator>(value)) {
    bool isSecond = loop->isLoopInvariant(product->getOperand(0));
    value = product->getOperand(isSecond);
    found.stride = product->getOperand(!isSecond);
  }
  auto *counter = dyn_cast<PHINode>(value);
  BinaryOperator *next;
  if (counter && counter->getParent() == loop->getHeader() &&
      matchSimpleRecurrence(counter, next, found.start, found.step) &&
      next->getOpcode() == Instruction::Add && loop->contains(next) &&
      loop->isLoopInvariant(found.step) && loop->isLoopInvariant(found.stride))
    return found;
  return std::nullopt;
}

/// A new counter of `loop`, which holds `offset + progression * factor`.
Value *Addressing::emitCounter(Loop *loop, Progression progression,
                               uint64_t factor, Value *offset) {
  using namespace PatternMatch;
  BasicBlock *preheader = loop->getLoopPreheader();
  builder.SetInsertPoint(preheader->getTerminator());
  auto scaled = [&](Value *number) {
    for (Value *by :
         {progression.stride, cast<Value>(builder.getInt64(factor))})
      if (!match(by, m_One()) && !match(number, m_Zero()))
        number = match(number, m_One()) ? by : builder.CreateMul(number, by);
    bool moved = false;
    for (Loop *outer = loop->getParentLoop();
         outer && outer->makeLoopInvariant(number, moved);)
      outer = outer->getParentLoop();
    return number;
  };
  Value *start = scaled(progression.start), *step = scaled(progression.step);
  if (offset)
    start = match(start, m_Zero()) ? offset : builder.CreateAdd(start, offset);
  builder.SetInsertPoint(loop->getHeader()->begin());
  PHINode *counter = builder.CreatePHI(start->getType(), 2);
  builder.SetInsertPoint(loop->getLoopLatch()->getTerminator());
  counter->addIncoming(start, preheader);
  counter->addIncoming(builder.CreateAdd(counter, step), loop->getLoopLatch());
  return counter;
}

/// Each partial sum is computed once, outside the loops that do not change it.
/// Null stands for 0.
Value *Addressing::emitSum(ArrayRef<Term> terms, Instruction *before) {
  if (terms.empty())
    return nullptr;
  for (Loop *loop = loops.getLoopFor(before->getParent());
       loop && loop->getLoopPreheader() &&
       llvm::all_of(terms,
                    [&](Term term) {
                      return loop->isLoopInvariant(values[term.first]);
                    });
       loop = loop->getParentLoop())
    before = loop->getLoopPreheader()->getTerminator();
  Value *&known = emitted[{before->getParent(), Terms(terms)}];
  auto *made = dyn_cast_if_present<Instruction>(known);
  if (made &&
      (made->getParent() != before->getParent() || made->comesBefore(before)))
    return known;

  auto [number, factor] = terms.back();
  if (terms.size() == 1) {
    builder.SetInsertPoint(before);
    return known = factor == 1 ? values[number]
                               : builder.CreateMul(values[number],
                                                   builder.getInt64(factor));
  }
  bool subtracts = int64_t(factor) < 0;
  Value *left = emitSum(terms.drop_back(), before);
  Value *right = emitSum(Term(number, subtracts ? -factor : factor), before);
  builder.SetInsertPoint(before);
  return known = subtracts ? builder.CreateSub(left, right)
                           : builder.CreateAdd(left, right);
}

Value *Addressing::emitOffset(Value *base, Value *index, uint64_t scale) {
  return index ? builder.CreateGEP(builder.getIntNTy(8 * scale), base, index)
               : base;
}

Value *Addressing::emitBase(const Access &access, ArrayRef<Term> terms,
                            Loop *loop) {
  Value *row = emitSum(terms, loop->getLoopPreheader()->getTerminator());
  if (!row)
    return access.root;
  Value *&known = bases[{loop, access.root, row, access.scale}];
  builder.SetInsertPoint(loop->getLoopPreheader()->getTerminator());
  return known = known ? known : emitOffset(access.root, row, access.scale);
}

void Addressing::replace(const Access &access, Value *base, Value *index) {
  builder.SetInsertPoint(cast<Instruction>(access.use->getUser()));
  Value *address = emitOffset(base, index, access.scale);
  if (access.constant != 0)
    address = emitOffset(address, builder.getInt64(access.constant), 1);
  replaced.emplace_back(access.use->get());
  access.use->set(address);
}

static Terms fixedTerms(const Access &access) {
  Terms terms = access.still;
  terms.append(access.outer);
  return terms;
}

/// Takes the field as the base, and an index for each row. That costs an
/// addition at each step, but little before the first.
void Addressing::rewritePlainly(const Access &access) {
  auto *user = cast<Instruction>(access.use->getUser());
  Value *row = emitSum(fixedTerms(access), user);
  Value *index = emitSum(access.inner, user);
  builder.SetInsertPoint(user);
  if (row)
    index = index ? builder.CreateAdd(row, index) : row;
  replace(access, access.root, index);
}

/// An innermost loop gets a base for each row of each field, so that a step has
/// only its few counters to move, and no load waits for a multiplication.
void Addressing::rewrite(Loop *loop, ArrayRef<Access> accesses) {
  // For each `inner`, the `outer` that all its accesses have, if they agree.
  // Their counter starts from that, which spares the loop around them a sum for
  // each base.
  std::map<Terms, Terms> starts;
  for (const Access &access : accesses) {
    Terms &start = starts.try_emplace(access.inner, access.outer).first->second;
    if (start != access.outer)
      start.clear();
  }
  std::map<Terms, Value *> counters;

  for (const Access &access : accesses) {
    auto *user = cast<Instruction>(access.use->getUser());
    // A choice moves the index in the few steps at the two ends of a row.
    auto isChoice = [&](Term term) {
      return isa<SelectInst>(values[term.first]);
    };
    if (!loop->isInnermost() || !loop->getLoopPreheader() ||
        !loop->getLoopLatch() || !loop->isLoopInvariant(access.root) ||
        llvm::any_of(access.inner, isChoice)) {
      rewritePlainly(access);
      continue;
    }
    std::optional<Progression> progression;
    if (access.inner.size() == 1)
      progression = asProgression(values[access.inner[0].first], loop);
    if (!progression || (access.inner[0].second == 1 &&
                         isa<PHINode>(values[access.inner[0].first]))) {
      Value *base = emitBase(access, fixedTerms(access), loop);
      replace(access, base, emitSum(access.inner, user));
      continue;
    }
    const Terms &start = starts[access.inner];
    Value *&counter = counters[access.inner];
    if (!counter)
      counter = emitCounter(
          loop, *progression, access.inner[0].second,
          emitSum(start, loop->getLoopPreheader()->getTerminator()));
    Terms rest = start.empty() ? fixedTerms(access) : access.still;
    replace(access, emitBase(access, rest, loop), counter);
  }
}

void Addressing::run() {
  for (Loop *loop : loops.getLoopsInPreorder())
    if (!loop->getLoopPreheader())
      InsertPreheaderForLoop(loop, &dominators, &loops, nullptr,
                             /*PreserveLCSSA=*/false);

  auto isWanted = [](Value &value) {
    return value.getType()->isPointerTy() || value.getType()->isIntegerTy(64);
  };
  for (Argument &argument : function.args())
    if (isWanted(argument))
      operandSum(&argument);
  MapVector<Loop *, std::vector<Access>> accesses;
  for (BasicBlock *block : ReversePostOrderTraversal<Function *>(&function)) {
    Loop *loop = loops.getLoopFor(block);
    for (Instruction &instruction : *block) {
      Use *address = loop ? addressOf(instruction) : nullptr;
      if (address && sums.contains(address->get()))
        accesses[loop].push_back(describe(*address, loop));
      if (!isWanted(instruction))
        continue;
      std::optional<Sum> sum = expand(&instruction);
      if (sum && sum->terms.size() <= kMostTerms)
        sums[&instruction] = std::move(*sum);
      else
        operandSum(&instruction);
    }
  }
  for (auto &[loop, inLoop] : accesses)
    rewrite(loop, inLoop);
  RecursivelyDeleteTriviallyDeadInstructionsPermissive(replaced);
}

void halocline::shareAddresses(Function &function) {
  Addressing(function).run();
}
