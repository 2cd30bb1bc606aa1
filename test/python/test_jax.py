"""Stencils as JAX functions: a direct call's bits, under each transformation."""

import ctypes
import dataclasses
import functools
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import halocline as hc
from halocline import _native, ocean
from support import pure
from support.backends import assert_same_bits
from support.lines import line_of
from support.pure import diffuse, directly, inputs
from support.ripples import ripples, scaled_loss

jax = pytest.importorskip("jax")
jnp = jax.numpy
hj = pytest.importorskip("halocline.jax")
on_arrays = functools.partial(pure.on_arrays, hj)
ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def in_float64():
    with jax.enable_x64(True):
        yield


def assert_same(found, expected):
    for pair in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert_same_bits(*pair)


def assert_close(found, expected, tolerance=1e-12):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * np.abs(b).max())


def diffuse_in_jax(c, kappa, dt, steps):
    for _ in range(steps):
        c = c.at[0].set(c[-2]).at[-1].set(c[1])
        c = c.at[:, 0].set(1 - c[:, 1]).at[:, -1].set(c[:, -2])
        around = c[2:, 1:-1] + c[:-2, 1:-1] + c[1:-1, 2:] + c[1:-1, :-2]
        c = c.at[1:-1, 1:-1].add(dt * kappa * jnp.tanh(around - 4 * c[1:-1, 1:-1]))
    return [c]


def cost_of(function):
    """One number that depends on every output, halos included."""
    return lambda *arguments: sum(jnp.sum(jnp.sin(x)) for x in function(*arguments))


def test_importing_halocline_imports_neither_library():
    script = "import sys, halocline.ocean; assert not {'jax', 'torch'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_a_call_has_the_bits_of_a_direct_one_and_changes_no_argument(transform, rng):
    c, kappa = inputs(rng)
    given, function = jnp.array(c), transform(on_arrays(diffuse))
    for dt, steps in ((0.1, 3), (0.2, 0), (0.05, 4)):
        expected = directly(diffuse, c, kappa, dt, steps)
        assert_same(function(given, kappa, dt, steps), expected)
    assert_same_bits(given, c)


def test_xla_calls_no_python(rng):
    lowered = jax.jit(jax.grad(cost_of(on_arrays(diffuse)))).lower(*inputs(rng), 0.1, 3)
    text = lowered.as_text()
    assert text.count("custom_call @halocline") == 2 == text.count("custom_call")


def test_a_donated_buffer_is_updated_in_place(rng):
    c, kappa = inputs(rng)
    field = hj.Field(jnp.array(c) + 0, **pure.OPTIONS)
    address = field.array.unsafe_buffer_pointer()
    step = jax.jit(hj.function(diffuse), donate_argnames="c")
    assert " copy(" not in step.lower(field, kappa, 0.1, 3).compile().as_text()
    new = step(field, kappa, 0.1, 3).array
    assert field.array.is_deleted() and new.unsafe_buffer_pointer() == address
    assert_same([new], directly(diffuse, c, kappa, 0.1, 3))


def test_zeros_keep_their_signs_and_subnormal_numbers_are_not_flushed():
    def scale(a, factor):
        a[...] *= factor

    function = hj.function(scale)
    for factor in (0.0, -0.0, 1e-310):
        assert_same_bits(function(jnp.ones(3), factor), np.full(3, factor))


@pytest.mark.parametrize("dtype", "float32 int8 int16 int32 int64 uint8 bool".split())
def test_each_type_is_a_field_and_a_number(dtype):
    def choose(out, a, number):
        out[...] = hc.where(hc.index("x") == 1, number, a)

    a, number = np.arange(3).astype(dtype), np.dtype(dtype).type(1)
    found = jax.jit(hj.function(choose))(np.zeros_like(a), a[::-1], number)
    assert_same_bits(found, np.array([2, 1, 0]).astype(dtype))


def test_without_64_bit_types(rng):
    c, kappa = (x.astype(np.float32) for x in inputs(rng))
    function, total = on_arrays(diffuse), hj.function(lambda a: hc.sum(a))
    with jax.enable_x64(False):
        assert_same(
            jax.jit(function)(c, kappa, 0.1, 3), directly(diffuse, c, kappa, 0.1, 3)
        )
        found, expected = (
            jax.jit(jax.grad(cost_of(f), (0, 1, 2)), static_argnums=3)(c, kappa, 0.1, 3)
            for f in (function, diffuse_in_jax)
        )
        assert_close(found, expected, 1e-5)
        assert total(np.full(3, 2**20, np.int32)) == 3 * 2**20
        with pytest.raises(Exception, match="3221225472 does not fit in int32"):
            total(np.full(3, 2**30, np.int32)).block_until_ready()
        with pytest.raises(hc.ArgumentError, match="jax_enable_x64"):
            total(hc.Grid(3).field())


def test_containers_come_back_whole_or_by_path():
    @dataclasses.dataclass
    class State:
        parts: dict
        rate: float

        @hc.stencil(static="power")
        def step(self, power=2):
            self.parts["a"][...] += self.rate * self.parts["b"] ** power
            return {
                "largest": hc.max(self.parts["a"]),
                "where": hc.argmax(self.parts["a"]),
            }

    state = State({"a": jnp.zeros(3), "b": jnp.array([1.0, 3, 2])}, 0.5)
    result, new = hj.function(state.step)()
    assert result == {"largest": 4.5, "where": (1,)} and new.rate == 0.5
    assert new.parts["a"].tolist() == [0.5, 4.5, 2] and not state.parts["a"].any()
    _, a = hj.function(state.step, outputs="self.parts.a")(power=3)
    assert a.tolist() == [0.5, 13.5, 4]
    with pytest.raises(hc.ArgumentError, match="outputs names 'self.c'"):
        hj.function(state.step, outputs="self.c")()


def test_one_array_may_be_read_and_written_under_two_names():
    def reverse(out, a):
        out[...] = hc.lookup(a, x=3 - hc.index("x"))

    function = hj.function(reverse)
    assert jax.jit(lambda a: function(a, a))(jnp.arange(4.0)).tolist() == [3, 2, 1, 0]


def test_derivatives_agree_with_those_of_jax(rng):
    arguments, directions = ((*inputs(rng), 0.1) for _ in range(2))
    ours, theirs = (
        functools.partial(f, steps=3)
        for f in (lambda *x, steps: on_arrays(diffuse)(*x, steps), diffuse_in_jax)
    )

    @functools.partial(jax.jit, static_argnums=0)
    def derive(f, arguments):
        gradient = jax.grad(cost_of(f), (0, 1, 2))(*arguments)
        recomputed = jax.value_and_grad(cost_of(jax.checkpoint(f)), 1)(*arguments)
        return gradient, recomputed, jax.jvp(f, arguments, directions)

    assert_close(derive(ours, arguments), derive(theirs, arguments))


def test_a_result_and_a_field_each_bring_a_cotangent(rng):
    def in_jax(c, kappa):
        total = jnp.sum(c[1:-1, 1:-1] ** 2 * kappa)
        return [total, c.at[1:-1, 1:-1].divide(jnp.sqrt(total))]

    arguments, directions = inputs(rng), inputs(rng)

    @functools.partial(jax.jit, static_argnums=0)
    def derive(f, arguments):
        costs = (cost_of(lambda *x, i=i: [f(*x)[i]]) for i in range(2))
        gradients = [jax.grad(cost, (0, 1))(*arguments) for cost in costs]
        return gradients, jax.jvp(f, arguments, directions)

    ours = on_arrays(pure.normalise)
    assert_close(derive(ours, arguments), derive(in_jax, arguments), 1e-10)


def test_the_data_of_a_rule_have_a_gradient():
    function = hj.function(lambda c: (hc.fill_halo(c), hc.sum(c[0, -1]))[1], outputs=())

    def below(wall):
        rules = {"y": hc.Value(hj.Field(wall, axes="x"))}
        return function(hj.Field(jnp.ones((3, 4)), (0, 1), boundary=rules))

    assert jax.jit(jax.grad(below))(jnp.zeros(3)).tolist() == [2, 2, 2]


def test_a_scan_and_its_gradient_match_a_loop_in_the_stencil(rng):
    (c, kappa), step = inputs(rng), hj.function(diffuse)

    def scanned(c, kappa):
        field = hj.Field(c, **pure.OPTIONS)
        body = lambda field, dt: (step(field, kappa, dt, 2), None)  # noqa: E731
        return [jax.lax.scan(body, field, jnp.full(3, 0.1))[0].array]

    assert_same(scanned(c, kappa), directly(diffuse, c, kappa, 0.1, 6))
    found = jax.jit(jax.grad(cost_of(scanned), (0, 1)))(c, kappa)
    expected = jax.grad(cost_of(on_arrays(diffuse)), (0, 1))(c, kappa, 0.1, 6)
    assert_close(found, expected)


@pytest.mark.parametrize("stencil", pure.MAPPED, ids=lambda f: f.__name__)
def test_under_vmap_each_member_is_on_its_own(stencil, rng):
    (c, kappa), function = inputs(rng, 3), on_arrays(stencil)
    mapped = jax.jit(jax.vmap(function, (2, None)))
    arguments = np.moveaxis(c, 0, 2), kappa[0]
    alone = [directly(stencil, member, kappa[0]) for member in c]
    assert_same(mapped(*arguments), [np.array(x) for x in zip(*alone, strict=True)])
    in_turn = "stablehlo.while" in mapped.lower(*arguments).as_text()
    assert in_turn != pure.MAPPED[stencil]


def test_vmap_over_what_is_only_read_over_numbers_and_twice(rng):
    (c, kappa), function = inputs(rng, 2), on_arrays(diffuse)
    dts, counts = np.array([0.1, 0.2, 0.05]), np.array([3, 1, 2])
    inner = jax.vmap(function, (None, 0, None, None))
    (found,) = jax.vmap(inner, (None, None, 0, 0))(c[0], kappa, dts, counts)
    for i, j in np.ndindex(3, 2):
        assert_same([found[i, j]], directly(diffuse, c[0], kappa[j], dts[i], counts[i]))


@pytest.mark.parametrize("stencil", [pure.diffuse_twice, pure.normalise])
def test_vmap_and_derivatives_compose(stencil, rng):
    (c, kappa), function = inputs(rng, 3), on_arrays(stencil)
    gradient, shared = jax.jit(jax.grad(cost_of(function), (0, 1))), kappa[0]
    alone = [np.array(x) for x in zip(*(gradient(x, shared) for x in c), strict=True)]
    assert_close(jax.vmap(gradient, (0, None))(c, shared), alone)
    together = jax.jit(jax.grad(cost_of(jax.vmap(function, (0, None))), (0, 1)))
    assert_close(together(c, shared), [alone[0], alone[1].sum(0)])
    modes = jax.jacfwd, jax.jacrev
    assert_close(*(jax.jit(mode(function, 1))(c[0], shared) for mode in modes))


def test_a_model_takes_its_own_fields_and_has_the_bits_of_its_own_steps():
    grid = hc.Grid((6, 5, 3), 2, topology=["bounded"] * 3, extent=(1e5, 1e5, 99))
    model = ocean.Model(ocean.Domain(grid, 99.0), 600.0)
    model.domain.set(model.T, lambda x, y, z: 10 + x / 1e5 + z / 50)

    def advance(model, steps):
        for _ in hc.loop(steps):
            model.step()

    function = hj.function(advance, outputs="model.u")
    u = jax.jit(lambda steps: function(model, steps))(3)
    assert model.steps == 0
    hc.stencil(advance)(model, 3)
    assert_same_bits(u.interior, model.u.numpy())
    assert u.interior.any()


def test_a_failed_solve_has_no_derivative():
    model = ripples()
    loss = functools.partial(hj.function(scaled_loss, outputs=()), model)
    assert jax.grad(loss)(1.0) > 0
    model.free_surface.limit = 1
    for derive in jax.grad(loss), lambda scale: jax.jvp(loss, (scale,), (1.0,)):
        with pytest.raises(Exception, match=r"ripples.py:\d+.* step 3 .* 1 iterations"):
            jax.block_until_ready(derive(1.0))


def test_refusals_name_the_line(rng):
    def mix(out, a):
        out[...] = out + a

    with pytest.raises(hc.CompileError, match=f"test_jax.py:{line_of(mix, '+')}"):
        jax.jit(hj.function(mix))(*(hj.Field(jnp.zeros(3), at=at) for at in "cf"))
    c, kappa = inputs(rng)
    with pytest.raises(Exception, match=r"pure.py:\d+.*'kappa' is read at index 6"):
        jax.block_until_ready(jax.jit(on_arrays(diffuse))(c, kappa[1:], 0.1, 3))
    with pytest.raises(hc.CompileError, match=r"pure.py:\d+.*first derivatives only"):
        jax.hessian(cost_of(on_arrays(diffuse)), 1)(c, kappa, 0.1, 3)
    with pytest.raises(Exception, match="memory|bytes"):
        cost = cost_of(on_arrays(diffuse, memory=8.0))
        jax.grad(cost)(c, kappa, 0.1, 3).block_until_ready()
    with pytest.raises(hc.ArgumentError, match="halocline.jax.function"):
        jax.jit(pure.normalise)(c, c)
    with pytest.raises(hc.ArgumentError, match="'kappa'.*not a set"):
        on_arrays(diffuse)(c, {1}, 0.1, 3)
    with pytest.raises(hc.ArgumentError, match="different fields over one array"):
        hj.function(pure.normalise)(hc.Field(c), hc.Field(c, at="cc"))


def test_a_debugged_stencil_reports_its_nan():
    @hc.stencil(debug=True)
    def root(a):
        a[...] = hc.sqrt(a)

    with pytest.raises(Exception, match=r"test_jax.py:\d+.*NaN is stored in 'a'"):
        hj.function(root)(-jnp.ones(3)).block_until_ready()


def test_the_cuda_handler_on_the_emulator(emulated, tmp_path, monkeypatch, rng):
    """XLA's CPU back end makes the calls, and a relay moves them to the device."""
    folders = ROOT / "lib/CAPI", ROOT / "python/native", jax.ffi.include_dir()
    command = ["clang++-22", "-std=c++17", "-shared", "-fPIC", f"-L{ROOT}/build/lib"]
    command += [ROOT / "test/python/support/xla_relay.cpp", "-lhalocline"]
    command += [f"-I{folder}" for folder in folders]
    subprocess.run([*command, "-o", tmp_path / "relay.so"], check=True)
    relay, driver = ctypes.CDLL(tmp_path / "relay.so"), emulated.driver
    unwrap = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", ctypes.pythonapi)
    )
    handler = unwrap(_native.xla_handler(True), None)
    relay.relay_to(ctypes.c_void_p(handler), ctypes.c_void_p(driver.stream()))
    jax.ffi.register_ffi_target("relay", jax.ffi.pycapsule(relay.relay), "cpu")
    c, kappa = inputs(rng, 2)

    def everything():
        steps, scaled = on_arrays(diffuse), on_arrays(pure.normalise)
        mapped = jax.vmap(steps, (0, None, None, None))

        def cost(c, kappa, dt, count):
            return scaled(mapped(c, kappa, dt, count)[0].sum(0), kappa)[0]

        both = jax.jit(jax.value_and_grad(cost, (0, 1, 2)))
        return jax.block_until_ready(both(c, kappa[0], jnp.float64(0.1), 3))

    expected = everything()
    monkeypatch.setattr(hj, "_TARGET", "relay")
    with driver.counting() as counts:
        assert_same(everything(), expected)
    assert counts.instructions() > 0
