"""`Model`: an ocean made of a domain, a step and a choice of parts."""

from __future__ import annotations

import dataclasses
import os
from typing import Any

import halocline as hc

from .._mpi import together
from .._options import is_count
from .._trace.graph import active
from .._warn import warn
from . import _step
from ._blow_up import check_finite
from ._boundaries import check_boundaries
from ._budgets import Budget, budgets, make_accounts
from ._checkpoint import Clock
from ._constants import GRAVITY, HEAT_CAPACITY, REFERENCE_DENSITY
from ._domain import Domain, Value, grid_of, is_curvilinear
from ._dynamics import VerticalMixing
from ._fits import TEOS10Density
from ._output import Output
from ._parts import Part
from ._ranks import check_alike, comm_of_grid
from ._run import Run, listed
from ._settings import LISTS, SLOTS, bind, checked
from ._surfaces import ImplicitSurface

_SPEED = {"units": "m s-1"}
_FIELDS: dict[str, tuple[str, dict[str, Any]]] = {
    "u": ("fcc", {"long_name": "eastward velocity", **_SPEED}),
    "v": ("cfc", {"long_name": "northward velocity", **_SPEED}),
    "w": ("ccf", {"long_name": "upward velocity through the levels", **_SPEED}),
    "eta": ("cc", {"long_name": "sea surface height", "units": "m"}),
    "T": ("ccc", {"long_name": "temperature", "units": "degC"}),
    "S": ("ccc", {"long_name": "salinity", "units": "1e-3"}),
}
_WIDER_HALO = (
    "The model's parts need a wider halo. halo=2 in hc.Grid serves all but 'weno5' and "
    "a biharmonic Smagorinsky, which need 3."
)
_SETTINGS = (
    *("dt", "momentum_dt", "gravity", "reference_density", "heat_capacity"),
    *("density", "freezing", "start", *SLOTS, *LISTS),
)


def _refuse_in_stencil(method: str) -> None:
    if trace := active.get():
        raise trace.error(
            f"a model's {method} works only outside a stencil; inside one, call its "
            "step() in an hc.loop"
        )


def _made() -> Any:
    return dataclasses.field(init=False, default=None)


@hc.stencil
def _take_steps(model: Model, count: Value) -> Value:
    for _ in hc.loop(count):
        model.step()
    return model.clock["steps"], model.clock["time"]


@dataclasses.dataclass(eq=False, repr=False, kw_only=True)
class Model:
    """A hydrostatic Boussinesq ocean on z* levels, with its state. Units are SI.

    It starts at rest, with `T` and `S` at 0 until `domain.set` gives them values.
    Between calls, it takes new settings and parts by assignment.

    Attributes:
        dt: The step of the tracers, the free surface and the clock, in seconds.
        momentum_dt: A shorter step for momentum, which speeds up a spin-up (Bryan
            1984). It keeps steady states, and distorts the way to them.
        density: An equation of state, `density(T, S, pressure)`.
        rotation: A `Rotation`, or its `f`.
        advection: An `Advection`, or its scheme.
        mixing, forcing, boundaries: One part or several.
        tracers: `Tracers`, or their names or count.
        freezing: The top cell's least T: a number, a function of S, or None.
        start: The date at time 0.
        u, v, w, eta, T, S, passive: The fields. `passive` is None without tracers.
    """

    __module__ = "halocline.ocean"

    domain: Domain = dataclasses.field(kw_only=False)
    dt: float = dataclasses.field(kw_only=False)
    momentum_dt: Any = None
    density: Any = TEOS10Density()
    rotation: Any = None
    advection: Any = "centred"
    mixing: Any = dataclasses.field(default_factory=VerticalMixing)
    free_surface: Any = dataclasses.field(default_factory=ImplicitSurface)
    forcing: Any = ()
    tracers: Any = None
    freezing: Any = -1.9
    gravity: float = GRAVITY
    reference_density: float = REFERENCE_DENSITY
    heat_capacity: float = HEAT_CAPACITY
    start: Any = "2000-01-01 00:00:00"
    boundaries: Any = ()

    u: Value = _made()
    v: Value = _made()
    w: Value = _made()
    eta: Value = _made()
    T: Value = _made()
    S: Value = _made()
    passive: Value = _made()
    # Fields of one number: the "steps" so far, and the "time".
    clock: dict[str, Value] = _made()
    # The last step's advection and Coriolis force, on "u" and "v".
    previous: dict[str, Value] = _made()
    accounts: dict[str, dict[str, Value]] = _made()
    # That of `start`, if it came as a date of cftime. It is no member.
    _calendar = None

    def __post_init__(self) -> None:
        grid = grid_of(self.domain, "Model")
        with together(comm := comm_of_grid(grid)):
            if "z" not in self.domain.axes:
                raise hc.ArgumentError("a Model needs a domain with a z axis")
            self._calendar = getattr(self.start, "calendar", None)
            for name in _SETTINGS:
                setattr(self, name, checked(self, name, getattr(self, name)))
        check_alike(comm, dt=self.dt, momentum_dt=self.momentum_dt)
        for name, (at, attrs) in _FIELDS.items():
            setattr(self, name, self.domain.field(at, **attrs))
        if is_curvilinear(self.domain):
            self.u.attrs["long_name"] = "velocity along the grid's x"
            self.v.attrs["long_name"] = "velocity along the grid's y"
        if self.tracers is not None:
            self.passive = self.domain.field(
                "ccc", batch=len(self.tracers), long_name="passive tracers"
            )
        self.clock = {
            "steps": grid.field(axes="", dtype="int64"),
            "time": grid.field(axes="", dtype="float64"),
        }
        self.previous = {"u": self.domain.field("fcc"), "v": self.domain.field("cfc")}
        for name in (*SLOTS, *LISTS):
            setattr(self, name, bind(self, getattr(self, name)))
        check_boundaries(self.boundaries, self.free_surface)
        self.accounts = make_accounts(self)

    def __setattr__(self, name: str, value: Any) -> None:
        """A finished model checks a new setting, and binds a new part."""
        is_finished = self.accounts is not None and isinstance(self.T, hc.Field)
        if is_finished:
            value = self._replacement(name, value)
            if name == "dt" and self.momentum_dt == self.dt:
                super().__setattr__("momentum_dt", value)
        super().__setattr__(name, value)
        if is_finished and name == "boundaries":
            self.accounts = make_accounts(self)

    def _replacement(self, name: str, value: Any) -> Any:
        with together(comm := comm_of_grid(self.domain.grid)):
            if name in self.fields and not isinstance(value, hc.Field):
                raise hc.ArgumentError(
                    f"{name} is a field; give it values with "
                    f"model.domain.set(model.{name}, ...)"
                )
            if name in ("domain", "start", "tracers"):
                raise hc.ArgumentError(
                    f"a model keeps its {name}; make another, and set its fields from "
                    "this one's"
                )
            if name not in _SETTINGS:
                return value
            value = checked(self, name, value)
            if name == "dt" and value < self.momentum_dt != self.dt:
                raise hc.ArgumentError(
                    f"dt cannot be shorter than momentum_dt, {self.momentum_dt:g} s; "
                    "change that first"
                )
        if name in ("dt", "momentum_dt"):
            check_alike(comm, **{name: value})
        if name in (*SLOTS, *LISTS):
            value = bind(self, value, kept=self.parts().values())
            parts = vars(self) | {name: value}
            check_boundaries(parts["boundaries"], parts["free_surface"])
        return value

    def __repr__(self) -> str:
        if not isinstance(self.T, hc.Field):
            return "<traced model>"
        if self.clock["steps"] is None:
            return "<gradient by a model>"
        names = ", ".join(type(part).__name__ for part in self.parts().values())
        return f"<model with steps of {self.dt:g} s and {names}, on {self.domain!r}>"

    def parts(self) -> dict[str, Part]:
        """Every part by its place, in the order in which they add their terms."""
        found = {name: getattr(self, name) for name in SLOTS}
        for name in LISTS:
            found |= {f"{name}.{i}": part for i, part in enumerate(getattr(self, name))}
        return {name: part for name, part in found.items() if part is not None}

    def carried(self) -> dict[str, Value]:
        """The tracers' fields: "T", "S" and any "passive"."""
        passive = {} if self.passive is None else {"passive": self.passive}
        return {"T": self.T, "S": self.S, **passive}

    def tracer(self, name: str | int) -> Value:
        """One passive tracer, as a value inside a stencil and as a field outside one.

        The field shares its memory with `passive`.
        """
        if self.tracers is None:
            raise hc.ArgumentError("this model has no passive tracers")
        index = self.tracers.index(name)
        if not isinstance(self.passive, hc.Field):
            return hc.take(self.passive, n=index)
        field = self.passive._member(index)
        field.attrs["long_name"] = str(name)
        return field

    def count(self, name: str, cause: str, gain: Value) -> None:
        """Enters in the budgets what each column gains, for each square metre."""
        self.accounts[name][cause][...] += gain

    def step(self) -> None:
        """One step, inside a stencil's `hc.loop`. A subclass may have another."""
        _step.step(self)

    @property
    def fields(self) -> dict[str, hc.Field]:
        """What one would look at: u, v, w, eta and the tracers."""
        return {name: getattr(self, name) for name in _FIELDS} | self.carried()

    @property
    def state(self) -> dict[str, Any]:
        """Every field that one step hands to the next, for a checkpoint."""
        own = {"clock": self.clock, "previous": self.previous, "gained": self.accounts}
        kept = {name: part.state() for name, part in self.parts().items()}
        return self.fields | own | kept

    @property
    def steps(self) -> int:
        """How many steps it has taken."""
        return int(self.clock["steps"].numpy())

    @property
    def time(self) -> float:
        """Seconds since `start`."""
        return float(self.clock["time"].numpy())

    def budgets(self) -> dict[str, Budget]:
        """Those of "volume", "heat", "salt" and any "passive" tracers."""
        return budgets(self)

    def advance(self, steps: int = 1) -> None:
        """Takes `steps` steps, in one call unless a part has to read more data.

        It raises `BlowUpError` if they leave a NaN or an infinity.
        """
        _refuse_in_stencil("advance")
        with together(comm_of_grid(self.domain.grid)):
            if not is_count(steps):
                raise hc.ArgumentError(f"steps is an integer from 0 up, not {steps!r}")
        self._advance(steps)
        check_finite(self.fields, self._clock)

    def _clock(self) -> Clock:
        return Clock(self.steps, self.time)

    def _advance(self, steps: int) -> None:
        (done, time), parts = self._clock(), self.parts().values()
        last = done + steps
        while done < last:
            middle, count = time + self.dt / 2, last - done
            until = min(part.ready(middle) for part in parts)
            if until < middle + count * self.dt:
                # The clock's own sums may round the other way, so this stops short.
                count = max(1, min(count, int((until - middle) / self.dt)))
            wanted = done + count
            try:
                done, time = _take_steps(self, count)
            except hc.CompileError as error:
                if " halo of width " in str(error):
                    error.args = (f"{error}\n{_WIDER_HALO}",)
                raise
            if done < wanted:
                check_finite(self.fields, self._clock)
                for part in parts:
                    part.check(self)
                raise hc.Error(
                    f"step {done + 1} was left early, and no part's check says why"
                )

    def output(
        self, path: str | os.PathLike[str], *names: str, **options: Any
    ) -> Output:
        """An `Output` of the `fields` with these names, or of all of them.

        It has the model's domain and start, and takes the other options of `Output`.
        """
        fields = self.fields
        if unknown := [n for n in names if not isinstance(n, str) or n not in fields]:
            raise hc.ArgumentError(
                f"the model's fields are {', '.join(fields)}, and not {unknown[0]!r}"
            )
        chosen = {name: fields[name] for name in names or fields}
        options.setdefault("calendar", self._calendar)
        return Output(path, chosen, domain=self.domain, start=self.start, **options)

    def run(
        self,
        steps: int,
        *,
        output: Any = None,
        output_every: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
        checkpoint_every: int | None = None,
        check_every: int = 50,
        progress: bool = True,
    ) -> Clock:
        """As `ocean.run`, with all the steps between two of its duties in one call.

        `output` is an `Output`, a path that gets `fields`, or a list of those.
        """
        _refuse_in_stencil("run")
        # A bare path keeps the one calendar that files of release 0.1.0 have.
        output = [
            self.output(each, calendar=None)
            if isinstance(each, str | os.PathLike)
            else each
            for each in listed(output)
        ]
        for each in output:
            if isinstance(each, Output) and not each._schedule.starts_at(self.start):
                warn(
                    f"{each._path} counts {each._schedule.units}, but the model starts "
                    f"at {self.start}; make it with model.output, or give it that start"
                )
        every = output_every, checkpoint, checkpoint_every, check_every
        this = Run(
            self.state, self.dt, steps, output, *every, overlap=True, origin=self.time
        )
        return this.go(lambda _, count: self._advance(count), progress, at_once=True)
