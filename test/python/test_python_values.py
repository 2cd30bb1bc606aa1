"""No Python value that a trace has read goes stale in silence."""

import collections
import dataclasses
import enum
import functools
import gc
import os
import sys
import types
import weakref

import numpy as np
import pytest
import xarray as xr

import halocline as hc

pytestmark = pytest.mark.filterwarnings("error")


class Physics:
    viscosity = 1

    def __init__(self, **attributes):
        vars(self).update(attributes)

    @property
    def friction(self):
        return self._friction

    def __call__(self):
        return self._rate

    @classmethod
    def default(cls):
        return cls.viscosity


class Slotted:
    __slots__ = ("drag",)

    def __init__(self, drag):
        self.drag = drag


@dataclasses.dataclass
class Declared:
    order: int = 1


class Scheme(enum.Enum):
    UPWIND = 1


def new_module():
    module = types.ModuleType("settings")
    module.drag = 1
    return module


def helper(physics):
    return physics.drag


# The attributes of `p`, an expression that gives 1, and a change that makes it 3.
CHANGES = {
    "attribute": ("drag=1", "p.drag", "p.drag = 3"),
    "helper": ("drag=1", "helper(p)", "p.drag = 3"),
    "nested": ("inner=Physics(drag=1)", "p.inner.drag", "p.inner.drag = 3"),
    "replaced": ("inner=Slotted(1)", "p.inner.drag", "p.inner = Slotted(3)"),
    "slot": ("inner=Slotted(1)", "p.inner.drag", "p.inner.drag = 3"),
    "property": ("_friction=1", "p.friction", "p._friction = 3"),
    "special method": ("_rate=1", "p()", "p._rate = 3"),
    "class": ("", "p.viscosity", "Physics.viscosity = 3"),
    "class method": ("", "p.default()", "Physics.viscosity = 3"),
    "hidden class": ("", "p.viscosity", "p.viscosity = 3"),
    "absent": ("", "getattr(p, 'drag', 1)", "p.drag = 3"),
    "computed name": ("k1=1", "getattr(p, 'k' + str(1))", "p.k1 = 3"),
    "list": ("rates=[0, 1]", "p.rates[1]", "p.rates[1] = 3"),
    "longer list": ("rates=[1]", "sum(p.rates)", "p.rates.append(2)"),
    "dict": ("rates={'u': 1}", "p.rates['u']", "p.rates['u'] = 3"),
    "new key": ("rates={}", "p.rates.get('u', 1)", "p.rates['u'] = 3"),
    "in a tuple": ("t=({'u': [1]},)", "p.t[0]['u'][0]", "p.t[0]['u'][0] = 3"),
    "set": ("on={1}", "len(p.on)", "p.on |= {2, 3}"),
    "deque": ("d=collections.deque([1])", "p.d[-1]", "p.d.append(3)"),
    "chain": ("c=collections.ChainMap({1: 1})", "p.c[1]", "p.c[1] = 3"),
    "array": ("dz=np.ones(4)", "p.dz.max()", "p.dz[2] = 3"),
    "element": ("dz=np.ones((2, 2))", "p.dz[1, 0]", "p.dz[1, 0] = 3"),
    "field": ("f=hc.Field(np.ones(2))", "p.f.numpy()[0]", "p.f.set(3)"),
    "module": ("m=new_module()", "p.m.drag", "p.m.drag = 3"),
    "namespace": ("n=types.SimpleNamespace(g=1)", "p.n.g", "p.n.g = 3"),
    "as dict": ("d=Declared()", "sum(dataclasses.astuple(p.d))", "p.d.order = 3"),
    "partial": (
        "f=functools.partial(helper, Slotted(1))",
        "p.f()",
        "p.f.args[0].drag = 3",
    ),
    "buffer": ("b=bytearray([1])", "p.b[0]", "p.b[0] = 3"),
    "weak reference": (
        "r=weakref.ref(Physics)",
        "p.r().viscosity",
        "Physics.viscosity = 3",
    ),
    "xarray": ("d=xr.Dataset({'g': ('z', [1])})", "int(p.d.g[0])", "p.d.g[0] = 3"),
    "function": ("f=lambda: 1", "p.f()", "p.f = lambda: 3"),
    "empty slot": (
        "s=Slotted.__new__(Slotted)",
        "getattr(p.s, 'drag', 1)",
        "p.s.drag = 3",
    ),
    "shape": ("dz=np.ones((1, 3))", "len(p.dz)", "p.dz.resize(3, 1)"),
    "order": (
        "d=collections.OrderedDict(a=1, b=3)",
        "next(iter(p.d.values()))",
        "p.d.move_to_end('a')",
    ),
    "view": ("d=(d := {1: 1}), v=d.values()", "sum(p.v)", "p.d[1] = 3"),
    "format": ("drag=1", "int('{0.drag:d}'.format(p))", "p.drag = 3"),
    "length": ("rates=[1]", "len(p.rates)", "p.rates += [1, 1]"),
    "dict's length": ("rates={1: 1}", "len(p.rates)", "p.rates |= {2: 1, 3: 1}"),
    "last entry": ("rates=[1]", "p.rates[-1]", "p.rates.append(3)"),
    "columns": ("dz=np.ones((2, 3)).T", "p.dz.max()", "p.dz[2, 1] = 3"),
    "strided": ("dz=np.ones(6)[::2]", "p.dz.max()", "p.dz[2] = 3"),
    "durations": ("t=np.ones(2, 'm8[s]')", "p.t.astype(int).max()", "p.t[1] = 3"),
    "objects": ("o=np.ones(2, object)", "p.o.max()", "p.o[1] = 3"),
    "pandas": ("s=xr.DataArray([1]).to_series()", "int(p.s[0])", "p.s[0] = 3"),
}


@pytest.fixture
def scope(monkeypatch):
    """The globals of a user's script."""
    monkeypatch.setattr(Physics, "viscosity", 1)
    monkeypatch.setenv("DRAG", "1")
    monkeypatch.setitem(sys.modules, "settings", new_module())
    return dict(globals(), os=os, xr=xr, collections=collections, functools=functools)


def test_a_static_object_is_traced_again_when_it_changes(backend):
    @hc.stencil(static="physics")
    def slow_down(out, u, physics):
        out[...] = -physics.drag * u

    out, u, physics = backend.array([0.0]), backend.array([2.0]), Physics(drag=1)
    for physics.drag in (1, 3, 3, 1):
        slow_down(out, u, physics)
        assert backend.numpy(out) == -2 * physics.drag


@pytest.mark.parametrize("name", CHANGES)
def test_any_part_of_a_static_argument_may_change(name, scope):
    attributes, expression, change = CHANGES[name]
    exec(f"p = Physics({attributes})", scope)
    stencil = hc.stencil(eval(f"lambda p: {expression}", scope), static="p")
    assert stencil(scope["p"]) == stencil(scope["p"]) == 1
    exec(change, scope)
    assert stencil(scope["p"]) == 3


# A script that defines `f`, a change of what it gives, and the name in the warning.
CAPTURES = {
    name: (f"p = Physics({attributes}); f = lambda: {expression}", change, "p")
    for name, (attributes, expression, change) in CHANGES.items()
} | {
    "global": ("g = 1; f = lambda: g", "g = 3", "g"),
    "sign of zero": ("g = 0.0; f = lambda: np.copysign(1, g)", "g = -0.0", "g"),
    "helper's global": ("g = 1; h = lambda: g; f = lambda: h()", "g = 3", "g"),
    "inner stencil": (
        "g = 1; h = hc.stencil(lambda: g); f = lambda: h()",
        "g = 3",
        "g",
    ),
    "comprehension": ("g = 1; f = lambda: sum(g for _ in 'x')", "g = 3", "g"),
    "cell": (
        "f = (lambda g: lambda: g)(1)",
        "f.__closure__[0].cell_contents = 3",
        "g",
    ),
    "default": (
        "h = lambda g=1: g; f = lambda: h()",
        "h.__defaults__ = (3,)",
        "a default of h",
    ),
    "mutable default": (
        "g = [1]; h = lambda *, k=g: k[0]; f = lambda: h()",
        "g[0] = 3",
        "a default of h",
    ),
    "reloaded": (
        "h = lambda: 1; f = lambda: h()",
        "h.__code__ = (lambda: 3).__code__",
        "the code of h",
    ),
    "import": (
        "def f():\n from settings import drag\n return drag",
        "sys.modules['settings'].drag = 3",
        "settings.drag",
    ),
    "environment": (
        "f = lambda: int(os.environ['DRAG'])",
        "os.environ['DRAG'] = '3'",
        "os.environ",
    ),
    "getenv": (
        "f = lambda: int(os.getenv('DRAG'))",
        "os.environ['DRAG'] = '3'",
        "os.environ",
    ),
    "deleted": ("g = 1; f = lambda: g", "del g", "g"),
}


@pytest.mark.parametrize("name", CAPTURES)
def test_a_captured_value_that_changes_is_named_in_a_warning(name, scope):
    script, change, label = CAPTURES[name]
    exec(script, scope)
    stencil = hc.stencil(scope["f"])
    assert stencil() == stencil() == 1
    exec(change, scope)
    with pytest.warns(UserWarning, match=f"^{label}.* has changed") as caught:
        assert stencil() == 1
    assert [each.filename for each in caught] == [__file__]


def test_the_class_of_an_argument_may_change(monkeypatch):
    monkeypatch.setattr(Declared, "gain", 1, raising=False)
    monkeypatch.setattr(Scheme.UPWIND, "gain", 1, raising=False)
    stencil = hc.stencil(lambda d, scheme: d.order * d.gain * scheme.gain)
    assert stencil(Declared(2), Scheme.UPWIND) == 2
    Declared.gain = 3
    assert stencil(Declared(2), Scheme.UPWIND) == 6
    Scheme.UPWIND.gain = 5
    assert stencil(Declared(2), Scheme.UPWIND) == 30


def test_equal_static_arguments_may_differ_in_what_is_read():
    first, second = Declared(), Declared()
    first.drag, second.drag = 1, 3
    stencil = hc.stencil(lambda p: p.drag, static="p")
    assert [stencil(p) for p in (first, second, first)] == [1, 3, 1]


def test_a_stencils_own_defaults_may_change():
    def scale(x, gain=1, *, shift=0):
        return gain * x + shift

    stencil = hc.stencil(scale)
    assert stencil(2) == 2
    scale.__defaults__ = (3,)
    assert stencil(2) == 6
    scale.__kwdefaults__["shift"] = 1
    assert stencil(2) == 7


def test_what_is_not_read_or_is_equal_costs_no_trace():
    traces, settings, table = 0, {"drag": 1.0, "step": 0}, np.ones(3)

    @hc.stencil(static="physics")
    def read(physics, kind):
        nonlocal traces
        traces += 1
        return physics.gain * settings["drag"] * table[0]

    physics = Physics(gain=np.float32(2))
    for step in range(20):
        physics.clock = settings["step"] = table[1] = step
        physics.gain, settings["drag"] = np.float32(2), float("1")
        assert read(physics, "ab"[step % 2]) == 2
    assert traces == 2


@pytest.mark.parametrize(
    "expression, change",
    [
        ("p.history[0]", "p.history.append(step)"),
        ("p.settings.get('drag')", "p.settings['step'] = step"),
        ("p.settings.get('gain', 1)", "p.settings['step'] = step"),
        ("getattr(p, 'drag', 1)", "p.clock = step"),
        ("len(p.state)", "p.state[0] = step"),
    ],
)
def test_a_neighbour_of_what_is_read_may_change_at_every_call(
    expression, change, scope
):
    scope["p"] = Physics(history=[1], settings={"drag": 1}, state=np.ones(1))
    stencil = hc.stencil(eval(f"lambda: {expression}", scope))
    for scope["step"] in range(20):
        assert stencil() == 1
        exec(change, scope)


def test_a_change_without_effect_gets_no_warning():
    level = 1
    stencil = hc.stencil(lambda: level > 5)
    assert not stencil()
    level = 2
    assert not stencil()
    level = 6
    with pytest.warns(UserWarning, match="level has changed"):
        stencil()


def test_a_value_that_changes_at_every_call_is_not_traced_for_ever():
    traces, time = [], 0

    @hc.stencil
    def read():
        traces.append(None)
        return time

    with pytest.warns(UserWarning, match="time has changed .* pass it as an argument"):
        for _ in range(100):
            assert read() == 0
            time += 1
    assert len(traces) < 10


def test_a_value_that_is_given_up_is_not_said_to_have_mattered():
    step = 0
    stencil = hc.stencil(lambda: step > 100)
    with pytest.warns(
        UserWarning, match="step changes at every call .* without effect"
    ):
        for _ in range(20):
            step += 1
            assert not stencil()


def test_a_profiler_sees_a_trace_and_stays_in_place():
    seen = []

    def profile(frame, event, detail):
        seen.append(frame.f_code)

    previous = sys.getprofile()
    sys.setprofile(profile)
    try:
        hc.stencil(lambda: helper(Slotted(1)))()
        assert sys.getprofile() is profile
    finally:
        sys.setprofile(previous)
    assert helper.__code__ in seen


def test_a_stencil_that_its_values_refer_to_is_collected():
    physics = Physics(drag=1)
    physics.stencil = hc.stencil(functools.partial(helper, physics))
    assert physics.stencil() == 1
    reference = weakref.ref(physics.stencil)
    del physics
    gc.collect()
    assert reference() is None
