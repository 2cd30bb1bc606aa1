// Reverses one block of statements. `Adjoint.cpp` has the stores and fills, and
// `ReverseLoop.cpp` the loops.

#ifndef HALOCLINE_TRANSFORMS_DERIVE_REVERSAL_H
#define HALOCLINE_TRANSFORMS_DERIVE_REVERSAL_H

#include "Transforms/Derive/Cotangents.h"

namespace halocline::stencil::reverse {

/// The part of a field in which a cotangent may be other than 0.
enum class Part : uint8_t { None, Interior, Whole };

/// Says that a term's value is that of stored contents throughout `part`,
/// except within `changed`.
struct Memory {
  Id contents;
  Part part;
  std::optional<Box> changed;
};

/// What the reversals of all blocks share.
struct Context {
  Program &program;
  const Activity &activity;
  const llvm::BitVector &active = activity.active;
  /// By the family of the contents that they are cotangents of.
  llvm::DenseMap<int, int> families{};
  llvm::DenseMap<Id, Memory> memories{};
  /// By the contents at the head of a loop. They only grow, so a nest of loops
  /// settles in a number of rounds that is linear in its depth.
  llvm::DenseMap<Id, Part> parts{};
};

class Reversal {
public:
  Reversal(Context &context, mlir::Operation *scope)
      : context(context), program(context.program), scope(scope),
        cotangents(program, context.activity, scope,
                   [this](const Term &term) { return spill(term); }) {}
  mlir::LogicalResult reverseFunction();

  Block adjoint;

private:
  int addFamily(Family family);
  int cotangentFamily(Id primal);
  Part partOf(llvm::ArrayRef<Term> terms, Id primal);
  Term recall(Id contents, Part part);
  const Memory *findMemory(const Term &term);
  Id store(int family, Id before, Ref value, const Box &box, bool replaces);
  Id keep(Terms terms, Id primal, Part part);
  int addScratch(mlir::Type element, const Box &storage);
  int addSum(Id id, const Box &support);
  Term spill(const Term &term);

  mlir::LogicalResult reverse(const Block &block);
  void reverseStore(const Statement &statement);
  Id unfill(const Statement &fill, Id halos, FillPasses passes);
  mlir::LogicalResult reverseFill(const Statement &fill);
  void releaseUnfills();
  void reverseSelfAdjoint(const Statement &loop);
  void enterPass(const Statement &loop, llvm::ArrayRef<Term> lasts);
  /// A pass in reverse, with an entry for each Carried of its loop.
  struct Pass;
  mlir::LogicalResult reversePass(const Statement &loop, Pass &pass);
  bool findDelays(const Statement &loop, Pass &pass);
  Term resume(const Pass &pass, size_t position, Id contents, Part part,
              Ref isFresh);
  mlir::LogicalResult reverseLoop(const Statement &loop);

  Context &context;
  Program &program;
  mlir::Operation *scope;
  Cotangents cotangents;
  /// They wait for the stores of the fills beside theirs, to share a launch.
  std::vector<Statement> unfills;
};

} // namespace halocline::stencil::reverse

#endif // HALOCLINE_TRANSFORMS_DERIVE_REVERSAL_H
