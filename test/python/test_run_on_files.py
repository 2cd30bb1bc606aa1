"""`stencil-opt --run` on the files that NumPy saves, and programs with calls."""

import io
import subprocess
from pathlib import Path

import numpy as np
import pytest

import halocline as hc
from support.backends import assert_same_bits

TOOL = Path(__file__).parents[2] / "build/bin/stencil-opt"
pytestmark = pytest.mark.skipif(
    not TOOL.exists(), reason="the bundle has no stencil-opt"
)
SHIFT = """
!f = !stencil.field<?x?xf64, halo = [1, 0]>
func.func private @times(%a: f64, %b: f64) -> f64 {
  %0 = arith.mulf %a, %b : f64
  return %0 : f64
}
func.func @f(%c: !f {stencil.name = "c"}, %k: f64 {stencil.name = "k"}) -> f64 {
  %now = stencil.load %c : !f
  %next = stencil.apply -> f64 {
    %west = stencil.access %now[-1, 0] : f64
    %0 = func.call @times(%west, %k) : (f64, f64) -> f64
    stencil.yield %0 : f64
  }
  stencil.store %next to %c : !f
  %most = stencil.reduce max %next : f64
  %result = stencil.number %most : f64
  return %result : f64
}
"""


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


@pytest.fixture
def run(tmp_path):
    def run(text, *arguments, flags=("-o", "out"), name="f"):
        """Each argument is an array, the bytes of a file, or text for the flag."""
        words = []
        for number, argument in enumerate(arguments):
            if not isinstance(argument, str):
                contents = argument if isinstance(argument, bytes) else saved(argument)
                (tmp_path / (argument := f"{number}.npy")).write_bytes(contents)
            words.append(f"--arg={argument}")
        command = [TOOL, f"--run={name}", *words, *flags]
        options = dict(cwd=tmp_path, capture_output=True, text=True)
        return subprocess.run(command, input=text, **options)

    return run


@pytest.mark.parametrize(
    ("order", "code", "version"),
    [("C", "<f8", (1, 0)), ("F", ">f8", (2, 0)), ("C", ">f8", (3, 0))],
)
def test_files_come_in_any_order_and_version(run, tmp_path, rng, order, code, version):
    c = rng.random((6, 3))
    file = saved(c.astype(code, order), version)
    done = run(SHIFT, file, "-0.1")
    c[1:-1] = -0.1 * c[:-2]
    assert (done.stdout, done.stderr) == (f"{c[1:-1].max()}\n", "")
    assert_same_bits(np.load(tmp_path / "out/c.npy"), c)
    assert (tmp_path / "0.npy").read_bytes() == file


def test_every_type_and_rank_runs_on_every_back_end(run, tmp_path, rng, backend):
    @hc.stencil
    def f(batch, point, rows, n, flag):
        batch[...] += point
        for row in rows:
            row[...] = hc.where(flag, row[...], 0).astype(row.dtype)
        return point[...], n, flag

    codes = [">i2", ">i4", ">i8", "i1", "u1", "?"]
    batch = rng.random((2, 3, 4, 5)).astype(">f4")
    rows = [np.arange(4).astype(code) for code in codes]
    kinds = [hc.FieldType(row.dtype.name, axes="x") for row in rows]
    point, members = hc.FieldType("f4", axes=""), hc.FieldType("f4", axes="nzyx")
    text = f.lower(members, point, kinds, np.int32, bool).mlir
    target = {"cpu": "cpu", "opencl": "spirv"}.get(backend.name, "sm_75")
    flags = f"--target={target}", "-o", "out"
    done = run(text, batch, "0.1", *rows, np.int32(-7), "true", flags=flags)
    assert done.stdout.split() == ["0.1", "-7", "true"], done.stderr
    assert_same_bits(np.load(tmp_path / "out/batch.npy"), batch + np.float32(0.1))
    for i, row in enumerate(rows):
        assert np.load(tmp_path / f"out/rows_{i}.npy").tolist() == row.tolist()


def test_arrays_get_the_strides_that_the_program_names(run, tmp_path, rng):
    text = """
    !a = !stencil.field<?x?xf64, layout = "g">
    !b = !stencil.field<?x?xf64, halo = 1, layout = "g">
    !c = !stencil.field<?x?xf64, strides = [?, 2], order = "yx">
    func.func @f(%a: !a, %b: !b, %c: !c, %d: !a {stencil.same_as = 0}) {
      %0 = stencil.load %b : !b
      stencil.store %0 to %a : !a
      stencil.store %0 to %c : !c
      return
    }"""
    b, zeros = rng.random((5, 6)), np.zeros((3, 4))
    assert run(text, zeros, b, zeros, "0.npy").stderr == ""
    for name in ("argument_0", "argument_2"):
        assert_same_bits(np.load(tmp_path / f"out/{name}.npy"), b[1:-1, 1:-1])
    assert "needs the file '0.npy'" in run(text, zeros, b, zeros, zeros).stderr


def test_an_adjoint_goes_through_a_call(run, tmp_path):
    c = np.array([[1.0], [5.0], [2.0], [9.0]])
    flags = "--adjoint=f", "-o", "out"
    done = run(SHIFT, c, "3", 0 * c, "0", "1", "0", flags=flags, name="f_adjoint")
    assert done.stdout == "15\n", done.stderr
    assert np.load(tmp_path / "out/c_cotangent.npy").ravel().tolist() == [0, 3, 0, 0]
    assert np.load(tmp_path / "out/k_cotangent.npy") == 5


def archive():
    file = io.BytesIO()
    np.savez(file, c=np.ones((3, 3)))
    return file.getvalue()


GOOD = saved(np.ones((3, 3)))


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("absent.npy", "'absent.npy', which is given for 'c', cannot be read"),
        (b"1 2 3\n", "is not a .npy file"),
        (archive(), "np.savez"),
        (GOOD[:40], "ends inside its header"),
        (GOOD[:-1], "has 71 bytes of elements, but its shape needs 72"),
        (GOOD.replace(b"NUMPY\1", b"NUMPY\4"), "has version 4"),
        (GOOD.replace(b"(3, 3)", b"(3,-3)"), "has a damaged header"),
        (GOOD.replace(b"3), }" + b" " * 18, b"9" * 18 + b"), } "), "too large"),
        (np.zeros(3, [("t", "f8")]), "holds records"),
        (np.array([None]), "holds Python objects"),
        (np.ones((3, 3), complex), "holds the type 'c16'"),
        (np.ones((3, 3), "f4"), "holds float32, but must hold float64"),
        (np.ones(3), "has 1 dimensions, but must have 2"),
        (np.ones((1, 3)), "has 1 points along x, but needs at least 2"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_its_cause(run, argument, message):
    done = run(SHIFT, argument, "1")
    assert done.returncode == 1 and message in done.stderr


def test_a_bad_command_is_refused_by_its_cause(run):
    assert "(c: float64, 1+nx+1 by ny; k: float64), but" in run(SHIFT, GOOD).stderr
    assert "neither a file nor a number" in run(SHIFT, GOOD, "1,5").stderr
    assert "no function 'times' to run; it has f" in run(SHIFT, name="times").stderr
    assert "not both" in run(SHIFT, flags=["--emit=asm"]).stderr
    assert "-o FOLDER saves it" in run(SHIFT, GOOD, "1", flags=()).stderr


def test_a_fault_in_a_called_function_names_each_line(run):
    lines = run(SHIFT.replace("mulf", "remf"), GOOD, "1").stderr.splitlines()
    assert ":4:8: arith.remf is not supported" in lines[0] and "formulas.md" in lines[0]
    assert lines[1].endswith(":11:10: note: called from here")


@pytest.mark.parametrize(
    ("depth", "calls", "limit"), [(70, 1, "limit of 64"), (7, 10, "limit of 1000000")]
)
def test_calls_have_limits(run, depth, calls, limit):
    text = "func.func @f0() {\n%0 = arith.constant 0 : i64\nreturn }\n" + "".join(
        f"func.func @f{n + 1}() {{ {f'call @f{n}() : () -> () ' * calls} return }}\n"
        for n in range(depth)
    )
    assert limit in run(text).stderr
