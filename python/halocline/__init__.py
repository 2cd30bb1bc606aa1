"""Halocline compiles stencil programs, halo fills included, for CPUs and GPUs."""

from . import _native, preconditioners
from ._derive.modes import jvp, value_and_grad
from ._errors import ArgumentError, CompileError, Error, NotFiniteError
from ._field import Field
from ._field_type import FieldType
from ._grid import Grid
from ._library import Library
from ._math import (
    abs,
    arccos,
    arcsin,
    arctan,
    arctan2,
    cbrt,
    ceil,
    clip,
    copysign,
    cos,
    cosh,
    exp,
    exp2,
    expm1,
    floor,
    hypot,
    isfinite,
    isinf,
    isnan,
    log,
    log1p,
    log2,
    log10,
    maximum,
    minimum,
    rint,
    sign,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    trunc,
    where,
)
from ._rules import Fold, Gradient, Periodic, Value
from ._split import Split
from ._stencil import Lowered, Stencil, fill_halo, stencil
from ._trace.columns import delta, index, max, mean, min, scan, sum, take
from ._trace.derivatives import stop_gradient
from ._trace.lookups import argmax, argmin, lookup
from ._trace.loops import break_if, loop
from ._trace.solve import solve
from ._trace.statements import end, region, swap
from ._zeros import zeros_like

__version__ = _native.version()

__all__ = [
    "ArgumentError",
    "CompileError",
    "Error",
    "Field",
    "FieldType",
    "Fold",
    "Gradient",
    "Grid",
    "Library",
    "Lowered",
    "NotFiniteError",
    "Periodic",
    "Stencil",
    "Split",
    "Value",
    "abs",
    "arccos",
    "arcsin",
    "arctan",
    "arctan2",
    "argmax",
    "argmin",
    "break_if",
    "cbrt",
    "ceil",
    "clip",
    "copysign",
    "cos",
    "cosh",
    "delta",
    "end",
    "exp",
    "exp2",
    "expm1",
    "fill_halo",
    "floor",
    "hypot",
    "index",
    "isfinite",
    "isinf",
    "isnan",
    "jvp",
    "log",
    "log10",
    "log1p",
    "log2",
    "lookup",
    "loop",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "preconditioners",
    "region",
    "rint",
    "scan",
    "sign",
    "sin",
    "sinh",
    "solve",
    "sqrt",
    "stencil",
    "stop_gradient",
    "sum",
    "swap",
    "take",
    "tan",
    "tanh",
    "trunc",
    "value_and_grad",
    "where",
    "zeros_like",
]
