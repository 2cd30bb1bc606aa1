// Copies each fill, with what it uses, into a kernel of its own.

#include "Conversion/Fills/SplitFills.h"

#include "Conversion/Fills/LowerFill.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

static FillPart copyOut(KernelOp kernel, FillHaloOp fill) {
  FillPart part{kernel.cloneWithoutRegions(), {}};
  OpBuilder builder(kernel.getContext());
  Block *body = builder.createBlock(&part.kernel->getRegion());
  IRMapping copies;
  auto pass = [&](Value argument) {
    part.operands.push_back(numberOf(argument));
    copies.map(argument, body->addArgument(argument.getType(), fill.getLoc()));
  };
  size_t rank = fill.getField().getType().getDimensions().size();
  for (Value argument : kernel.getBody()->getArguments().slice(
           numberOf(fill.getField()), 1 + rank))
    pass(argument);
  for (Value datum : fill.getData()) {
    if (copies.contains(datum))
      continue;
    if (Operation *constant = datum.getDefiningOp())
      builder.clone(*constant, copies);
    else
      pass(datum);
  }
  builder.clone(*fill, copies);
  return part;
}

SmallVector<FillPart> halocline::splitFills(KernelOp kernel) {
  SmallVector<FillHaloOp> fills(kernel.getOps<FillHaloOp>());
  if (fills.size() < 2 || !isFillKernel(kernel) ||
      !llvm::all_of(kernel.getOps(),
                    llvm::IsaPred<FillHaloOp, arith::ConstantOp>) ||
      !llvm::all_of(fills, hasExtents))
    return {};
  return llvm::map_to_vector(
      fills, [&](FillHaloOp fill) { return copyOut(kernel, fill); });
}
