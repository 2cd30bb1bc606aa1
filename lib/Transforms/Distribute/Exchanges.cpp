// On one rank, a read at an offset needs no fill as long as it stays inside the
// grid. So exchanges follow fills, and also come before any read of copies that
// are out of date, which all are when a call begins.

#include "Transforms/Distribute/Exchanges.h"

#include "dialect/HaloRules.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetOperations.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

/// The fields whose copies equal their owners' cells.
using Current = llvm::DenseSet<Value>;

/// The fields whose copies `ops` read before they change the field.
static SmallVector<Value>
findWanted(llvm::iterator_range<Block::iterator> ops) {
  SmallVector<Value> wanted;
  llvm::DenseSet<Value> decided;
  for (Operation &outer : ops) {
    outer.walk([&](Operation *op) {
      if (auto fill = dyn_cast<FillHaloOp>(op))
        decided.insert(fill.getField());
      if (isa<SwapOp>(op))
        decided.insert_range(op->getOperands());
      if (auto launch = dyn_cast<LaunchOp>(op))
        for (const FieldUse &use : fieldUsesOf(launch))
          if ((use.readsCopies() || use.writes) &&
              decided.insert(use.field).second && use.readsCopies())
            wanted.push_back(use.field);
    });
  }
  return wanted;
}

static bool needsExchange(FillHaloOp fill) {
  AxisSet split = splitAxesOf(fill.getField());
  return split.any() &&
         llvm::any_of(fill.getField().getType().getDimensions(),
                      [&](const Dimension &dimension) {
                        return hasFold(dimension) ||
                               (split[dimension.axis] &&
                                dimension.halo[0] + dimension.halo[1] > 0);
                      });
}

namespace {
class ExchangePlacer {
public:
  /// What is current at the head of a loop only shrinks, so the visits end.
  llvm::DenseMap<Operation *, Exchange> place(func::FuncOp plan) {
    do {
      settled = true;
      placed.clear();
      Current current;
      visit(plan.front(), current);
    } while (!settled);
    return std::move(placed);
  }

private:
  void visit(Block &block, Current &current);
  void visit(scf::ForOp loop, Current &current);
  void exchangeBefore(Operation *op, Current &current, bool isNeeded);

  llvm::DenseMap<Operation *, Exchange> placed;
  llvm::DenseMap<Operation *, Current> atHead;
  /// The fills since the last exchange.
  Exchange due;
  bool settled = true;
};
} // namespace

/// What the rest of the block will want travels along in the same messages.
void ExchangePlacer::exchangeBefore(Operation *op, Current &current,
                                    bool isNeeded) {
  if (due.empty() && !isNeeded)
    return;
  for (Value field : findWanted({op->getIterator(), op->getBlock()->end()}))
    if (!current.contains(field))
      due.insert({field, nullptr});
  current.insert_range(llvm::make_first_range(due));
  placed[op] = std::exchange(due, {});
}

void ExchangePlacer::visit(scf::ForOp loop, Current &current) {
  exchangeBefore(loop, current,
                 llvm::any_of(findWanted(*loop.getBody()), [&](Value field) {
                   return !current.contains(field);
                 }));
  if (auto known = atHead.find(loop); known != atHead.end())
    llvm::set_intersect(current, known->second);
  Current afterPass = current;
  visit(*loop.getBody(), afterPass);
  size_t assumed = current.size();
  llvm::set_intersect(current, afterPass);
  settled &= current.size() == assumed;
  atHead[loop] = current;
}

void ExchangePlacer::visit(Block &block, Current &current) {
  for (Operation &op : block) {
    if (auto fill = dyn_cast<FillHaloOp>(op)) {
      if (llvm::any_of(fill->getOperands(),
                       [&](Value used) { return due.contains(used); }) ||
          llvm::any_of(due, [&](auto &entry) {
            return llvm::is_contained(entry.second.getData(), fill.getField());
          }))
        exchangeBefore(fill, current, true);
      if (needsExchange(fill))
        due[fill.getField()] = fill;
    } else if (auto launch = dyn_cast<LaunchOp>(op)) {
      SmallVector<FieldUse> uses = fieldUsesOf(launch);
      exchangeBefore(launch, current, llvm::any_of(uses, [&](FieldUse &use) {
                       return use.readsCopies() && !current.contains(use.field);
                     }));
      for (const FieldUse &use : uses)
        if (use.writes)
          current.erase(use.field);
    } else if (auto swap = dyn_cast<SwapOp>(op)) {
      exchangeBefore(swap, current, false);
      bool first = current.erase(swap.getFirst());
      if (current.erase(swap.getSecond()))
        current.insert(swap.getFirst());
      if (first)
        current.insert(swap.getSecond());
    } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
      visit(loop, current);
    }
  }
  exchangeBefore(block.getTerminator(), current, false);
}

llvm::DenseMap<Operation *, Exchange>
halocline::placeExchanges(func::FuncOp plan) {
  return ExchangePlacer().place(plan);
}
