"""Halocline on one of the programs, whole or a statement at a time."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import prod
from typing import Any

import gpu
import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray
from programs import Operand, ProgramCase, each_operand

import halocline as hc
from halocline import _memory

from . import Program
from .with_halocline import decorator, upload


def to_device(array: NDArray[Any]) -> Any:
    """Halocline copies three dimensions at most, so the array travels flat."""
    order = "C" if array.flags.c_contiguous else "F"
    flat = upload(array.ravel(order))
    return replace(flat, shape=array.shape, strides=array.strides)


def to_host(array: Any) -> NDArray[Any]:
    if isinstance(array, np.ndarray):
        return array
    flat = replace(array, shape=(prod(array.shape),), strides=(array.dtype.itemsize,))
    return as_strided(_memory.to_host(flat), array.shape, array.strides)


def argument(operand: Operand) -> Any:
    def field(array: Any) -> Any:
        if operand.axes is None:
            return array
        rules = dict.fromkeys(operand.periodic, hc.Periodic())
        return hc.Field(array, operand.halo, axes=operand.axes, boundary=rules)

    if operand.views:
        return [field(operand.array[view]) for view in operand.views]
    return field(operand.array)


def program(case: ProgramCase, variant: str, **operands: Any) -> Program:
    definition, words = case.definition, variant.split()
    if "transposed" in words:
        operands = each_operand(lambda o: o.moved(np.asfortranarray), operands)
    if "cuda" in words:
        operands = each_operand(lambda o: o.moved(to_device), operands)
    arguments = each_operand(argument, operands)

    def bind(function: Callable[..., Any]) -> Callable[[], Any]:
        names = inspect.signature(function).parameters
        return partial(decorator(variant)(function), *(arguments[n] for n in names))

    functions = definition.statements if "apart" in words else [definition.step]
    bound = {function: bind(function) for function in functions}
    calls = [bound[function] for function in functions]
    returned = None

    def run() -> None:
        nonlocal returned
        for call in calls:
            returned = call()

    def results() -> list[Any]:
        arrays = [to_host(array) for array in definition.written(operands)]
        return [*arrays, returned] if definition.returns else arrays

    if "cuda" in words:
        return Program(run, results, gpu.driver().cuCtxSynchronize)
    return Program(run, results)
