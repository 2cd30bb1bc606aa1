"""Runs that end in one number, alone or with its gradient by `hc.value_and_grad`."""

import dataclasses

from cases import example

import halocline as hc

from . import Program
from .with_halocline import decorator, shallow_water_steps, wave_steps, wrap


def wave_cost(fields, steps):
    wave_steps(**fields, steps=steps)
    return hc.sum(fields["now"] * fields["now"])


def shallow_water_cost(fields, steps):
    shallow_water_steps(**fields, steps=steps)
    return hc.sum(fields["u"] * fields["u"] + fields["v"] * fields["v"])


def program(case, variant, cost, arguments, state, paths):
    """`state` has the fields that a step hands on, and `paths` those of the answer."""
    stencil, answer = decorator(variant)(cost), []
    if "gradient" in variant.split():
        memory = case.states * sum(field.array.nbytes for field in state)
        stencil = hc.value_and_grad(stencil, tuple(paths), memory=memory)

    def run():
        answer.clear()
        answer.append(stencil(*arguments, case.steps))

    def results():
        if "gradient" not in variant.split():
            return answer
        value, gradients = answer[0]
        found = (gradients[path] for path in paths)
        return [value, *(f.numpy().T if f.grid else f.interior for f in found)]

    return Program(run, results)


def of_arrays(case, variant, cost, arrays, state):
    fields = {name: wrap(case, array) for name, array in arrays.items()}
    paths = [f"fields.{name}" for name in (*state, *case.also_by)]
    return program(case, variant, cost, [fields], map(fields.get, state), paths)


def wave10(case, variant, **arrays):
    return of_arrays(case, variant, wave_cost, arrays, ("now", "old"))


def shallow_water(case, variant, **arrays):
    return of_arrays(case, variant, shallow_water_cost, arrays, case.workload.outputs)


def model(case, variant, channel):
    step, state = example().step, channel[1]

    def cost(setup, state, steps):
        for n in hc.loop(steps):
            step(setup, state, n == 0)
        return hc.sum(state.u * state.u) + hc.sum(state.T * state.T)

    *fields, previous = (getattr(state, f.name) for f in dataclasses.fields(state))
    paths = [f"state.{name}" for name in (*case.workload.outputs, "v")]
    return program(case, variant, cost, channel, [*fields, *previous.values()], paths)
