"""Output as a Zarr store of format 2, in which each rank writes its own chunks.

A record's chunks are written to arrays of one record in a folder beside the store, and
then renamed into it. They count once the store's metadata say so.
"""

import contextlib
import errno
import functools
import json
import math
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

import halocline as hc

from .._mpi import together
from .._optional import require
from .._warn import warn
from . import _chunks, _files
from ._header import Header, Variable
from ._ranks import is_first
from ._spread import Block, Box, Regrouping, box_of, part, within, word_sum
from ._store import Record, Remains, cannot_continue, count_until
from ._writer import Job, complete, on_each, on_first, on_thread

# The JSON of each file of metadata, by its path in the store.
_Metadata = dict[str, Any]
_SUMMARY, _DIMENSIONS = ".zmetadata", "_ARRAY_DIMENSIONS"


def _plain(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"an attribute cannot be {value!r}")
    return value.tolist()


def _text(value: Any) -> bytes:
    return json.dumps(value, indent=1, sort_keys=True, default=_plain).encode()


def _fill(variable: Variable) -> Any:
    if variable.fill is None:
        return None
    number = np.array(variable.fill, variable.dtype).item()
    return number if math.isfinite(number) else json.dumps(number)


def _summary(metadata: _Metadata) -> Any:
    return {"metadata": metadata, "zarr_consolidated_format": 1}


def _write_all(folder: Path, metadata: _Metadata) -> None:
    for key, value in metadata.items():
        (folder / key).parent.mkdir(parents=True, exist_ok=True)
        (folder / key).write_bytes(_text(value))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _sync_tree(folder: Path) -> None:
    for inner, _, names in os.walk(folder):
        for name in names:
            _files.sync(Path(inner, name))
        _files.sync_folder(Path(inner))


class Zarr:
    """A `Store`. Only jobs call `zarr`, whose threads Ctrl-C would leave at work."""

    def __init__(self, path: Path, header: Header) -> None:
        require("zarr")
        self._path, self._header = path, header
        self._staging, self.witness = _files.partial_of(path), path / _SUMMARY
        for name in header.field_spreads:
            if name[:1] in ("", ".") or "\\" in name or name == "zarr.json":
                raise hc.ArgumentError(f"a Zarr array cannot be named {name!r}")
        self._recorded = [n for n, v in header.variables().items() if v.has_records]
        self._metadata: _Metadata = {}
        self._regroupings: dict[str, Regrouping] = {}
        # The arrays of one record, while the folder for them is known to be ready.
        self._staged: dict[str, Any] = {}
        self._count = self._synced = 0

    def _describe(self) -> _Metadata:
        header = self._header
        metadata: _Metadata = {".zgroup": {"zarr_format": 2}}
        metadata[".zattrs"] = header.attributes(header.has_wide_types())
        for name, variable in header.variables().items():
            spread, lead = header.spreads[name], int(variable.has_records)
            chunk = _chunks.choose(
                variable.dimensions[lead:], spread, variable.dtype.itemsize
            )
            metadata[f"{name}/.zarray"] = {
                "zarr_format": 2,
                "shape": [0] * lead + [*spread.shape],
                "chunks": [1] * lead + chunk,
                "dtype": variable.dtype.str,
                "compressor": _chunks.COMPRESSOR,
                "filters": None,
                "fill_value": _fill(variable),
                "order": "C",
                "dimension_separator": "/",
            }
            metadata[f"{name}/.zattrs"] = {
                **variable.attrs,
                _DIMENSIONS: variable.dimensions,
            }
        return dict(json.loads(_text(metadata)))

    def _array(self, name: str) -> dict[str, Any]:
        return dict(self._metadata[f"{name}/.zarray"])

    def _chunk(self, name: str) -> list[int]:
        return list(self._array(name)["chunks"][name in self._recorded :])

    def _adopt(self, comm: Any, metadata: _Metadata) -> None:
        """The chunks are the store's, whatever the shares are now."""
        self._metadata, self._staged, self._count, self._synced = metadata, {}, 0, 0
        self._regroupings = {}
        for name, spread in self._header.spreads.items():
            if f"{name}/.zarray" in metadata:
                snap = functools.partial(
                    _chunks.snap, shape=spread.shape, chunk=self._chunk(name)
                )
                self._regroupings[name] = Regrouping(comm, spread, snap)

    def _regroup(self, blocks: Mapping[str, list[Block]]) -> list[Block]:
        result = []
        for name, own in blocks.items():
            is_masked = name in self._header.field_spreads and self._header.is_masked(
                name
            )
            result += self._regroupings[name].apply(
                name, own, np.nan if is_masked else 0
            )
        return result

    def _own_chunks(self, name: str) -> Iterator[Box]:
        for box in self._regroupings[name].boxes:
            yield from _chunks.chunks_in(box, self._chunk(name))

    def _own_files(self, name: str, folder: Path) -> Iterator[str]:
        for box in self._own_chunks(name):
            yield _chunks.file_of(folder, box, self._chunk(name))

    def _put(self, arrays: Mapping[str, Any], blocks: Iterable[Block]) -> int:
        """Writes one chunk at a time, so that nothing goes on after an error."""
        total = 0
        with _files.naming(self._path):
            for name, whole, values in blocks:
                array, lead = arrays[name], int(name in self._recorded)
                for box in _chunks.chunks_in(whole, self._chunk(name)):
                    piece = np.asarray(
                        part(values, within(box, whole)), array.dtype, "C"
                    )
                    array[box_of([1] * lead) + box] = piece[None] if lead else piece
                    total += word_sum(piece)
        return total

    def _clear_staging(self, comm: Any) -> Job[None]:
        def clear() -> None:
            _remove(self._staging)
            self._staging.mkdir()

        yield from on_first(comm, clear)
        if not (yield lambda: _files.all_see(comm, self._staging / "probe")):
            raise hc.ArgumentError(
                f"all ranks write to {self._path}, but some do not see its folder; "
                "choose one that they share"
            )

    def create(self, comm: Any) -> Job[None]:
        with together(comm):
            try:
                metadata = self._describe()
            except (OverflowError, TypeError, ValueError) as error:
                raise hc.ArgumentError(f"cannot create {self._path}: {error}") from None
            if is_first(comm) and self._path.exists() and not self._is_replaceable():
                reason = "Not a Zarr store, so it is not replaced"
                raise OSError(errno.EEXIST, reason, str(self._path))
        self._adopt(comm, metadata)
        return self._create(comm, self._fixed_blocks(comm))

    def _fixed_blocks(self, comm: Any) -> list[Block]:
        with together(comm):
            known = self._header.known_blocks(lambda n: self._regroupings[n].boxes)
        return known + self._regroup(self._header.measured_blocks(comm))

    def _is_replaceable(self) -> bool:
        if not self._path.is_dir():
            return self._path.is_file()
        names = set(os.listdir(self._path))
        return not names or bool(names & {".zgroup", "zarr.json"})

    def _create(self, comm: Any, blocks: list[Block]) -> Job[None]:
        new = self._staging / "new"

        def begin() -> None:
            with _files.naming(self._path):
                _write_all(new, self._metadata | {_SUMMARY: _summary(self._metadata)})

        def fill() -> None:
            names = {block.name for block in blocks}
            self._put({name: _chunks.open_array(new / name) for name in names}, blocks)
            blocks.clear()
            for name in names:
                for file in self._own_files(name, new / name):
                    _files.sync(Path(file))

        def end() -> None:
            _sync_tree(new)
            with contextlib.suppress(FileNotFoundError):
                os.rename(self._path, self._staging / "old")
            os.rename(new, self._path)
            _files.sync_folder(self._path.parent)
            _remove(self._staging / "old")

        yield from self._clear_staging(comm)
        yield from on_first(comm, begin)
        yield from on_each(comm, fill)
        yield from on_first(comm, end)

    def _with_count(self, count: int) -> _Metadata:
        """The metadata that change with the number of records."""
        arrays = {f"{name}/.zarray": self._array(name) for name in self._recorded}
        return {k: a | {"shape": [count, *a["shape"][1:]]} for k, a in arrays.items()}

    def _stage(self, comm: Any) -> Job[None]:
        def begin() -> None:
            with _files.naming(self._path):
                _write_all(self._staging, self._with_count(1))

        yield from self._clear_staging(comm)
        yield from on_first(comm, begin)

    def append(self, comm: Any, count: int, record: Record) -> Job[int]:
        if comm is None:
            return self._append(comm, count, lambda: self._regroup(record()))
        blocks = self._regroup(record())
        return self._append(comm, count, lambda: blocks)

    def _append(self, comm: Any, count: int, blocks: Any) -> Job[int]:
        def write() -> int:
            self._staged = self._staged or {
                name: _chunks.open_array(self._staging / name)
                for name in self._recorded
            }
            return self._put(self._staged, blocks())

        def commit() -> None:
            for name in self._recorded:
                _remove(target := self._path / name / str(count))
                os.rename(self._staging / name / "0", target)
            self._count_records(count + 1, grows=True)

        if not self._staged:
            yield from self._stage(comm)
        try:
            sums = yield from on_each(comm, write)
            yield from on_first(comm, commit)
        except BaseException:
            self._staged = {}
            raise
        self._count = count + 1
        return sum(sums) % 2**64

    def _count_records(self, count: int, grows: bool) -> None:
        """The summary, which xarray reads, never counts more than an array does."""
        files = self._with_count(count)
        files[_SUMMARY] = _summary(self._metadata | files)
        for key in files if grows else reversed(files):
            target = self._path / key
            with _files.naming(target):
                (partial := self._staging / ".metadata").write_bytes(_text(files[key]))
                _files.sync(partial)
                os.replace(partial, target)

    def _read_metadata(self) -> _Metadata | None:
        if not self._path.exists():
            return None
        if not (self._path / ".zgroup").is_file():
            if self._path.is_dir() and not os.listdir(self._path):
                return None
            raise ValueError("it is not a Zarr store of format 2")
        metadata = {}
        for pattern in (".zgroup", ".zattrs", "*/.zarray", "*/.zattrs"):
            for file in self._path.glob(pattern):
                key = file.relative_to(self._path).as_posix()
                try:
                    metadata[key] = json.loads(file.read_bytes())
                except ValueError:
                    raise ValueError(f"its file {key} is damaged") from None
        found = self._variables(metadata)

        def read(name: str) -> Any:
            array = metadata[f"{name}/.zarray"]
            for box in _chunks.chunks_in(box_of(array["shape"]), array["chunks"]):
                if not _chunks.is_whole(
                    _chunks.file_of(self._path / name, box, array["chunks"])
                ):
                    raise ValueError(f"its coordinate {name} is damaged")
            return _chunks.open_array(self._path / name)[...]

        for name in found.keys() & self._header.spreads.keys():
            array = metadata[f"{name}/.zarray"]
            if (
                array.get("dimension_separator") != "/"
                or (array["compressor"] or {}).get("id") != "blosc"
                or (found[name].has_records and array["chunks"][0] != 1)
            ):
                raise ValueError(f"another program has rewritten its array {name!r}")
        self._header.check(found, read)
        return metadata

    @staticmethod
    def _variables(metadata: _Metadata) -> dict[str, Variable]:
        found = {}
        for key, array in metadata.items():
            name, _, file = key.rpartition("/")
            if file == ".zarray":
                attrs = metadata.get(f"{name}/.zattrs", {})
                dimensions = tuple(attrs.get(_DIMENSIONS, ()))
                found[name] = Variable(dimensions, np.dtype(array["dtype"]), attrs)
        return found

    def _damaged_records(self, count: int) -> set[int]:
        return {
            record
            for name in self._recorded
            for record in range(count)
            if not all(
                map(
                    _chunks.is_whole,
                    self._own_files(name, self._path / name / str(record)),
                )
            )
        }

    def _damaged_arrays(self) -> set[str]:
        return {
            name
            for name in self._regroupings.keys() - set(self._recorded)
            if not all(map(_chunks.is_whole, self._own_files(name, self._path / name)))
        }

    def _cut_after(self, comm: Any, time: float) -> Job[tuple[Remains, list[str]]]:
        """Also gives the parts that are damaged, and stay."""

        def read_metadata() -> _Metadata | None:
            try:
                return self._read_metadata()
            except (KeyError, TypeError, ValueError) as error:
                raise cannot_continue(self._path, error) from None

        def read_times() -> Any:
            times = np.full(count, np.nan)
            if whole := sorted(set(range(count)) - bad):
                times[whole] = _chunks.open_array(self._path / "time").oindex[whole]
            return times

        def drop() -> None:
            self._count_records(kept, grows=False)
            for name in self._recorded:
                for entry in os.listdir(self._path / name):
                    if entry.isdecimal() and int(entry) >= kept:
                        _remove(self._path / name / entry)

        if (metadata := (yield from on_first(comm, read_metadata))) is None:
            return Remains([], "is missing"), []
        self._adopt(comm, metadata)
        yield from self._clear_staging(comm)
        count = min(self._array(name)["shape"][0] for name in self._recorded)
        found = yield from on_each(comm, lambda: self._damaged_records(count))
        bad = set().union(*found)
        arrays = set().union(*(yield from on_each(comm, self._damaged_arrays)))
        times = yield from on_first(comm, read_times)
        self._count = kept = count_until(times, time)
        yield from on_first(comm, drop)
        is_short = kept in bad and time not in times
        damaged = [f"record {record}" for record in sorted(bad) if record < kept]
        remains = Remains(times[:kept].tolist(), "is cut short" * is_short)
        return remains, [*map(repr, sorted(arrays)), *damaged]

    def cut_after(self, comm: Any, time: float, expected: float | None) -> Remains:
        remains, damaged = complete(comm, self._cut_after(comm, time))
        with together(comm):
            if is_first(comm) and remains.times:
                self._header.warn_of_types(self._path, self._variables(self._metadata))
                if damaged:
                    warn(
                        f"{self._path} is damaged: chunks of {damaged[0]}"
                        f"{f' and {len(damaged) - 1} more' * bool(damaged[1:])} are "
                        "missing or cut short; it is continued, but leave those out"
                    )
        return remains

    def sum_of_last(self, comm: Any) -> int | None:
        def read() -> int | None:
            total = 0
            for name in self._recorded:
                array = _chunks.open_array(self._path / name)
                for box in self._own_chunks(name):
                    try:
                        total += word_sum(np.asarray(array[(self._count - 1, *box)]))
                    except (RuntimeError, ValueError):
                        return None
            return total

        sums = complete(comm, on_each(comm, read))
        return None if None in sums else sum(filter(None, sums)) % 2**64

    def sync(self, comm: Any) -> Job[None]:
        def sync() -> None:
            for name in self._recorded:
                folders = {self._path / name}
                for record in range(self._synced, self._count):
                    for file in self._own_files(name, self._path / name / str(record)):
                        # A chunk that is lost has its warning from `cut_after`.
                        with contextlib.suppress(FileNotFoundError):
                            _files.sync(Path(file))
                        folders.update(
                            f
                            for f in Path(file).parents
                            if f.is_relative_to(self._path)
                        )
                for folder in folders:
                    _files.sync_folder(folder)

        yield from on_each(comm, sync)
        self._synced = self._count

    def tidy(self, comm: Any) -> None:
        def tidy() -> None:
            self._staged = {}
            if is_first(comm):
                shutil.rmtree(self._staging, ignore_errors=True)

        on_thread(tidy)
