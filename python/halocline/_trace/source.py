"""Finds the place in the user's source that a traced operation comes from."""

import os
import re
import sys
from types import CodeType, FrameType, TracebackType
from typing import Any, NamedTuple, TypeVar

from .._native import find_caller

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PRIVATE = _PACKAGE + "_"
_Error = TypeVar("_Error", bound=Exception)


def _is_private(file: str) -> bool:
    return file.startswith(_PRIVATE)


def without_private_frames(error: _Error) -> _Error:
    """Leaves only the user's own calls in the error's traceback."""
    entries = []
    entry = error.__traceback__
    while entry is not None:
        if not _is_private(entry.tb_frame.f_code.co_filename):
            entries.append(entry)
        entry = entry.tb_next
    for kept in reversed(entries):
        entry = TracebackType(entry, kept.tb_frame, kept.tb_lasti, kept.tb_lineno)
    return error.with_traceback(entry)


def users_frame() -> tuple[FrameType, int]:
    """The innermost frame outside the package, and how many lie inside that."""
    frame, depth = sys._getframe(1), 0
    # Methods that `dataclass` writes for the package's classes have no file.
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("halocline."):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def with_callers_line(error: _Error) -> _Error:
    """Names the user's call, where the stencil is one of the package's own."""
    frame, _ = users_frame()
    caller = f"{frame.f_code.co_filename}:{frame.f_lineno}"
    inside = re.escape(_PACKAGE) + r"[\w/]+\.py:\d+:\d+"
    error.args = (re.sub(inside, lambda _: caller, str(error)),)
    return error


class Location(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Locator:
    """Locates operations for one trace, whose own frame is `root`."""

    def __init__(self, root: FrameType, definition: Location) -> None:
        self._root = root
        self._definition = definition
        # Keyed by identity, since code objects of different files may be equal.
        self._columns: dict[int, tuple[CodeType, list[int | None]]] = {}
        self._known: dict[tuple[int, int], Location] = {}

    def here(self) -> Location:
        """The innermost line of the user's, or else of a bundled library's."""
        frame = find_caller(self._root, _PACKAGE, _PRIVATE)
        if frame is None:
            return self._definition
        key = id(frame.f_code), frame.f_lasti
        return self._known.get(key) or self._known.setdefault(key, self._locate(frame))

    def _locate(self, frame: FrameType) -> Location:
        code = frame.f_code
        if id(code) not in self._columns:
            # Python 3.10 knows no columns.
            positions: Any = getattr(code, "co_positions", tuple)()
            self._columns[id(code)] = code, [position[2] for position in positions]
        columns = self._columns[id(code)][1]
        column = columns[frame.f_lasti // 2] if columns else None
        return Location(code.co_filename, frame.f_lineno, (column or 0) + 1)
