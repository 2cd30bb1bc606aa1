"""Checks a fill on ranks against the fill of the whole array."""

import halocline as hc
from support.backends import assert_same_bits
from support.halo_cases import as_boundary
from support.ranks import Share, compile_once


@hc.stencil
def fill_all(fields):
    hc.fill_halo(*fields)


def check_fill(backend, comm, partition, layouts, size, rng, holes=None):
    """Gives whether random fields were filled, and not refused for a narrow share."""

    def wrap(data):
        share = Share(partition, data.array, data.halo, data.axes)
        return share.field(backend.array(share.cells))

    fields, checks = [], []
    for layout in layouts:
        before, rules, after = layout.draw(rng, dict(zip("xyz", size, strict=True)))
        share = Share(partition, before, layout.halo, layout.axes)
        array = backend.array(share.cells)
        fields.append(share.field(array, layout.at, as_boundary(rules, wrap)))
        if holes:
            holes.fill(after := before, layout.halo, layout.axes, layout.at, rules)
        checks.append(after[share.stored])
    compile_once(comm, fill_all, fields, target=backend.target)
    try:
        fill_all(fields)
    except hc.ArgumentError as error:
        assert "interior points on one rank" in str(error)
        return False
    for field, expected in zip(fields, checks, strict=True):
        assert_same_bits(backend.numpy(field), expected)
    return True
