"""Runs a program on each count of ranks, as in "1,4". It must always print the same."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1] / "python"))
from support.mpiexec import mpiexec

outputs = [mpiexec(int(count), *sys.argv[2:]) for count in sys.argv[1].split(",")]
assert len(set(outputs)) == 1, outputs
print(outputs[0], end="")
