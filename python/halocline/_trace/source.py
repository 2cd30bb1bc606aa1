"""Finds the place in the user's source that a traced operation comes from."""

import os
import re
import sys
import warnings
from types import CodeType, FrameType, TracebackType
from typing import NamedTuple, TypeVar

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_Error = TypeVar("_Error", bound=Exception)


def _is_private(file: str) -> bool:
    return file.startswith(_PACKAGE + "_")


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


def _users_frame() -> tuple[FrameType, int]:
    """The innermost frame outside the package, and how many lie inside that."""
    frame, depth = sys._getframe(1), 0
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, depth = frame.f_back, depth + 1
    return frame, depth


def warn_caller(message: str) -> None:
    warnings.warn(message, UserWarning, stacklevel=_users_frame()[1] + 1)


def with_callers_line(error: _Error) -> _Error:
    """Names the user's call, where the stencil is one of the package's own."""
    frame, _ = _users_frame()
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

    def here(self) -> Location:
        """The innermost line of the user's, or else of a bundled library's."""
        library = None
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not self._root:
            file = frame.f_code.co_filename
            if not file.startswith(_PACKAGE):
                return self._locate(frame)
            if library is None and not _is_private(file):
                library = frame
            frame = frame.f_back
        return self._locate(library) if library else self._definition

    def _locate(self, frame: FrameType) -> Location:
        code = frame.f_code
        column = None
        if sys.version_info >= (3, 11):
            if id(code) not in self._columns:
                self._columns[id(code)] = code, [p[2] for p in code.co_positions()]
            column = self._columns[id(code)][1][frame.f_lasti // 2]
        return Location(code.co_filename, frame.f_lineno, (column or 0) + 1)
