"""Helps tests that run on every rank of mpiexec."""

import contextlib
import os
import time
from pathlib import Path

import numpy as np
from mpi4py import MPI

import halocline as hc
from halocline import _mpi
from support.backends import assert_same_bits

WORLD = MPI.COMM_WORLD


def shared_folder():
    return Path(os.environ["HALOCLINE_TEST_FOLDER"])


def rest(comm):
    """A barrier that leaves the cores to the ranks that still work."""
    request = comm.Ibarrier()
    while not request.Test():
        time.sleep(0.01)


def groups(*sizes):
    """Communicators of the first so many ranks, on the ranks that are in them."""
    for size in sizes:
        comm = WORLD.Split(0 if WORLD.rank < size else MPI.UNDEFINED)
        if comm:
            yield comm
        rest(WORLD)


def once(compute):
    """What `compute` gives on the first rank."""
    result = compute() if WORLD.rank == 0 else None
    rest(WORLD)
    return WORLD.bcast(result)


def compile_once(comm, stencil, *arguments, target="cpu"):
    """Fills the disk cache from one rank, since all share a few cores."""
    if comm.rank == 0:
        # The call itself reports a refusal, on every rank.
        with contextlib.suppress(hc.Error):
            hc._native.Program(stencil.lower(*arguments)._text, target)
    rest(comm)


def partition_of(comm, split, size):
    return _mpi.partition_grid(comm, split, dict(zip("xy", size, strict=True)), {}, {})


def uneven_partition(comm, parts, size, rng):
    """`parts` shares along x and y, of random widths from one cell up."""
    split = [
        np.diff([0, *np.sort(rng.permutation(cells - 1)[: count - 1]) + 1, cells])
        for count, cells in zip(parts, size, strict=True)
    ]
    split = [widths.tolist() if len(widths) > 1 else 1 for widths in split]
    return partition_of(comm, split, size)


class Share:
    """This rank's part of a whole padded array, with any halos and memory order.

    Its copies of other ranks' cells start out wrong.
    """

    def __init__(self, partition, whole, halo, axes):
        self.halo, self.axes = halo, axes
        self.partition = partition if set(axes) & set(partition.split) else None
        self.shape, stored, owned = (), [], []
        for axis, (low, high), size in zip(axes, halo, whole.shape, strict=True):
            self.shape += (points := size - low - high,)
            part = partition.share(axis, points)
            stored.append(slice(part.start, part.stop + low + high))
            end = None if part.stop == points else part.stop - part.start + low
            owned.append(slice(low if part.start else 0, end))
        self.stored, self.owned = (*stored, ...), (*owned, ...)
        self.cells = np.full_like(whole[self.stored], 77)
        self.cells[self.owned] = whole[self.stored][self.owned]

    def field(self, array, at=None, boundary=None):
        field = hc.Field(array, self.halo or 0, axes=self.axes, at=at)
        if self.partition:
            field._partition, field._global_shape = self.partition, self.shape
        field.boundary = boundary
        return field

    def assert_owns(self, cells, whole):
        assert_same_bits(cells[self.owned], whole[self.stored][self.owned])


def assert_shares(partition, found, expected, to_host=lambda field: field.array):
    """Compares fields and numbers with whole arrays of the same names."""
    for name, own in found.items():
        if isinstance(own, hc.Field):
            share = Share(partition, expected[name], own.halo, own.axes)
            share.assert_owns(to_host(own), expected[name])
        else:
            assert_same_bits(own, expected[name])


def assert_same_gradients(derive, sizes):
    """`derive(comm)` gives a value and its gradients, on one process for None."""

    def gathered(comm):
        value, gradients = derive(comm)
        return {"the value": value} | {
            name: (each if isinstance(each, hc.Field) else hc.Field(each)).numpy()
            if hasattr(each, "shape")
            else each
            for name, each in gradients.items()
        }

    expected = once(lambda: gathered(None))
    for name, whole in expected.items():
        assert np.isfinite(whole).all() and np.any(whole), name
    for comm in groups(*sizes):
        for name, whole in gathered(comm).items():
            assert_same_bits(whole, expected[name])
