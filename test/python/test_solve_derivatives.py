"""The derivative of a solve, in both modes, against differences."""

import math

import numpy as np
import pytest

import halocline as hc
from support.backends import Backend, assert_same_bits
from support.slopes import cells, check_slopes

CPU = Backend("cpu")
SHAPE = (8, 7)
WALLS = {"x": hc.Gradient(0), "y": hc.Gradient(0)}
TIGHT = dict(tolerance=1e-14, limit=200)


def weigh(value):
    return hc.sum(hc.sin(value + hc.index("x")))


def stiffness(p, c):
    weight = 1 + c * c
    return -sum(hc.delta(hc.mean(weight, x) * hc.delta(p, x), x) for x in "xy")


def plane(values, boundary=WALLS, backend=CPU, **options):
    options = dict(halo=1, at="cc", boundary=boundary) | options
    return backend.field(values, **options)


def start(rng, **shapes):
    shapes = dict(x=SHAPE, b=SHAPE, c=SHAPE) | shapes
    return {name: rng.uniform(-1, 1, shape)[()] for name, shape in shapes.items()}


def test_coefficients_and_boundary_data(rng, accelerator):
    @hc.stencil
    def loss(x, b, c, wall, flux, k):
        def operator(p):
            return (2 + k) * p + stiffness(p, c)

        inverse = hc.preconditioners.diagonal(6 + c * c)
        for _ in hc.loop(2):
            hc.solve(operator, x, b * hc.cos(x), preconditioner=inverse, **TIGHT)
        return weigh(x)

    def make(x, b, c, wall, flux, k, backend=CPU):
        wall, flux = backend.array(wall), backend.array(flux)
        rules = {"x": hc.Value(wall), "y": (hc.Gradient(flux, 0.5), None)}
        fields = [plane(x, rules, backend), *(plane(f, {}, backend) for f in (b, c))]
        return *fields, wall, flux, k

    values = start(rng, wall=5, flux=6, k=())
    slopes = check_slopes(CPU, loss, make, values, rng)
    assert all(abs(slope) > 1e-5 for slope in slopes.values()), slopes

    both = hc.value_and_grad(loss, tuple(values))
    here, there = (
        both(*make(**values, backend=each))[1] for each in (CPU, accelerator)
    )
    for name in values:
        assert_same_bits(cells(accelerator, there[name]), cells(CPU, here[name]))


def test_a_closed_basin_with_land(rng):
    @hc.stencil
    def loss(x, b, c):
        wet = hc.where((hc.index("x") != 2) | (hc.index("y") > 1), 1.0, 0.0)

        def operator(p):
            open_ = {a: hc.floor(hc.mean(wet + 0 * c, a)) for a in "xy"}
            flux = {a: open_[a] * hc.mean(2 + c, a) * hc.delta(p, a) for a in "xy"}
            return -sum(hc.delta(flux[a], a) for a in "xy")

        for _ in hc.loop(2):
            hc.solve(
                operator, x, wet * (b - hc.sum(wet * b) / 28), tolerance=1e-13, limit=99
            )
        return weigh(x)

    def make(**values):
        return [plane(each) for each in values.values()]

    # The mean of the first guess stays in the solution.
    assert abs(check_slopes(CPU, loss, make, start(rng), rng)["x"]) > 1e-3


def test_each_member_of_a_batch_has_its_own(rng):
    @hc.stencil
    def loss(x, b, c, k):
        hc.solve(lambda p: k * k * p + stiffness(p, c), x, b, **TIGHT)
        return weigh(x)

    def make(x, b, c, k):
        members = [plane(each, axes="nxy") for each in (x, b)]
        return *members, plane(c), CPU.field(k, axes="n")

    values = start(rng, x=(3, *SHAPE), b=(3, *SHAPE)) | dict(k=np.array([0.5, 1, 9]))
    # A right-hand side of zeros has a derivative too.
    values["b"][1] = 0
    check_slopes(CPU, loss, make, values, rng)


def test_an_operator_with_statements_on_faces(rng):
    @hc.stencil
    def loss(x, b, c, wall):
        def operator(p):
            scaled = hc.zeros_like(c)
            scaled[...] = hc.exp(c) * hc.delta(p, "x")
            hc.fill_halo(scaled)
            return p - hc.delta(scaled, "x")

        strong = hc.preconditioners.chebyshev(operator, 4 + 0 * b, degree=2)
        hc.solve(operator, x, b, preconditioner=strong, **TIGHT)
        return weigh(x)

    def make(x, b, c, wall):
        wall = CPU.array(wall)
        faces = dict(halo=1, at="f", boundary={"x": hc.Value(wall)})
        centres = dict(halo=1, at="c", boundary={"x": hc.Gradient(0)})
        return (
            CPU.field(x, **faces),
            CPU.field(b, at="f"),
            CPU.field(c, **centres),
            wall,
        )

    check_slopes(CPU, loss, make, start(rng, x=9, b=7, c=8, wall=()), rng)


def test_a_folded_row_moves_with_its_image(rng):
    @hc.stencil
    def loss(x, b, c):
        hc.solve(lambda p: (2 + c) * p, x, b, **TIGHT)
        return weigh(x)

    def make(x, b, c):
        rules = {"x": hc.Periodic(), "y": (hc.Value(0), hc.Fold("U", 1))}
        return plane(x, rules), plane(b), plane(c)

    check_slopes(CPU, loss, make, start(rng), rng)


@pytest.mark.parametrize("north", [hc.Gradient(0), hc.Fold("U", 1)])
def test_with_no_right_hand_side_only_that_moves_the_solution(rng, north):
    @hc.stencil
    def loss(x, b, c, wall):
        wet = hc.where(hc.index("y") != 2, 1.0, 0.0)
        ends = hc.where(hc.index("y") == 0, 1.0, 0.0)

        def operator(p):
            return wet * ((2 + c) * p - ends * p[0, -1])

        hc.solve(operator, x, wet * b, **TIGHT)
        return weigh(x)

    def make(x, b, c, wall):
        wall = CPU.array(wall)
        rules = {"x": hc.Periodic(), "y": (hc.Value(wall), north)}
        return plane(x, rules), plane(b), plane(c), wall

    values = start(rng, wall=()) | dict(b=np.zeros(SHAPE))
    names = ("x", "c", "wall")
    gradients = hc.value_and_grad(loss, (*names, "b"))(*make(**values))[1]
    assert not any(cells(CPU, gradients[name]).any() for name in names)
    tangents = {name: 1 + 0 * values[name] for name in names}
    assert hc.jvp(loss, make(**values), tangents)[1] == 0

    # Without data or a first guess, the solution has no jump where b leaves 0.
    quiet = values | dict(x=np.zeros(SHAPE), wall=0.0)
    direction = rng.standard_normal(SHAPE)
    high, low = (loss(*make(**quiet | dict(b=h * direction))) for h in (1e-6, -1e-6))
    product = np.sum(cells(CPU, gradients["b"]) * direction)
    assert product == pytest.approx((high - low) / 2e-6, rel=1e-6)


@pytest.mark.parametrize("has_land", [False, True])
def test_a_state_of_rest_moves_its_first_guess_and_right_hand_side(rng, has_land):
    @hc.stencil
    def loss(x, c):
        wet = hc.where(hc.index("y") != 2, 1.0, 0.0)

        def operator(p):
            return wet * (2 + c) * p if has_land else stiffness(p, c)

        hc.fill_halo(x, c)
        hc.solve(operator, x, 0.5 * operator(x), **TIGHT)
        return weigh(x)

    def make(x, c):
        return plane(x), plane(c)

    values = dict(x=np.zeros(SHAPE), c=rng.uniform(-1, 1, SHAPE))
    assert abs(check_slopes(CPU, loss, make, values, rng)["x"]) > 1e-3


@hc.stencil
def two_lakes(x, b, weight, limit):
    def operator(p):
        face = hc.index("x")
        return -hc.delta(hc.where(face != 3, hc.delta(p, "x"), 0), "x")

    hc.solve(operator, x, b, tolerance=1e-12, limit=limit)
    return hc.sum(weight * x)


def test_a_second_solve_that_fails_gives_nan():
    x = hc.Grid(6, halo=1, topology="bounded").field()
    level = np.array([1.0, 0, -1, 2, -2, 0])
    weight = level.copy()
    gradient = hc.value_and_grad(two_lakes, "b")
    found = gradient(x, level, weight, 50)[1]["b"]
    assert found @ level == pytest.approx(
        two_lakes(hc.zeros_like(x), level, weight, 50)
    )

    # One lake's own level is not determined, so nothing may depend on it.
    tilted = np.array([1.0, 0, 0, 0, 0, 0])
    assert np.isnan(gradient(x, level, tilted, 50)[1]["b"]).all()
    assert math.isnan(hc.jvp(two_lakes, (x, level, weight, 50), {"b": tilted})[1])
    assert math.isnan(
        hc.jvp(two_lakes, (x, level, weight, 50), {"b": math.nan + level})[1]
    )
    # A solve that is cut short on purpose has a derivative that is cut short too.
    assert np.isfinite(gradient(x, level, weight, 1)[1]["b"]).all()
