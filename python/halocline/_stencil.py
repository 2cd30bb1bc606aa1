"""`@hc.stencil`: traces a function once for each signature, and calls the result."""

from __future__ import annotations

import functools
import inspect
import operator
import os
import sys
import warnings
import weakref
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np

from . import _mpi, _native, _trees
from ._display import Text
from ._errors import ArgumentError, CompileError, Error, NotFiniteError, StaleHaloError
from ._field import Field
from ._field_type import Samples
from ._signature import Binder, Expander
from ._trace import graph, preconditions, statements, watch
from ._trace.columns import as_number
from ._trace.graph import Kind, Node, Trace
from ._trace.printer import Entry, print_entries, print_function
from ._trace.source import (
    Location,
    Locator,
    with_callers_line,
    without_private_frames,
)
from ._trace.values import Value, read
from ._types import Static
from ._warn import warn

if TYPE_CHECKING:
    from ._native import Facts

# Builds a function's result, or a part of it, from the program's flat results.
_Finish = Callable[[Sequence[Any]], Any]
# Asks for a derivative. It gets a finished trace, what the function has returned, and
# the program's flat results.
Request = Callable[[Trace, Any, list[Node]], None]
# A captured value that changes at this many calls in a row is no longer watched.
_MOST_CHANGES = 8


class Exported(NamedTuple):
    entry: Entry
    # The program that a call with the same arguments compiles, if there can be one.
    own_text: str | None


class Lowered:
    """A stencil traced for one signature. None of its methods needs a GPU."""

    __module__ = "halocline"

    def __init__(self, exported: Exported) -> None:
        self._name = exported.entry.name
        # Unlike `_text`, this does not rely on strides that happen to be equal.
        self._exported = print_entries([exported.entry])
        self._text = exported.own_text or self._exported

    def __repr__(self) -> str:
        return f"<lowered stencil {self._name}>"

    @property
    def mlir(self) -> str:
        """The program in the stencil dialect, as `stencil-opt` reads it."""
        return self._exported

    def ptx(self, arch: str = "sm_90") -> str:
        """The PTX of its kernels."""
        return _native.emit(self._text, str(arch), "ptx")

    def report(self, target: str = "cpu") -> str:
        """Its kernels, launches, bytes moved and scratch."""
        return Text(_native.emit(self._text, str(target), "report"))

    def save(self, path: str | os.PathLike[str], target: str = "cpu") -> None:
        """Writes the compiled module, which C, Fortran and Julia can load."""
        _native.Program(self._exported, str(target)).save(os.fsencode(path))


@dataclass
class _Traced:
    text: str
    finish: _Finish | None
    binder: Binder
    # The `id` of each code object that ran.
    codes: Collection[int] = ()
    # Equal for two traces that do the same and return the same.
    outcome: object = None
    # Tests the arguments of a call, if a library has asked for that.
    check: Callable[..., None] | None = None
    entry: Entry | None = None


class _Compiled(NamedTuple):
    """What serves one signature. The extension reads the first three members."""

    program: _native.Program
    finish: _Finish | None
    readings: tuple[watch.Reading, ...]
    outcome: object


def _collect(result: Any, trace: Trace, nodes: list[Node]) -> _Finish:
    """Adds the traced numbers in `result` to `nodes`."""
    if isinstance(result, statements.Reference) and result.axes:
        raise trace.error(
            f"a stencil returns numbers, not the field {result._parameter.name!r}; "
            "its stores change the caller's array in place"
        )
    if isinstance(result, Value):
        nodes.append(as_number(read(result).node))
        return operator.itemgetter(len(nodes) - 1)
    if container := _trees.split(result):
        keys = container[0]
        parts = [_collect(part, trace, nodes) for part in container[1]]
        model = _trees.rebuild(result, keys, [None] * len(keys))
        return lambda flat: _trees.rebuild(model, keys, [part(flat) for part in parts])
    if result is None or isinstance(result, int | float | str | np.generic):
        return lambda flat: result
    raise trace.error(
        "a stencil returns numbers, alone or in tuples, lists, dicts and dataclasses, "
        f"not a {type(result).__name__}"
    )


def _warn_of_lost_work(trace: Trace, binder: Binder, result: object) -> None:
    """Points out assignments that Python takes, but that change no field."""
    nodes = list(trace.body.walk())
    stores = any(node.op in ("store", "swap", "solve", "break_if") for node in nodes)
    if names := binder.reassigned(result):
        fault = f"assigning to {', '.join(names)} changes nothing outside this stencil"
    elif result is None and not stores and any(n.kind is Kind.POINT for n in nodes):
        fault = "this stencil computes values, but neither stores nor returns any"
    else:
        return
    file, line, _ = trace.body.location
    remedy = "a store is written field[...] = value"
    warnings.warn_explicit(f"{fault}; {remedy}", UserWarning, file, line)


def _with_free_strides(facts: Facts) -> Facts:
    """An exported stencil takes any stride where its sample is not contiguous."""
    return [each and (each[0], int(each[1] == 1), *each[2:]) for each in facts]


class Stencil:
    """A function that runs as one compiled program. `hc.stencil` makes these."""

    __module__ = "halocline"

    def __init__(
        self,
        function: Callable[..., Any],
        math: str,
        static: Iterable[str],
        tune: bool = False,
        debug: bool | None = None,
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._math = math
        self._tune = tune
        # False keeps even HALOCLINE_DEBUG away, and None leaves it to that.
        self._debug = debug
        name = getattr(function, "__name__", "")
        self._name = name if name.isidentifier() else "stencil"
        code = getattr(inspect.unwrap(function), "__code__", None)
        self._definition = (
            Location(code.co_filename, code.co_firstlineno, 1)
            if code
            else Location(self._name, 1, 1)
        )
        self._read_signature()
        parameters = self._signature.parameters
        self._names = tuple(parameters)
        self._static = set()
        for name in static:
            if name not in parameters:
                raise CompileError(
                    f"{self._definition}: static names {name!r}, but the parameters "
                    f"of {self._name} are {', '.join(parameters) or 'none'}"
                )
            self._static.add(self._names.index(name))
        self._plain = all(
            p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters.values()
        )
        # A call with this many positional arguments needs no arranging.
        self._arity = len(parameters) if self._plain and not self._static else -1
        # Signatures that differ in what the program ignores share one.
        self._programs = weakref.WeakValueDictionary[tuple[str, ...], _native.Program]()
        self._unwatched: set[str] = set()
        # What computes its derivatives, by mode.
        self._derived: dict[str, Stencil] = {}
        self._dispatcher = _native.Dispatcher(Field, Expander(), self._compile)
        self._dispatch = self._dispatcher.call

    def _read_signature(self) -> None:
        self._signature = inspect.signature(self._function)
        self._defaults = {
            p.name: p.default
            for p in self._signature.parameters.values()
            if p.default is not p.empty
        }
        self._default_readings = watch.defaults_of(inspect.unwrap(self._function))

    def __repr__(self) -> str:
        return f"<stencil {self._name}{self._signature}, math={self._math!r}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else _Method(self, instance)

    def __reduce__(self) -> str:
        return self._function.__qualname__

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (trace := graph.active.get()) is not None:
            trace.debug = self._debug or trace.debug
            return self._function(*args, **kwargs)
        try:
            if kwargs or len(args) != self._arity:
                args, kwargs = self._arrange(args, kwargs), {}
        except Error as error:
            _mpi.share_failure((args, kwargs), error)
            raise
        try:
            return self._dispatch(args)
        except Error as error:
            raise self._report(error, args) from None
        except Exception as error:
            _mpi.share_failure(args, error)
            raise

    def _report(self, error: Error, arguments: tuple[Any, ...]) -> Error:
        """What a call raises for `error`. It tells the ranks that wait for this one."""
        # The statement matters, even if it is one of the package's own.
        if not isinstance(error, NotFiniteError):
            error = with_callers_line(self._explain(error, arguments))
        _mpi.share_failure(arguments, error)
        return without_private_frames(error)

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        """Traces the function for these arguments, and runs nothing.

        A `FieldType` may stand in for a field, and a NumPy type for a number.
        """
        return Lowered(self._export(args, kwargs))

    def _export(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        split: str = "",
        holes: bool = False,
    ) -> Exported:
        samples = Samples(split, holes)
        return self._lower(samples.of(self._arrange(args, kwargs)), samples)

    def _lower(self, arguments: tuple[Any, ...], samples: Samples) -> Exported:
        try:
            facts = _with_free_strides(self._dispatcher.inspect(arguments))
            traced = self._trace(arguments, facts)
        except Error as error:
            raise without_private_frames(self._explain(error, arguments)) from None
        assert traced.entry
        if samples.has_stand_ins:
            return Exported(replace(traced.entry, has_whole_arrays=True), None)
        return Exported(traced.entry, traced.text)

    def _arrange(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Any, ...]:
        """One value for each of the function's parameters."""
        if _native.find_change(self._default_readings, ()):
            self._read_signature()
        values = [*args]
        unused = len(kwargs)
        for name in self._names[len(args) :]:
            if name in kwargs:
                values.append(kwargs[name])
                unused -= 1
            elif name in self._defaults:
                values.append(self._defaults[name])
        # `inspect` takes longer than a whole call, so it gets the hard cases alone.
        if unused or len(values) != len(self._names) or not self._plain:
            try:
                bound = self._signature.bind(*args, **kwargs)
            except TypeError as error:
                raise ArgumentError(
                    f"{self._definition}: {self._name}{self._signature}: {error}"
                ) from None
            bound.apply_defaults()
            values = list(bound.arguments.values())
        for position in self._static:
            values[position] = Static(values[position])
        return tuple(values)

    def _explain(self, error: Error, arguments: tuple[Any, ...]) -> Error:
        """Names the argument that the extension refused, if it refused one."""
        if isinstance(error, ArgumentError):
            if str(error).endswith("with no fill_halo between"):
                return StaleHaloError(*error.args)
            try:
                self._trace(arguments, None)
            except ArgumentError as named:
                return named
        return error

    def _trace(
        self,
        arguments: tuple[Any, ...],
        facts: Facts | None,
        joined: Collection[int] = (),
        request: Request | None = None,
    ) -> _Traced:
        trace = Trace(Locator(sys._getframe(), self._definition), self._definition)
        trace.debug = self._debug
        binder = Binder(trace, facts, joined)
        token = graph.active.set(trace)
        try:
            bound = self._signature.bind_partial()
            for name, argument in zip(self._names, arguments, strict=True):
                bound.arguments[name] = binder.bind(argument, name)
            if facts is None:
                return _Traced("", None, binder)
            result, codes = _native.record_calls(
                functools.partial(self._function, *bound.args, **bound.kwargs)
            )
            trace.check_finished()
            for inspect_statements in trace.afterwards.values():
                inspect_statements()
            nodes: list[Node] = []
            finish = None if result is None else _collect(result, trace, nodes)
            if request:
                request(trace, result, nodes)
        finally:
            graph.active.reset(token)
            trace.body.closed = True
        # Views that are only read stay apart, each with its own options.
        if not joined and (clashing := binder.clashing_views()):
            return self._trace(arguments, facts, clashing, request)
        _warn_of_lost_work(trace, binder, result)
        text = print_function(trace, nodes, self._name, self._math)
        returned = finish and _trees.identity(finish(range(len(nodes))))
        named = dict(zip(self._names, arguments, strict=True))
        if check := preconditions.checker(trace.preconditions, named):
            check(*arguments)
        entry = Entry(trace, nodes, self._name, self._math)
        return _Traced(text, finish, binder, codes, (text, returned), check, entry)

    def _watch(
        self, traced: _Traced, arguments: tuple[Any, ...]
    ) -> tuple[watch.Reading, ...]:
        readings = watch.readings(
            self._function,
            traced.binder.constants,
            traced.codes,
            {n: arguments[n].value for n in self._static},
        )
        if traced.check:
            # An error from it leads to a new trace, which raises the error.
            readings = [watch.Reading(traced.check, None, None, "", False), *readings]
        return tuple(
            each
            for each in readings
            if not (each.is_captured and each.label in self._unwatched)
        )

    def _keep(
        self,
        arguments: tuple[Any, ...],
        facts: Facts,
        compiled: _Compiled,
        change: watch.Reading,
        changes_in_a_row: int,
    ) -> _Compiled:
        """Keeps a program whose captured value has changed, and warns if it matters."""
        if gives_up := changes_in_a_row >= _MOST_CHANGES:
            self._unwatched.add(change.label)
        try:
            traced = self._trace(arguments, facts)
            readings = self._watch(traced, arguments)
            differs = traced.outcome != compiled.outcome
        except Exception:
            # The program is sound, even if its function can no longer be traced.
            readings = tuple(each for each in compiled.readings if each is not change)
            differs = True
        if differs:
            warn(
                f"{change.label} has changed since {self._name} was traced, and the "
                f"stencil ({self._definition}) keeps the old value; pass it as an "
                "argument, or make the stencil again"
            )
        elif gives_up:
            warn(
                f"{change.label} changes at every call of {self._name} "
                f"({self._definition}), so far without effect, and is no longer "
                "checked; if the stencil depends on it, pass it as an argument"
            )
        return compiled._replace(readings=readings)

    def _compile(
        self,
        arguments: tuple[Any, ...],
        facts: Facts,
        outdated: tuple[_Compiled, watch.Reading, int] | None,
    ) -> _Compiled:
        if outdated and outdated[1].is_captured:
            return self._keep(arguments, facts, *outdated)
        traced = self._trace(arguments, facts)
        readings = self._watch(traced, arguments)
        for parameter in traced.binder.read_only:
            if parameter.first_write:
                raise ArgumentError(
                    f"{parameter.first_write}: {parameter.name!r} is written here, "
                    "but its array is read-only; pass a copy"
                )
        text, target = traced.text, self._target(traced.binder.devices)
        key = text, target, os.environ.get("HALOCLINE_DEBUG", "")
        program = self._programs.get(key) or _native.Program(text, target, self._tune)
        self._programs[key] = program
        return _Compiled(program, traced.finish, readings, traced.outcome)

    def _target(self, devices: dict[str, str]) -> str:
        # An empty device array is on "cuda", and goes with any CUDA device.
        if any(device.startswith("cuda:") for device in devices):
            devices.pop("cuda", None)
        if len(devices) > 1:
            places = " and ".join(f"{n!r} is on {d}" for d, n in devices.items())
            raise ArgumentError(
                f"{self._definition}: the fields of one call must be on one device, "
                f"but {places}"
            )
        kind, _, ordinal = next(iter(devices), "cpu").partition(":")
        return _native.cuda_target(int(ordinal or -1)) if kind == "cuda" else kind


class _Method(functools.partial[Any]):
    """A stencil that is looked up on an instance, as on a dataclass of fields."""

    def lower(self, /, *args: Any, **kwargs: Any) -> Lowered:
        return Lowered(self._export(args, kwargs))

    def _export(
        self,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        split: str = "",
        holes: bool = False,
    ) -> Exported:
        assert isinstance(self.func, Stencil)
        return self.func._export((*self.args, *args), kwargs, split, holes)


@overload
def stencil(
    function: Callable[..., Any],
    /,
    *,
    math: str = ...,
    static: str | Iterable[str] = ...,
    tune: bool = ...,
    debug: bool = ...,
) -> Stencil: ...
@overload
def stencil(
    *,
    math: str = ...,
    static: str | Iterable[str] = ...,
    tune: bool = ...,
    debug: bool = ...,
) -> Callable[[Callable[..., Any]], Stencil]: ...
def stencil(
    function: Callable[..., Any] | None = None,
    /,
    *,
    math: str = "strict",
    static: str | Iterable[str] = (),
    tune: bool = False,
    debug: bool = False,
) -> Any:
    """Compiles a function of fields and numbers when it is first called.

    Args:
        math: "strict" evaluates exactly as written, with the same bits everywhere.
            "fast" allows contraction, reassociation and reciprocals.
        static: The parameters whose values are compiled in. Each new value
            compiles again; other numbers are passed at run time.
        tune: Whether the first call at each class of size times several forms of
            the program, on copies of its fields. The fastest is kept in the cache.
        debug: Whether the first store of a NaN or an infinity raises
            `NotFiniteError`, and a clamped `lookup` warns. `HALOCLINE_DEBUG=1`
            does so for every stencil.
    """
    if math not in ("strict", "fast"):
        raise CompileError(f"math is 'strict' or 'fast', not {math!r}")
    if not isinstance(static, Iterable):
        raise CompileError(f"static takes the names of parameters, not {static!r}")
    for name, flag in (("tune", tune), ("debug", debug)):
        if not isinstance(flag, bool | np.bool_):
            raise CompileError(f"{name} is True or False, not {flag!r}")
    names = (static,) if isinstance(static, str) else tuple(static)
    if function is None:
        return lambda function: stencil(
            function, math=math, static=names, tune=tune, debug=debug
        )
    if not callable(function):
        raise CompileError(
            f"hc.stencil takes a function, not {function!r}; options go by keyword, "
            "as in @hc.stencil(math='fast')"
        )
    return Stencil(function, math, names, bool(tune), bool(debug) or None)


def _fill_each(fields: Any) -> None:
    for field in fields:
        if container := _trees.split(field):
            _fill_each(container[1])
        else:
            statements.fill(field)


_fill = Stencil(_fill_each, "strict", ())
_fill._name = "fill_halo"


def fill_halo(*fields: Any) -> None:
    """Fills the fields' halos by their rules, inside a stencil or outside one."""
    _fill(fields)
