"""The benchmark runs, with the peers that need no package of their own."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[2]
BENCH = ROOT / "tools" / "bench"


def launch(folder, part, *options):
    command = [sys.executable, BENCH / "main.py", "--parts", part, "--threads", "1"]
    command += ["--rounds", "1", "--output", folder, *options]
    path = {"PYTHONPATH": str(ROOT / "test" / "python")}
    subprocess.run(command, env=os.environ | path, check=True, timeout=300)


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


def test_sizes_take_turns(tmp_path):
    launch(tmp_path, "growth", "--workloads", "implicit", "--types", "float32")
    row = (tmp_path / "results.md").read_text().strip().splitlines()[-1]
    name, *sizes, _, memory = row.strip("| ").split(" | ")
    assert (name, len(sizes)) == ("implicit float32", 4)
    assert float(memory) > 1


def test_growth_is_refused_off_the_cpu(tmp_path, capfd):
    with pytest.raises(subprocess.CalledProcessError):
        launch(tmp_path, "growth", "--device", "emulator")
    assert "CPU only" in capfd.readouterr().err


@pytest.mark.parametrize("wrong", [1 + 1e-8, np.nan])
def test_a_wrong_answer_is_noticed(monkeypatch, wrong):
    monkeypatch.syspath_prepend(BENCH)
    from compare import disagreement

    right = np.ones(5)
    assert disagreement([right], [right], "float64") is None
    assert "differs" in disagreement([np.r_[right[1:], wrong]], [right], "float64")
