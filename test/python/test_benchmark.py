"""The benchmark runs, with the peers that need no package of their own."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from support.narrow import BASELINE

ROOT = Path(__file__).parents[2]
BENCH = ROOT / "tools" / "bench"
APART = "Halocline apart"


def launch(folder, part, *options):
    command = [sys.executable, BENCH / "main.py", "--parts", part, "--threads", "1"]
    command += ["--rounds", "1", "--output", folder, *options]
    subprocess.run(command, check=True, timeout=300)


def run(folder, *options):
    launch(folder, "speed", "--sizes", "cache", *options)
    return json.loads((folder / "results.json").read_text())


def test_c_is_timed_beside_halocline(tmp_path):
    case = "--workloads", "shallow_water", "--types", "float64"
    records = run(tmp_path, *case, "--peers", "Halocline", "Halocline strict", "C")
    assert [len(record["samples"]) for record in records] == [1, 1, 1]
    assert (
        "| shallow_water 128x128 float64 | C |" in (tmp_path / "results.md").read_text()
    )
    assert (tmp_path / "results.png").read_bytes().startswith(b"\x89PNG")


def test_the_emulator_checks_cuda_and_gives_no_times(tmp_path):
    case = "--workloads", "implicit", "--types", "float32", "--device", "emulator"
    records = run(tmp_path, *case, "--peers", "Halocline strict", "CUDA")
    assert [record["samples"] for record in records] == [[], []]
    assert "| agrees | agrees |" in (tmp_path / "results.md").read_text()


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_ranks_and_threads_take_turns(tmp_path):
    case = "--workloads", "shallow_water", "--sizes", "cache"
    launch(tmp_path, "turns", *case, "--threads", "2")
    report = (tmp_path / "results.md").read_text()
    assert re.search(r"\| shallow_water 128x128 float64( \| [\d.]+){3} \(", report)


def run_programs(folder, *options):
    launch(folder, "programs", "--sizes", "tiny", *options)
    return json.loads((folder / "programs.json").read_text())


def test_every_program_agrees_with_its_peer(tmp_path):
    threads = str(min(2, len(os.sched_getaffinity(0))))
    options = "--rounds", "0", "--threads", threads
    records = run_programs(tmp_path, *options, "--peers", "Halocline", "Loops", APART)
    sources = [*BENCH.glob("programs/*.c"), *BENCH.glob("programs/*.f90")]
    for peer in ("Halocline", "Loops"):
        names = {record["name"] for record in records if record["peer"] == peer}
        assert names == {source.stem for source in sources}
    assert {(r["failed"], r["skipped"], *r["samples"]) for r in records} == {
        (None, None)
    }


@pytest.mark.skipif(BASELINE != "x86-64", reason="names a level of x86-64")
def test_a_program_is_timed_against_another_checkout(tmp_path):
    options = "--programs", "stencil_dot", "--against", ROOT, "--target", "x86-64"
    records = run_programs(tmp_path, *options, "--peers", "Halocline", "Loops")
    seconds = {record["peer"]: record["samples"][0] for record in records}
    loops, other = (
        seconds[p] / seconds["Halocline"] for p in ("Loops", "Other checkout")
    )
    row = f"| stencil_dot 22x10 | {loops:.2f} | {other:.2f} |"
    assert row in (tmp_path / "results.md").read_text()


def test_a_program_on_the_emulator_is_checked_against_the_cpu(tmp_path):
    options = (
        "--programs",
        "interleaved",
        "--device",
        "emulator",
        "--peers",
        "Halocline",
    )
    records = run_programs(tmp_path, *options)
    assert {record["peer"] for record in records} == {"Halocline", "Halocline strict"}
    assert "| agrees | agrees |" in (tmp_path / "results.md").read_text()


def test_the_solver_is_timed_beside_scipy(tmp_path):
    launch(tmp_path, "solver", "--short")
    row = (tmp_path / "results.md").read_text().strip().splitlines()[-1]
    scipy, diagonal, chebyshev = map(int, re.findall(r"\((\d+)\)", row))
    assert abs(scipy - diagonal) <= 3 and chebyshev < diagonal / 5


def test_a_gradient_is_timed_beside_its_forward_run_and_agrees_with_jax(tmp_path):
    pytest.importorskip("jax")
    launch(tmp_path, "gradients", "--workloads", "wave10", "--sizes", "tiny")
    row = (tmp_path / "results.md").read_text().strip().splitlines()[-1]
    cells = row.strip("| ").split(" | ")[3:]
    forward, gradient, ratio, *_, jax, over_jax, _ = map(float, cells)
    assert [ratio, over_jax] == pytest.approx(
        [gradient / forward, jax / gradient], 0.02
    )


def test_sizes_take_turns(tmp_path):
    launch(tmp_path, "growth", "--workloads", "implicit", "--types", "float32")
    row = (tmp_path / "results.md").read_text().strip().splitlines()[-1]
    name, *sizes, _, memory = row.strip("| ").split(" | ")
    assert (name, len(sizes)) == ("implicit float32", 4)
    assert float(memory) > 1


@pytest.mark.parametrize(
    "options, message",
    [
        ("growth --device emulator", "CPU only"),
        ("programs --sizes odd", "none of these programs"),
        ("programs --against nowhere", "needs a built checkout"),
    ],
)
def test_options_that_cannot_be_met_are_refused(tmp_path, capfd, options, message):
    with pytest.raises(subprocess.CalledProcessError):
        launch(tmp_path, *options.split())
    assert message in capfd.readouterr().err


@pytest.mark.parametrize("wrong", [1 + 1e-8, np.nan])
def test_a_wrong_answer_is_noticed(monkeypatch, wrong):
    monkeypatch.syspath_prepend(BENCH)
    from compare import disagreement

    right = np.ones(5)
    assert disagreement([right], [right], "float64") is None
    assert "differs" in disagreement([np.r_[right[1:], wrong]], [right], "float64")
