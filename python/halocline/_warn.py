"""Issues a warning at the line of the user's that led to it."""

import warnings

from ._trace.source import users_frame


def warn(message: str | Warning) -> None:
    warnings.warn(message, stacklevel=users_frame()[1] + 1)
