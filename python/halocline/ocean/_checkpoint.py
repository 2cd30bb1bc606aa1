"""Checkpoints: files from which a run continues with the same bits.

A line with the format's name and version comes first, then a line of JSON and a line
with its CRC. The interior of each field follows, little-endian with its first axis
fastest, and after each the sum of its words.
"""

import itertools
import json
import math
import os
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

import halocline as hc

from .._mpi import together
from ._ranks import Part, comm_of, write_parts
from ._state import named_fields

_VERSION = 1
_LONGEST_HEADER = 1 << 24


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


def _checksum(values: NDArray[Any]) -> int:
    """A sum of words, so that the sums of a field's parts add up to the whole's."""
    return int(values.view(f"<u{values.itemsize}").sum(dtype=np.uint64))


def _header_check(header: bytes) -> bytes:
    return b"%08x\n" % zlib.crc32(header)


def _little_endian(field: hc.Field) -> np.dtype[Any]:
    return field.dtype.newbyteorder("<")


def _write_part(file: BinaryIO, start: int, field: hc.Field, part: Part) -> int:
    """Writes the part in the longest runs that it has, and returns its checksum."""
    values = np.asfortranarray(part.values, _little_endian(field))
    values = values.reshape(part.values.shape, order="F")
    partial = (i for i, size in enumerate(field.shape) if values.shape[i] < size)
    inner = next(partial, values.ndim) + 1
    strides = [math.prod(field.shape[:i]) * values.itemsize for i in range(values.ndim)]
    start += sum(w.start * step for w, step in zip(part.where, strides, strict=True))
    for outer in np.ndindex(values.shape[inner:]):
        file.seek(start + sum(map(int.__mul__, outer, strides[inner:])))
        file.write(values[(..., *outer)].tobytes("F"))
    return _checksum(values)


def _write(
    file: BinaryIO, fields: dict[str, hc.Field], clock: Clock, parts: Iterator[Part]
) -> None:
    layouts = {name: _layout(field) for name, field in fields.items()}
    header = json.dumps(clock._asdict() | {"fields": layouts}).encode() + b"\n"
    file.write(b"halocline checkpoint %d\n" % _VERSION + header + _header_check(header))
    for name, own in itertools.groupby(parts, lambda part: part.name):
        field, start = fields[name], file.tell()
        total = sum(_write_part(file, start, field, part) for part in own)
        file.seek(start + math.prod(field.shape) * field.dtype.itemsize)
        file.write((total % 2**64).to_bytes(8, "little"))


def save_checkpoint(
    path: str | os.PathLike[str], state: Any, step: int = 0, time: float = 0.0
) -> None:
    """Saves the fields in `state`. `path` is always a whole checkpoint, old or new."""
    fields, clock = named_fields(state), Clock(int(step), float(time))
    write_parts(fields, lambda parts: _save(Path(path).resolve(), fields, clock, parts))


def _save(
    target: Path, fields: dict[str, hc.Field], clock: Clock, parts: Iterator[Part]
) -> None:
    # One name for every attempt, so that killed runs leave no pile of files.
    partial = target.with_name(target.name + ".partial")
    try:
        with open(partial, "wb") as file:
            _write(file, fields, clock, parts)
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _read_header(file: BinaryIO) -> dict[str, Any]:
    version = re.fullmatch(rb"halocline checkpoint (\d+)\n", file.readline(64))
    if not version:
        raise CheckpointError(f"{file.name} is not a Halocline checkpoint")
    if int(version[1]) != _VERSION:
        raise CheckpointError(
            f"{file.name} has format version {int(version[1])}, but this Halocline "
            f"reads version {_VERSION}"
        )
    header = file.readline(_LONGEST_HEADER)
    if file.readline(64) != _header_check(header):
        raise CheckpointError(f"{file.name} is damaged: its header fails its checksum")
    return dict(json.loads(header))


def _check_layouts(path: str, saved: Any, fields: dict[str, hc.Field]) -> None:
    if set(saved) != set(fields):
        raise CheckpointError(
            f"{path} holds the fields {list(saved)}, but the state has {list(fields)}"
        )
    for name, field in fields.items():
        for what, actual in _layout(field).items():
            if saved[name][what] != actual:
                raise CheckpointError(
                    f"{name!r} has {what} {saved[name][what]!r} in {path}, but "
                    f"{actual!r} in the state"
                )


def _map_values(file: BinaryIO, name: str, field: hc.Field) -> tuple[NDArray[Any], int]:
    """The field at the file's position, not held in memory, and its checksum."""
    start, size = file.tell(), math.prod(field.shape) * field.dtype.itemsize
    if os.fstat(file.fileno()).st_size < start + size + 8:
        raise CheckpointError(f"{file.name} is cut short, in the field {name!r}")
    block = np.memmap(file, np.uint8, "r", start, size + 8)
    values = block[:size].view(_little_endian(field)).reshape(field.shape, order="F")
    file.seek(start + size + 8)
    return values, int.from_bytes(block[size:].tobytes(), "little")


def _sum_of_shares(field: hc.Field, values: NDArray[Any]) -> int:
    """The checksum of `values`, of which each rank reads only its own share."""
    own, partition = _checksum(np.asarray(values[field.share])), field._partition
    if partition is None:
        return own
    sums: list[int] = partition.comm.allgather(own)
    return sum(sums[rank] for rank in partition.holders(field.axes)) % 2**64


def load_checkpoint(path: str | os.PathLike[str], state: Any) -> Clock:
    """Restores the fields in `state`, and fills their halos by their rules."""
    fields = named_fields(state)
    with together(comm_of(fields.values())), open(path, "rb") as file:
        header = _read_header(file)
        _check_layouts(file.name, header["fields"], fields)
        saved = {
            name: _map_values(file, name, fields[name]) for name in header["fields"]
        }
    for name, (values, checksum) in saved.items():
        if _sum_of_shares(fields[name], values) != checksum:
            raise CheckpointError(f"{path} is damaged: {name!r} fails its checksum")
    for name, (values, _) in saved.items():
        fields[name].set(values)
    hc.fill_halo(*fields.values())
    # Walls on faces and folds write interior points, which must stay as they were.
    for name, (values, _) in saved.items():
        fields[name].set(values)
    return Clock(header["step"], header["time"])
