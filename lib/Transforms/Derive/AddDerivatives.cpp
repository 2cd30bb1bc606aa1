// Declares the adjoint or the tangent of a function, beside it.

#include "Transforms/Passes.h"
#include "dialect/Control.h"
#include "dialect/Derive.h"
#include "dialect/Export.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace halocline {
#define GEN_PASS_DEF_ADDDERIVATIVESPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;

static bool holdsFloats(Type type) {
  return isa<FloatType>(elementTypeOf(type));
}

/// Whether `use` is the spacing or the sign of a halo rule.
static bool isGeometry(OpOperand &use) {
  Operation *op = use.getOwner();
  if (!isa<FillHaloOp, SolveOp>(op))
    return false;
  auto fill = dyn_cast<FillHaloOp>(op);
  OperandRange data = fill ? fill.getData() : cast<SolveOp>(op).getData();
  unsigned end = op->getNumOperands() - data.size();
  for (const Dimension &dimension :
       cast<FieldType>(op->getOperand(0).getType()).getDimensions())
    for (Rule rule : dimension.rule) {
      end += ruleDataCount(rule);
      if (ruleDataCount(rule) && rule != Rule::Value &&
          use.getOperandNumber() + 1 == end)
        return true;
    }
  return false;
}

/// The positions of the arguments that `request` asks to differentiate by.
static FailureOr<SmallVector<unsigned>> choose(func::FuncOp function,
                                               NamedAttribute request) {
  auto error = [&] {
    return emitError(function.getLoc())
           << "the " << request.getName().getValue() << " of '"
           << function.getName() << "' ";
  };
  SmallVector<unsigned> chosen;
  if (isa<UnitAttr>(request.getValue())) {
    for (BlockArgument argument : function.getArguments())
      if (holdsFloats(argument.getType()) &&
          !function.getArgAttr(argument.getArgNumber(), kSameAsAttr) &&
          llvm::none_of(argument.getUses(), isGeometry))
        chosen.push_back(argument.getArgNumber());
    if (chosen.empty())
      return error() << "needs an argument that holds floats";
    return chosen;
  }
  auto names = dyn_cast<ArrayAttr>(request.getValue());
  if (!names || names.empty() ||
      !llvm::all_of(names, llvm::IsaPred<StringAttr>))
    return error() << "is a list of arguments' names or nothing, not "
                   << request.getValue();
  for (Attribute name : names) {
    unsigned number = 0;
    while (number < function.getNumArguments() &&
           function.getArgAttr(number, kNameAttr) != name)
      ++number;
    if (number == function.getNumArguments())
      return error() << "names " << name << ", but no argument has that "
                     << kNameAttr;
    if (!holdsFloats(function.getArgument(number).getType()))
      return error() << "names " << name << ", which holds no floats";
    if (llvm::is_contained(chosen, number))
      return error() << "names " << name << " twice";
    chosen.push_back(number);
  }
  return chosen;
}

static void append(func::FuncOp function, Type type, const Twine &name,
                   NamedAttrList attributes) {
  attributes.set(kNameAttr, StringAttr::get(type.getContext(), name));
  (void)function.insertArgument(function.getNumArguments(), type,
                                attributes.getDictionary(type.getContext()),
                                function.getLoc());
}

/// Appends the argument that holds the cotangent or the tangent of another.
static void appendPartner(func::FuncOp function, unsigned number,
                          bool isAdjoint) {
  Builder builder(function);
  Value argument = function.getArgument(number);
  Type type = argument.getType();
  NamedAttrList attributes;
  attributes.set(isAdjoint ? kCotangentAttr : kTangentOfAttr,
                 builder.getI64IntegerAttr(number));
  if (Attribute whole = function.getArgAttr(number, kWholeAttr))
    attributes.set(kWholeAttr, whole);
  if (isAdjoint && isa<FieldType>(type))
    attributes.set(kSeededAttr, builder.getUnitAttr());
  else if (isAdjoint)
    type = FieldType::get(builder.getContext(), {}, type, "");
  append(function, type,
         nameOf(argument) + (isAdjoint ? "_cotangent" : "_tangent"),
         attributes);
}

static void appendSeedsAndMemory(func::FuncOp function) {
  Builder builder(function);
  for (unsigned number = 0; number < function.getNumResults(); ++number) {
    Type type = function.getResultTypes()[number];
    NamedAttrList attributes;
    attributes.set(kSeedAttr, builder.getI64IntegerAttr(number));
    if (isa<FloatType>(type))
      append(function, type, "seed_" + Twine(number), attributes);
  }
  NamedAttrList attributes;
  attributes.set(kMemoryAttr, builder.getUnitAttr());
  append(function, builder.getI64Type(), "memory", attributes);
}

/// `function` no longer has the attribute of `request`.
static LogicalResult addCompanion(func::FuncOp function,
                                  NamedAttribute request) {
  bool isAdjoint = request.getName() == kAdjointAttr;
  auto error = [&] {
    return emitError(function.getLoc())
           << "'" << function.getName() << "' cannot have "
           << request.getName().getValue() << ": ";
  };
  if (!function.getBody().hasOneBlock())
    return error() << "it needs a body of one block";
  if (function->hasAttr(kPlanAttr) || function->hasAttr(kAfterAttr))
    return error() << "it is scheduled already";
  if (function->hasAttr(kReverseAttr) || function->hasAttr(kForwardAttr))
    return error() << "it is a derivative itself";
  StringRef suffix = isAdjoint ? "_adjoint" : "_tangent";
  std::string name = (function.getName() + suffix).str();
  if (SymbolTable::lookupSymbolIn(function->getParentOp(), name))
    return error() << "the name '" << name << "' is taken";
  FailureOr<SmallVector<unsigned>> chosen = choose(function, request);
  if (failed(chosen))
    return failure();

  OpBuilder builder(function);
  builder.setInsertionPointAfter(function);
  auto companion = cast<func::FuncOp>(builder.clone(*function));
  companion.setName(name);
  if (auto generic = function->getAttrOfType<StringAttr>(kGenericAttr))
    companion->setAttr(kGenericAttr,
                       builder.getStringAttr(generic.getValue() + suffix));
  companion->setAttr(isAdjoint ? kReverseAttr : kForwardAttr,
                     builder.getUnitAttr());
  for (unsigned number : *chosen)
    appendPartner(companion, number, isAdjoint);
  if (isAdjoint)
    appendSeedsAndMemory(companion);
  return success();
}

/// Spares a function that is no derivative the numbers of their messages.
static void forgetFailures(func::FuncOp function) {
  function.walk([](BreakIfOp leave) {
    if (isFatal(leave))
      return;
    leave.removeTextAttr();
    leave.getValuesMutable().clear();
  });
}

namespace {
struct AddDerivativesPass
    : halocline::impl::AddDerivativesPassBase<AddDerivativesPass> {
  void runOnOperation() override {
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>())) {
      SmallVector<NamedAttribute> requests;
      for (StringRef name : {kTangentAttr, kAdjointAttr})
        if (Attribute value = function->removeAttr(name))
          requests.emplace_back(StringAttr::get(&getContext(), name), value);
      for (NamedAttribute request : requests)
        if (failed(addCompanion(function, request)))
          return signalPassFailure();
      if (!function->hasAttr(kReverseAttr) && !function->hasAttr(kForwardAttr))
        forgetFailures(function);
    }
  }
};
} // namespace
