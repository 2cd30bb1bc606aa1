// Lets a GPU thread wait for the loads of several steps of a loop at once.

#include "Conversion/Loops/Nests.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/Utils/Utils.h"

using namespace mlir;
using namespace halocline;

/// Moves to the top of the loop's body each load of memory that the loop does
/// not write, with the arithmetic of its address.
static void loadFirst(scf::ForOp loop) {
  DenseSet<Value> written;
  loop.walk([&](memref::StoreOp store) { written.insert(store.getMemRef()); });
  Block &body = *loop.getBody();
  DenseSet<Operation *> movable, wanted;
  for (Operation &op : body.without_terminator()) {
    auto load = dyn_cast<memref::LoadOp>(op);
    auto isReady = [&](Value operand) {
      Operation *source = operand.getDefiningOp();
      return !source || source->getBlock() != &body || movable.contains(source);
    };
    if ((load ? !written.contains(load.getMemRef())
              : op.getNumRegions() == 0 && isPure(&op)) &&
        llvm::all_of(op.getOperands(), isReady))
      movable.insert(&op);
  }
  SmallVector<Operation *> lastFirst;
  for (Operation &op : llvm::reverse(body)) {
    if (!movable.contains(&op) ||
        (!isa<memref::LoadOp>(op) && !wanted.contains(&op)))
      continue;
    lastFirst.push_back(&op);
    for (Value operand : op.getOperands())
      wanted.insert(operand.getDefiningOp());
  }
  for (Operation *op : lastFirst)
    op->moveBefore(&body.front());
}

void halocline::joinGpuSteps(func::FuncOp function, int64_t steps) {
  SmallVector<scf::ForOp> loops;
  function.walk([&](scf::ForOp loop) { loops.push_back(loop); });
  for (scf::ForOp loop : loops) {
    // The unroller would take a loop that ends before it starts for a long one.
    OpBuilder builder(loop);
    loop.setUpperBound(builder.createOrFold<arith::MaxSIOp>(
        loop.getLoc(), loop.getLowerBound(), loop.getUpperBound()));
    FailureOr<UnrolledLoopInfo> unrolled = loopUnrollByFactor(loop, steps);
    if (succeeded(unrolled) && unrolled->mainLoopOp)
      loadFirst(*unrolled->mainLoopOp);
  }
}
