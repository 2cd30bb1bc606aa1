"""The exceptions that Halocline raises."""

import re

_NOT_FINITE = re.compile(
    r"(?:(.*?):(\d+):\d+: )?an? [\w ]+ is stored in '(.*)'(?: at \(.*?\) = \((.*?)\))?",
    re.DOTALL,
)


class Error(Exception):
    """The base of every error that Halocline raises."""

    __module__ = "halocline"


class CompileError(Error):
    """A program is refused, whatever the values of its arguments."""

    __module__ = "halocline"


class ArgumentError(Error):
    """An argument is refused. Nothing has been written."""

    __module__ = "halocline"


class StaleHaloError(ArgumentError, CompileError):
    """A call would read a stale halo. The arguments decide, but a fill is the cure."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed, on the host or on a device."""


# The errors of the package's own breaks that fail, by the start of their text.
FAILURES: dict[str, type[Error]] = {}


def no_derivative(message: str) -> Error:
    """What a derivative raises when it meets a break that fails."""
    kinds = (kind for text, kind in FAILURES.items() if text in message)
    return next(kinds, Error)(message)


class NotFiniteError(Error, FloatingPointError):
    """A stencil that is being debugged has stored a NaN or an infinity.

    That store is complete, and no later statement has run.

    Attributes:
        filename: The file of the statement.
        line: Its line.
        field: The name of the field that it stores to.
        indices: The first such point, in the order x, y, z, n of the field's axes.
    """

    __module__ = "halocline"

    def __init__(self, message: str = "") -> None:
        super().__init__(message)
        found = _NOT_FINITE.match(message)
        file, line, field, indices = found.groups("") if found else ("",) * 4
        self.filename: str = file
        self.line = int(line or 0)
        self.field: str = field
        self.indices = tuple(map(int, re.findall(r"-?\d+", indices)))
