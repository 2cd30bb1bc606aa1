"""Checkpoints: files from which a run continues with the same bits.

A line with the format's name and version comes first, then a line of JSON and a line
with its CRC. The interior of each field follows, little-endian with its first axis
fastest, and after each the sum of its words. In version 2, the sums of unfinished time
means come after the fields, in the same form.
"""

import functools
import json
import math
import os
import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .. import _units
from .._memory import Array
from .._mpi import together
from . import _files, _geometry
from ._ranks import check_alike, from_each
from ._spread import Block, FieldSpread, part, word_sum
from ._state import comm_of_state, named_fields
from ._writer import Job, complete, on_first

# Readers pass over members of the JSON that they do not know, so one more needs no
# new version. A file without sums keeps the version that every release reads.
_PLAIN_VERSION, _VERSION = 1, 2
_LONGEST_HEADER = 1 << 30
_CHECKSUM_BYTES = 8

# What `run` keeps in a checkpoint for itself.
Notes = dict[str, Any]
# The sums of time means by name, each with this rank's part of it.
Extras = Mapping[str, tuple[FieldSpread, Array]]


class Clock(NamedTuple):
    """The number of steps taken, and the model's time in seconds."""

    step: int
    time: float


class CheckpointError(hc.Error):
    """A checkpoint is damaged or belongs to another model. No field has changed."""

    __module__ = "halocline.ocean"


def _layout(field: hc.Field) -> dict[str, Any]:
    shape, dtype = list(field.shape), field.dtype.name
    return {"shape": shape, "dtype": dtype, "axes": field.axes, "at": field.at}


def _header_check(header: bytes) -> bytes:
    return b"%08x\n" % zlib.crc32(header)


def _spread(field: hc.Field) -> FieldSpread:
    return FieldSpread(field, field.axes[::-1])


def _describe(fields: dict[str, hc.Field]) -> dict[str, Any]:
    geometries, numbers = _geometry.describe(fields)
    layouts = {name: _layout(field) for name, field in fields.items()}
    for name, field in fields.items():
        if name in numbers:
            layouts[name]["geometry"] = numbers[name]
        if "units" in field.attrs:
            layouts[name]["units"] = str(field.attrs["units"])
    return {"fields": layouts, "geometries": geometries}


def _head(header: dict[str, Any]) -> bytes:
    version = _VERSION if "sums" in header else _PLAIN_VERSION
    line = json.dumps(header).encode() + b"\n"
    return b"halocline checkpoint %d\n" % version + line + _header_check(line)


def save_checkpoint(
    path: str | os.PathLike[str], state: Any, step: int = 0, time: float = 0.0
) -> None:
    """Saves the fields in `state`. `path` is always a whole checkpoint, old or new."""
    comm = comm_of_state(state)
    with together(comm):
        clock = Clock(int(step), float(time))
    complete(comm, saving(comm, path, state, clock, dict, {}, copies=False))


def saving(
    comm: Any,
    path: str | os.PathLike[str],
    state: Any,
    clock: Clock,
    notes: Callable[[], Notes],
    extras: Extras,
    copies: bool,
) -> Job[None]:
    """Collective. If it `copies` the fields, they may change while the job goes on."""
    # The file's arrays go by their numbers, since a field may have any name.
    blocks: list[Block] = []
    with together(comm):
        fields, target = named_fields(state), Path(path).resolve()
        arrays = [
            *((_spread(f), f.interior) for f in fields.values()),
            *extras.values(),
        ]
        for number, (spread, array) in enumerate(arrays):
            if spread.of_rank(comm):
                if isinstance(array, np.ndarray) and not copies:
                    values = spread.in_file_order(array)
                else:
                    values = spread.fetch(array)
                blocks += spread.blocks(comm, str(number), values)
    check_alike(comm, fields=[(name, _layout(f)) for name, f in fields.items()])
    is_seen = _files.all_see(comm, _files.partial_of(target))
    forms = [(spread.shape, array.dtype.newbyteorder("<")) for spread, array in arrays]

    def body(partial: Path, start: int) -> Job[None]:
        starts = [start]
        for shape, dtype in forms:
            starts.append(
                starts[-1] + math.prod(shape) * dtype.itemsize + _CHECKSUM_BYTES
            )

        def place(file: BinaryIO, block: Block) -> int:
            number = int(block.name)
            return _files.write_block(file, starts[number], *forms[number], block)

        def write_checksums() -> None:
            with _files.naming(target), open(partial, "r+b") as file:
                for number, end in enumerate(starts[1:]):
                    file.seek(end - _CHECKSUM_BYTES)
                    file.write(
                        sums.get(str(number), 0).to_bytes(_CHECKSUM_BYTES, "little")
                    )

        sums = yield from _files.write_blocks(
            comm,
            is_seen,
            partial,
            blocks,
            lambda file: functools.partial(place, file),
            syncs=True,
        )
        blocks.clear()
        yield from on_first(comm, write_checksums)

    def head() -> bytes:
        header = clock._asdict() | _describe(fields) | {"run": notes()}
        if extras:
            header["sums"] = {
                n: spread.shape[::-1] for n, (spread, _) in extras.items()
            }
        return _head(header)

    return _files.replacing(comm, target, head, body)


def _read_header(file: BinaryIO) -> dict[str, Any]:
    version = re.fullmatch(rb"halocline checkpoint (\d+)\n", file.readline(64))
    if not version:
        raise CheckpointError(f"{file.name} is not a Halocline checkpoint")
    if not _PLAIN_VERSION <= int(version[1]) <= _VERSION:
        raise CheckpointError(
            f"{file.name} has format version {int(version[1])}, but this Halocline "
            f"reads versions up to {_VERSION}"
        )
    header = file.readline(_LONGEST_HEADER)
    if file.readline(64) != _header_check(header):
        raise CheckpointError(f"{file.name} is damaged: its header fails its checksum")
    return dict(json.loads(header))


def _check_layouts(path: str, saved: Any, fields: dict[str, hc.Field]) -> None:
    if set(saved) != set(fields):
        only = {
            "the file": [name for name in saved if name not in fields],
            "the state": [name for name in fields if name not in saved],
        }
        facts = [f"only {one} has {names}" for one, names in only.items() if names]
        raise CheckpointError(
            f"{path} holds other fields than the state: {', and '.join(facts)}"
        )
    for name, field in fields.items():
        for what, actual in _layout(field).items():
            if saved[name][what] != actual:
                raise CheckpointError(
                    f"{name!r} has {what} {saved[name][what]!r} in {path}, but "
                    f"{actual!r} in the state"
                )


def _check_meanings(path: str, header: Any, fields: dict[str, hc.Field]) -> None:
    """Compares units and geometries, where both the file and the state have them."""
    geometries, numbers = _geometry.describe(fields)
    for name, field in fields.items():
        saved = header["fields"][name]
        before, now = saved.get("units"), field.attrs.get("units")
        if _units.compare(before, now) is _units.Match.OTHER:
            raise CheckpointError(
                f"{name!r} is in {before} in {path}, but in {now} in the state"
            )
        if "geometry" in saved and name in numbers:
            old, new = (
                header["geometries"][saved["geometry"]],
                geometries[numbers[name]],
            )
            if found := _geometry.difference(old, new, field):
                raise CheckpointError(
                    f"{path} holds {name!r} on another grid or domain: {found}"
                )


def _map_values(
    file: BinaryIO, name: str, shape: Sequence[int], dtype: np.dtype[Any]
) -> tuple[NDArray[Any], int]:
    """The array at the file's position, not held in memory, and its checksum."""
    start, size = file.tell(), math.prod(shape) * dtype.itemsize
    if os.fstat(file.fileno()).st_size < start + size + _CHECKSUM_BYTES:
        raise CheckpointError(f"{file.name} is cut short, in the field {name!r}")
    block = np.memmap(file, np.uint8, "r", start, size + _CHECKSUM_BYTES)
    values = block[:size].view(dtype.newbyteorder("<")).reshape(shape, order="F")
    file.seek(start + size + _CHECKSUM_BYTES)
    return values, int.from_bytes(block[size:].tobytes(), "little")


def _verify(
    comm: Any, path: object, name: str, spread: FieldSpread, saved: tuple[Any, int]
) -> None:
    """Each rank reads its own share, or the whole of an array that is not split."""
    values, checksum = np.asarray(saved[0]).T, saved[1]
    with together(comm):
        if not spread.is_split:
            total = word_sum(values)
        else:
            own = sum(word_sum(part(values, s.box)) for s in spread.of_rank(comm))
            total = sum(from_each(comm, own)) % 2**64
        if total != checksum:
            raise CheckpointError(f"{path} is damaged: {name!r} fails its checksum")


def _check_aliases(path: str, saved: Any, fields: dict[str, hc.Field]) -> None:
    first: dict[hc.Field, str] = {}
    for name, field in fields.items():
        other = first.setdefault(field, name)
        if saved[other][1] != saved[name][1]:
            raise CheckpointError(
                f"{other!r} and {name!r} differ in {path}, but are one field in the "
                "state; give each a field of its own"
            )


def load_checkpoint(path: str | os.PathLike[str], state: Any) -> Clock:
    """Restores the fields in `state`, and fills their halos by their rules."""
    return load(comm_of_state(state), path, state, {})[0]


def load(
    comm: Any, path: str | os.PathLike[str], state: Any, wanted: Extras
) -> tuple[Clock, Notes, dict[str, NDArray[Any]]]:
    """Also gives those of the `wanted` sums that the file has, in its own order."""
    with together(comm), open(path, "rb") as file:
        fields, header = named_fields(state), _read_header(file)
        _check_layouts(file.name, header["fields"], fields)
        _check_meanings(file.name, header, fields)
        saved = {
            name: _map_values(file, name, fields[name].shape, fields[name].dtype)
            for name in header["fields"]
        }
        sums = {
            name: _map_values(file, name, shape, np.dtype(np.float64))
            for name, shape in header.get("sums", {}).items()
        }
        _check_aliases(file.name, saved, fields)
        for name, field in fields.items():
            if (
                isinstance(field.interior, np.ndarray)
                and not field.interior.flags.writeable
            ):
                raise hc.ArgumentError(f"cannot set {name!r}, whose array is read-only")
    clock = Clock(header["step"], header["time"])
    contents = repr(clock), [(name, total) for name, (_, total) in saved.items()]
    if any(other != contents for other in from_each(comm, contents)):
        raise CheckpointError(
            f"the ranks see different files at {path}; keep the checkpoint in a "
            "folder that all of them share"
        )
    sums = {name: array for name, array in sums.items() if name in wanted}
    for name, array in saved.items():
        _verify(comm, path, name, _spread(fields[name]), array)
    for name, array in sums.items():
        _verify(comm, path, name, wanted[name][0], array)

    def restore() -> None:
        with together(comm):
            for name, (values, _) in saved.items():
                _spread(fields[name]).put(fields[name].interior, values.T)

    restore()
    for device in sorted({field.device for field in fields.values()}):
        hc.fill_halo(*(field for field in fields.values() if field.device == device))
    # Walls on faces and folds write interior points, which must stay as they were.
    restore()
    return clock, header.get("run", {}), {n: a.T for n, (a, _) in sums.items()}
