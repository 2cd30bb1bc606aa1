// stencil-opt: runs passes as mlir-opt does.
#include "Compiler/Dialects.h"
#include "Compiler/Passes.h"
#include "Conversion/Passes.h"
#include "Transforms/Passes.h"
#include "mlir/Conversion/AffineToStandard/AffineToStandard.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace halocline;

int main(int argc, char **argv) {
  DialectRegistry registry;
  registerDialects(registry);
  halocline::registerTransformsPasses();
  halocline::registerConversionPasses();
  registerCompilerPasses();
  registerCanonicalizerPass();
  registerCSEPass();
  registerLoopInvariantCodeMotionPass();
  registerPass([] { return createLowerAffinePass(); });
  return asMainReturnCode(MlirOptMain(argc, argv, "Halocline", registry));
}
