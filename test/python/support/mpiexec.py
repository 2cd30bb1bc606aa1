"""Starts programs on many ranks of this machine, and counts their messages."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np

# Open MPI's settings for one machine, which may be a container with few cores.
SETTINGS = dict(
    OMPI_ALLOW_RUN_AS_ROOT="1",
    OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1",
    OMPI_MCA_rmaps_base_oversubscribe="1",
    OMPI_MCA_hwloc_base_binding_policy="none",
    OMPI_MCA_pml="ob1",
    OMPI_MCA_btl="self,vader",
    OMPI_MCA_btl_vader_single_copy_mechanism="none",
    # Open MPI 5 leaves the placing of ranks to PRRTE.
    PRTE_MCA_rmaps_default_mapping_policy=":oversubscribe",
    PRTE_MCA_hwloc_default_binding_policy="none",
    HALOCLINE_NUM_THREADS="1",
)


def mpiexec(ranks, *command, **environment):
    """What the ranks print. They must all succeed, and none may hang."""
    crowded = ranks > len(os.sched_getaffinity(0))
    settings = SETTINGS | dict(OMPI_MCA_mpi_yield_when_idle=str(int(crowded)))
    done = subprocess.run(
        ["mpiexec", "--timeout", "1200", "-n", str(ranks), *map(str, command)],
        env=os.environ | settings | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, (done.stdout + done.stderr)[-20000:]
    return done.stdout


def counting(folder):
    """The words to put before a command so that it can call `counted`."""
    library = Path(folder, "libcount_messages.so")
    source = Path(__file__).with_name("count_messages.c")
    subprocess.run(["mpicc", "-shared", "-fPIC", source, "-o", library], check=True)
    return "env", f"LD_PRELOAD={library}"


def counted(name, length=1):
    """A copy of one of the counters in count_messages.c."""
    return np.array((ctypes.c_long * length).in_dll(ctypes.CDLL(None), name))


def at_first_wait(cells, call):
    """What the first of some float64 `cells` holds when `call` first waits for MPI."""
    library = ctypes.CDLL(None)
    ctypes.c_void_p.in_dll(library, "watched").value = cells.ctypes.data
    call()
    assert not ctypes.c_void_p.in_dll(library, "watched")
    return ctypes.c_double.in_dll(library, "seen").value
