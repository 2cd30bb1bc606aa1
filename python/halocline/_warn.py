"""Issues a warning at the line of the user's that led to it."""

import inspect
import warnings


def warn(message: str) -> None:
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("halocline."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
