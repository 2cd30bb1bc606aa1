// Evaluates a plan's float arithmetic on the host, with a device's bits.

#ifndef HALOCLINE_RUNTIME_FLOATEXPR_H
#define HALOCLINE_RUNTIME_FLOATEXPR_H

#include "Module/Module.h"

namespace halocline {

/// The value of a node that gives a float, from those of its operands. It is
/// rounded to nearest, whatever mode the host has set.
int64_t evaluateFloat(const Expr &expr, int64_t a, int64_t b);

} // namespace halocline

#endif // HALOCLINE_RUNTIME_FLOATEXPR_H
