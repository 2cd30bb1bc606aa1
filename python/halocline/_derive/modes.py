"""`hc.value_and_grad` and `hc.jvp`."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _mpi
from .._errors import ArgumentError, CompileError, Error
from .._field_type import Samples
from .._options import parse_memory
from .._signature import layout_of
from .._stencil import Exported, Lowered, Request, Stencil, _Method, _Traced
from .._trace import derivatives, graph
from .._trace.graph import Node, Trace
from .._trace.source import without_private_frames
from .._trace.values import Value, read
from .._types import Static
from .partners import Cotangents, Tangents
from .paths import Arguments
from .pool import Pool

if TYPE_CHECKING:
    from .._native import Facts


class _Derived(Stencil):
    """Computes a derivative of another stencil.

    After that one's arguments it takes a tuple: the static positions of the parameters
    to differentiate by, a partner for each, and what else its mode needs.
    """

    def __init__(self, primal: Stencil, is_reverse: bool) -> None:
        static = [primal._names[position] for position in primal._static]
        super().__init__(
            primal._function, primal._math, static, primal._tune, primal._debug
        )
        self._name, self._is_reverse = primal._name, is_reverse
        self._trace_primal = primal._trace
        self._pool = Pool()

    def _trace(
        self,
        arguments: tuple[Any, ...],
        facts: Facts | None,
        joined: Collection[int] = (),
        request: Request | None = None,
    ) -> _Traced:
        request = functools.partial(self._ask, arguments[-1][0].value, facts or [])
        traced = self._trace_primal(arguments[:-1], facts, joined, request)
        # The program stores to copies.
        traced.binder.read_only.clear()
        return replace(traced, finish=tuple)

    def _ask(
        self,
        positions: Sequence[int],
        facts: Facts,
        trace: Trace,
        result: object,
        nodes: list[Node],
    ) -> None:
        if isinstance(result, float | np.floating):
            nodes.append(read(result).node)
        elif not isinstance(result, Value) or nodes[0].dtype.kind != "f":
            kind = (
                nodes[0].dtype if isinstance(result, Value) else type(result).__name__
            )
            raise CompileError(
                f"{self._definition}: {self._name} must return one float to have a "
                f"derivative, but it returns {'nothing' if result is None else kind}"
            )
        for position in positions:
            form, own = trace.parameters[position].form, facts[len(trace.parameters)]
            layout = own and layout_of(own, len(form.axes) if form else 0)
            if layout and self._is_reverse:
                derivatives.add_cotangent(trace, position, layout)
            else:
                derivatives.add_tangent(trace, position, layout)
        if self._is_reverse:
            derivatives.ask_for_reverse(trace, nodes)
        else:
            derivatives.ask_for_forward(trace)

    def _run(self, arguments: tuple[Any, ...]) -> tuple[float, ...]:
        """The value, with its slope in forward mode."""
        try:
            results: tuple[float, ...] = self._dispatch(arguments)
        except Error as error:
            raise self._report(error, arguments) from None
        except Exception as error:
            _mpi.share_failure(arguments, error)
            raise
        return results

    @contextlib.contextmanager
    def preparing(self, given: object) -> Iterator[None]:
        """Gives a refusal its line, and tells the ranks that wait for this one."""
        try:
            yield
        except Exception as error:
            if isinstance(error, Error) and str(self._definition) not in str(error):
                error.args = (f"{self._definition}: {error}",)
            _mpi.share_failure(given, error)
            raise without_private_frames(error) from None


def _derive(f: object, what: str, is_reverse: bool) -> tuple[_Derived, tuple[Any, ...]]:
    """The derivative's stencil, and the instance if `f` is a method."""
    _refuse_nesting(what)
    leading: tuple[Any, ...] = ()
    if isinstance(f, _Method):
        leading, f = f.args, f.func
    if isinstance(f, ValueAndGrad):
        raise ArgumentError(f"{what} gives first derivatives, and this is one already")
    if not isinstance(f, Stencil):
        remedy = "; decorate it with @hc.stencil" if callable(f) else ""
        raise ArgumentError(f"{what} takes a stencil, not a {type(f).__name__}{remedy}")
    if what not in f._derived:
        f._derived.setdefault(what, _Derived(f, is_reverse))
    derived = f._derived[what]
    assert isinstance(derived, _Derived)
    return derived, leading


def _refuse_nesting(what: str) -> None:
    if trace := graph.active.get():
        raise trace.error(
            f"{what} does not work inside a stencil; take the derivative of the "
            "outermost one"
        )


class ValueAndGrad:
    """What `hc.value_and_grad` gives."""

    def __init__(self, f: object, wrt: tuple[str, ...], memory: int) -> None:
        self._derived, self._leading = _derive(f, "hc.value_and_grad", True)
        self._primal, self._wrt, self._memory = f, wrt, memory
        names = self._derived._names
        for path in wrt:
            if path.replace("[", ".").partition(".")[0] not in names:
                raise ArgumentError(
                    f"{self._derived._definition}: {path!r} names nothing; the "
                    f"parameters are {', '.join(names) or 'none'}"
                )

    def __repr__(self) -> str:
        return (
            f"<value and gradient of {self._derived._name} by {', '.join(self._wrt)}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return value_and_grad, (self._primal, self._wrt), {"_memory": self._memory}

    def __call__(self, /, *args: Any, **kwargs: Any) -> tuple[float, dict[str, Any]]:
        arguments, cotangents = self._prepare(args, kwargs)
        (value,) = self._derived._run(arguments)
        return value, cotangents.gradients()

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Traces the gradient for these arguments, and runs nothing."""
        return Lowered(self._export(args, kwargs))

    def _export(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        split: str = "",
        holes: bool = False,
    ) -> Exported:
        samples = Samples(split, holes)
        return self._derived._lower(self._prepare(args, kwargs, samples)[0], samples)

    def _prepare(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        samples: Samples | None = None,
    ) -> tuple[tuple[Any, ...], Cotangents]:
        _refuse_nesting("hc.value_and_grad")
        derived, args = self._derived, (*self._leading, *args)
        with derived.preparing((args, kwargs)):
            values = derived._arrange(args, kwargs)
            values = samples.of(values) if samples else values
            cotangents = Cotangents(
                Arguments(derived._names, values), self._wrt, derived._pool
            )
        positions, fields = tuple(cotangents.partners), cotangents.partners.values()
        return (*values, (Static(positions), *fields, 1.0, self._memory)), cotangents


def value_and_grad(
    f: Callable[..., Any], wrt: str | Sequence[str], *, memory: float | None = None
) -> ValueAndGrad:
    """The value and the gradient of a stencil that returns one float.

    Called with the arguments of `f`, the result gives `(value, gradients)`, and leaves
    the arguments as they were. `gradients[name]` is shaped like the argument, and is
    the derivative by its values at the start of the call, halo cells included.

    Args:
        wrt: The names of the parameters to differentiate by, or dotted paths into
            them such as "model.wind".
        memory: The most bytes for the saved states of loops, which are recomputed
            to fit. The default is an eighth of the device's memory.
    """
    names = (wrt,) if isinstance(wrt, str) else wrt
    if not (
        isinstance(names, tuple | list)
        and names
        and all(isinstance(name, str) for name in names)
    ):
        raise ArgumentError(f"wrt is a tuple of the names of parameters, not {wrt!r}")
    return ValueAndGrad(f, tuple(names), parse_memory(memory))


def jvp(
    f: Callable[..., Any], args: Sequence[Any], tangents: Mapping[str, Any]
) -> tuple[float, float]:
    """The value of a stencil that returns one float, and its derivative in a direction.

    It leaves the arguments and the directions as they were.

    Args:
        args: The arguments of `f`.
        tangents: The direction of each parameter that moves, by its name or its dotted
            path. A direction is shaped like the gradient by that name.
    """
    derived, leading = _derive(f, "hc.jvp", False)
    with derived.preparing((leading, args)):
        if not isinstance(args, tuple | list):
            raise ArgumentError(
                f"args is a tuple of the arguments, not a {type(args).__name__}"
            )
        if not isinstance(tangents, Mapping) or not all(
            isinstance(name, str) for name in tangents
        ):
            raise ArgumentError("tangents is a dict from names to directions")
        values = derived._arrange((*leading, *args), {})
        partners = Tangents(Arguments(derived._names, values), tangents).partners
    value, slope = derived._run(
        (*values, (Static(tuple(partners)), *partners.values()))
    )
    return value, slope
