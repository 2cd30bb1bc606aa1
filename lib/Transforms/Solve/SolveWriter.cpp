// Writes statements and values on the grid of a solve's unknown.

#include "Transforms/Solve/SolveWriter.h"

#include "dialect/Queries.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace halocline::stencil;
using namespace mlir::arith;

Value SolveWriter::resize(Value value, Type to) {
  if (value.getType() == to)
    return value;
  return to == f64 ? make<ExtFOp>(to, value) : make<TruncFOp>(to, value);
}

void SolveWriter::store(Value value, Value field) {
  ValueRange all;
  StoreOp::create(builder, value, field, all, all, all, all);
}

Value SolveWriter::addField(const Twine &role, Type ofMember) {
  FieldType result = type;
  if (ofMember) {
    SmallVector<Dimension, 1> batch;
    if (const Dimension *members = type.find(kBatchAxis)) {
      Dimension &own = batch.emplace_back(*members);
      own.rank = 0;
      own.stride = 1;
    }
    result = FieldType::get(builder.getContext(), batch, ofMember, "");
  }
  return ZerosLikeOp::create(builder, result, x,
                             builder.getStringAttr(nameOf(x) + "." + role));
}

/// Reduces a value on the unknown's grid to one of a member.
Value SolveWriter::overGrid(Reduction kind, Value value) {
  AxisSet axes = type.getAxes() & kSpace;
  if (axes.none())
    return value;
  StringAttr across;
  if (axes != type.getAxes())
    across = builder.getStringAttr(axisNames(axes));
  return make<ReduceOp>(kind, value, across);
}

Value SolveWriter::largestOf(Value value) {
  return overGrid(Reduction::Max, map({value}, [&](ValueRange at) {
                    return make<math::AbsFOp>(at[0]);
                  }));
}

Value SolveWriter::isAboveZero(Value value) {
  return map({value}, [&](ValueRange at) {
    return make<CmpFOp>(CmpFPredicate::UGT, at[0], number(0, real));
  });
}
