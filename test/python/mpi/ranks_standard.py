"""What the MPI standard demands and allows, on two ranks, through exacting.c."""

import ctypes
import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from mpi4py import MPI

import halocline as hc
from halocline import _mpi, _native
from support.ranks import WORLD

RANK = WORLD.rank


def variable(name):
    return ctypes.c_long.in_dll(ctypes.CDLL(None), name)


def decompose(handle):
    return _native.Decomposition(handle, (RANK, 0), (RANK + 1, 1))


@hc.stencil
def shift(out, a):
    hc.fill_halo(a)
    out[...] = a[1]


def counting_fields(comm, device="cpu"):
    grid = hc.Grid(8, halo=1, comm=comm, device=device)
    out, a = grid.field(), grid.field()
    a.set(np.arange(8))
    return out, a


def assert_shifts(out, a):
    shift(out, a)
    assert out.numpy().tolist() == [1, 2, 3, 4, 5, 6, 7, 0]


def test_communicators_are_freed_together_whenever_each_rank_lets_go():
    counts, kept = [], None
    for turn in range(8):
        comm = WORLD.Dup()
        fields = counting_fields(comm)
        comm.Free()
        assert_shifts(*fields)
        # One rank holds its grid for a turn longer than the other.
        kept = fields if turn % 2 == RANK else None
        del fields
        gc.collect()
        counts.append(variable("communicators").value)
    del kept
    assert counts[3:] == [counts[3]] * 5


def test_a_communicator_of_other_ranks_frees_none_of_ours():
    decompose(WORLD.py2f())
    if RANK == 0:
        _native.Decomposition(MPI.COMM_SELF.py2f(), (0, 0), (1, 1))
    before = variable("communicators").value
    decompose(WORLD.py2f())
    assert variable("communicators").value == before


def test_what_is_no_intracommunicator_is_refused():
    inter = MPI.COMM_SELF.Create_intercomm(0, WORLD, 1 - RANK)
    freed = WORLD.Dup()
    stale = freed.py2f()
    freed.Free()
    for handle, message in [
        (inter.py2f(), "an intercommunicator"),
        (MPI.COMM_NULL.py2f(), "is null"),
        (stale, "has been freed"),
        (2**32 + WORLD.py2f(), "MPI_Comm_c2f"),
    ]:
        with pytest.raises(hc.ArgumentError, match=message):
            decompose(handle)
    for comm in (inter, MPI.COMM_NULL, WORLD.group):
        with pytest.raises(hc.ArgumentError, match="an mpi4py communicator"):
            hc.Grid(8, comm=comm)


def test_the_callers_error_handler_is_neither_called_nor_changed():
    comm = WORLD.Dup()
    comm.Set_errhandler(MPI.ERRORS_ARE_FATAL)
    variable("fail_dup").value = 1
    with pytest.raises(hc.ArgumentError, match="MPI_ERR_INTERN"):
        decompose(comm.py2f())
    assert comm.Get_errhandler() == MPI.ERRORS_ARE_FATAL


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
def test_extremes_keep_their_sign_and_nan(dtype):
    extremes = hc.stencil(lambda c: (hc.min(c), hc.max(c)))
    c = hc.Grid(2, comm=WORLD, dtype=dtype).field()
    c.set(np.array([-3, 2]))
    assert extremes(c) == (-3, 2)
    if c.dtype.kind == "f":
        c.set(np.array([0.0, -0.0]))
        assert np.signbit(extremes(c)).tolist() == [True, False]
        c.set(np.array([np.inf, np.nan]))
        assert np.isnan(extremes(c)).all()


def test_a_share_is_gathered_in_messages_that_a_count_can_hold(monkeypatch):
    c, values = hc.Grid((6, 5), comm=WORLD).field(), np.arange(30.0).reshape(6, 5)
    c.set(values)
    monkeypatch.setattr(_mpi, "_MOST_ELEMENTS", 4)
    variable("longest_broadcast").value = 0
    assert (c.numpy() == values).all()
    assert variable("longest_broadcast").value == 4


def test_only_the_main_thread_may_call_at_this_thread_level():
    assert MPI.Query_thread() == MPI.THREAD_FUNNELED
    out, a = counting_fields(WORLD)
    with ThreadPoolExecutor(1) as pool:
        for work in (
            lambda: shift(out, a),
            lambda: decompose(0),
            lambda: hc.Grid(8, comm=WORLD),
            out.numpy,
        ):
            with pytest.raises(hc.Error, match="only the thread that started MPI"):
                pool.submit(work).result()
    assert_shifts(out, a)


def assert_fails_cleanly(fields, message):
    with pytest.raises(hc.Error, match=message):
        shift(*fields)
    assert variable("requests").value == 0
    with pytest.raises(hc.Error, match="the ranks are out of step"):
        shift(*fields)


@pytest.mark.parametrize(
    ("failure", "message"),
    [("fail_send", "MPI_ERR_BUFFER"), ("fail_wait", "MPI_ERR_TRUNCATE")],
)
def test_a_failed_message_is_named_and_leaves_no_request(failure, message):
    fields = counting_fields(WORLD.Dup())
    variable(failure).value = 1
    assert_fails_cleanly(fields, message)
    assert_shifts(*counting_fields(WORLD.Dup()))


def test_a_device_that_fails_while_messages_travel_leaves_no_request(emulated):
    fields = counting_fields(WORLD.Dup(), "cuda")
    # The first launch packs, and the second computes the interior.
    emulated.driver.inject_failure("cuLaunchKernel", 999, skip=1)
    assert_fails_cleanly(fields, "cuLaunchKernel")


# This comes last, since MPI cannot be started again.
def test_everything_is_refused_after_mpi_has_ended():
    out, a = counting_fields(WORLD)
    MPI.Finalize()
    for work in (
        lambda: shift(out, a),
        lambda: decompose(0),
        lambda: hc.Grid(8, comm=WORLD),
        lambda: a.set(0),
        out.numpy,
    ):
        with pytest.raises(hc.Error, match="MPI is not running"):
            work()
