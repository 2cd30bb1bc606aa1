// Verifiers of the operations that make fields, leave loops and watch a run.

#include "dialect/Control.h"
#include "dialect/Verifiers.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace halocline;
using namespace halocline::stencil;

Value stencil::modelOf(Value field) {
  auto argument = dyn_cast<BlockArgument>(field);
  if (!argument)
    return field;
  Block *body = argument.getOwner();
  auto function = dyn_cast<FunctionOpInterface>(body->getParentOp());
  auto like = function ? function.getArgAttrOfType<IntegerAttr>(
                             argument.getArgNumber(), kLikeAttr)
                       : nullptr;
  return like && like.getValue().ult(argument.getArgNumber())
             ? body->getArgument(like.getValue().getZExtValue())
             : field;
}

std::string stencil::findMisfit(FieldType local, FieldType model) {
  if (local == model)
    return {};
  if (!local.getLayout().empty())
    return "names a layout, though its type is not its model's";
  for (const Dimension &own : local.getDimensions()) {
    std::string axis(1, axisName(own.axis));
    const Dimension *given = model.find(own.axis);
    if (!given)
      return "has the axis " + axis + ", which its model lacks";
    if (own.extent != given->extent || own.halo != given->halo ||
        own.at != given->at || own.rule != given->rule)
      return "differs from its model in the extent, halo, location or rules "
             "along " +
             axis;
    if (own.stride != kUnknown && (own.stride != 1 || own.rank != 0))
      return "has a static stride of " + std::to_string(own.stride) +
             " along " + axis + ", though its type is not its model's";
  }
  return {};
}

void stencil::makeFailuresFatal(Operation *function) {
  function->walk([](BreakIfOp leave) {
    if (leave.getText())
      leave->setAttr(kFatalAttr, UnitAttr::get(leave.getContext()));
  });
}

LogicalResult ZerosLikeOp::verify() {
  std::string misfit = findMisfit(getType(), getModel().getType());
  if (misfit.empty())
    return success();
  return mlir::emitError(getLoc()) << "the field of a zeros_like " << misfit;
}

/// A field in the place of a number holds just one, of `width` bits.
static LogicalResult verifyFetched(Operation *op, Value number,
                                   unsigned width) {
  auto field = dyn_cast<FieldType>(number.getType());
  if (!field || (field.getAxes().none() &&
                 field.getStoredType().isSignlessInteger(width)))
    return success();
  return op->emitOpError() << "needs one i" << width << ", not " << field;
}

LogicalResult BreakIfOp::verify() {
  Operation *parent = (*this)->getParentOp();
  if (!parent || parent->getName().getStringRef() != "scf.for")
    return mlir::emitError(getLoc())
           << "a break_if must stand directly in the loop that it leaves";
  if (ArrayAttr text = getTextAttr();
      text ? text.size() != getValues().size() + 1
           : !getValues().empty() || isFatal(*this))
    return emitOpError() << "needs one more piece of text than values";
  for (Type type : getValues().getTypes())
    if (auto field = dyn_cast<FieldType>(type);
        field && (field.getAxes().any() ||
                  !(field.getStoredType().isF64() ||
                    field.getStoredType().isSignlessInteger(64))))
      return emitOpError() << "needs one i64 or f64, not " << field;
  return verifyFetched(*this, getCondition(), 1);
}

LogicalResult InspectOp::verify() {
  FieldType type = getField().getType();
  if (!isa<FloatType>(type.getElementType()))
    return emitOpError() << "needs a field of f32 or f64, not " << type;
  return verifyBox(*this, getBox(), type.getAxes());
}

LogicalResult WarnIfOp::verify() {
  if (getText().size() != getValues().size() + 1)
    return emitOpError() << "needs one more piece of text than values";
  for (Value value : getValues())
    if (failed(verifyFetched(*this, value, 64)))
      return failure();
  return verifyFetched(*this, getCondition(), 1);
}
