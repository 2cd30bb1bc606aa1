"""`python -m halocline.build_mpi` builds the MPI plug-in of an installed package."""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

__all__: list[str] = []


def _main() -> None:
    package = Path(__file__).parent
    source = package / "share" / "halocline" / "mpi" / "Plugin.c"
    parser = argparse.ArgumentParser("python -m halocline.build_mpi")
    parser.description = "Builds Halocline's MPI plug-in with your MPI's compiler."
    parser.add_argument(
        "--mpicc",
        default=os.environ.get("MPICC", "mpicc"),
        help="the C compiler of the MPI that mpi4py uses (default: $MPICC or mpicc)",
    )
    parser.add_argument(
        "--output",
        default=package / "lib" / "libhalocline_mpi.so",
        help="anywhere but the default, name it in HALOCLINE_MPI_PLUGIN",
    )
    options = parser.parse_args()
    if not source.exists():
        sys.exit("This package is not installed; in a checkout, run tools/dev build.")
    command = [*shlex.split(options.mpicc), "-O2", "-shared", "-fPIC", str(source)]
    try:
        subprocess.run([*command, "-o", options.output], check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"The plug-in was not built: {error}")
    print(f"Built {options.output}")


if __name__ == "__main__":
    _main()
