"""What fills execute on a GPU, and the fills that other kernels host."""

import itertools
import os

import baroclinic_channel as channel
import numpy as np
import pytest

import halocline as hc
from support import ptxas, workloads
from support.backends import assert_same_bits, report_figures
from support.cuda import Buffer, DeviceArray
from support.halo_cases import as_boundary, random_layout

PERIODIC = hc.Periodic()
SEEDS = int(os.environ.get("HALOCLINE_TEST_HALO_SEEDS", 3))


def launches(stencil, *arguments):
    return report_figures(stencil.lower(*arguments), "sm_90")["launches"]


def count_fill(emulated, fields):
    """The instructions and sectors of all threads, for each halo cell of one field."""
    with emulated.driver.counting() as counts:
        hc.fill_halo(*fields)
        emulated.driver.cuCtxSynchronize()
    assert counts.launches == 1
    assert counts.instructions("div.u64") + counts.instructions("div.s64") == 0
    cells = np.prod(fields[0].array.shape) - np.prod(fields[0].shape)
    return counts.instructions() / cells, counts.sectors / cells


def test_a_halo_cell_of_five_fields_takes_at_most_150_instructions(emulated, rng):
    interiors = rng.standard_normal((5, 64, 64, 64))
    rules = dict.fromkeys("xyz", PERIODIC)
    fields = [emulated.padded(a, 3, axes="zyx", boundary=rules) for a in interiors]
    instructions, sectors = count_fill(emulated, fields)
    assert instructions <= 150
    assert sectors <= 3.35
    for field, interior in zip(fields, interiors, strict=True):
        assert_same_bits(emulated.numpy(field), np.pad(interior, 3, "wrap"))


@pytest.mark.parametrize(
    ("size", "places", "most"),
    [((64, 64, 64), "fcc cfc ccf ccc ccc", 180), ((256, 192), "fc cf cc cc cc", 200)],
)
def test_walls_and_faces_cost_little_more(emulated, size, places, most):
    topology = ("periodic", "bounded", "bounded")[: len(size)]
    grid = emulated.grid(size, halo=3, topology=topology)
    instructions, _ = count_fill(emulated, [grid.field(at) for at in places.split()])
    assert instructions <= most


@hc.stencil
def copy_wider(out, a):
    hc.fill_halo(a)
    out[...] = a[-2, -2] + a[2, 2]


@pytest.mark.parametrize("hosted", [False, True])
def test_a_fill_reaches_past_two_billion_elements(emulated, rng, hosted):
    interior = rng.integers(0, 1000, (5, 17), np.int32)
    shape, strides = (9, 21), (4, 2**29)
    array = DeviceArray(Buffer(emulated.driver, 21 * 2**29), shape, np.int32, strides)
    a = hc.Field(array, 2, boundary=dict.fromkeys("xy", PERIODIC))
    a.set(interior)
    wrapped = np.pad(interior, 2, "wrap")
    if hosted:
        out = emulated.field(np.zeros_like(interior, order="F"))
        copy_wider(out, a)
        assert launches(copy_wider, out, a) == 1
        assert_same_bits(out.numpy(), wrapped[:-4, :-4] + wrapped[4:, 4:])
    else:
        hc.fill_halo(a)
    assert_same_bits(emulated.numpy(a), wrapped)


def random_plane(rng):
    while len((layout := random_layout(rng)).axes) == 3:
        pass
    return layout


@pytest.mark.parametrize("seed", range(4 * SEEDS))
def test_a_host_reads_what_the_fill_leaves(backend, seed):
    rng = np.random.default_rng(seed)
    layout = random_plane(rng)
    # The furthest shifts reach every edge and corner, and fit a host's registers.
    corners = itertools.product(*((-low, high) for low, high in layout.halo))
    shifts = sorted({*corners, (0,) * len(layout.axes)})

    @hc.stencil
    def shifted(outs, a):
        hc.fill_halo(a)
        for out, shift in zip(outs, shifts, strict=True):
            by_axis = dict(zip(layout.axes, shift, strict=True))
            out[...] = a[tuple(by_axis.get(axis, 0) for axis in "xyz")]

    for choices in ([5, 9, 70], [0, 4], [1, 2, 4], [1, 2, 4]):
        size = dict(zip("xyz", rng.choice(choices, 3), strict=True))
        before, rules, after = layout.draw(rng, size)
        boundary = as_boundary(
            rules, lambda data: backend.field(data.array, data.halo, axes=data.axes)
        )
        options = dict(axes=layout.axes, at=layout.at, boundary=boundary)
        a = backend.field(before, layout.halo, **options)
        zeros = np.zeros(a.shape, layout.dtype, layout.order)
        outs = [backend.field(zeros, axes=layout.axes) for _ in shifts]
        if after is None:
            with pytest.raises(hc.ArgumentError, match="interior points"):
                shifted(outs, a)
            assert_same_bits(backend.numpy(a), before)
            continue
        shifted(outs, a)
        assert launches(shifted, outs, a) == 1
        assert_same_bits(backend.numpy(a), after)
        for out, shift in zip(outs, shifts, strict=True):
            window = (
                slice(low + step, low + step + count)
                for (low, _), step, count in zip(
                    layout.halo, shift, a.shape, strict=True
                )
            )
            assert_same_bits(out.numpy(), after[tuple(window)])


def test_a_host_without_points_still_fills(backend):
    @hc.stencil
    def inside(out, a, table):
        hc.fill_halo(a)
        with hc.region(x=(1, hc.end - 1)):
            out[...] = a[2] + hc.take(table, z=10**6)

    a = backend.padded([1.0, 2.0], 2, boundary={"x": PERIODIC})
    out, table = backend.field(np.zeros(2)), backend.field(np.zeros(1), axes="z")
    inside(out, a, table)
    assert launches(inside, out, a, table) == 1
    assert backend.numpy(a).tolist() == [1, 2] * 3
    assert out.numpy().tolist() == [0, 0]


def test_a_host_reads_the_halo_of_an_empty_field_as_it_is(backend):
    @hc.stencil
    def differences(out, a):
        hc.fill_halo(a)
        out[...] = hc.delta(a, "x")

    out = backend.field(np.zeros(1), at="f")
    for rule in (PERIODIC, hc.Value(1)):
        a = backend.field([3.0, 10.0], 1, at="c", boundary={"x": rule})
        differences(out, a)
        assert launches(differences, out, a) == 1
        assert out.numpy().tolist() == [7]
        assert backend.numpy(a).tolist() == [3, 10]


@pytest.mark.parametrize("fill_first", [False, True])
def test_a_kernel_of_three_axes_hosts_fields_that_it_does_not_read(
    backend, rng, fill_first
):
    def double(out, fields):
        if fill_first:
            hc.fill_halo(*fields)
        out[...] *= 2
        if not fill_first:
            hc.fill_halo(*fields)

    interiors = [rng.standard_normal(shape) for shape in [(9, 5, 4), (2, 5, 4), (40,)]]
    fields = [
        backend.padded(a, 3, boundary=dict.fromkeys("xyz"[: a.ndim], PERIODIC))
        for a in interiors
    ]
    out = backend.padded(np.ones((3, 5, 4)), 3)
    hc.stencil(double)(out, fields)
    assert launches(hc.stencil(double), out, fields) == 1
    assert (out.numpy() == 2).all()
    for field, interior in zip(fields, interiors, strict=True):
        assert_same_bits(backend.numpy(field), np.pad(interior, 3, "wrap"))


def test_the_report_names_hosted_fills_and_the_cpu_has_none():
    grid = hc.Grid((8, 8), halo=2)
    out, a = grid.field(), grid.field()
    assert "\n      fills the halos of a\n" in copy_wider.lower(out, a).report("sm_90")
    assert report_figures(copy_wider.lower(out, a), "cpu")["launches"] == 2


def test_a_substep_of_the_channel_takes_two_launches():
    model, state = channel.build((8, 8, 4))
    lowered = channel.step.lower(model, state, False)
    assert report_figures(lowered, "sm_90")["launches per loop pass"] == 2
    assert ptxas.check(lowered.ptx("sm_90"), "sm_90")


def test_a_step_of_shallow_water_has_no_launch_for_its_fill():
    fields = workloads.shallow_water_fields(workloads.shallow_water_start(8, 8))
    lowered = workloads.shallow_water.lower(*fields, 90.0, 2)
    assert report_figures(lowered, "sm_90")["launches per loop pass"] == 2


@pytest.mark.parametrize(("count", "hosted"), [(3, True), (8, False)])
def test_a_kernel_hosts_only_what_its_registers_hold(count, hosted):
    @hc.stencil
    def products(out, fields):
        hc.fill_halo(*fields)
        out[...] = sum(a[1, 0] * a[-1, 1] for a in fields)

    def walled():
        def wall(along):
            return hc.Value(hc.Field(np.zeros(8), axes=along))

        walls = {"x": (wall("y"), wall("y")), "y": (wall("x"), wall("x"))}
        return hc.Field(np.zeros((14, 14), order="F"), 3, at="ff", boundary=walls)

    arguments = walled(), [walled() for _ in range(count)]
    assert launches(products, *arguments) == (1 if hosted else 2)
    assert ptxas.check(products.lower(*arguments).ptx("sm_90"), "sm_90")


def test_a_kernel_on_another_grid_hosts_no_fill(emulated):
    @hc.stencil
    def both(large, out, small):
        hc.fill_halo(large)
        out[...] = 2 * small

    large = emulated.grid((64, 64, 8), halo=1).field()
    out, small = (emulated.grid((2, 2, 2), halo=1).field() for _ in range(2))
    with emulated.driver.counting() as counts:
        both(large, out, small)
    assert counts.launches == 2
