// Refuses a pass that runs before one that it relies on.

#include "Transforms/Check/Order.h"

#include "dialect/Stencil.h"

using namespace mlir;

namespace halocline::stencil {

bool awaitsDistribution(func::FuncOp function) {
  return !function.isDeclaration() && function->hasAttr(kSplitAttr) &&
         !function->hasAttr(kDistributedAttr);
}

bool awaitsMasks(func::FuncOp function) {
  auto stage = function->getAttrOfType<StringAttr>(kHolesAttr);
  return hasHoles(function) && (!stage || stage != kMasked);
}

InFlightDiagnostic refuseOrder(func::FuncOp function, StringRef pass,
                               StringRef earlier) {
  return emitError(function.getLoc())
         << "'" << function.getName() << "' needs --" << earlier << " before --"
         << pass;
}

LogicalResult requireMergedArguments(func::FuncOp function, StringRef pass) {
  for (BlockArgument argument : function.getArguments())
    if (function.getArgAttr(argument.getArgNumber(), kSameAsAttr) &&
        !argument.use_empty())
      return refuseOrder(function, pass, "stencil-check")
             << ", to resolve the " << kSameAsAttr << " of '"
             << nameOf(argument) << "'";
  return success();
}

} // namespace halocline::stencil
