"""Halo fills against worked cases, a NumPy reference and Oceananigans' results."""

import itertools
import os
import re
from pathlib import Path

import numpy as np
import pytest

import halocline as hc
from support import baselines, halo_reference
from support.backends import assert_same_bits, report_figures
from support.halo_cases import Layout, as_boundary, random_layout

PERIODIC = hc.Periodic()
FLAT = hc.Gradient(0)
EXAMPLE = Path(__file__).parents[2] / "examples" / "mlir" / "periodic_fill.mlir"
SEEDS = int(os.environ.get("HALOCLINE_TEST_HALO_SEEDS", 3))


@hc.stencil
def fill_all(fields):
    hc.fill_halo(*fields)


def make_field(backend, layout, cells, rules):
    boundary = as_boundary(
        rules, lambda data: backend.field(data.array, data.halo, axes=data.axes)
    )
    return backend.field(
        cells, layout.halo, axes=layout.axes, at=layout.at, boundary=boundary
    )


def check_fills(backend, rng, layouts, sizes):
    """Fills one field of each layout in one call."""
    drawn = [each.draw(rng, size) for each, size in zip(layouts, sizes, strict=True)]
    fields = [
        make_field(backend, layout, before, rules)
        for layout, (before, rules, _) in zip(layouts, drawn, strict=True)
    ]
    refused = any(after is None for _, _, after in drawn)
    if refused:
        with pytest.raises(hc.ArgumentError, match="interior points|even number"):
            hc.fill_halo(*fields)
    else:
        hc.fill_halo(*fields)
    for field, (before, _, after) in zip(fields, drawn, strict=True):
        assert_same_bits(backend.numpy(field), before if refused else after)


@pytest.mark.parametrize(
    ("interior", "options", "expected"),
    [
        ([1, 2], dict(halo=3, boundary={"x": PERIODIC}), [2, 1, 2, 1, 2, 1, 2, 1]),
        (
            [[1, 2], [3, 4]],
            dict(halo=1, boundary={"x": PERIODIC, "y": PERIODIC}),
            [[4, 3, 4, 3], [2, 1, 2, 1], [4, 3, 4, 3], [2, 1, 2, 1]],
        ),
        (
            [[1, 2], [3, 4]],
            dict(halo=1, boundary={"x": FLAT, "y": PERIODIC}),
            [[2, 1, 2, 1], [2, 1, 2, 1], [4, 3, 4, 3], [4, 3, 4, 3]],
        ),
        (
            [[1, 2], [3, 4], [5, 6]],
            dict(halo=(0, 1), at="fc", boundary={"y": FLAT}),
            [[1, 1, 2, 2], [3, 3, 4, 4], [5, 5, 6, 6]],
        ),
        (
            [1, 2, 3],
            dict(halo=2, at="c", boundary={"x": hc.Value(0)}),
            [-2, -1, 1, 2, 3, -3, -2],
        ),
        (
            [1, 2, 3],
            dict(halo=2, at="f", boundary={"x": (hc.Value(5), hc.Value(7))}),
            [3, 8, 5, 2, 7, 12, 9],
        ),
        (
            [1, 2, 4],
            dict(halo=2, at="f", boundary={"x": hc.Gradient(3, spacing=0.5)}),
            [-2, -1, 1, 2, 4, 5, 7],
        ),
    ],
    ids="wide-halo corners wall-corners last-face value wall-faces slope".split(),
)
def test_worked_case(backend, interior, options, expected):
    field = backend.padded(np.array(interior, float), **options)
    hc.fill_halo(field)
    assert backend.numpy(field).tolist() == expected


def test_one_program_wraps_every_size(backend, rng):
    text = EXAMPLE.read_text()
    for count in [*range(1, 17), 1100]:
        interior = rng.standard_normal((count, 3, 2))
        widths = ((7, 7), (0, 0), (0, 0))
        cells = np.asfortranarray(np.pad(interior, widths, constant_values=np.nan))
        array = backend.array(cells)
        backend.run(text, array)
        assert_same_bits(backend.numpy(array), np.pad(interior, widths, "wrap"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_random_rules(backend, seed):
    rng = np.random.default_rng(seed)
    layouts = [random_layout(rng, folded=i % 2) for i in range(5)]
    for choices in ([4, 6, 10], [4, 6, 10], [0, 4, 8], [2, 3, 4, 4, 4, 4, 6, 6]):
        sizes = [dict(zip("xyz", rng.choice(choices, 3), strict=True)) for _ in layouts]
        check_fills(backend, rng, layouts, sizes)


@pytest.mark.parametrize(("pivot", "at"), [("U", "fcf"), ("F", "ffc"), ("F", "cfc")])
def test_pivot_row_is_read_before_it_is_overwritten(backend, rng, pivot, at):
    kinds = dict(x=("periodic",) * 2, y=("value", pivot), z=("value", "gradient"))
    layout = Layout("xyz", at, ((2, 2), (2, 2), (1, 2)), kinds)
    for nx, ny in itertools.product([2, 4, 5, 6, 40], [2, 3, 4, 9]):
        check_fills(backend, rng, [layout], [dict(x=nx, y=ny, z=3)])


def test_threads_share_a_large_fill(rng, backend):
    kinds = dict(x=("periodic",) * 2, y=("value", "U"), z=("gradient", "value"))
    layouts = [Layout("xyz", "fcf", ((3, 3),) * 3, kinds, order=o) for o in "FC"]
    layouts.append(Layout("xy", "cc", ((1, 1),) * 2, dict(x=("value",) * 2)))
    check_fills(backend, rng, layouts, [dict(x=20, y=60, z=50)] * 3)


def test_more_fields_than_a_kernel_takes(backend):
    walls = {"x": hc.Gradient(0)}
    fields = [backend.padded([float(i)], 1, boundary=walls) for i in range(90)]
    hc.fill_halo(*fields)
    assert [backend.numpy(f).tolist() for f in fields] == [[i] * 3 for i in range(90)]


def test_data_are_filled_before_they_are_used(backend):
    data = backend.padded([1.0, 2.0], 1, boundary={"x": PERIODIC})
    field = backend.field(np.zeros((4, 2)), (1, (1, 0)))
    field.boundary = {"y": (hc.Value(data), None)}
    hc.fill_halo(data, field)
    assert backend.numpy(field)[:, 0].tolist() == [4, 2, 4, 2]


def test_centre_data_serve_the_last_face(backend):
    data = backend.field([1.0, 2.0], at="c")
    field = backend.field(np.zeros((3, 2)), (0, (1, 0)), at="fc")
    field.boundary = {"y": (hc.Value(data), None)}
    hc.fill_halo(field)
    assert backend.numpy(field)[:, 0].tolist() == [2, 4, 4]


def test_data_of_the_wrong_size_are_refused(backend):
    field = backend.field(np.ones((5, 2)), (0, (1, 0)))
    field.boundary = {"y": (hc.Value(backend.field(np.zeros(3))), None)}
    with pytest.raises(hc.ArgumentError, match="has 3 points along x, but .* has 5"):
        hc.fill_halo(field)
    assert (backend.numpy(field) == 1).all()


def test_a_flat_wall_keeps_all_digits_of_an_integer(backend):
    field = backend.padded([2**62 + 1], 1, boundary={"x": FLAT})
    hc.fill_halo(field)
    assert backend.numpy(field).tolist() == [2**62 + 1] * 3


def test_five_fields_fill_in_one_launch(emulated, rng):
    topology = ("periodic", "periodic", "bounded")
    grid = emulated.grid((8, 6, 5), halo=3, topology=topology)
    fields = [grid.field(at) for at in ("fcc", "cfc", "ccf", "ccc", "ccc")]
    for field in fields:
        field.set(rng.standard_normal(field.shape))
    expected = [emulated.numpy(field) for field in fields]
    with emulated.driver.counting() as counts:
        fill_all(fields)
    assert counts.launches == 1
    assert report_figures(fill_all.lower(fields), "cpu")["launches"] == 1
    for field, cells in zip(fields, expected, strict=True):
        wall = ("value", 0) if field.at[2] == "f" else ("gradient", 0, 1)
        rules = dict.fromkeys("xy", (("periodic",),) * 2) | {"z": (wall, wall)}
        halo_reference.fill(cells, field.halo, "xyz", field.at, rules)
        assert_same_bits(emulated.numpy(field), cells)


@pytest.mark.parametrize("north", [FLAT, hc.Fold("U", -1)])
def test_a_repeated_fill_is_dropped_unless_it_folds(backend, north):
    @hc.stencil
    def twice(u):
        hc.fill_halo(u)
        hc.fill_halo(u)

    boundary = {"x": PERIODIC, "y": (FLAT, north)}
    u = backend.padded(np.ones((4, 3)), 1, at="fc", boundary=boundary)
    twice(u)
    assert u.numpy()[2, 2] == 1
    assert report_figures(twice.lower(u))["launches"] == (1 if north is FLAT else 2)


def test_ends_of_rows_coalesce(emulated, reference):
    data = reference("periodic_fill")
    array = emulated.driver.upload(np.asfortranarray(data["before"]))
    with emulated.driver.counting() as ours:
        emulated.run(EXAMPLE.read_text(), array)
    with emulated.driver.counting() as theirs:
        baselines.periodic_fill(emulated.driver, data["before"])
    assert_same_bits(array.numpy(), data["after"])
    assert theirs.sectors == 28 * 134
    assert ours.sectors <= 14 * 134


def oceananigans_case(name):
    """The locations and rules of one of the reference file's cases."""
    spacing = dict(x=2, y=4, z=0.5)
    periodic = (("periodic",),) * 2
    rules = {axis: (("gradient", 0, spacing[axis]),) * 2 for axis in "xyz"}
    at = "ccc"
    if name == "value_gradient":
        rules = {a: (("value", 3), ("gradient", 0.25, spacing[a])) for a in "xyz"}
        rules["y"] = rules["y"][::-1]
    elif name == "u_open":
        at, rules["x"] = "fcc", (("value", 7), ("value", -9))
    elif name == "v_open":
        at, rules["x"], rules["y"] = "cfc", periodic, (("value", 7), ("value", -9))
    elif match := re.fullmatch("(.)pivot_(..)", name):
        at = match[2] + "c"
        south = ("value", 0) if at[1] == "f" else rules["y"][0]
        fold = ("fold", match[1].upper(), 1 if at[0] == at[1] else -1)
        rules["x"], rules["y"] = periodic, (south, fold)
    else:
        rules |= {a: periodic for a, x in zip("xyz", name, strict=True) if x == "p"}
    return at, rules


def filled_by_both(shape, at, rules):
    """Oceananigans fills one layer at a wall of centres, and no corner of walls."""
    depths, on_face, folded = 0, False, False
    for axis, where, index in zip("xyz", at, np.indices(shape), strict=True):
        last = shape["xyz".index(axis)] - 7
        for rule, depth in zip(rules[axis], (3 - index, index - 3 - last), strict=True):
            if rule[0] == "fold":
                writes_pivot = (rule[1] == "U") == (where == "c")
                folded = depth >= (0 if writes_pivot else 1)
            elif rule[0] != "periodic":
                depths += np.maximum(depth, 0)
                on_face |= (depth >= 0) & (where == "f")
    return (depths == 0) | ((depths == 1) & ~np.logical_or(on_face, folded))


@pytest.mark.parametrize(
    "name",
    ["ppp", "ppf", "fff", "value_gradient", "u_open", "v_open"]
    + [f"{pivot}pivot_{at}" for pivot in "uf" for at in ("cc", "fc", "cf", "ff")],
)
def test_oceananigans(backend, reference, name):
    theirs = reference("oceananigans_halos")[name]
    at, rules = oceananigans_case(name)
    cells = np.arange(1.0, theirs.size + 1).reshape(theirs.shape, order="F")
    field = backend.field(cells, 3, at=at, boundary=as_boundary(rules, None))
    hc.fill_halo(field)
    ours = backend.numpy(field)

    shared = filled_by_both(theirs.shape, at, rules)
    assert (theirs != cells)[shared].sum() >= 100
    np.testing.assert_array_equal(ours[shared], theirs[shared])
    halo_reference.fill(cells, field.halo, "xyz", at, rules)
    assert_same_bits(ours, cells)
