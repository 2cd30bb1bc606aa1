"""The pointwise functions. On plain numbers and arrays, each is NumPy's own."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ._trace import graph, values


def _function(name: str) -> Callable[..., Any]:
    ufunc: np.ufunc = getattr(np, name)

    def function(*operands: Any) -> Any:
        if len(operands) != ufunc.nin:
            raise TypeError(
                f"hc.{name} takes {ufunc.nin} operands, not {len(operands)}"
            )
        return ufunc(*operands)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"`np.{name}`, at every point."
    return function


def where(condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen` where `condition` holds, and `other` elsewhere.

    A condition that compares `hc.index` with a bound narrows where each branch is
    read, so `hc.where(k > 0, T[0, 0, -1], 0)` needs no halo in z.
    """
    operands = condition, chosen, other
    # The first test only saves the time of the second, in the usual case.
    if isinstance(condition, values.Value) or any(
        isinstance(operand, values.Value) for operand in operands
    ):
        return values.where(*operands)
    if graph.active.get() and all(type(x) in (bool, int, float) for x in operands[1:]):
        # np.where would make a Python number float64, and so widen float32.
        return np.where(*operands).item()
    return np.where(*operands)


def clip(value: Any, low: Any, high: Any) -> Any:
    """`value`, kept between `low` and `high`."""
    return np.clip(value, low, high)


abs = _function("abs")
sign = _function("sign")
minimum = _function("minimum")
maximum = _function("maximum")
copysign = _function("copysign")
floor = _function("floor")
ceil = _function("ceil")
trunc = _function("trunc")
rint = _function("rint")
isnan = _function("isnan")
isinf = _function("isinf")
isfinite = _function("isfinite")
sqrt = _function("sqrt")
cbrt = _function("cbrt")
hypot = _function("hypot")
exp = _function("exp")
exp2 = _function("exp2")
expm1 = _function("expm1")
log = _function("log")
log2 = _function("log2")
log10 = _function("log10")
log1p = _function("log1p")
sin = _function("sin")
cos = _function("cos")
tan = _function("tan")
sinh = _function("sinh")
cosh = _function("cosh")
tanh = _function("tanh")
arcsin = _function("arcsin")
arccos = _function("arccos")
arctan = _function("arctan")
arctan2 = _function("arctan2")
