"""The plug-in refuses a program of another MPI, which would end the process."""

import os
import subprocess
import sys

import pytest

# Stands in for the program's MPI. A plug-in that calls it has passed the check.
HOST = """
#include <string.h>
int MPI_Get_library_version(char *text, int *length) {
  *length = (int)strlen(strcpy(text, VERSION));
  return 0;
}
int MPI_Initialized(int *started) { return *started = 0; }
int MPI_Finalized(int *ended) { return *ended = 0; }
"""
PROGRAM = """
import ctypes, sys
import halocline as hc

ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
try:
    hc._native.Decomposition(0x44000000, (0, 0), (1, 1))
except hc.ArgumentError as error:
    print(error)
"""


@pytest.mark.parametrize(
    "version, message",
    [
        (r"MPICH Version:\t4.3.0\nMore", "this program uses 'MPICH Version: 4.3.0';"),
        ("Open MPI v3.1.0, package: other", "MPI is not running"),
    ],
)
def test_the_plug_in_compares_the_two_libraries(tmp_path, version, message):
    (source := tmp_path / "host.c").write_text(HOST)
    library = tmp_path / "libhost.so"
    options = "-shared", "-fPIC", f'-DVERSION="{version}"', "-Wl,--as-needed"
    subprocess.run(["mpicc", *options, source, "-o", library], check=True)
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, library])
    assert message in os.fsdecode(printed)
    assert (b"was built for 'Open MPI v" in printed) == ("MPICH" in version)
