"""Tests that a library makes of a call's own arguments, before anything is stored.

A trace serves every value of its numbers and of its rules' data, so a function that
holds for only some of them cannot find that out while it is traced.
"""

import functools
import math
import operator
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .. import _trees
from .graph import Node, Parameter, current
from .source import Location
from .values import read

# Gives the warning or the error that its operands deserve, if any. It is hashable.
Test = Callable[..., Exception | None]
_Reader = Callable[[tuple[Any, ...]], Any]
# An argument's name, a constant, or a function followed by its operands.
_Formula = str | float | tuple[Any, ...]

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "arith.addf": operator.add,
    "arith.addi": operator.add,
    "arith.subf": operator.sub,
    "arith.subi": operator.sub,
    "arith.mulf": operator.mul,
    "arith.muli": operator.mul,
    "arith.divf": lambda a, b: a / b if b else math.nan,
    "arith.negf": operator.neg,
    "arith.minimumf": min,
    "arith.maximumf": max,
    "arith.extf": float,
    "arith.truncf": float,
    "arith.sitofp": float,
    "arith.select": lambda condition, chosen, other: chosen if condition else other,
}


def _formula(node: Node, depth: int = 8) -> _Formula | None:
    if node.op == "argument":
        return str(node.detail.name)
    if node.op == "constant":
        return float(node.detail.value)
    if node.op not in _ARITHMETIC or depth == 0:
        return None
    operands = [_formula(operand, depth - 1) for operand in node.operands]
    return None if None in operands else (_ARITHMETIC[node.op], *operands)


def before_each_call(test: Test, *operands: object) -> None:
    """Has `test` called with the fields of parameters, and the values of numbers.

    It is left out if a number is more than plain arithmetic on the arguments.
    """
    formulas: list[Any] = [
        x.name if isinstance(x, Parameter) else _formula(read(x).node) for x in operands
    ]
    if None not in formulas:
        trace = current()
        trace.preconditions.setdefault((test, *formulas), trace.locator.here())


def _leaves(tree: Any, name: str, steps: tuple[Any, ...]) -> Iterator[tuple[str, Any]]:
    """Each leaf's name, with the steps that lead to it from the arguments."""
    container = _trees.split(tree)
    if container is None:
        yield name, steps
        return
    key: Any
    for key, part in zip(*container, strict=True):
        named = isinstance(key, str) and not isinstance(tree, Mapping)
        step = operator.attrgetter(key) if named else operator.itemgetter(key)
        yield from _leaves(part, _trees.label(name, tree, key), (*steps, step))


def _follow(steps: tuple[Any, ...], tree: Any) -> Any:
    for step in steps:
        tree = step(tree)
    return tree


def _reader(formula: _Formula, paths: Mapping[str, Any]) -> _Reader:
    if isinstance(formula, str):
        return functools.partial(_follow, paths[formula])
    if not isinstance(formula, tuple):
        return lambda _: formula
    operands = [_reader(operand, paths) for operand in formula[1:]]
    return lambda arguments: formula[0](*(x(arguments) for x in operands))


def checker(
    preconditions: Mapping[Any, Location], arguments: Mapping[str, Any]
) -> Callable[..., None] | None:
    """What tests the arguments of any call that has the signature of these."""
    if not preconditions:
        return None
    paths = dict(
        leaf
        for i, (name, argument) in enumerate(arguments.items())
        for leaf in _leaves(argument, name, (operator.itemgetter(i),))
    )
    tests = [
        (test, [_reader(operand, paths) for operand in operands], location)
        for (test, *operands), location in preconditions.items()
    ]
    # Python's default filter needs this to show a warning once, not at every step.
    shown: dict[Any, Any] = {}

    def check(*given: Any) -> None:
        for test, readers, location in tests:
            fault = test(*[reader(given) for reader in readers])
            if isinstance(fault, Warning):
                file, line, _ = location
                warnings.warn_explicit(fault, None, file, line, registry=shown)
            elif fault is not None:
                raise type(fault)(f"{location}: {fault}")

    return check
