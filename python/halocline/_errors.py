"""The exceptions that Halocline raises."""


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
