"""Prints lib/Conversion/Math/Coefficients.h, the constants of the math functions.

Each polynomial is a weighted least-squares fit at Chebyshev nodes, of the lowest
degree whose error is a small share of a unit in the last place. Its coefficients are
rounded one at a time, and the later ones are fitted again to make up for it.
"""

import textwrap
from collections.abc import Callable
from itertools import count

import mpmath as mp

mp.mp.prec = 320
Function = Callable[[mp.mpf], mp.mpf]
PRECISIONS = (24, 53)


def rounded(value: mp.mpf, bits: int) -> mp.mpf:
    with mp.workprec(bits):
        return +value


def pieces(value: mp.mpf, *widths: int) -> list[mp.mpf]:
    """Numbers of the given widths in bits that add up to nearly `value`."""
    parts: list[mp.mpf] = []
    for width in widths:
        parts.append(rounded(value - mp.fsum(parts), width))
    return parts


def fit(
    function: Function, low: float, high: float, weight: Function, bits: int
) -> list[mp.mpf]:
    """A polynomial whose error times `weight` is below 2**-bits / 8."""
    nodes = [
        low + (high - low) * mp.sin(mp.pi * (i + 0.5) / 128) ** 2 for i in range(64)
    ]
    weights = [weight(x) for x in nodes]
    targets = mp.matrix([w * function(x) for x, w in zip(nodes, weights, strict=True)])
    for length in count(1):
        basis = mp.matrix(
            [
                [w * x**n for n in range(length)]
                for x, w in zip(nodes, weights, strict=True)
            ]
        )
        gram, left = basis.T * basis, targets
        best = mp.lu_solve(gram, basis.T * left)
        if mp.norm(left - basis * best, mp.inf) < mp.ldexp(1, -bits - 3):
            break
    coefficients = []
    for n in range(length):
        best = mp.lu_solve(gram[n:, n:], basis[:, n:].T * left)
        coefficients.append(rounded(best[0], bits))
        left = left - basis[:, n] * coefficients[-1]
    return coefficients


def quarter_turn(bits: int) -> list[mp.mpf]:
    """pi/2 in pieces whose products with a small quotient are exact, but the last."""
    quotient_bits, middle = (11, 2) if bits == 24 else (20, 1)
    short = bits - quotient_bits
    first = rounded(mp.pi / 2, short)
    # Ending on this bit keeps the second subtraction exact as well.
    second = mp.ldexp(mp.nint(mp.ldexp(mp.pi / 2 - first, bits)), -bits)
    return [first, second, *pieces(mp.pi / 2 - first - second, *[short] * middle, bits)]


def in_square(
    function: Function, limit: float, weight: Function
) -> Callable[[int], list[mp.mpf]]:
    """Fits `function(x)` for |x| <= limit as a polynomial in z = x**2."""
    return lambda bits: fit(lambda z: function(mp.sqrt(z)), 0, limit**2, weight, bits)


def erfc_argument(t: mp.mpf) -> mp.mpf:
    return (1 + t) / (1 - t)


def scaled_erfc(bits: int) -> list[mp.mpf]:
    return fit(
        lambda t: mp.erfc(erfc_argument(t)) * mp.exp(erfc_argument(t) ** 2),
        0,
        5 / 7,
        lambda t: mp.exp(-(erfc_argument(t) ** 2)),
        bits,
    )


def log_tail(s: mp.mpf) -> mp.mpf:
    return (2 * mp.atanh(s) - 2 * s) / s**3


TABLES: list[tuple[str, str, Callable[[int], list[mp.mpf]]]] = [
    (
        "Ln2",
        "ln 2; the first piece times any exponent is exact.",
        lambda bits: pieces(mp.log(2), bits - (9 if bits == 24 else 12), bits),
    ),
    ("Log2E", "1 / ln 2.", lambda bits: pieces(1 / mp.log(2), bits, bits)),
    ("Log10E", "1 / ln 10.", lambda bits: pieces(1 / mp.log(10), bits, bits)),
    ("TwoThirds", "2 / 3.", lambda bits: pieces(mp.mpf(2) / 3, bits, bits)),
    (
        "QuarterPi",
        "pi / 4; the first piece times 3 is exact.",
        lambda bits: pieces(mp.pi / 4, bits - 2, bits),
    ),
    ("HalfPi", "pi / 2.", lambda bits: pieces(mp.pi / 2, bits, bits)),
    (
        "HalfPiPieces",
        "pi / 2, for quotients of up to 11 bits (f32) or 20 bits (f64).",
        quarter_turn,
    ),
    (
        "Cosh",
        "(cosh r - 1) / z, with z = r^2 and |r| <= ln 2 / 2.",
        in_square(lambda r: (mp.cosh(r) - 1) / r**2, 0.348, mp.sqrt),
    ),
    (
        "Sinh",
        "(sinh r - r) / r^3, likewise.",
        in_square(lambda r: (mp.sinh(r) - r) / r**3, 0.348, lambda z: z),
    ),
    (
        "Log",
        "(2 atanh s - 2 s) / s^3 in z = s^2, for |s| <= 3 - 2 sqrt 2.",
        in_square(log_tail, 0.1716, lambda z: z / 2),
    ),
    (
        "WideLog",
        "(2 atanh s - 2 s - 2/3 s^3) / s^5, with ten more bits.",
        in_square(
            lambda s: (log_tail(s) - mp.mpf(2) / 3) / s**2, 0.1716, lambda z: 512 * z**2
        ),
    ),
    (
        "Sin",
        "(sin r - r) / r^3 in z = r^2, for |r| <= pi / 4.",
        in_square(lambda r: (mp.sin(r) - r) / r**3, 0.787, lambda z: z),
    ),
    (
        "Cos",
        "(cos r - 1 + z / 2) / z^2, likewise.",
        in_square(lambda r: (mp.cos(r) - 1 + r**2 / 2) / r**4, 0.787, lambda z: z**2),
    ),
    (
        "Atan",
        "(atan q - q) / q^3 in z = q^2, for |q| <= 1/2.",
        in_square(lambda q: (mp.atan(q) - q) / q**3, 0.5, lambda z: z),
    ),
    (
        "Asin",
        "(asin s - s) / s^3 in z = s^2, for |s| <= 1/2.",
        in_square(lambda s: (mp.asin(s) - s) / s**3, 0.5, lambda z: z),
    ),
    (
        "Cbrt",
        "(cbrt(1 + d) - 1) / d, for |d| <= 0.14.",
        lambda bits: fit(lambda d: (mp.cbrt(1 + d) - 1) / d, -0.14, 0.14, abs, bits),
    ),
    (
        "Erf",
        "erf x / x - 1 in z = x^2, for |x| <= 1.",
        in_square(lambda x: mp.erf(x) / x - 1, 1, lambda z: 1),
    ),
    ("Erfc", "exp(x^2) erfc x in t = (x - 1) / (x + 1), for 1 <= x <= 6.", scaled_erfc),
]


def literal(value: mp.mpf) -> str:
    digits, exponent = float(value).hex().split("p")
    return f"{digits.rstrip('0').rstrip('.')}p{exponent}"


def print_list(items: list[str], opening: str, closing: str) -> None:
    text = opening + ", ".join(items) + closing
    print(textwrap.fill(text, 80, initial_indent="    ", subsequent_indent="     "))


def main() -> None:
    print("// The constants of the math functions, from tools/fit_coefficients.py.\n")
    print("#ifndef HALOCLINE_CONVERSION_MATH_COEFFICIENTS_H")
    print("#define HALOCLINE_CONVERSION_MATH_COEFFICIENTS_H\n")
    print('#include "Conversion/Math/Formula.h"\n')
    print("// clang-format off\nnamespace halocline::formula {\n")
    for name, meaning, make in TABLES:
        print(f"/// {meaning}\ninline constexpr Table k{name} = {{")
        for bits, closing in zip(PRECISIONS, ("},", "}};"), strict=True):
            print_list([literal(value) for value in make(bits)], "{", closing)
    with mp.workprec(1400):
        fraction = int(mp.floor(mp.ldexp(2 / mp.pi, 64 * 19)))
    print("/// A word of zeros, then the bits of 2 / pi after the point.")
    print("inline constexpr uint64_t kTwoOverPi[] =")
    words = [f"{(fraction >> 64 * n) % 2**64:#018x}" for n in reversed(range(20))]
    print_list(words, "{", "};")
    print("\n} // namespace halocline::formula\n// clang-format on\n")
    print("#endif // HALOCLINE_CONVERSION_MATH_COEFFICIENTS_H")


if __name__ == "__main__":
    main()
