"""Pins the Python interface: a name may be added here, but never taken away."""

import inspect
import pkgutil

import pytest

import halocline as hc

NAMES = """
    Field Grid Periodic Value Gradient Fold Stencil Lowered Split
    Error CompileError ArgumentError NotFiniteError break_if zeros_like
    stencil region end index take fill_halo scan sum min max loop swap delta mean where
    FieldType Library
    lookup argmin argmax
    solve preconditioners
    value_and_grad jvp stop_gradient
    abs sign minimum maximum clip copysign floor ceil trunc rint isnan isinf isfinite
    sqrt cbrt hypot exp exp2 expm1 log log2 log10 log1p
    sin cos tan sinh cosh tanh arcsin arccos arctan arctan2
""".split()

MEMBERS = {
    hc.Field: """array interior shape dtype axes at halo device grid boundary set numpy
                 attrs to_xarray astype share""",
    hc.Grid: """axes size halo topology extent units dtype device coordinates field
                comm split""",
    hc.Stencil: "lower",
    hc.FieldType: "",
    hc.Library: "add mlir save",
    hc.Lowered: "mlir ptx report save",
}

SIGNATURES = {
    hc.Field: "(array, halo=0, *, axes=None, at=None, boundary=None)",
    hc.Grid: "(size, halo=0, *, topology=None, extent=None, faces=None, "
    "dtype='float64', device='cpu', units='m', comm=None, split=None)",
    hc.Grid.field: "(self, at=None, axes=None, dtype=None, boundary=None, *, "
    "batch=None)",
    hc.Value: "(value)",
    hc.Gradient: "(gradient, spacing=None)",
    hc.Fold: "(pivot, sign)",
    hc.stencil: "(function=None, /, *, math='strict', static=(), tune=False, "
    "debug=False)",
    hc.scan: "(function, init, *inputs, axis='z', reverse=False)",
    hc.sum: "(value, axis=None, *, exact=False)",
    hc.lookup: "(value, /, **indices)",
    hc.solve: "(operator, x, b, *, tolerance, limit, preconditioner=None)",
    hc.value_and_grad: "(f, wrt, *, memory=None)",
    hc.jvp: "(f, args, tangents)",
    hc.stop_gradient: "(e)",
    hc.preconditioners.diagonal: "(value)",
    hc.preconditioners.chebyshev: "(operator, diagonal, degree=12)",
    hc.FieldType: "(dtype='float64', halo=0, *, axes='xyz', at=None, boundary=None, "
    "order='F')",
    hc.Library: "(name)",
    hc.Library.add: "(self, f, *args, name=None, split=None, holes=False)",
    hc.Library.save: "(self, path, target='cpu')",
    hc.Lowered.ptx: "(self, arch='sm_90')",
    hc.Lowered.report: "(self, target='cpu')",
    hc.Lowered.save: "(self, path, target='cpu')",
}


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_the_package_has_these_names():
    assert sorted(hc.__all__) == sorted(NAMES)
    modules = public(module.name for module in pkgutil.iter_modules(hc.__path__))
    assert modules == {"build_mpi", "jax", "ocean", "preconditioners", "torch"}
    assert public(dir(hc)) - modules == set(NAMES) - modules


@pytest.mark.parametrize("owner", MEMBERS)
def test_each_class_has_these_members(owner):
    assert public(dir(owner)) == set(MEMBERS[owner].split())


@pytest.mark.parametrize("function", SIGNATURES)
def test_each_function_takes_these_arguments(function):
    parameters = inspect.signature(function).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    assert str(bare) == SIGNATURES[function]


def test_every_name_is_documented():
    assert [name for name in NAMES if not getattr(hc, name).__doc__] == []
