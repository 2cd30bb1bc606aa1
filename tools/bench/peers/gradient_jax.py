"""The same values and gradients in JAX, whose steps are under `jax.checkpoint`."""

import jax
import jax.numpy as jnp

from . import Program
from .with_jax import channel_step, shallow_water_step, wave_step


def repeat(step, state, steps, states):
    """Saves each step's state if they all fit, and else recomputes short stretches."""

    def scan(body, state, length):
        return jax.lax.scan(lambda s, _: (body(s), None), state, length=length)[0]

    # Inside a scan, XLA cannot undo the recomputation, so it needs no barrier.
    step = jax.checkpoint(step, prevent_cse=False)
    if steps <= states:
        return scan(step, state, steps)
    inner = next(
        n for n in range(2, steps) if steps % n == 0 and steps // n + n <= states
    )
    stretch = jax.checkpoint(lambda s: scan(step, s, inner), prevent_cse=False)
    return scan(stretch, state, steps // inner)


def program(cost, *inputs):
    """By the first of `inputs`. It compiles here, so that a run can be timed alone."""
    inputs, answer = jax.device_put(inputs), []
    compiled = jax.jit(jax.value_and_grad(cost)).lower(*inputs).compile()

    def run():
        answer.clear()
        answer.extend(jax.tree.leaves(compiled(*inputs)))

    def results():
        return [array.squeeze() for array in jax.device_get(answer)]

    return Program(run, results, lambda: jax.block_until_ready(answer))


def wave10(case, variant, old, now, vsq):
    def cost(moving, fixed):
        *state, vsq = *moving, *fixed
        now, _ = repeat(lambda s: wave_step(s, vsq), state, case.steps, case.states)
        return jnp.sum(now[case.interior] ** 2)

    inputs, count = [now, old, vsq], 2 + len(case.also_by)
    return program(cost, inputs[:count], inputs[count:])


def shallow_water(case, variant, **arrays):
    def cost(state):
        u, v, *_ = repeat(shallow_water_step, state, case.steps, case.states)
        return jnp.sum(u * u + v * v)

    return program(cost, [arrays[n][case.interior] for n in case.workload.outputs])


def model(case, variant, channel):
    step, arrays = channel_step(case, *channel)
    # The outputs and v come first.
    count = len(case.workload.outputs) + 1

    def cost(state):
        carry = [*state, *map(jnp.zeros_like, arrays[count:]), True]
        u, t, *_ = repeat(step, carry, case.steps, case.states)
        return jnp.sum(u * u) + jnp.sum(t * t)

    return program(cost, arrays[:count])
