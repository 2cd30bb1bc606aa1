"""Imports the libraries that come with the extra `halocline[ocean]`."""

import importlib
from typing import Any


def require(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {error.name}; install Halocline with its extra, "
            "halocline[ocean]",
            name=error.name,
        ) from None
