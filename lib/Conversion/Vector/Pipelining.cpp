// Gives each operation of a loop its part, for MLIR's software pipeliner.

#include "Conversion/Vector/Pipelining.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;
using namespace halocline;

using Parts = DenseMap<Operation *, unsigned>;
static constexpr unsigned kLastPart = kPipelineDepth - 1;

/// An operation's part is the number of divisions on the longest way to it.
/// Within a step, no access passes a store.
static Parts findEarliestParts(Block &body) {
  Parts parts;
  unsigned lastStore = 0, lastAccess = 0;
  for (Operation &op : body.without_terminator()) {
    unsigned part = 0;
    op.walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        part = std::max(part, parts.lookup(operand.getDefiningOp()));
    });
    if (isa<arith::DivFOp, math::SqrtOp>(op))
      part = std::min(part + 1, kLastPart);
    if (!isMemoryEffectFree(&op)) {
      bool stores = !hasSingleEffect<MemoryEffects::Read>(&op);
      part = std::max(part, stores ? lastAccess : lastStore);
      lastAccess = std::max(lastAccess, part);
      if (stores)
        lastStore = part;
    }
    parts[&op] = part;
  }
  return parts;
}

bool halocline::hasChainedDivisions(Block &body) {
  return llvm::is_contained(llvm::make_second_range(findEarliestParts(body)),
                            kLastPart);
}

/// An address that is computed where it is used holds no register meanwhile.
static void delayIndices(Block &body, Parts &parts) {
  for (Operation &op : llvm::reverse(body.without_terminator())) {
    if (op.getNumResults() != 1 || !op.getResult(0).getType().isIndex() ||
        !isPure(&op))
      continue;
    unsigned part = kLastPart;
    for (Operation *user : op.getUsers())
      part = std::min(part, parts.at(body.findAncestorOpInBlock(*user)));
    parts[&op] = part;
  }
}

void halocline::pipeline(scf::ForOp loop) {
  // Constants would otherwise be handed from part to part.
  moveLoopInvariantCode(loop);
  Block &body = *loop.getBody();
  Parts parts = findEarliestParts(body);
  delayIndices(body, parts);

  scf::PipeliningOption options;
  options.getScheduleFn = [&](scf::ForOp, auto &schedule) {
    for (unsigned part : llvm::reverse(llvm::seq(kPipelineDepth)))
      for (Operation &op : body.without_terminator())
        if (parts.at(&op) == part)
          schedule.emplace_back(&op, part);
  };
  options.supportDynamicLoops = true;
  // With enough steps, all that runs before and after the loop is due.
  options.predicateFn = [](RewriterBase &, Operation *op, Value) { return op; };
  IRRewriter rewriter(loop);
  (void)scf::pipelineForLoop(rewriter, loop, options);
}
