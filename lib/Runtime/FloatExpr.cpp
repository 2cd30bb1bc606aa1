// Evaluates a plan's float arithmetic on the host, with a device's bits.

#include "Runtime/FloatExpr.h"

#include "Runtime/Cpu/FloatMode.h"

#include <cmath>
#include <cstring>

using namespace halocline;

template <typename T>
static T fromBits(int64_t bits) {
  T number;
  std::memcpy(&number, &bits, sizeof number);
  return number;
}

template <typename T, typename Other>
static int64_t compute(Expr::Op op, int64_t a, int64_t b) {
  T x = fromBits<T>(a), y = fromBits<T>(b);
  switch (op) {
  case Expr::Op::FloatAdd:
    x += y;
    break;
  case Expr::Op::FloatSub:
    x -= y;
    break;
  case Expr::Op::FloatMul:
    x *= y;
    break;
  case Expr::Op::FloatDiv:
    x /= y;
    break;
  case Expr::Op::FloatSqrt:
    x = std::sqrt(x);
    break;
  case Expr::Op::FloatResize:
    x = static_cast<T>(fromBits<Other>(a));
    break;
  default:
    x = static_cast<T>(a);
  }
  int64_t bits = 0;
  std::memcpy(&bits, &x, sizeof x);
  return bits;
}

int64_t halocline::evaluateFloat(const Expr &expr, int64_t a, int64_t b) {
  // A compiler may move arithmetic across a change of mode, but not a call of a
  // function that it cannot see.
  auto *volatile function = expr.value == static_cast<int64_t>(ElementType::F32)
                                ? compute<float, double>
                                : compute<double, float>;
  cpu::DefaultFloatMode mode;
  return function(expr.op, a, b);
}
