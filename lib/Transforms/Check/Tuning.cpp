// Refuses a `stencil.tuning` that would be ignored, whole or in part.

#include "Transforms/Check/Checks.h"
#include "Transforms/Cost/CostModel.h"
#include "dialect/Machine.h"

using namespace mlir;

namespace halocline::stencil {

static bool isFactor(Attribute value) {
  auto number = dyn_cast<FloatAttr>(value);
  return number && number.getValueAsDouble() >= 1e-3 &&
         number.getValueAsDouble() <= 1e3;
}

static bool isVariant(Attribute value) {
  auto number = dyn_cast<IntegerAttr>(value);
  return number && number.getValue().isNonNegative();
}

static bool areVariants(Attribute value) {
  auto numbers = dyn_cast<DenseI64ArrayAttr>(value);
  return numbers && llvm::all_of(numbers.asArrayRef(),
                                 [](int64_t number) { return number >= 0; });
}

LogicalResult checkTuning(func::FuncOp function) {
  Attribute given = function->getAttr(kTuningAttr);
  if (!given)
    return success();
  auto error = [&] {
    return emitError(function.getLoc()) << "'" << function.getName() << "' ";
  };
  auto tuning = dyn_cast<DictionaryAttr>(given);
  if (!tuning)
    return error() << "needs a dictionary as its " << kTuningAttr << ", not "
                   << given;
  for (NamedAttribute entry : tuning) {
    StringRef name = entry.getName(), wanted;
    Attribute value = entry.getValue();
    if (llvm::is_contained(kBiases, name))
      wanted = isFactor(value) ? "" : "a float from 0.001 to 1000";
    else if (name == "variant")
      wanted = isVariant(value) ? "" : "an integer from 0 up";
    else if (name == "launches")
      wanted = areVariants(value) ? "" : "an array<i64> of numbers from 0 up";
    else
      return error() << "has '" << name << "' in its " << kTuningAttr
                     << ", which takes " << llvm::join(kBiases, ", ")
                     << ", variant and launches";
    if (!wanted.empty())
      return error() << "needs " << wanted << " as the '" << name << "' of its "
                     << kTuningAttr << ", not " << value;
  }
  return success();
}

} // namespace halocline::stencil
