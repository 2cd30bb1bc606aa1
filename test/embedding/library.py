"""The stencils that library.f90 and library.c call."""

import numpy as np

import halocline as hc


@hc.stencil
def smooth(out, c, k):
    out[...] = k * (c[-1, 0] + c[0, 1])


@hc.stencil
def twice(c):
    c[...] *= 2


@hc.stencil
def keep(c, wet):
    c[...] = hc.where(wet, c, 0)


@hc.stencil
def mark(high, c, enabled):
    high[...] = (c > 2) & enabled
    return hc.max(high)


@hc.stencil
def faces(u, table):
    u[...] = hc.lookup(table, x=hc.index("x"))
    return hc.sum(u)


library = hc.Library("sample")
for real in (np.float32, np.float64):
    plane = hc.FieldType(real, halo=1, axes="xy")
    library.add(smooth, plane, plane, real)
library.add(twice, hc.FieldType(axes="xy"))
row, flags = hc.FieldType(axes="x"), hc.FieldType(bool, axes="x")
library.add(keep, plane, hc.FieldType(bool, halo=1, axes="xy"))
library.add(keep, row, hc.FieldType(bool, axes="x", order="A"))
library.add(mark, flags, row, hc.FieldType(bool, axes=""))
on_faces = hc.FieldType(axes="x", at="f")
library.add(faces, on_faces, np.zeros(2))
library.add(faces, on_faces, np.zeros(2), name="shared_faces", split="x")
