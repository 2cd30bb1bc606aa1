"""Devito: symbolic equations in an `Operator`, with OpenMP and tuned block sizes."""

import devito
import formulas
import numpy as np
import sympy
from devito import Buffer, Eq, Function, Grid, Operator, TimeFunction

from . import Program
from .terms import Term, lift

devito.configuration["language"] = "openmp"
devito.configuration["log-level"] = "ERROR"


@lift
def where(test, then, otherwise):
    # Devito's optimiser fails on a Piecewise with a zero branch.
    if then == 0:
        return otherwise * devito.Min(1, 1 - devito.sign(test.lhs - test.rhs))
    return sympy.Piecewise((then, test), (otherwise, True))


class Symbolic(Term):
    def __getitem__(self, offsets):
        def moved(f):
            # Devito's last dimension is the contiguous one.
            for d, n in zip(f.grid.dimensions[::-1], offsets, strict=False):
                f = f.shift(d, n * d.spacing)
            return f

        reads = devito.symbolics.retrieve_functions(self.value)
        return Symbolic(self.value.xreplace({f: moved(f) for f in reads}))


def make_grid(case):
    return Grid(case.points[::-1], dtype=np.dtype(case.dtype).type)


def function(grid, case, name, array):
    halo = case.workload.halo
    f = Function(name=name, grid=grid, space_order=(2, halo, halo))
    f.data_with_halo[:] = array
    return f


def time_function(grid, case, name, *levels):
    halo = case.workload.halo
    f = TimeFunction(name=name, grid=grid, space_order=(2, halo, halo), save=Buffer(2))
    for n, level in enumerate(levels):
        f.data_with_halo[n] = level
    return f


def program(equations, results, **bounds):
    operator = Operator(equations)
    # Tuning runs the operator on copies. Arguments are processed once, here, since
    # that takes milliseconds; Devito's own `apply` then makes this same call.
    arguments = operator.arguments(autotune=("aggressive", "preemptive"), **bounds)
    values = [arguments[parameter.name] for parameter in operator.parameters]
    return Program(lambda _owned=arguments: operator.cfunction(*values), results)


def wave(case, variant, old, now, vsq):
    grid, steps = make_grid(case), case.workload.steps
    u = time_function(grid, case, "u", now, old)
    speed = function(grid, case, "vsq", vsq)
    new = formulas.wave(*map(Symbolic, (u.forward, u, speed)))
    equations = [Eq(u.forward, new.value)]
    return program(equations, lambda: [u.data[steps % 2]], time_m=0, time_M=steps - 1)


wave10 = wave


def hdiff(case, variant, **arrays):
    grid = make_grid(case)
    out, *inputs = (function(grid, case, *item) for item in arrays.items())
    value = getattr(formulas, case.name)(*map(Symbolic, inputs), where)
    return program([Eq(out, value.value)], lambda: [out.data])


weno = hdiff


def shallow_water(case, variant, **arrays):
    grid = make_grid(case)
    now = [time_function(grid, case, name, arrays[name]) for name in "uvp"]
    base = [time_function(grid, case, f"{name}b", arrays[f"{name}b"]) for name in "uvp"]
    (rows, columns), (m, n), t = grid.dimensions, grid.shape, grid.stepping_dim
    equations = []
    for f in now:
        equations += [Eq(f[t, rows, -1], f[t, rows, n - 1])]
        equations += [Eq(f[t, rows, n], f[t, rows, 0])]
    for f in now:
        for column in (columns, -1, n):
            equations += [Eq(f[t, -1, column], f[t, m - 1, column])]
            equations += [Eq(f[t, m, column], f[t, 0, column])]
    new = formulas.shallow_water(*map(Symbolic, now + base))
    equations += [Eq(f.forward, x.value) for f, x in zip(now + base, new, strict=True)]
    return program(
        equations,
        lambda: [f.data[0] for f in now + base],
        time_m=0,
        time_M=case.workload.steps - 1,
    )
