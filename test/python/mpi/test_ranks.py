"""Starts the ranks_*.py files of this folder under mpiexec, as tests on every rank."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import halocline as hc
from support.mpiexec import counting, mpiexec
from support.noaa import needs_noaa

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
for_releases = pytest.mark.skipif(
    "HALOCLINE_TEST_RANK_SEEDS" not in os.environ, reason="a check for releases"
)


def run_on_ranks(name, ranks, prefix, *choice, **environment):
    # With `-m mpi4py`, a rank that fails takes the others with it.
    tests = [sys.executable, "-m", "mpi4py", "-m", "pytest", HERE / f"ranks_{name}.py"]
    options = ["-qx", "--tb=short", "-p", "no:cacheprovider", *choice]
    output = mpiexec(ranks, *prefix, *tests, *options, **environment)
    assert output.count(" passed") == ranks


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("halos", 6),
        ("models", 6),
        ("calls", 3),
        ("steady", 3),
        ("programs", 3),
        ("wide", 4),
        ("traffic", 9),
        ("runs", 2),
        ("solve", 4),
        ("boundaries", 4),
        ("values", 4),
        ("control", 4),
        ("gradients", 4),
    ],
)
def test_on_ranks(name, ranks, tmp_path):
    run_on_ranks(name, ranks, counting(tmp_path), HALOCLINE_TEST_FOLDER=str(tmp_path))


@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("halos", 6),
        ("models", 6),
        ("calls", 3),
        ("wide", 4),
        ("runs", 2),
        ("values", 4),
        ("control", 4),
        ("gradients", 4),
    ],
)
def test_ranks_with_a_device(on_opencl, name, ranks, tmp_path):
    settings = dict(HALOCLINE_TEST_FOLDER=str(tmp_path), HALOCLINE_TEST_OPENCL="all")
    run_on_ranks(name, ranks, counting(tmp_path), "-k", "opencl", **settings)


@for_releases
def test_gradients_of_models_on_ranks():
    run_on_ranks("adjoints", 4, ())


@for_releases
@pytest.mark.parametrize("ranks", [2, 4])
def test_random_derivatives_on_other_counts_of_ranks(ranks):
    run_on_ranks("programs", ranks, (), "-k", "derivatives")


@pytest.mark.parametrize(
    ("name", "ranks"), [("holes", 4), ("random_holes", 3), ("memory", 4)]
)
def test_holes_and_what_a_rank_holds(name, ranks, tmp_path):
    run_on_ranks(name, ranks, (), HALOCLINE_TEST_FOLDER=str(tmp_path))


@for_releases
@needs_noaa
def test_one_degree_without_its_land(tmp_path):
    # With fewer ranks, no even share is all land.
    run_on_ranks("one_degree", 34, (), HALOCLINE_TEST_FOLDER=str(tmp_path))


def test_data_and_diagnostics_on_ranks(tmp_path):
    run_on_ranks("data", 4, (), HALOCLINE_TEST_FOLDER=str(tmp_path))


def test_curvilinear_domains_on_ranks():
    run_on_ranks("curvilinear", 4, ())


def test_output_on_ranks(tmp_path):
    run_on_ranks("output", 4, (), HALOCLINE_TEST_FOLDER=str(tmp_path))


def test_on_an_exacting_mpi(tmp_path):
    source, library = HERE / "exacting.c", tmp_path / "libexacting.so"
    subprocess.run(["mpicc", "-shared", "-fPIC", source, "-o", library], check=True)
    preload = "env", f"LD_PRELOAD={library}"
    run_on_ranks("standard", 2, preload, MPI4PY_RC_THREAD_LEVEL="funneled")


def test_fortran_example_gives_the_bits_of_one_rank():
    program = ROOT / "build" / "test" / "embedding" / "examples" / "diffusion_mpi"
    outputs = {mpiexec(ranks, program) for ranks in (1, 3, 4)}
    assert len(outputs) == 1
    assert "same bits" in outputs.pop()


def test_fortran_leaves_shares_out(tmp_path):
    libraries, program = ROOT / "build" / "lib", tmp_path / "holes"
    bindings = ROOT / "lib" / "Bindings" / "Fortran"
    sources = bindings / "halocline_c.f90", bindings / "halocline.f90"
    link = f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lhalocline_runtime"
    command = "mpif90", *sources, HERE / "holes.f90", *link, "-o", program
    subprocess.run(command, cwd=tmp_path, check=True)

    @hc.stencil
    def total(c):
        return hc.sum(c + 1)

    library = hc.Library("sea")
    library.add(total, hc.FieldType(axes="xy"), split="xy", holes=True)
    library.save(tmp_path / "sea.hcm")
    assert mpiexec(2, program, tmp_path / "sea.hcm").split() == ["62.0"] * 2


def test_julia_passes_its_own_communicator():
    julia = shutil.which("julia", path=f"{ROOT}/.venv/bin:{os.environ['PATH']}")
    if not julia:
        pytest.skip("Julia is not installed")
    output = mpiexec(
        2,
        *(julia, "--startup-file=no", "-O0", f"--project={ROOT}/lib/Bindings/Julia"),
        *(HERE / "ranks.jl", ROOT / "examples" / "mlir" / "diffusion_mpi.mlir"),
        HALOCLINE_LIBRARY=str(ROOT / "build" / "lib" / "libhalocline.so"),
        JULIA_DEPOT_PATH=f"{ROOT}/build/test/embedding/julia:",
    )
    assert output.count("done") == 2
