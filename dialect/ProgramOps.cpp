// Verifiers and hand-written syntax of the program operations.

#include "dialect/Verifiers.h"

using namespace mlir;
using namespace halocline::stencil;

static LogicalResult verifyElement(Operation *op, TempType temp) {
  if (isElementType(temp.getElementType()))
    return success();
  return op->emitOpError() << "works on f32, f64, i32, i64 or i1, not "
                           << temp.getElementType();
}

LogicalResult StoreOp::verify() { return verifyBounds(*this); }

LogicalResult ApplyOp::verifyRegions() { return verifyBody(*this, {}); }

LogicalResult AccessOp::verify() {
  return verifyOffsets(*this, getOffsets().value_or(ArrayRef<int64_t>()));
}

Offset AccessOp::getOffset() {
  return toOffset(getOffsets().value_or(ArrayRef<int64_t>()));
}

LogicalResult DeltaOp::verify() {
  if (getType().isInteger(1))
    return emitOpError() << "cannot subtract truth values";
  return success();
}

LogicalResult MeanOp::verify() {
  if (!isa<FloatType>(getType()))
    return emitOpError() << "needs floating-point numbers, not " << getType();
  return success();
}

LogicalResult TakeOp::verify() { return verifyElement(*this, getType()); }

LogicalResult ReduceOp::verify() {
  if (getKind() == Reduction::Sum && getType().getElementType().isInteger(1))
    return emitOpError() << "cannot sum truth values; extend them to integers";
  return verifyElement(*this, getType());
}

ParseResult ScanOp::parse(OpAsmParser &parser, OperationState &state) {
  SMLoc start = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<Axis> axis = symbolizeAxis(name);
  if (!axis)
    return parser.emitError(start) << "expected the axis x, y or z";
  Properties &properties = state.getOrAddProperties<Properties>();
  properties.axis = AxisAttr::get(parser.getContext(), *axis);
  if (succeeded(parser.parseOptionalKeyword("reverse")))
    properties.reverse = parser.getBuilder().getUnitAttr();

  SmallVector<OpAsmParser::Argument> carries;
  auto parseCarry = [&]() -> ParseResult {
    OpAsmParser::Argument &carry = carries.emplace_back();
    OpAsmParser::UnresolvedOperand init;
    Type type;
    if (parser.parseArgument(carry) || parser.parseEqual() ||
        parser.parseOperand(init) || parser.parseColonType(type))
      return failure();
    carry.type = elementTypes(type).front();
    state.addTypes(tempOf(carry.type));
    return parser.resolveOperand(init, type, state.operands);
  };
  return failure(
      parser.parseCommaSeparatedList(AsmParser::Delimiter::Paren, parseCarry) ||
      parser.parseRegion(*state.addRegion(), carries) ||
      parser.parseOptionalAttrDict(state.attributes));
}

void ScanOp::print(OpAsmPrinter &printer) {
  printer << " " << stringifyAxis(getAxis()) << (getReverse() ? " reverse" : "")
          << " (";
  llvm::interleaveComma(llvm::zip(getBody()->getArguments(), getInits()),
                        printer, [&](auto pair) {
                          auto [carry, init] = pair;
                          printer << carry << " = " << init << " : "
                                  << init.getType();
                        });
  printer << ") ";
  printer.printRegion(getRegion(), /*printEntryBlockArgs=*/false);
  printer.printOptionalAttrDict((*this)->getAttrs(),
                                {getAxisAttrName(), getReverseAttrName()});
}

LogicalResult ScanOp::verifyRegions() {
  SmallVector<Type> carries = elementTypes(getInits().getTypes());
  if (carries.empty() || carries != elementTypes(getResultTypes()))
    return emitOpError() << "needs at least one carry, and a result for each";
  return verifyBody(*this, carries);
}

OperandRange FillHaloOp::getRuleData(int axis, int side) {
  size_t start = 0;
  for (const Dimension &dimension : getField().getType().getDimensions()) {
    for (int each : kSides) {
      unsigned count = ruleDataCount(dimension.rule[each]);
      if (dimension.axis == axis && each == side)
        return getData().slice(start, count);
      start += count;
    }
  }
  return getData().take_front(0);
}

LogicalResult FillHaloOp::verify() {
  FieldType type = getField().getType();
  size_t count = 0;
  for (const Dimension &dimension : type.getDimensions())
    for (Rule rule : dimension.rule)
      count += ruleDataCount(rule);
  if (count != getData().size())
    return emitOpError() << "needs " << count << " data for the rules of '"
                         << nameOf(getField()) << "', but has "
                         << getData().size();

  for (Value datum : getData()) {
    auto argument = dyn_cast<BlockArgument>(datum);
    if (argument
            ? !isa<func::FuncOp, KernelOp>(argument.getOwner()->getParentOp())
            : !datum.getDefiningOp<arith::ConstantOp>())
      return emitOpError() << "takes only constants and arguments as data";
  }
  for (const Dimension &dimension : type.getDimensions()) {
    AxisSet allowed = type.getAxes().reset(dimension.axis);
    for (int side : kSides)
      for (Value datum : getRuleData(dimension.axis, side))
        if (auto field = dyn_cast<FieldType>(datum.getType());
            field && (field.getAxes() & ~allowed).any())
          return mlir::emitError(getLoc())
                 << "the rule of '" << nameOf(getField()) << "' along "
                 << Twine(axisName(dimension.axis))
                 << " takes data whose axes are among \"" << axisNames(allowed)
                 << "\", but '" << nameOf(datum) << "' has \""
                 << axisNames(field.getAxes()) << "\"";
  }
  return success();
}
