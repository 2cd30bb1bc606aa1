"""`hc.FieldType` and `hc.Library`, and what a sample array lends to an export."""

import pickle
import re
import runpy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import halocline as hc
from support.backends import assert_same_bits

ROOT = Path(__file__).parents[2]


@hc.stencil
def scale(out, a, k):
    out[...] = k * a


@hc.stencil
def energy(a, k):
    return hc.sum(k * a * a)


def types_in(text):
    return re.findall(r"!stencil.field<(.*)>", text)


def entries_in(library):
    return re.findall(r'func.func @"(\w+)"', library.mlir)


def padded(backend, rng, shape, gap, order):
    """An array in `order` whose rows are `gap` elements longer than it needs."""
    whole = backend.array(rng.random([n + gap for n in shape]).copy(order))
    return whole[tuple(slice(n) for n in shape)]


@pytest.mark.parametrize(
    ("sample", "order"),
    [
        (hc.FieldType(), "F"),
        (hc.FieldType(order="C"), "C"),
        (np.zeros((4, 5, 6)), "C"),
        (np.zeros((1, 5, 6), order="F"), "F"),
        (hc.Grid((4, 5, 6)).field(), "F"),
    ],
)
def test_each_exported_array_has_strides_of_its_own(backend, rng, sample, order):
    other = sample if isinstance(sample, hc.FieldType) else hc.zeros_like(sample)
    text = scale.lower(sample, other, np.float64).mlir
    out, a = (padded(backend, rng, (7, 3, 2), gap, order) for gap in (1, 2))
    backend.run(text, out, a, 3.0)
    assert_same_bits(backend.numpy(out), 3 * backend.numpy(a))


def test_samples_alone_promise_no_equal_strides():
    lowered = scale.lower(np.zeros((4, 5)), np.zeros((4, 5)), 1.0)
    assert "layout" not in lowered.mlir
    assert pickle.loads(pickle.dumps(lowered)).mlir == lowered.mlir


@pytest.mark.parametrize(
    "shape", [(1, 5, 6), (4, 1, 6), (4, 5, 1), (1, 1, 6), (4, 1, 1), (1, 80, 80)]
)
@pytest.mark.parametrize("order", "FC")
def test_a_size_of_one_leaves_a_samples_order_as_it_is(shape, order):
    exported = energy.lower(np.zeros(shape, order=order), 1.0).mlir
    wanted = energy.lower(hc.FieldType(order=order), float).mlir
    assert types_in(exported) == types_in(wanted)


@pytest.mark.parametrize(
    "sample", [hc.FieldType(axes="xy", order="A"), np.zeros((1, 1)), np.zeros((0, 3))]
)
def test_what_shows_no_order_takes_any(backend, sample):
    text = energy.lower(sample, 1.0).mlir
    for order in "FC":
        a = backend.array(np.ones((6, 3), order=order))
        assert backend.run(text, a, 2.0) == (36,)
        assert backend.run(text, a[::2], 2.0) == (18,)


def test_a_refusal_about_strides_says_what_to_change(backend):
    for order, other, strides in ("F", "C", "?, 1"), ("C", "F", "1, ?"):
        text = energy.lower(hc.FieldType(axes="xy", order=order), float).mlir
        a = backend.array(np.ones((4, 4), order=other))
        remedy = f'hc.FieldType(order="{other}") in Python or strides = [{strides}]'
        with pytest.raises(hc.ArgumentError, match=re.escape(remedy)):
            backend.run(text, a, 1.0)


def test_a_type_gives_the_program_that_a_field_does():
    @dataclass
    class Model:
        c: hc.Field
        old: hc.Field
        rate: float

        @hc.stencil(static="kind")
        def step(self, n, kind=np.float32):
            for _ in hc.loop(n):
                hc.fill_halo(self.c)
                self.old[...] = (self.rate * self.c[1, 0]).astype(kind)
                hc.swap(self.c, self.old)

    def options(surface):
        rules = {"x": hc.Periodic(), "z": (hc.Gradient(0), hc.Value(surface))}
        return dict(halo=(1, 1), axes="xz", at="fc", boundary=rules)

    kind = hc.FieldType("float32", **options(hc.FieldType("float32", axes="x")))
    fields = [
        hc.Field(np.zeros((5, 6), "f4", "F"), **options(hc.Field(np.zeros(3, "f4"))))
        for _ in range(2)
    ]
    by_types = Model(kind, kind, np.float32).step.lower(int)
    assert by_types.mlir == Model(*fields, np.float32(2)).step.lower(5).mlir
    assert by_types.mlir == Model(kind, kind, np.dtype("f4")).step.lower(int).mlir


def test_a_gradient_is_lowered_from_types(backend):
    library = hc.Library("fit")
    row = hc.FieldType("float32", axes="x")
    library.add(hc.value_and_grad(energy, ("a", "k")), row, np.float32)
    a, by_a, by_k = (backend.array(np.full(n, 3, "f4")) for n in (2, 2, ()))
    assert backend.run(library.mlir, a, 0.5, by_a, by_k, 1.0, 0) == (9,)
    assert (backend.numpy(by_a).tolist(), backend.numpy(by_k)) == ([3, 3], 18)


def test_entries_of_one_name_are_told_apart_by_their_types(tmp_path):
    library = hc.Library("sea")
    library.add(energy, hc.FieldType(), float)
    assert entries_in(library) == ["energy"]
    library.add(scale, hc.FieldType(), hc.FieldType(), float, name="grow")
    library.add(energy, hc.FieldType("float32"), float)
    assert entries_in(library) == ["energy_float64", "grow", "energy_float32"]
    library.add(energy, hc.FieldType("float32", axes="x"), float)
    names = ["energy_float64_3d", "grow", "energy_float32_3d", "energy_float32_1d"]
    assert entries_in(library) == names
    assert library.mlir.count('stencil.generic = "energy"') == 3

    for name in (None, "grow", "energy_float32_1d"):
        with pytest.raises(hc.ArgumentError, match="two entries .* name="):
            library.add(energy, hc.FieldType(halo=1), float, name=name)
    assert entries_in(library) == names
    library.save(tmp_path / "sea.hcm", "sm_90")
    assert all(name.encode() in (tmp_path / "sea.hcm").read_bytes() for name in names)


def test_split_shares_fields_and_leaves_bare_arrays_whole(tmp_path):
    @hc.stencil
    def profile(mean, c, weights):
        hc.fill_halo(c)
        mean[...] = hc.sum(weights * c[1, 0], "xy")

    library, c = hc.Library("sea"), hc.FieldType(halo=1)
    library.add(profile, hc.FieldType(axes="z"), c, np.zeros(2), split="xy")
    assert 'stencil.split = "xy"' in library.mlir
    assert re.findall(r'"(\w+)", stencil.whole', library.mlir) == ["weights"]
    # A fill without rules still brings the neighbours' cells.
    assert "stencil.fill_halo" in library.mlir
    library.save(tmp_path / "sea.hcm", "sm_90")


def adding(*args, **options):
    return lambda: hc.Library("sea").add(*args, **options)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: hc.FieldType("complex64"), "fields hold float32"),
        (lambda: hc.FieldType(order="K"), "order is 'F', 'C' or 'A'"),
        (lambda: hc.FieldType(halo=(1, 1)), "halo needs one width"),
        (lambda: hc.FieldType(at="cf"), "at needs one of the letters"),
        (lambda: hc.FieldType(boundary={"z": hc.Value(hc.FieldType())}), "needs axes"),
        (lambda: energy(hc.FieldType(), 1.0), "'a': a type stands in .* only in lower"),
        (lambda: energy(np.ones(3), np.float32), "'k': a type stands in"),
        (lambda: energy.lower(hc.FieldType(), np.float16), "not np.float16"),
        (lambda: energy.lower(hc.FieldType, float), "'a': .* call it"),
        (lambda: hc.Library(""), "a library's name is a string"),
        (lambda: hc.Library("sea").mlir, "is empty"),
        (adding(lambda a: a, hc.FieldType()), "decorate it with @hc.stencil"),
        (adding(energy, hc.FieldType()), "missing a required argument: 'k'"),
        (adding(energy, hc.FieldType(), float, name=3), "an entry's name"),
        (adding(energy, hc.FieldType(), float, split="z"), "split is 'x', 'y', 'xy'"),
        (adding(energy, hc.FieldType(), float, holes=True), "True with split='xy'"),
        (adding(energy, np.ones(3), float, split="x"), "no field for ranks to share"),
    ],
)
def test_misuse_is_named(attempt, message):
    with pytest.raises(hc.ArgumentError, match=message):
        attempt()


def test_only_an_entry_that_asks_may_have_holes():
    library = hc.Library("sea")
    library.add(energy, hc.FieldType(), float, name="whole", split="xy")
    assert "stencil.holes" not in library.mlir
    library.add(energy, hc.FieldType(), float, split="xy", holes=True)
    assert library.mlir.count("stencil.holes") == 1


def test_the_manual_quotes_the_fortran_model():
    folder = ROOT / "examples/fortran/model"
    sources = "".join(file.read_text() for file in folder.iterdir() if file.is_file())
    page = (ROOT / "docs/fortran-model.md").read_text()
    excerpts = re.findall(r"```(?:py|fortran|cmake)\n(.*?)```", page, re.DOTALL)
    assert len(excerpts) >= 4
    assert [excerpt for excerpt in excerpts if excerpt not in sources] == []
    assert len(entries_in(runpy.run_path(folder / "stencils.py")["library"])) == 12
