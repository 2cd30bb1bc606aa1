"""`Library`: many stencils in one module, for C, Fortran and Julia."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from . import _native
from ._derive.modes import ValueAndGrad
from ._errors import ArgumentError
from ._stencil import Stencil, _Method
from ._trace.printer import Entry, print_entries


def _check_name(what: str, name: object) -> str:
    if not isinstance(name, str) or not name or "\0" in name:
        raise ArgumentError(f"{what} is a string, such as 'ocean', not {name!r}")
    return name


def _suffixes(group: Sequence[Entry]) -> list[str]:
    """For entries of one name, the first types and ranks that tell them apart."""
    suffixes = [""] * len(group)
    for column in zip(*(entry.trace.parameters for entry in group), strict=False):
        # Fortran must be able to choose by keyword too.
        if len({parameter.name for parameter in column}) > 1:
            continue
        types = [f"_{parameter.dtype.name}" for parameter in column]
        ranks = [f"_{len(p.form.axes) if p.form else 0}d" for p in column]
        for words in (types, ranks):
            longer = [old + word for old, word in zip(suffixes, words, strict=True)]
            if len(set(longer)) > len(set(suffixes)):
                suffixes = longer
    return suffixes


def _named(entries: Sequence[Entry]) -> list[Entry]:
    """The entries in order, each with a name of its own."""
    groups: dict[str, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(entry.name, []).append(entry)
    suffixes = {name: iter(_suffixes(group)) for name, group in groups.items()}
    named = [
        replace(each, name=each.name + suffix, generic=each.name)
        if (suffix := next(suffixes[each.name]))
        else each
        for each in entries
    ]
    taken = {entry.generic for entry in named}
    for entry in named:
        if entry.name in taken:
            raise ArgumentError(
                f"the library would have two entries called {entry.name!r}; give this "
                "one another with name=, since entries share a name only if an "
                "argument differs in its type or rank"
            )
        taken.add(entry.name)
    return named


class Library:
    """Many entries in one module.

    Args:
        name: Names the linker's symbol, and the Fortran module NAME_stencils.
    """

    __module__ = "halocline"

    def __init__(self, name: str) -> None:
        self._name = _check_name("a library's name", name)
        self._entries: list[Entry] = []

    def __repr__(self) -> str:
        names = ", ".join(entry.name for entry in _named(self._entries))
        return f"<library {self._name} of {names or 'no entries'}>"

    def add(
        self,
        f: Callable[..., Any],
        *args: Any,
        name: str | None = None,
        split: str | None = None,
        holes: bool = False,
    ) -> None:
        """Traces a stencil, or a `value_and_grad` of one, as `lower` does.

        Args:
            args: Its arguments, with a `FieldType` for each field and a NumPy type
                for each number.
            name: The entry's name, which is by default the stencil's. Entries of one
                name are one generic subroutine in Fortran, and each gets a suffix
                such as "_float32".
            split: "x", "y" or "xy", if ranks share out the fields along these axes.
                Each rank holds all of an argument that is given as a bare array.
            holes: Whether some shares may have no rank. It needs `split="xy"`.
        """
        if not isinstance(f, Stencil | _Method | ValueAndGrad):
            remedy = "; decorate it with @hc.stencil" if callable(f) else ""
            raise ArgumentError(
                f"a library holds stencils, not a {type(f).__name__}{remedy}"
            )
        if not isinstance(split, str | None) or split not in (None, "x", "y", "xy"):
            raise ArgumentError(f"split is 'x', 'y', 'xy' or None, not {split!r}")
        if not isinstance(holes, bool) or (holes and split != "xy"):
            raise ArgumentError(
                f"holes is False, or True with split='xy'; but holes is {holes!r} and "
                f"split is {split!r}"
            )
        entry = f._export(args, {}, split or "", holes).entry
        if split and not any(p.form and p.form.split for p in entry.trace.parameters):
            raise ArgumentError(
                f"split is {split!r}, but {entry.name} has no field for ranks to "
                "share; give an hc.FieldType for each array that they do"
            )
        if name is not None:
            entry = replace(entry, name=_check_name("an entry's name", name))
        _named([*self._entries, entry])
        self._entries.append(entry)

    @property
    def mlir(self) -> str:
        """The program in the stencil dialect, as `stencil-opt` reads it."""
        if not self._entries:
            raise ArgumentError(
                f"the library {self._name!r} is empty; give it a stencil with add"
            )
        return print_entries(_named(self._entries), self._name)

    def save(self, path: str | os.PathLike[str], target: str = "cpu") -> None:
        """Writes the compiled module, which C, Fortran and Julia can load."""
        _native.Program(self.mlir, str(target)).save(os.fsencode(path))
