"""Puts the wheel's stencil-opt on the PATH."""

import os
import sys
from pathlib import Path


def main() -> None:
    """Replace this process by the program."""
    program = Path(__file__).parent / "bin" / "stencil-opt"
    os.execv(program, [str(program), *sys.argv[1:]])
