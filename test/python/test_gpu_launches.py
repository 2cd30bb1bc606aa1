"""How work reaches a GPU: graphs, launch shapes, swaps and the host's arithmetic."""

import ctypes
import gc
import re

import baroclinic_channel as channel
import numpy as np
import pytest

import halocline as hc
from support import ptxas, workloads
from support.backends import assert_same_bits
from support.cuda import CudaError


def assert_same_state(state, expected):
    for name in ("u", "v", "w", "T", "S", "eta"):
        assert_same_bits(getattr(state, name).numpy(), getattr(expected, name).numpy())


def test_a_steady_channel_step_is_one_graph_even_if_dt_changes(emulated):
    model, state = channel.build((12, 8, 3), "cuda")
    on_host = channel.build((12, 8, 3))
    for n, shorter in enumerate([1, 1, 1, 1, 0.9, 0.5, 1]):
        model.dt = on_host[0].dt = 1800.0 * shorter
        with emulated.driver.counting() as counts:
            channel.step(model, state, n == 0)
        channel.step(*on_host, n == 0)
        if n < 3:
            continue
        assert counts.launches > 2 * model.surface.substeps
        assert counts.calls("cuGraphLaunch") == 1
        assert counts.submissions <= 4
        assert counts.calls("cuGraphCreate") == counts.calls("cuStreamSynchronize") == 0
        assert (counts.calls("cuGraphExecKernelNodeSetParams") > 0) == (n > 3)
    assert_same_state(state, on_host[1])


@hc.stencil
def add_counters(a, b, outer, inner, gain):
    for i in hc.loop(outer):
        for j in hc.loop(inner):
            hc.fill_halo(a)
            b[...] = a[-1] + (1000 * i + j) / gain
            hc.swap(a, b)


@pytest.mark.parametrize("outer, inner", [(1, 7), (150, 5), (3, 301)])
def test_loops_that_read_their_counters_become_graphs(cuda, outer, inner):
    a, b = (cuda.grid(5, halo=1).field() for _ in range(2))
    expected = np.zeros(5)
    for gain in (3.0, 3.0, 7.0, 0.1):
        if cuda.name == "emulator":
            before = cuda.driver.counts()
        add_counters(a, b, outer, inner, gain)
        for i, j in np.ndindex(outer, inner):
            expected = np.roll(expected, 1) + (1000 * i + j) / gain
    assert_same_bits(a.numpy(), expected)
    if cuda.name == "emulator":
        counts = cuda.driver.counts()
        counts.subtract(before)
        assert counts.calls("cuLaunchKernel") == counts.calls("cuGraphCreate") == 0
        assert counts.submissions <= 3 + counts.launches / 40


def test_the_substeps_of_a_small_grid_fill_the_device(emulated):
    @hc.stencil
    def advance(model, eta, u, v):
        model.surface.advance(model.domain, eta, (u, v), (u + 0, v + 0), model.dt)

    grid = emulated.grid(
        (256, 192), halo=3, topology=("periodic", "bounded"), extent=(512e3, 384e3)
    )
    domain = channel.ocean.Domain(grid, 1000.0)
    model = channel.Model(domain, channel.ocean.FreeSurface(domain, 1.0), 1.0, 0.0, 0.0)
    fields = [domain.field(at) for at in ("cc", "fc", "cf")]
    with emulated.driver.counting() as counts:
        advance(model, *fields)
    substeps = model.surface.substeps
    shapes = [shape for shape, n in counts.shapes().items() if n >= substeps]
    assert len(shapes) == 2
    for _, blocks, threads in shapes:
        assert blocks >= 2 * 132
        assert threads >= 128


@hc.stencil
def smooth(out, a):
    out[...] = a[0, 1] - a + a[1, 0]


def test_marches_are_long_where_the_device_is_full(emulated, rng):
    values = rng.standard_normal((258, 194)).copy("F")
    expected = values[1:-1, 2:] - values[1:-1, 1:-1] + values[2:, 1:-1]
    blocks = {}
    for multiprocessors in (1, 12, 132):
        out, a = emulated.field(values, 1), emulated.field(values, 1)
        with emulated.driver.settings(multiprocessors=multiprocessors):
            with emulated.driver.counting() as counts:
                hc.stencil(smooth.__wrapped__)(out, a)
        ((_, blocks[multiprocessors], _),) = counts.shapes()
        assert_same_bits(out.numpy(), expected)
    assert blocks == {1: 2 * 192 // 16, 12: 2 * 192 // 4, 132: 2 * 192}


@pytest.mark.parametrize(
    "shape",
    [
        "lanes=32,rows=1,march=1",
        "lanes=64,rows=3,march=5",
        "lanes=256,march=64",
        "rows=8,march=2,registers=255",
    ],
)
def test_no_launch_shape_changes_a_bit(cuda, rng, monkeypatch, shape):
    monkeypatch.setenv("HALOCLINE_TEST_LAUNCH", shape)
    arrays = [rng.standard_normal((76, 13, 17)).copy("F") for _ in range(5)]
    fields = [cuda.field(array, workloads.HALO) for array in arrays]
    hc.stencil(workloads.weno.__wrapped__)(*fields)
    assert_same_bits(fields[0].numpy(), workloads.weno_reference(*arrays[1:]))

    line = rng.standard_normal(1001)
    gather = hc.stencil(lambda a: hc.sum(hc.tanh(a[1]) * hc.tanh(a)))
    assert gather(cuda.field(line, 1)) == gather(hc.Field(line, 1))


@pytest.mark.parametrize("shape", ["lanes=48", "lanes=64,rows=8", "march=0", "lane=32"])
def test_a_malformed_launch_shape_is_refused(emulated, monkeypatch, shape):
    monkeypatch.setenv("HALOCLINE_TEST_LAUNCH", shape)
    with pytest.raises(hc.ArgumentError, match=f"HALOCLINE_TEST_LAUNCH is '{shape}'"):
        hc.stencil(lambda a: hc.sum(a))(emulated.array([1.0]))


def test_ptxas_heeds_a_limit_on_registers():
    fields = [hc.Field(np.zeros((8, 8, 8), order="F"), 3) for _ in range(5)]
    ptx = workloads.weno.lower(*fields).ptx("sm_90")
    (free,) = ptxas.assemble(ptx).values()
    (held,) = ptxas.assemble(ptx.replace(".minnctapersm 1", ".maxnreg 40")).values()
    assert held.registers <= 40 < free.registers


@pytest.mark.parametrize("dtype", ["float64", "float32", "int32"])
@pytest.mark.parametrize("size", [10_000, 100_003])
def test_a_sum_along_a_line_takes_few_instructions(emulated, rng, dtype, size):
    values = (1000 * rng.standard_normal(size)).astype(dtype)
    total, on_device = hc.stencil(lambda a: hc.sum(a)), emulated.array(values)
    with emulated.driver.counting() as counts:
        assert total(on_device) == total(values)
    assert counts.instructions() <= 60 * size


def test_all_results_come_in_one_copy(emulated):
    @hc.stencil
    def several(a, b):
        top = hc.max(a)
        return hc.min(b), top, hc.max(a) > 2, hc.sum(b), top, hc.sum(a)

    a, b = emulated.array([1.0, 3.0]), emulated.array([4, 5], "int32")
    with emulated.driver.counting() as counts:
        assert several(a, b) == (4, 3.0, True, 9, 3.0, 4.0)
    assert counts.calls("cuMemcpyAsync") == 1


@hc.stencil
def scaled(out, a, dx, dt, n):
    for i in hc.loop(n):
        out[...] += a * (1 / dx) - dt / (i + 0.5)
    with hc.region(x=(0, 1)):
        out[...] = hc.sqrt(dt * dx) * -dt


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_host_computes_what_is_the_same_at_every_point(cuda, rng, dtype):
    values = rng.standard_normal(9).astype(dtype)
    # A call whose numbers are those of the last one keeps what that computed.
    repeated = [(3.0, 0.7), (3.0, 0.7), (3.0, 0.2)]
    for dx, dt in [*repeated, (1e-310, 0.1), (0.0, 0.0), (-7.0, 1.0), (3e-39, 1e-3)]:
        out, expected = cuda.array(values), values.copy()
        scaled(out, cuda.array(values), dx, dt, 3)
        scaled(expected, values, dx, dt, 3)
        assert_same_bits(out.numpy(), expected)
    ptx = scaled.lower(values.copy(), values, 1.0, 1.0, 3).ptx("sm_90")
    assert not re.search(r"\b(div|rcp|sqrt|cvt\.rn)\.", ptx)
    assert (".f64" in ptx) == (dtype == "float64")


def test_only_fast_arithmetic_multiplies_by_a_reciprocal(cuda):
    def divide(out, a, dx):
        out[...] = a / dx

    a = np.arange(1.0, 50.0)
    for math, expected in (("strict", a / 49), ("fast", a * (1 / 49))):
        out = cuda.array(a)
        hc.stencil(divide, math=math)(out, cuda.array(a), 49.0)
        assert_same_bits(out.numpy(), expected)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_scan_along_contiguous_columns_coalesces(emulated, rng, dtype):
    T, kappa = rng.random((2, 6, 64, 64)).astype(dtype)
    expected, sectors = T.copy(), {}
    workloads.diffuse_vertically(expected, kappa, 0.1)
    for order in "FC":
        fields = [
            emulated.array(np.copy(a.swapaxes(0, 1) if order == "F" else a, order))
            for a in (T, kappa)
        ]
        with emulated.driver.counting() as counts:
            workloads.diffuse_vertically(*fields, 0.1)
        result = fields[0].numpy()
        assert_same_bits(result.swapaxes(0, 1) if order == "F" else result, expected)
        sectors[order] = counts.sectors
    assert sectors["C"] <= 1.15 * sectors["F"]


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("shape", [(2, 33, 19), (3, 5, 8), (1, 70, 2), (2, 2, 1)])
def test_contiguous_columns_of_any_size_keep_their_bits(cuda, rng, dtype, shape):
    @hc.stencil
    def columns(out, flags, top, a, weight):
        up = hc.scan(lambda c, e: c + e, 0.0, a * weight + a[1, 0, 0], axis="z")
        down = hc.scan(lambda c, e: 0.5 * c + e, 0.0, up, axis="z", reverse=True)
        out[...] = down - hc.sum(out, "z")
        flags[...] = up > top
        top[...] = hc.max(down, "z")

    def run(array):
        source = np.random.default_rng(3)
        padded = np.add(shape, (2, 0, 0))
        fields = [
            hc.Field(array(source.random(shape).astype(dtype))),
            hc.Field(array(np.zeros(shape, bool))),
            hc.Field(array(source.random(shape[:2]).astype(dtype))),
            hc.Field(array(source.random(padded).astype(dtype)), (1, 0, 0)),
            hc.Field(array(source.random(shape[2]).astype(dtype)), axes="z"),
        ]
        columns(*fields)
        return [field.numpy() for field in fields]

    for result, expected in zip(run(cuda.array), run(np.array), strict=True):
        assert_same_bits(result, expected)


@pytest.mark.parametrize("dtype", ["float64", "int32", "bool"])
@pytest.mark.parametrize(
    "view", [np.s_[...], np.s_[1:, 2:5, ::-2], np.s_[::-1, :1, 3:4], np.s_[:0]]
)
def test_a_swap_moves_each_element_once(cuda, rng, dtype, view):
    a, b = rng.integers(0, 2 if dtype == "bool" else 99, (2, 3, 40, 7)).astype(dtype)
    first, second = cuda.array(a), cuda.array(b)
    exchange = hc.stencil(lambda p, q: hc.swap(p, q))
    if cuda.name == "emulator":
        with cuda.driver.counting() as counts:
            exchange(first[view], second[view])
        assert counts.launches == (a[view].size > 0)
        assert counts.calls("cuMemcpyAsync") == counts.calls("cuMemcpy3DAsync") == 0
    else:
        exchange(first[view], second[view])
    a[view], b[view] = b[view].copy(), a[view].copy()
    assert_same_bits(first.numpy(), a)
    assert_same_bits(second.numpy(), b)


def end_capture(driver, stream):
    graph = ctypes.c_uint64()
    driver.cuStreamEndCapture(stream, ctypes.byref(graph))
    return graph


def is_capturing(driver, stream):
    status = ctypes.c_int()
    driver.cuStreamIsCapturing(stream, ctypes.byref(status))
    return status.value != 0


@pytest.mark.parametrize("captured", [0, 1])
def test_a_capture_does_not_draw_in_another_arrays_stream(cuda, captured):
    @hc.stencil
    def accumulate(out, a):
        out[...] += a

    driver, arrays = cuda.driver, [cuda.array([0.0]), cuda.array([2.0])]
    for array in arrays:
        array.stream = driver.stream()
    stream, other = arrays[captured].stream, arrays[1 - captured].stream
    accumulate(*arrays)
    gc.collect()

    driver.cuStreamBeginCapture(stream, 0)
    try:
        accumulate(*arrays)
        assert not is_capturing(driver, other)
    finally:
        graph = end_capture(driver, stream)
    assert arrays[0].numpy().tolist() == [2]
    replay = driver.result("cuGraphInstantiateWithFlags", graph, 0)
    driver.cuGraphLaunch(replay, stream)
    assert arrays[0].numpy().tolist() == [4]
    driver.cuGraphExecDestroy(replay)
    driver.cuGraphDestroy(graph)
    for array in arrays:
        driver.cuStreamDestroy(array.stream)


@pytest.mark.parametrize("joins_back", [False, True])
def test_the_driver_wants_a_stream_that_joined_a_capture_back(cuda, joins_back):
    driver, array = cuda.driver, cuda.array([0.0])
    origin, other = driver.stream(), driver.stream()
    fork, join = (driver.result("cuEventCreate", 2) for _ in range(2))
    gc.collect()
    driver.cuStreamBeginCapture(origin, 0)
    driver.cuEventRecord(fork, origin)
    driver.cuStreamWaitEvent(other, fork, 0)
    driver.cuMemsetD8Async(array.address, 0, 8, other)
    if joins_back:
        driver.cuEventRecord(join, other)
        driver.cuStreamWaitEvent(origin, join, 0)
        driver.cuGraphDestroy(end_capture(driver, origin))
    else:
        with pytest.raises(CudaError, match="gave 904"):
            end_capture(driver, origin)
    assert not is_capturing(driver, origin)
