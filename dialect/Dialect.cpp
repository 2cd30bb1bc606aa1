// Registers the dialect, and holds the code that TableGen generates for it.

#include "dialect/Machine.h"
#include "dialect/Queries.h"

using namespace mlir;
using namespace halocline::stencil;

namespace {

// A value on the grid is written as the type of its numbers.

ParseResult parseElement(OpAsmParser &parser, Type &temp) {
  Type element;
  if (parser.parseType(element))
    return failure();
  temp = tempOf(element);
  return success();
}

void printElement(OpAsmPrinter &printer, Operation *, Type temp) {
  printer << cast<TempType>(temp).getElementType();
}

ParseResult parseElements(OpAsmParser &parser, SmallVectorImpl<Type> &temps) {
  return parser.parseCommaSeparatedList(
      [&] { return parseElement(parser, temps.emplace_back()); });
}

void printElements(OpAsmPrinter &printer, Operation *op, TypeRange temps) {
  llvm::interleaveComma(temps, printer,
                        [&](Type temp) { printElement(printer, op, temp); });
}

ParseResult parseOffsets(OpAsmParser &parser, DenseI64ArrayAttr &offsets) {
  if (failed(parser.parseOptionalLSquare()))
    return success();
  SmallVector<int64_t, 3> numbers;
  auto parseNumber = [&] {
    return parser.parseInteger(numbers.emplace_back());
  };
  if (failed(parser.parseOptionalRSquare()) &&
      (parser.parseCommaSeparatedList(parseNumber) || parser.parseRSquare()))
    return failure();
  offsets = parser.getBuilder().getDenseI64ArrayAttr(numbers);
  return success();
}

void printOffsets(OpAsmPrinter &printer, Operation *,
                  DenseI64ArrayAttr offsets) {
  if (offsets)
    printer.printStrippedAttrOrType(offsets);
}

/// Prints each field type once, at the top of the file.
struct FieldAliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;

  AliasResult getAlias(Type type, raw_ostream &name) const override {
    if (!isa<FieldType>(type))
      return AliasResult::NoAlias;
    name << "field";
    return AliasResult::FinalAlias;
  }
};

} // namespace

#include "dialect/StencilDialect.cpp.inc"
#include "dialect/StencilEnums.cpp.inc"

#define GET_ATTRDEF_CLASSES
#include "dialect/StencilAttrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/StencilTypes.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/StencilOps.cpp.inc"

void StencilDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialect/StencilAttrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialect/StencilTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialect/StencilOps.cpp.inc"
      >();
  addInterfaces<FieldAliases>();
}

bool halocline::stencil::isElementType(Type type) {
  return type.isF32() || type.isF64() || type.isSignlessInteger(1) ||
         type.isSignlessInteger(32) || type.isSignlessInteger(64);
}

Type halocline::stencil::tempOf(Type element) { return TempType::get(element); }

AxisSet halocline::stencil::splitAxes(Operation *op) {
  auto names = op->getAttrOfType<StringAttr>(kSplitAttr);
  return names ? axesIn(names) : AxisSet();
}

std::string halocline::stencil::nameOf(Value argument) {
  auto parameter = dyn_cast<BlockArgument>(argument);
  if (!parameter)
    return "a temporary";
  unsigned number = parameter.getArgNumber();
  if (auto function =
          dyn_cast<func::FuncOp>(parameter.getOwner()->getParentOp()))
    if (auto name = function.getArgAttrOfType<StringAttr>(number, kNameAttr))
      return name.str();
  return "argument " + std::to_string(number);
}
