// Lays out the windows in which a widened loop keeps its fields.

#ifndef HALOCLINE_TRANSFORMS_DISTRIBUTE_WINDOWS_H
#define HALOCLINE_TRANSFORMS_DISTRIBUTE_WINDOWS_H

#include "Transforms/Distribute/Radii.h"

namespace halocline {

/// Writes the integer arithmetic of a plan.
struct PlanWriter : mlir::ImplicitLocOpBuilder {
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  using Value = mlir::Value;

  /// The indices `low <= i < high`.
  struct Span {
    Value low, high;
  };

  Value number(int64_t value) {
    return mlir::arith::ConstantIntOp::create(*this, value, 64);
  }
  Value add(Value a, Value b) {
    return createOrFold<mlir::arith::AddIOp>(a, b);
  }
  Value sub(Value a, Value b) {
    return createOrFold<mlir::arith::SubIOp>(a, b);
  }
  Value mul(Value a, Value b) {
    return createOrFold<mlir::arith::MulIOp>(a, b);
  }
  Value min(Value a, Value b) {
    return createOrFold<mlir::arith::MinSIOp>(a, b);
  }
  Value max(Value a, Value b) {
    return createOrFold<mlir::arith::MaxSIOp>(a, b);
  }
  Value less(Value a, Value b) {
    return createOrFold<mlir::arith::CmpIOp>(mlir::arith::CmpIPredicate::slt, a,
                                             b);
  }
  Value choose(Value test, Value a, Value b) {
    return createOrFold<mlir::arith::SelectOp>(test, a, b);
  }
  Span choose(Value test, Span a, Span b) {
    return {choose(test, a.low, b.low), choose(test, a.high, b.high)};
  }
  Span common(Span a, Span b) {
    return {max(a.low, b.low), min(a.high, b.high)};
  }
  Span hull(Span a, Span b) { return {min(a.low, b.low), max(a.high, b.high)}; }

  /// What this rank owns.
  Span share(int axis);
  /// What all ranks together store of an argument or of scratch.
  Span whole(Value field, int axis);
};

/// A part of the grid that a rank works on. Bits 0 and 1 say that it lies
/// across the periodic side of x and of y, so place 0 holds the share.
using Place = unsigned;
inline constexpr Place kAcrossFold = 4;

/// The places that a loop with these seams may need, for what has these axes.
llvm::SmallVector<Place> placesFor(const Seams &seams, stencil::AxisSet axes);

class Windows {
public:
  using Span = PlanWriter::Span;

  /// Declares the windows for rounds of `depth` passes. With 0, all are empty.
  Windows(PlanWriter &writer, const WideLoop &loop, const Radii &radii,
          mlir::Value depth);

  /// The window on a field at a place. Any other value stands for itself.
  mlir::Value at(Place place, mlir::Value value) const;
  /// The indices of a place within `radius`, in a pass with `later` more in its
  /// round. The axis is one that is cut.
  Span span(Place place, int axis, const Radius &radius, mlir::Value later);

private:
  void locate(int axis, mlir::Value later);
  void declare(llvm::ArrayRef<mlir::Value> alike, const llvm::Twine &layout,
               mlir::Value depth, mlir::Value later);

  PlanWriter &writer;
  const WideLoop &loop;
  const Radii &radii;
  /// By place and axis: the share as it lies there, before any radius is added.
  std::array<std::array<Span, 2>, 2 * kAcrossFold> cores;
  llvm::DenseMap<std::pair<mlir::Value, Place>, mlir::Value> windows;
};

} // namespace halocline

#endif // HALOCLINE_TRANSFORMS_DISTRIBUTE_WINDOWS_H
