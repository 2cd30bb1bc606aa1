"""Saves a gradient, and runs the command in the arguments with the file's path."""

import subprocess
import sys
import tempfile

import numpy as np

import halocline as hc
from halocline._trace.loops import fail_if


@hc.stencil
def squares(a, steps):
    for _ in hc.loop(steps):
        a[...] = a * a
        fail_if(hc.max(a) > 1e3, hc.Error, "it has grown to {}", hc.max(a))
    return hc.sum(a)


with tempfile.NamedTemporaryFile() as file:
    hc.value_and_grad(squares, ("a",)).lower(np.zeros(9), 1).save(file.name)
    sys.exit(subprocess.call([*sys.argv[1:], file.name]))
