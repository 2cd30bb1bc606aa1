// The checks that `stencil-check` makes, and how they report.

#ifndef HALOCLINE_TRANSFORMS_CHECK_CHECKS_H
#define HALOCLINE_TRANSFORMS_CHECK_CHECKS_H

#include "Transforms/Analysis/Facts.h"
#include "Transforms/Analysis/SymEmitter.h"

namespace halocline::stencil {

/// More points than any constant of a usual program counts.
inline constexpr int64_t kLargeGrid = 1 << 30;
/// `value` where each axis of unknown extent has that many `points`.
Sym onGridOf(int64_t points, Sym value);

/// Text with integers between its pieces.
struct Message {
  Message &operator<<(const llvm::Twine &more);
  Message &operator<<(char more) { return *this << llvm::Twine(more); }
  Message &operator<<(int64_t more) { return *this << llvm::Twine(more); }
  Message &operator<<(Sym value);

  llvm::SmallVector<std::string> text = {""};
  llvm::SmallVector<Sym> values;
};

/// Turns faults into errors now, or into `stencil.require`s for each call.
class Refusals {
public:
  explicit Refusals(mlir::func::FuncOp function) : emitter(function) {}

  /// A fault at `op` that happens where all `conditions` hold. It is an error
  /// now if it is `certain` for all but empty or tiny grids.
  mlir::LogicalResult refuse(mlir::Operation *op, const Conditions &conditions,
                             bool certain,
                             llvm::function_ref<Message()> message);

private:
  SymEmitter emitter;
  std::set<Conditions> required;
};

/// Refuses operations, types and sizes that a program may not hold.
mlir::LogicalResult checkLegality(mlir::func::FuncOp function);
/// The interiors in one statement fit. The later checks assume this one.
mlir::LogicalResult checkSizes(Facts &facts, Refusals &refusals);
/// Stores and reads stay within their fields, and reads within their scans.
mlir::LogicalResult checkReach(Facts &facts, Refusals &refusals);
/// No stale halo is read.
mlir::LogicalResult checkHalos(Facts &facts, Refusals &refusals);

} // namespace halocline::stencil

#endif // HALOCLINE_TRANSFORMS_CHECK_CHECKS_H
