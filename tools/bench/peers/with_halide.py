"""Halide: a Func for each intermediate, scheduled by the Adams 2019 autoscheduler."""

import os
from pathlib import Path

import formulas
import halide as hl
import numpy as np
from cases import STEPS

from . import Program, fill_periodic
from .terms import Term, lift

hl.load_plugin(
    str(next(Path(hl.__file__).parent.rglob("libautoschedule_adams2019.so")))
)
where = lift(hl.select)
AXES = [hl.Var(name) for name in "xyz"]


def terms(case):
    """The case's class of terms, and the type of their elements."""
    real = hl.Float(8 * np.dtype(case.dtype).itemsize)
    axes = AXES[: len(case.points)]

    class Staged(Term):
        func = None

        def literal(self, number):
            # The bindings would round a bare Python float to single precision.
            return hl.cast(real, hl.f64(float(number)))

        def __getitem__(self, offsets):
            if self.func is None:
                self.func = hl.Func()
                self.func[tuple(axes)] = self.value
            return Staged(
                self.func[[v + d for v, d in zip(axes, offsets, strict=False)]]
            )

    def read(parameter):
        term = Staged(parameter[axes])
        term.func = parameter
        return term

    return read, real


def compile_pipeline(case, inputs, define):
    """`define` maps input terms to the Func that holds the outputs."""
    read, real = terms(case)
    halo = case.workload.halo
    parameters = [hl.ImageParam(real, len(case.points)) for _ in range(inputs)]
    for parameter in parameters:
        parameter.set_estimates([(-halo, n + 2 * halo) for n in case.points])
    output = define(*map(read, parameters))
    output.set_estimates([(0, n) for n in case.points])
    pipeline, target = hl.Pipeline(output), hl.get_host_target()
    options = {"parallelism": os.environ["HL_NUM_THREADS"]}
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Adams2019", options))
    return pipeline.compile_to_callable(parameters, target)


def pointwise(case, formula):
    def define(*inputs):
        values = formula(*inputs)
        output = hl.Func("output")
        output[tuple(AXES[: len(case.points)])] = (
            tuple(v.value for v in values)
            if isinstance(values, tuple)
            else values.value
        )
        return output

    return define


def source(case, array):
    buffer = hl.Buffer(array)
    buffer.set_min([-case.workload.halo] * array.ndim)
    return buffer


def target(case, array):
    return hl.Buffer(array[case.interior])


def single(case, define, out, *inputs):
    compiled = compile_pipeline(case, len(inputs), define)
    buffers = [*(source(case, a) for a in inputs), target(case, out)]
    return Program(lambda: compiled(*buffers), lambda: [out])


# A schedule may compute a point twice, so outputs must not be inputs as well.
def wave(case, variant, old, now, vsq):
    return single(case, pointwise(case, formulas.wave), old.copy(), old, now, vsq)


def wave10(case, variant, old, now, vsq):
    compiled = compile_pipeline(case, 3, pointwise(case, formulas.wave))
    levels = [(a, source(case, a), target(case, a)) for a in (old, now, old.copy())]
    speed = source(case, vsq)

    def run():
        for _ in range(STEPS):
            compiled(levels[0][1], levels[1][1], speed, levels[2][2])
            levels.append(levels.pop(0))

    return Program(run, lambda: [levels[1][0]])


def hdiff(case, variant, out, **inputs):
    formula = getattr(formulas, case.name)
    define = pointwise(case, lambda *terms: formula(*terms, where))
    return single(case, define, out, *inputs.values())


weno = hdiff


def implicit(case, variant, out, t, kappa):
    x, y, z = AXES
    levels = case.points[2]

    def define(t, kappa):
        zero, k = t.literal(0), hl.RDom([(0, levels)]).x
        factors, solution, output = hl.Func(), hl.Func(), hl.Func("output")
        factors[x, y, z] = (zero, zero)
        factors[x, y, k] = formulas.eliminate(
            (factors[x, y, k - 1][0], factors[x, y, k - 1][1]),
            kappa.func[x, y, k],
            kappa.func[x, y, k + 1],
            t.func[x, y, k],
        )
        k = levels - 1 - k
        solution[x, y, z] = zero
        solution[x, y, k] = formulas.substitute(
            solution[x, y, k + 1], factors[x, y, k][0], factors[x, y, k][1]
        )
        output[x, y, z] = solution[x, y, z]
        return output

    return single(case, define, out, t, kappa)


def shallow_water(case, variant, **arrays):
    compiled = compile_pipeline(case, 6, pointwise(case, formulas.shallow_water))
    first = [arrays[name] for name in case.workload.outputs]
    second = [a.copy() for a in first]
    turns = [
        (old, [source(case, a) for a in old] + [target(case, a) for a in new])
        for old, new in ((first, second), (second, first))
    ]

    def run():
        for old, buffers in turns * (STEPS // 2):
            for array in old[:3]:
                fill_periodic(array, 1)
            compiled(*buffers)

    return Program(run, lambda: first)
