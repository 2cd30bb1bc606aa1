// Deals the cells that fills write to any number of GPU threads.

#ifndef HALOCLINE_CONVERSION_FILLS_THREADPOOL_H
#define HALOCLINE_CONVERSION_FILLS_THREADPOOL_H

#include "Conversion/Fills/FieldFill.h"

namespace halocline::fills {

/// One of several blocks or threads, counted from 0.
struct Position {
  Term number;
  Term count;
};

Position placeInGrid(mlir::ImplicitLocOpBuilder &builder);
Position placeInBlock(mlir::ImplicitLocOpBuilder &builder);

/// A *slab* is the cells at the two ends of one axis: across the whole of the
/// faster axes, and the untouched part of the slower ones. So a field's slabs
/// are disjoint. They are cut into *items*, which go round the threads in turn.
/// Neighbouring lanes get neighbouring cells, also at the ends of a row.
class ThreadPool {
public:
  /// An item has one cell.
  ThreadPool(Term thread, Term threads) : next(thread), threads(threads) {}
  /// An item has about `batch` cells along the slowest axis, which share their
  /// other indices. Along `clipped`, only the cells in `box` are filled.
  ThreadPool(Term thread, Term threads, int64_t batch, const Box &box,
             stencil::AxisSet clipped)
      : next(thread), threads(threads), batch(batch), box(box),
        clipped(clipped) {}

  /// Leaves out the seam. The next call goes on with the next thread, so it
  /// must be emitted in the same block of code.
  void fill(const FieldFill &field);

private:
  Span clip(Span span, int axis) const {
    return clipped[axis] ? span.within(box[axis]) : span;
  }
  void fillSlab(const FieldFill &field, size_t slab);

  /// This thread's first item of the next slab.
  Term next;
  Term threads;
  int64_t batch = 1;
  Box box;
  stencil::AxisSet clipped;
};

} // namespace halocline::fills

#endif // HALOCLINE_CONVERSION_FILLS_THREADPOOL_H
