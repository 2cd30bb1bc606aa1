"""Tells whose a module is, which decides how much of it a trace's watch covers."""

import enum
import functools
import sys


class Owner(enum.Enum):
    # Python's library and NumPy, whose globals are no settings.
    PYTHON = enum.auto()
    # This package, without the ocean library.
    TRACER = enum.auto()
    # The ocean library, which reads the user's objects but has no settings.
    OCEAN = enum.auto()
    # Another installed package: its data may change, but its functions do not.
    PACKAGE = enum.auto()
    USER = enum.auto()


def package_of(module: object) -> str:
    return str(module).partition(".")[0]


@functools.lru_cache(maxsize=4096)
def _owner(module: str, file: str) -> Owner:
    package = package_of(module)
    if package == "halocline":
        return Owner.OCEAN if module.startswith("halocline.ocean") else Owner.TRACER
    if package == "numpy":
        return Owner.PYTHON
    if "site-packages" in file or "dist-packages" in file:
        return Owner.PACKAGE
    # A user's file may hide a standard module of its name.
    is_standard = not file or file.startswith(sys.base_prefix)
    if is_standard and package in sys.stdlib_module_names:
        return Owner.PYTHON
    return Owner.USER


def owner_of(module: object) -> Owner:
    """`module` is a name, such as a class's `__module__`."""
    members = getattr(sys.modules.get(str(module)), "__dict__", {})
    return _owner(str(module), str(members.get("__file__") or ""))
