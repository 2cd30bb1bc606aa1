"""Calls each of the named workloads once on the GPU, for a profiler to watch."""

import sys

import peers
from cases import Case
from report import OURS
from worker import prepare

if __name__ == "__main__":
    for name in sys.argv[1:]:
        prepare(*peers.GPU[OURS], Case(name, "usual", "float64"))
