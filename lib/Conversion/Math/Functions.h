// The functions that kernels compute from exactly rounded operations alone.

#ifndef HALOCLINE_CONVERSION_MATH_FUNCTIONS_H
#define HALOCLINE_CONVERSION_MATH_FUNCTIONS_H

#include "Conversion/Math/Formula.h"

// A lane's result never depends on its neighbours. Special values give what
// C's functions of the same names give.
namespace halocline::formula {

// Exponentials.cpp
Num exp(Num x);
Num exp2(Num x);
Num expm1(Num x);
Num sinh(Num x);
Num cosh(Num x);
Num tanh(Num x);
Num erf(Num x);
Num log(Num x);
Num log1p(Num x);
Num log2(Num x);
Num log10(Num x);
Num pow(Num x, Num y);
Num cbrt(Num x);

// Trigonometry.cpp
Num sin(Num x);
Num cos(Num x);
Num tan(Num x);
Num asin(Num x);
Num acos(Num x);
Num atan(Num x);
Num atan2(Num y, Num x);

// Division.cpp: NumPy's `//` and `%`, for floats and integers.
Num floorDivide(Num a, Num b);
Num modulo(Num a, Num b);

} // namespace halocline::formula

#endif // HALOCLINE_CONVERSION_MATH_FUNCTIONS_H
