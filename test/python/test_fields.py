"""`Field` and `Grid`: what they hold, and what they refuse when they are made."""

import copy
import pickle

import numpy as np
import pytest

import halocline as hc
from support.backends import assert_same_bits

BOX = dict(topology=("periodic", "bounded", "bounded"))


def test_a_field_wraps_its_array_without_a_copy():
    array = np.zeros((5, 6))
    field = hc.Field(array, ((1, 2), 1), axes="zx", at="fc")
    assert field.array is array
    assert (field.shape, field.halo) == ((2, 4), ((1, 2), (1, 1)))
    field.interior[...] = 1
    assert array.sum() == array[1:3, 1:5].sum() == 8
    assert not np.shares_memory(field.numpy(), array)


def test_a_field_can_wrap_anothers_array_or_interior(backend):
    field = backend.grid((3, 2), halo=1).field()
    hc.Field(field.array).set(1)
    hc.Field(field.interior, halo=(1, 0)).set(2)
    assert field.numpy().tolist() == [[1, 1], [2, 2], [1, 1]]
    assert backend.numpy(field).sum() == 22


def test_faces_have_one_more_point_on_a_bounded_axis_but_not_under_a_u_fold():
    grid = hc.Grid((4, 3, 2), halo=1, **BOX)
    assert grid.field().shape == (4, 3, 2)
    assert grid.field(at="fff").shape == (4, 4, 3)
    assert grid.field(at="fc", axes="zx").shape == (3, 4)
    for pivot, rows in (("U", 3), ("F", 4)):
        rules = {"y": (hc.Value(0), hc.Fold(pivot, -1))}
        assert grid.field(at="cfc", boundary=rules).shape == (4, rows, 2)
    with pytest.raises(hc.ArgumentError, match="3 faces along y.*has 4"):
        grid.field(at="cfc").boundary = {"y": (None, hc.Fold("U", 1))}


@pytest.mark.parametrize("dtype", ["float32", "float64", "bool"])
def test_a_grids_fields_are_zeroed_and_aligned_and_share_strides(dtype):
    grid = hc.Grid((13, 5, 4), halo=3, dtype=dtype, **BOX)
    fields = grid.field(), grid.field(at="fff")
    assert fields[0].array.strides == fields[1].array.strides
    for field in (*fields, grid.field(axes="zyx")):
        assert field.dtype == dtype and not field.array.any()
        assert field.array.strides[field.axes.index("x")] == field.dtype.itemsize
        assert field.interior.ctypes.data % 64 == 0
    assert fields[0].interior[:, 1, 2].ctypes.data % 64 == 0


def test_given_rules_replace_the_defaults_axis_by_axis():
    field = hc.Grid((4, 3, 2), **BOX).field(at="cfc", boundary={"x": None})
    defaults = {"y": (hc.Value(0),) * 2, "z": (hc.Gradient(0),) * 2}
    assert field.boundary == defaults | {"x": (None, None)}
    field.boundary = {"z": (hc.Value(1), None)}
    assert field.boundary["x"] == (hc.Periodic(),) * 2
    assert field.boundary["z"] == (hc.Value(1), None)
    with pytest.raises(TypeError):
        field.boundary["z"] = hc.Value(2)


def test_a_gradient_takes_the_width_of_each_walls_cell(backend):
    grid = backend.grid(2, halo=1, topology="bounded", faces={"x": [0, 1, 5]})
    field = grid.field(boundary={"x": hc.Gradient(2)})
    hc.fill_halo(field)
    assert backend.numpy(field).tolist() == [-2, 0, 0, 8]


def test_a_rule_takes_a_bare_array_along_the_other_axes(backend):
    rules = {"x": (hc.Value(backend.array([1.0, 2.0])), None)}
    field = backend.field(np.zeros((3, 2)), (1, 0), boundary=rules)
    hc.fill_halo(field)
    assert backend.numpy(field)[0].tolist() == [2, 4]


def test_set_takes_numbers_arrays_fields_and_functions_of_position(backend):
    grid = backend.grid(
        (2, 1, 2), 1, extent=(4, 1, None), faces={"z": [-5, -1, 0]}, **BOX
    )
    field = grid.field(at="cf", axes="zx", dtype="float32")
    field.set(lambda z, x: z + 10 * x)
    assert field.numpy().tolist() == [[-3, 17], [-0.5, 19.5]]
    other = grid.field(axes="zx")
    other.set(field)
    assert_same_bits(other.numpy(), field.numpy().astype(float))
    field.set(backend.array([[1, 2], [3, 4]], "f4"))
    assert field.numpy().tolist() == [[1, 2], [3, 4]]
    field.set(np.array([5, 6], ">i2"))
    assert field.numpy().tolist() == [[5, 6], [5, 6]]
    field.set(np.ma.array(7.0))
    assert backend.numpy(field).sum() == 28


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda field: pickle.loads(pickle.dumps(field))]
)
def test_a_copy_has_the_halos_and_rules_but_not_the_memory(backend, duplicate):
    rules = {"x": (hc.Value(2), None)}
    on_grid = backend.grid(2, halo=1, topology="bounded").field(boundary=rules)
    for field in (on_grid, hc.Field(np.zeros(4), halo=1, boundary=rules)):
        hc.Field(field.array).set(1)
        field.attrs["units"] = "K"
        twin = duplicate(field)
        hc.fill_halo(twin)
        assert (repr(twin), twin.attrs) == (repr(field), {"units": "K"})
        assert backend.numpy(twin).tolist() == [3, 1, 1, 1]
        assert backend.numpy(field).tolist() == [1, 1, 1, 1]


def test_the_widest_halo_that_a_field_takes_compiles():
    field = hc.Field(np.arange(257.0), halo=128)
    assert hc.stencil(lambda a: hc.sum(a[128] - a[-128]))(field) == 256


def test_set_says_when_an_array_is_transposed():
    with pytest.raises(hc.ArgumentError, match=r"\(2, 3\); array.T"):
        hc.Grid((3, 2)).field().set(np.zeros((2, 3)))


def test_a_field_without_axes_holds_one_number(backend):
    field = backend.grid((2, 2)).field(axes="", dtype="int64")
    field.set(2**62 + 1)
    assert field.numpy().shape == () and field.numpy() == 2**62 + 1


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (np.zeros(4, int), r"\(3,\).*\(4,\)"),
        (0.5, "int32 from float64"),
        (2**40, "int32"),
        ("text", "int32 from <U4"),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), "masked"),
        (hc.Field(np.zeros(3, int), axes="z"), "'x' from one along 'z'"),
    ],
)
def test_set_refuses_what_does_not_fit(source, message):
    field = hc.Field(np.ones(3, np.int32))
    with pytest.raises(hc.ArgumentError, match=message):
        field.set(source)
    assert field.numpy().tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (dict(halo=-1), "from 0 up"),
        (dict(halo=129), "limit of 128"),
        (dict(halo=1.5), "1.5"),
        (dict(halo=(1, 1, 1)), "3 entries"),
        (dict(halo=(0, (2, 3))), "4 points along y.*2 and 3"),
        (dict(axes="x"), "2 dimensions"),
        (dict(axes="xx"), "different letters"),
        (dict(axes="xt"), "different letters"),
        (dict(at="c"), "each of the axes 'xy'"),
        (dict(at="cu"), "c, f and -"),
        (dict(boundary=hc.Periodic()), "maps axes to rules"),
        (dict(boundary={"z": hc.Periodic()}), "axis 'z'.*'xy'"),
        (dict(boundary={"xy": hc.Periodic()}), "axis 'xy'"),
        (dict(boundary={"x": "periodic"}), r"hc.Periodic\(\)"),
        (dict(boundary={"x": hc.Periodic}), r"hc.Periodic\(\)"),
        (dict(boundary={"x": (hc.Periodic(), hc.Value(0))}), "one side"),
        (dict(boundary={"y": hc.Fold("U", 1)}), "high side of y"),
        (dict(boundary={"x": hc.Value(hc.Field(np.zeros(3)))}), "among 'y'.*'x'"),
    ],
)
def test_a_field_checks_its_options(options, message):
    with pytest.raises(hc.ArgumentError, match=message):
        hc.Field(np.zeros((3, 4)), **options)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: hc.Field([1.0, 2.0]), "np.asarray"),
        (lambda: hc.Field(np.zeros(9), (1, 2)), r"\(\(low, high\),\)"),
        (lambda: hc.Field(np.zeros(3, int), boundary={"x": hc.Value(0.5)}), "int64"),
        (lambda: hc.Value(lambda x: x), "number, or a field"),
        (lambda: hc.Gradient(0, "1"), "spacing"),
        (lambda: hc.Fold("T", 1), "'U' or 'F'"),
        (lambda: hc.Fold("U", 0), "1 or -1"),
        (lambda: hc.Grid(()), "one to three"),
        (lambda: hc.Grid((2,) * 4), "one to three"),
        (lambda: hc.Grid((2, -1)), "from 0 up"),
        (lambda: hc.Grid((2, 2), topology=("periodic",)), "has 1"),
        (lambda: hc.Grid(2, topology="closed"), "'periodic' or 'bounded'"),
        (lambda: hc.Grid(2, extent=np.nan), "positive length"),
        (lambda: hc.Grid(2, faces={"z": [0, 1, 2]}), "axes 'x'"),
        (lambda: hc.Grid(2, faces={"x": [0, 1]}), "3 faces"),
        (lambda: hc.Grid(2, faces={"x": [0, -1, -2]}), "increasing"),
        (lambda: hc.Grid(2, dtype="float16"), "float16"),
        (lambda: hc.Grid(2, device="gpu"), "'cpu', 'cuda'"),
        (lambda: hc.Grid(2, device="cuda:99"), "cuda:99"),
        (lambda: hc.Grid(2).field(axes="y"), "from 'x'"),
        (lambda: hc.Grid((2**30,) * 3).field(), "exceeds any memory"),
    ],
)
def test_rules_and_grids_check_their_arguments(make, message):
    with pytest.raises(hc.ArgumentError, match=message):
        make()


def test_a_failed_allocation_is_an_error(backend):
    with pytest.raises(MemoryError) as caught:
        backend.grid((2**19,) * 3).field()
    assert isinstance(caught.value, hc.Error)


def test_reprs_say_what_a_thing_is(cuda):
    grid = cuda.grid(4, halo=2)
    assert repr(grid.field()) == (
        "Field(shape=(4,), dtype=float64, axes='x', at='c', halo=2, "
        "boundary={'x': Periodic()}, device='cuda:0')"
    )
    assert repr(grid.field().array) == "<float64 array of shape (8,) on cuda:0>"
    assert repr(grid).startswith("Grid((4,), halo=((2, 2),), topology=('periodic',)")
    show = hc.stencil(lambda a: (repr(a), repr(a > 0)))
    assert repr(show) == "<stencil stencil(a), math='strict'>"
    field, value = show(np.zeros(2))
    assert field == "<traced field 'a': float64, 'x'>"
    assert value.startswith(f"<traced bool from {__file__}:")


@pytest.mark.parametrize(
    "function", [lambda x: 1 if x > 1 else 0, float, lambda x, y: x]
)
def test_a_function_that_cannot_take_the_coordinates_is_explained(function):
    with pytest.raises(hc.ArgumentError, match=r"each axis of 'x' \(np.vectorize"):
        hc.Grid(3).field().set(function)


def test_boundary_data_is_never_truncated():
    with pytest.raises(hc.ArgumentError, match="float64.*int32.*astype"):
        hc.Field(np.zeros((3, 3), "i4"), 1, boundary={"y": hc.Value(np.full(1, 0.75))})
