// Writes the nodes of a reversed program as values of the dialect.

#ifndef HALOCLINE_TRANSFORMS_DERIVE_VALUES_H
#define HALOCLINE_TRANSFORMS_DERIVE_VALUES_H

#include "Transforms/Derive/Liveness.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace halocline::stencil::reverse {

class ValueWriter {
public:
  /// It starts at the end of the function.
  ValueWriter(Program &program, const Run &whole);

  /// Adds a loop of `count` passes, and goes on in its body.
  mlir::scf::ForOp beginLoop(Sym count);
  /// Lets that body stand for a pass of `scope`, whose counter is `counter`.
  void bind(mlir::Operation *scope, Sym counter);
  void endLoop();
  /// Notes that `field` holds `contents` from here on.
  void load(Id contents, mlir::Value field);
  /// Lets `contents`, which are loaded, stand for the node `id` in this pass.
  void recall(Id id, Id contents);

  mlir::Value temp(Ref ref);
  mlir::Value number(Ref ref);
  /// `value` in terms of the counters of the loops that are being written.
  Sym translate(Sym value);
  /// Two bounds for each of `axes`; zeros where `box` has no range.
  llvm::SmallVector<mlir::Value> bounds(const Box &box, AxisSet axes);

  mlir::ImplicitLocOpBuilder builder;

private:
  /// A block that is being written.
  struct Frame {
    mlir::Operation *scope;
    /// New operations go before this one.
    mlir::Operation *place;
    llvm::DenseMap<Id, mlir::Value> values{};
    /// By contents, the node that they stand for.
    llvm::DenseMap<Id, Id> standsFor{};
  };
  using Numbers = llvm::DenseMap<Ref::Key, mlir::Value>;

  void chooseNamed(const Run &whole);
  Frame &frameOf(Id id);
  TempType typeOf(Id id);
  mlir::Value emit(Sym value);
  mlir::Value compute(Ref ref, Numbers &numbers);
  mlir::Value evaluate(Ref root, Numbers &numbers);
  mlir::Value writeApply(Ref ref, bool computesIt = false);
  mlir::Value wrap(Ref ref);
  mlir::Value writeScan(const Node &scan, Id id);
  mlir::Value writeNamed(Id id);
  void prepare(Ref root);

  Program &program;
  /// The nodes that are values of their own. Any other stands in the one body
  /// that uses it.
  llvm::BitVector named;
  std::vector<Frame> frames;
  llvm::DenseMap<mlir::Operation *, Sym> counters;
};

} // namespace halocline::stencil::reverse

#endif // HALOCLINE_TRANSFORMS_DERIVE_VALUES_H
