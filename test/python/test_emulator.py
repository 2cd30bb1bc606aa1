"""The emulated driver catches what a GPU would let pass, and counts what it runs."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import baselines, emulator, ptx
from support.cuda import Buffer, CudaError, DeviceArray

INCREMENT = "ld.global.b32 %r0, [%own]; add.s32 %r0, %r0, 1; st.global.b32 [%own], %r0;"
THROUGH_TILE = """
    mov.b64 %d0, tile;
    mad.wide.u32 %d1, %thread, 4, %d0;
    st.shared.b32 [%d1], %thread;
    {}
    xor.b32 %r0, %thread, 63;
    mad.wide.u32 %d1, %r0, 4, %d0;
    ld.shared.b32 %r1, [%d1];
    st.global.b32 [%own], %r1;"""


@pytest.fixture
def emu():
    # Collecting another test's device memory would spoil a capture or a count.
    gc.disable()
    yield emulator.load()
    gc.enable()
    emulator.load().reset()


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("st.global.b32 [%own+4], 1;", 700, r"offset 128 of .* 128 bytes.*\(31, 0, 0"),
        ("ld.global.b32 %r0, [%own+-4];", 700, r"offset -4 .* line 14"),
        ("ld.b32 %r0, [%own+4294967296];", 700, "out of bounds"),
        ("ld.global.b32 %r0, [%d7];", 716, "misaligned"),
        ("ld.global.v2.b32 {%r0, %r1}, [%own];", 716, "misaligned: 8 bytes"),
        ("ld.shared.b32 %r0, [tile+256];", 700, "offset 256 of 'tile'"),
        ("ld.const.b32 %r0, [%own];", 700, "wrong state space"),
        ("st.global.b32 [%data], %thread;", 719, "data race"),
        ("ld.global.b32 %r0, [%data]; st.global.b32 [%own], 1;", 719, "data race"),
        ("ld.global.b32 %r0, [%data]; red.global.add.u32 [%own], 1;", 719, "data race"),
        ("red.global.add.u32 [%own], 1; ld.global.b32 %r0, [%data];", 719, "data race"),
        ("ld.global.nc.b32 %r0, [%own]; st.global.b32 [%own], 1;", 719, "global.nc"),
        (
            "setp.lt.u32 %p0, %thread, 5; @%p0 bra other; bar.sync 0; ret;"
            "other: bar.sync 0;",
            719,
            "deadlock",
        ),
        ("shfl.sync.idx.b32 %r0, %thread, 0, 31, 1;", 715, "own member mask"),
        ("trap;", 719, "trapped"),
        ("frobnicate.b32 %r0, %r1;", 218, "line 14: unknown instruction 'frobnicate"),
        ("add.rn.ftz.f32 %r0, %r1, %r2;", 218, "unknown instruction 'add.rn.ftz.f32'"),
        ("add.s32 %r0, %r1;", 218, "operand 3"),
        ("add.s32 %r8, %r1, 1;", 218, "unknown name '%r8'"),
        ("bra nowhere;", 218, "unknown label"),
        ("// é", 218, "ASCII"),
        (".shared .b8 big[49153]; mov.b64 %d0, big;", 218, "static shared memory"),
    ],
)
def test_a_planted_fault_is_caught(emu, body, status, cause):
    with pytest.raises(CudaError, match=cause) as caught:
        ptx.run(emu, body)
    assert caught.value.status == status


def test_a_race_between_blocks_is_caught(emu):
    with pytest.raises(CudaError, match="data race: another block"):
        ptx.run(emu, INCREMENT, grid=2)


def test_shared_memory_needs_a_barrier(emu):
    result = ptx.run(emu, THROUGH_TILE.format("bar.sync 0;"), block=64)
    assert result.tolist() == list(range(63, -1, -1))
    with pytest.raises(CudaError, match="no barrier between"):
        ptx.run(emu, THROUGH_TILE.format(""), block=64)


def test_shuffling_alone_exposes_a_race(emu):
    def winner(seed):
        with emu.settings(shuffle=seed, races=0):
            return ptx.run(emu, "st.global.b32 [%data], %thread;", block=128)[0]

    assert winner(0) == 127
    assert winner(5) == winner(5)
    assert len({winner(seed) for seed in range(1, 9)}) > 4


def test_a_fault_stays_until_reset(emu):
    with pytest.raises(CudaError):
        ptx.run(emu, "trap;")
    with pytest.raises(CudaError, match="trapped"):
        Buffer(emu, 8)
    assert "trapped" in emu.reset()
    assert ptx.run(emu, INCREMENT).tolist() == [1] * 32


def test_freed_memory_cannot_be_used(emu):
    address = np.uint64(Buffer(emu, 128).address)
    emu.launch(ptx.kernel(emu, INCREMENT), 1, 32, address)
    with pytest.raises(CudaError, match="no live allocation"):
        emu.cuCtxSynchronize()


def test_new_memory_is_poison_and_may_be_huge(emu):
    array = DeviceArray(Buffer(emu, 24 << 30), (3,), np.float64, (8 << 30,))
    assert np.isnan(array[2].numpy())


@pytest.mark.parametrize(
    ("grid", "block", "shared", "cause"),
    [
        (0, 32, 0, "0 blocks in x"),
        ((1, 65536), 32, 0, "65536 blocks in y"),
        (1, (1, 1, 65), 0, "65 threads in z"),
        (1, (32, 9), 0, "'probe' allows 256"),
        (1, 32, 49153, "shared memory"),
    ],
)
def test_a_launch_over_a_limit_is_refused(emu, grid, block, shared, cause):
    with pytest.raises(CudaError, match=cause):
        emu.launch(ptx.kernel(emu, ""), grid, block, bytes(8), shared=shared)


def test_parameters_stop_at_4_kib(emu):
    text = ptx.TEMPLATE.replace("data)", "data, .param .b8 more[4089])").format("")
    with pytest.raises(CudaError, match="4097 bytes of parameters"):
        emu.kernel(text, "probe")


@pytest.mark.parametrize(
    ("setting", "status"), [({"capability": 80}, 218), ({"version": 12000}, 222)]
)
def test_ptx_that_is_too_new_is_refused(emu, setting, status):
    with emu.settings(**setting), pytest.raises(CudaError) as caught:
        ptx.kernel(emu, "")
    assert caught.value.status == status


def test_a_call_needs_a_current_context(emu):
    with ThreadPoolExecutor() as pool, pytest.raises(CudaError, match="no current"):
        pool.submit(Buffer, emu, 8).result()


def test_memory_belongs_to_its_context(emu):
    foreign = emu.upload(np.zeros(32, np.int32))
    context = emu.result("cuCtxCreate", None, 0, 0, 0)
    try:
        emu.launch(ptx.kernel(emu, INCREMENT), 1, 32, foreign)
        with pytest.raises(CudaError, match="another context"):
            emu.cuCtxSynchronize()
    finally:
        emu.cuCtxDestroy(context)


@pytest.mark.parametrize("ordered", [False, True])
def test_streams_are_ordered_only_by_events(emu, ordered):
    array, seen = emu.upload(np.zeros(32, np.int32)), np.empty(32, np.int32)
    producer, consumer = emu.stream(), emu.stream()
    emu.launch(ptx.kernel(emu, INCREMENT), 1, 32, array, stream=producer)
    if ordered:
        event = emu.result("cuEventCreate", 0)
        emu.cuEventRecord(event, producer)
        emu.cuStreamWaitEvent(consumer, event, 0)
    emu.cuMemcpyDtoHAsync(seen.ctypes.data, array.address, seen.nbytes, consumer)
    assert seen.tolist() == [int(ordered)] * 32


def test_the_default_stream_waits_for_blocking_ones(emu):
    array, seen = emu.upload(np.zeros(32, np.int32)), np.empty(32, np.int32)
    blocking = emu.result("cuStreamCreate", 0)
    emu.launch(ptx.kernel(emu, INCREMENT), 1, 32, array, stream=blocking)
    emu.cuMemcpyDtoH(seen.ctypes.data, array.address, seen.nbytes)
    assert seen.tolist() == [1] * 32


def end_capture(emu, stream):
    graph = ctypes.c_uint64()
    emu.cuStreamEndCapture(stream, ctypes.byref(graph))
    return graph.value


def test_captured_work_runs_only_when_its_graph_does(emu):
    array, stream = emu.upload(np.zeros(32, np.int32)), emu.stream()
    kernel = ptx.kernel(emu, INCREMENT)
    emu.cuStreamBeginCapture(stream, 0)
    for _ in range(2):
        emu.launch(kernel, 1, 32, array, stream=stream)
    graph = emu.result("cuGraphInstantiateWithFlags", end_capture(emu, stream), 0)
    assert not array.numpy().any()
    for _ in range(3):
        emu.cuGraphLaunch(graph, stream)
    assert array.numpy().tolist() == [6] * 32


@pytest.mark.parametrize(
    "call",
    [
        lambda emu, stream: Buffer(emu, 8),
        lambda emu, stream: emu.cuStreamSynchronize(stream),
        lambda emu, stream: emu.cuCtxSynchronize(),
    ],
)
def test_waiting_or_allocating_spoils_a_capture(emu, call):
    stream = emu.stream()
    emu.cuStreamBeginCapture(stream, 0)
    with pytest.raises(CudaError, match="gave 900"):
        call(emu, stream)
    with pytest.raises(CudaError, match="gave 901"):
        end_capture(emu, stream)


def test_a_failure_is_injected_once(emu):
    emu.inject_failure("cuMemAlloc", 2, skip=1)
    Buffer(emu, 8)
    with pytest.raises(CudaError, match="gave 2"):
        Buffer(emu, 8)
    assert emu.last_failure() == "cuMemAlloc: an injected failure"
    assert Buffer(emu, 8).address


def test_counters(emu):
    body = """
        ld.global.b32 %r0, [%own];
        setp.lt.u32 %p0, %thread, 3;
        @!%p0 bra done;
        mad.wide.u32 %d0, %thread, 32, %data;
        st.global.b32 [%d0+128], %r0;
        done:"""
    with emu.counting() as counts:
        ptx.run(emu, body, np.zeros(64, np.int32))
    assert (counts.launches, counts.threads) == (1, 32)
    assert (counts.load_sectors, counts.store_sectors) == (4, 3)
    assert counts.instructions("ld.global") == 32
    assert counts.instructions("st.global") == 3
    assert counts.instructions() == 8 * 32 + 2 * 3
    assert counts.calls("cuMemAlloc") == 1


def test_the_baseline_fill(emu):
    data = np.load(baselines.reference_path("reference/periodic_fill.npz"))
    with emu.counting() as counts:
        after = baselines.periodic_fill(emu, data["before"])
    np.testing.assert_array_equal(after, data["after"])
    assert counts.sectors == 28 * 134


def test_the_baseline_wave(emu):
    data = np.load(baselines.reference_path("reference/wave.npz"))
    new = baselines.wave(emu, *(data[name] for name in ("coef", "vsq", "now", "old")))
    np.testing.assert_array_equal(new, data["new"])


def test_the_baseline_waves_cost(emu):
    field = np.ones((70, 70, 70))
    with emu.counting() as counts:
        baselines.wave(emu, np.ones(4), field, field, field)
    assert counts.instructions("ld.b64") == 21 * 64**3
    # By the text: 131 in the inner loop, and 21 a row of which a thread has 2 points.
    assert counts.instructions() / 64**3 == pytest.approx(131 + 21 / 2, abs=0.5)
