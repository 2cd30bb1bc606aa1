// Walks a plan backwards, from each read of copies to the exchanges that may
// have brought them.

#include "Transforms/Distribute/Margins.h"

#include "dialect/Control.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

namespace {
/// What may yet become of a field's present copies.
struct Need {
  Layers read = {};
  bool reachesCaller = false;
};
using Needs = llvm::DenseMap<Value, Need>;

class MarginFinder {
public:
  explicit MarginFinder(const Exchanges &exchanges) : exchanges(exchanges) {}
  /// Changes what is needed after `block` into what is needed before it.
  void visit(Block &block, Needs &needs, const Needs &afterLoop);

  Margins margins;

private:
  void visit(scf::ForOp loop, Needs &needs);
  void serve(Operation *place, Needs &needs);

  const Exchanges &exchanges;
  llvm::DenseMap<Operation *, Needs> atHead;
};
} // namespace

/// True if that adds anything to `needs`.
static bool join(Needs &needs, const Needs &other) {
  bool grew = false;
  for (const auto &[field, added] : other) {
    Need &need = needs[field];
    grew |= widen(need.read, added.read);
    grew |= added.reachesCaller && !std::exchange(need.reachesCaller, true);
  }
  return grew;
}

/// The head of a loop leads both into a pass and out of the loop.
void MarginFinder::visit(scf::ForOp loop, Needs &needs) {
  Needs afterLoop = needs, pass;
  join(needs, atHead[loop]);
  do {
    pass = needs;
    visit(*loop.getBody(), pass, afterLoop);
  } while (join(needs, pass));
  atHead[loop] = needs;
}

void MarginFinder::serve(Operation *place, Needs &needs) {
  for (auto [field, fill] : exchanges.lookup(place)) {
    Need &need = needs[field];
    Layers &margin = margins[{place, field}];
    widen(margin, std::exchange(need.read, {}));
    if (fill && std::exchange(need.reachesCaller, false))
      widen(margin, haloOf(field));
  }
}

void MarginFinder::visit(Block &block, Needs &needs, const Needs &afterLoop) {
  for (Operation &op : llvm::reverse(block)) {
    if (isInWideForm(&op))
      continue;
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      visit(loop, needs);
    } else if (isa<BreakIfOp>(op)) {
      join(needs, afterLoop);
    } else if (auto swap = dyn_cast<SwapOp>(op)) {
      Need first = needs.lookup(swap.getFirst());
      Need second = std::exchange(needs[swap.getSecond()], first);
      needs[swap.getFirst()] = second;
    } else if (auto launch = dyn_cast<LaunchOp>(op)) {
      for (Value field : fieldsWrittenBy(launch))
        needs.erase(field);
      for (const FieldUse &use : fieldUsesOf(launch))
        widen(needs[use.field].read, {use.reach[0], use.reach[1]});
    }
    serve(&op, needs);
  }
}

Margins halocline::findMargins(func::FuncOp plan, const Exchanges &exchanges) {
  Needs needs;
  for (Value argument : plan.getArguments())
    if (isa<FieldType>(argument.getType()) && !isLocal(argument))
      needs[argument].reachesCaller = true;
  MarginFinder finder(exchanges);
  finder.visit(plan.front(), needs, Needs());
  return std::move(finder.margins);
}
