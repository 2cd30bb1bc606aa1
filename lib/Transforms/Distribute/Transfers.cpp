// Writes the start of an exchange, with the kernels that pack and unpack it.

#include "Transforms/Distribute/Transfers.h"

#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

bool halocline::folds(FillHaloOp fill) {
  if (fill && fill.isTransposed())
    return fill.getTransposed() == FillPasses::Fold;
  return fill &&
         llvm::any_of(fill.getField().getType().getDimensions(), hasFold);
}

/// The pass that an exchange is the adjoint of, if any.
static FillPasses transposedIn(ArrayRef<Transferred> fields) {
  FillHaloOp first = fields.front().second;
  return first ? first.getTransposed() : FillPasses::None;
}

/// The table gives all offsets, so the kernel sees fields as flat arrays, and
/// serves any exchange of the same element types.
static KernelOp writeKernel(Location loc, ArrayRef<Transferred> fields,
                            ArrayRef<Value> signs, bool unpack) {
  ImplicitLocOpBuilder inside(loc, loc.getContext());
  auto kernel = KernelOp::create(inside, unpack ? "unpack_halos" : "pack_halos",
                                 "xy", AxisAttr());
  Block *body = inside.createBlock(&kernel.getRegion());
  auto addFlat = [&](Type element) {
    Dimension line;
    line.stride = 1;
    return body->addArgument(
        FieldType::get(inside.getContext(), line, element, ""), loc);
  };
  addFlat(inside.getI1Type());
  addFlat(inside.getI64Type());
  SmallVector<Value> flat;
  for (Value field : llvm::make_first_range(fields))
    flat.push_back(addFlat(cast<FieldType>(field.getType()).getStoredType()));
  IRMapping inKernel;
  for (Value sign : signs)
    inKernel.map(sign, body->addArgument(sign.getType(), loc));

  for (auto [field, fill] :
       llvm::zip_equal(flat, llvm::make_second_range(fields))) {
    Value sign;
    if (!unpack && folds(fill)) {
      sign = FillHaloOp(fill).getRuleData(1, 1).front();
      if (Operation *constant = sign.getDefiningOp())
        inside.clone(*constant, inKernel);
      sign = inKernel.lookup(sign);
    }
    TransferOp::create(inside, field, unpack, sign,
                       transposedIn(fields) != FillPasses::None);
  }
  return kernel;
}

ExchangeStartOp halocline::startExchange(ImplicitLocOpBuilder &builder,
                                         KernelLibrary &kernels,
                                         ArrayRef<Transferred> fields) {
  SmallVector<Value> filled, copied;
  llvm::SetVector<Value> signs;
  for (auto [field, fill] : fields) {
    (fill ? filled : copied).push_back(field);
    if (folds(fill) && isa<BlockArgument>(fill.getRuleData(1, 1).front()))
      signs.insert(fill.getRuleData(1, 1).front());
  }
  auto add = [&](bool unpack) {
    return kernels.add(
        writeKernel(builder.getLoc(), fields, signs.getArrayRef(), unpack));
  };
  StringAttr pack = add(false), unpack = add(true);
  return ExchangeStartOp::create(builder, pack, unpack, filled, copied,
                                 signs.getArrayRef(), ValueRange(),
                                 ValueRange(), transposedIn(fields),
                                 DenseI64ArrayAttr(), DenseBoolArrayAttr());
}
