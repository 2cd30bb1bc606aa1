// Moves float arithmetic on numbers alone from kernels to their plans.

#include "Transforms/Passes.h"
#include "dialect/Queries.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/SetVector.h"

namespace halocline {
#define GEN_PASS_DEF_HOISTUNIFORMSPASS
#include "Transforms/Passes.h.inc"
} // namespace halocline

using namespace mlir;
using namespace halocline::stencil;

/// A kernel may take this many numbers, or as many as it did before. With its
/// buffers, that stays within a GPU's parameters.
static constexpr size_t kMostNumbers = 160;

/// Whether a plan can compute `op`, with the bits that a kernel would get.
static bool isPlanArithmetic(Operation *op) {
  if (isa<arith::UIToFPOp>(op))
    return op->getOperand(0).getType().isInteger(1);
  if (isa<arith::SIToFPOp>(op))
    return !op->getOperand(0).getType().isInteger(1);
  return isa<arith::AddFOp, arith::SubFOp, arith::MulFOp, arith::DivFOp,
             arith::NegFOp, arith::ExtFOp, arith::TruncFOp, arith::SelectOp,
             math::SqrtOp>(op) &&
         isa<FloatType>(op->getResult(0).getType());
}

namespace {
class Hoister {
public:
  explicit Hoister(KernelOp kernel) : body(*kernel.getBody()) {}
  void run(ArrayRef<LaunchOp> launches);

private:
  bool isUniform(Value value) const;
  void multiplyByReciprocal(arith::DivFOp quotient);
  void findUniforms();
  void computeInPlan(LaunchOp launch, ArrayRef<Value> results);

  Block &body;
  /// What moves, operands first. Constants are copied instead.
  llvm::SetVector<Operation *> uniforms;
  DenseMap<Value, Value> reciprocals;
};
} // namespace

bool Hoister::isUniform(Value value) const {
  if (Operation *op = value.getDefiningOp())
    return isa<arith::ConstantOp>(op) || uniforms.contains(op);
  return value.getParentBlock() == &body;
}

void Hoister::multiplyByReciprocal(arith::DivFOp quotient) {
  Value divisor = quotient.getRhs();
  ImplicitLocOpBuilder builder(quotient.getLoc(), quotient);
  Value &reciprocal = reciprocals[divisor];
  if (!reciprocal) {
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointAfterValue(divisor);
    Value one = arith::ConstantOp::create(
        builder, builder.getFloatAttr(divisor.getType(), 1));
    reciprocal = arith::DivFOp::create(builder, one, divisor);
    uniforms.insert(reciprocal.getDefiningOp());
  }
  quotient.replaceAllUsesWith(arith::MulFOp::create(builder, quotient.getLhs(),
                                                    reciprocal,
                                                    quotient.getFastmath())
                                  .getResult());
  quotient.erase();
}

void Hoister::findUniforms() {
  body.walk([&](Operation *op) {
    auto isUniformValue = [&](Value value) { return isUniform(value); };
    auto quotient = dyn_cast<arith::DivFOp>(op);
    if (isPlanArithmetic(op) && llvm::all_of(op->getOperands(), isUniformValue))
      uniforms.insert(op);
    else if (quotient && isUniform(quotient.getRhs()) &&
             !quotient.getRhs().getDefiningOp<arith::ConstantOp>() &&
             bitEnumContainsAll(quotient.getFastmath(),
                                arith::FastMathFlags::arcp))
      multiplyByReciprocal(quotient);
  });
}

void Hoister::computeInPlan(LaunchOp launch, ArrayRef<Value> results) {
  OpBuilder builder(launch);
  IRMapping inPlan;
  inPlan.map(body.getArguments(), launch.getArguments());
  for (Operation *op : uniforms) {
    for (Value operand : op->getOperands())
      if (!inPlan.contains(operand))
        builder.clone(*operand.getDefiningOp(), inPlan);
    builder.clone(*op, inPlan);
  }
  SmallVector<Attribute> uses(launch.getUses().getValue());
  for (Value result : results) {
    launch.getArgumentsMutable().append(inPlan.lookup(result));
    uses.push_back(UseAttr::get(builder.getContext(), 0, 0, {}, {}, {}));
  }
  launch.setUsesAttr(builder.getArrayAttr(uses));
}

void Hoister::run(ArrayRef<LaunchOp> launches) {
  findUniforms();
  auto staysInUse = [&](Value value) {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return !uniforms.contains(user);
    });
  };
  SmallVector<Value> results;
  for (Operation *op : uniforms)
    if (staysInUse(op->getResult(0)))
      results.push_back(op->getResult(0));
  size_t before = 0, after = results.size();
  for (Value argument : body.getArguments()) {
    if (isa<FieldType>(argument.getType()))
      continue;
    ++before;
    after += staysInUse(argument);
  }
  if (results.empty() || after > std::max(before, kMostNumbers))
    return;

  for (LaunchOp launch : launches)
    computeInPlan(launch, results);
  // An argument that nothing uses takes no parameter, so it may stay.
  for (Value result : results)
    result.replaceAllUsesWith(
        body.addArgument(result.getType(), result.getLoc()));
  for (Operation *op : llvm::reverse(uniforms))
    op->erase();
}

namespace {
struct HoistUniformsPass
    : halocline::impl::HoistUniformsPassBase<HoistUniformsPass> {
  void runOnOperation() override {
    auto kernels = getOperation().lookupSymbol<ModuleOp>(kKernelsModule);
    if (!kernels)
      return;
    DenseMap<StringRef, SmallVector<LaunchOp>> launches;
    getOperation().walk([&](LaunchOp launch) {
      launches[launch.getKernel()].push_back(launch);
    });
    for (KernelOp kernel : kernels.getOps<KernelOp>()) {
      ArrayRef<LaunchOp> own = launches[kernel.getName()];
      auto fits = [&](LaunchOp launch) {
        return llvm::equal(launch.getArguments().getTypes(),
                           kernel.getBody()->getArgumentTypes());
      };
      if (!own.empty() && llvm::all_of(own, fits))
        Hoister(kernel).run(own);
    }
  }
};
} // namespace
