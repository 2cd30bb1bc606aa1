// On one rank, a read at an offset needs no fill as long as it stays inside the
// grid. So exchanges follow fills, and also come before any read of copies that
// are out of date, which all are when a call begins.

#include "Transforms/Distribute/Exchanges.h"

#include "Transforms/Analysis/MustHold.h"
#include "dialect/Queries.h"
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
      if (isInWideForm(op))
        return;
      if (auto launch = dyn_cast<LaunchOp>(op))
        for (const FieldUse &use : fieldUsesOf(launch))
          if (use.readsCopies() && decided.insert(use.field).second)
            wanted.push_back(use.field);
      if (isa<RewindOp, LaunchOp, FillHaloOp, SwapOp>(op))
        decided.insert_range(fieldsWrittenBy(op));
    });
  }
  return wanted;
}

bool halocline::needsExchange(FillHaloOp fill) {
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
class ExchangePlacer : public MustHold<Current> {
public:
  Exchanges placed;

private:
  void restart() override { placed.clear(); }
  void visit(Operation *op, Current &current) override;
  void keepCommon(Current &current, const Current &other) override {
    llvm::set_intersect(current, other);
  }
  void exchangeBefore(Operation *op, Current &current, bool isNeeded);

  /// The fills since the last exchange, and the whole fields that were written.
  Exchange due;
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

void ExchangePlacer::visit(Operation *op, Current &current) {
  if (isInWideForm(op))
    return;
  auto fill = dyn_cast<FillHaloOp>(op);
  if (fill && fill.isTransposed()) {
    exchangeBefore(fill, current, false);
    current.erase(fill.getField());
  } else if (fill) {
    if (llvm::any_of(fill->getOperands(),
                     [&](Value used) { return due.contains(used); }) ||
        llvm::any_of(due, [&](auto &entry) {
          return entry.second &&
                 llvm::is_contained(entry.second.getData(), fill.getField());
        }))
      exchangeBefore(fill, current, true);
    if (needsExchange(fill))
      due[fill.getField()] = fill;
  } else if (isa<LaunchOp, scf::ForOp>(op)) {
    auto isOutdated = [&](Value field) { return !current.contains(field); };
    Block::iterator place = op->getIterator();
    exchangeBefore(
        op, current,
        llvm::any_of(findWanted({place, std::next(place)}), isOutdated));
    if (isa<scf::ForOp>(op))
      return;
    for (Value field : fieldsWrittenBy(op)) {
      current.erase(field);
      // Each rank has written only its share.
      if (wholeAxesOf(field).any())
        due[field] = nullptr;
    }
  } else if (auto swap = dyn_cast<SwapOp>(op)) {
    exchangeBefore(swap, current, false);
    bool first = current.erase(swap.getFirst());
    if (current.erase(swap.getSecond()))
      current.insert(swap.getFirst());
    if (first)
      current.insert(swap.getSecond());
  } else if (auto rewind = dyn_cast<RewindOp>(op)) {
    for (Value field : rewind.getState())
      current.erase(field);
  } else if (op->hasTrait<OpTrait::IsTerminator>() || isa<BreakIfOp>(op)) {
    exchangeBefore(op, current, false);
  }
}

Exchanges halocline::placeExchanges(func::FuncOp plan) {
  ExchangePlacer placer;
  placer.run(plan);
  return std::move(placer.placed);
}
