"""Runs a file of stencils for halocline_add_stencils, and writes its `library` as text.

usage: write_library.py FILE.py OUTPUT.mlir

OUTPUT.mlir.d lists, in the form of a Makefile, what the run imported or read.
"""

import os
import runpy
import sys
from pathlib import Path
from typing import Any

read: set[str] = set()
written: set[str] = set()


def note_file(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
        path, _, flags = arguments
        is_read = flags & os.O_ACCMODE == os.O_RDONLY
        (read if is_read else written).add(os.path.abspath(os.fsdecode(path)))


def inputs() -> list[str]:
    # A module whose bytecode is cached is imported without its source being opened.
    modules = [m for m in list(sys.modules.values()) if isinstance(m, type(sys))]
    files = {object.__getattribute__(m, "__dict__").get("__file__") for m in modules}
    paths = {os.path.abspath(file) for file in files if isinstance(file, str)}
    return sorted(
        path
        for path in (paths | read) - written
        if os.path.isfile(path)
        and not path.endswith(".pyc")
        and not path.startswith(("/proc/", "/sys/"))
    )


def escape(path: str) -> str:
    return path.replace("$", "$$").replace(" ", "\\ ").replace("#", "\\#")


def main(source: str, output: str) -> None:
    try:
        import halocline
    except ImportError as error:
        sys.exit(
            f"{source}: {sys.executable} cannot import halocline ({error}); install "
            "it there, or give CMake another Python in Python_EXECUTABLE"
        )
    sys.dont_write_bytecode = True
    sys.path[0], sys.argv = os.path.dirname(source), [source]
    sys.addaudithook(note_file)
    # The name keeps out what the file does only as a program.
    library = runpy.run_path(source, run_name="__stencils__").get("library")
    if not isinstance(library, halocline.Library):
        sys.exit(
            f"{source}: the file must set the name `library` to an hc.Library, "
            "outside any `if __name__ == '__main__'`"
        )
    text = library.mlir
    rule = " \\\n  ".join(map(escape, inputs()))
    Path(output + ".d").write_bytes(os.fsencode(f"{escape(output)}: {rule}\n"))
    Path(output).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
