"""The bundle's stages survive what a first run on a GPU may bring."""

import json
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest

from support import emulator

BENCH = Path(__file__).parents[2] / "tools" / "bench"
sys.path.append(str(BENCH))

import stages  # noqa: E402
from cases import Case  # noqa: E402
from compare import Result  # noqa: E402
from stages import correctness, host, speed, sweep  # noqa: E402

HEADER = """
import os, time, pytest
from support import emulator, ptx
pytestmark = pytest.mark.parametrize("device", ["cpu", "gpu"])
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A run whose tests are the files in `tmp_path`, and whose GPU is the emulator."""
    monkeypatch.setattr(stages, "ROOT", tmp_path)
    monkeypatch.setattr(correctness, "TESTS", tmp_path)
    monkeypatch.setattr(correctness, "which", lambda _: None)
    monkeypatch.setenv("PYTHONPATH", f"{BENCH}:{Path(__file__).parent}")
    monkeypatch.setenv("HALOCLINE_CUDA_DRIVER", str(emulator.LIBRARY))
    machine = host.Machine(False, "A card", "a driver", 2**36, 1, "Some software")
    return stages.Run(tmp_path, time.monotonic() + 600, machine)


def check(run, source):
    """The outcome, and each test's status by its name and the sanitizer's tool."""
    (run.output / "test_new.py").write_text(HEADER + source)
    outcome = correctness.perform(run)
    saved = json.loads((run.output / "correctness.json").read_text())
    assert saved["machine"]["card"] == "A card"
    tests = [record for record in saved["records"] if "::" in record["test"]]
    assert all(record["test"].endswith("[gpu]") for record in tests)
    return outcome, {r["test"][18:-5] + r["tool"]: r["status"] for r in tests}


def test_no_fault_or_crash_hides_the_tests_after_it(run):
    source = """
def test_a_million_calls(device): assert False
def test_fault(device): ptx.run(emulator.load(), "st.global.b32 [%data+4096], 0;")
def test_after_fault(device): ptx.run(emulator.load(), "")
def test_crash(device): os.abort()
def test_skip(device): pytest.skip("for a reason")
"""
    outcome, statuses = check(run, source)
    assert statuses == dict(
        fault="failed", after_fault="passed", crash="failed", skip="skipped"
    )
    assert outcome.failed and not outcome.unfinished
    assert "for a reason" in outcome.summary and "not installed" in outcome.summary
    assert "test_fault[gpu]\n\n```" in (run.output / "correctness.md").read_text()


def test_the_deadline_ends_a_test_and_keeps_what_came_before(run, monkeypatch):
    flag = run.output / "late"
    monkeypatch.setattr(stages.Run, "is_over", property(lambda _: flag.exists()))
    source = """
def test_quick(device): assert device
def test_slow(device): open("late", "w"), time.sleep(600)
def test_next(device): assert device
"""
    outcome, statuses = check(run, source)
    assert statuses == dict(quick="passed", slow="not finished", next="not finished")
    assert outcome.unfinished and not outcome.failed


def test_a_missing_package_skips_only_the_tests_that_use_it(run):
    (run.output / "conftest.py").write_text(
        "import sys, stages.plugin\nstages.plugin.MISSING.append('absent')\n"
    )
    (run.output / "probing.py").write_text(
        "try: import absent\nexcept ImportError: pass\nelse: absent.version"
    )
    source = """
import absent, probing
def test_with(device): absent.Dataset()
def test_late(device): __import__("absent")
def test_without(device): assert device
"""
    outcome, statuses = check(run, source)
    assert statuses == {"with": "skipped", "late": "skipped", "without": "passed"}
    assert "Skipped 2: absent is not installed" in outcome.summary


def test_a_sanitizers_finding_is_traced_to_its_test(run, monkeypatch):
    mock = run.output / "sanitizer"
    mock.write_text(
        f'#!/bin/sh\nwhile [ "$1" != {sys.executable} ]; do shift; done\n'
        'rm -f finding; "$@"; ! cat finding || exit 99'
    )
    mock.chmod(0o755)
    monkeypatch.setattr(correctness, "which", lambda _: str(mock))
    source = """
def test_bad(device): open("finding", "w").write("Invalid write")
def test_good(device): assert device
"""
    _, statuses = check(run, source)
    assert statuses == dict(
        bad="passed", good="passed", badmemcheck="failed", goodmemcheck="passed"
    )
    assert "Invalid write" in (run.output / "correctness.md").read_text()


def test_the_most_telling_tests_come_first():
    tests = [
        "test_a.py::test_b[gpu-1]",
        "test_a.py::test_b[gpu-2]",
        "test_c.py::test_d[gpu]",
        "test_emulator_instructions.py::test_atomics[gpu]",
    ]
    batches = correctness.plan(tests, sanitize=False)
    assert [batch.tests for batch in batches] == [(tests[n],) for n in (3, 0, 2, 1)]


def test_times_are_held_against_the_targets(run):
    wave, model = (Case(name, "usual", "float64") for name in ("wave", "model"))
    ours = [Result("Halocline", [1.0]), Result("Halocline strict", [2.0])]
    results = {
        wave: [*ours, Result("CUDA", [0.8])],
        model: [*ours, Result("JAX", skipped="absent")],
    }
    rows = [row[1:] for row in speed.target_rows(results, wave.traffic / 0.9)]
    assert rows == [
        ["a copy of its bytes", "0.85", "0.90", "0.45", "met"],
        ["hand-written CUDA", "1.00", "0.80", "0.40", "MISSED"],
        ["JAX", "2.00", "–", "–", "not measured"],
    ]
    emulated = replace(run, machine=replace(run.machine, emulated=True))
    assert "not measured" in speed.targets(emulated, results, 1.0)


def test_the_sweep_notices_tuning_that_changes_one_bit(run, monkeypatch):
    script = """
import json, sys, types, numpy as np
from stages import tune_one
checksum, seen = tune_one.checksum, []
def spoil(program):
    (result,) = program.results()
    seen.append(program)
    if sys.argv[1] == "hdiff" and len(seen) == 2:
        result.view("u8")[4, 4, 4] ^= np.uint64(1)
    return checksum(types.SimpleNamespace(results=lambda: [result]))
tune_one.checksum = spoil
print(json.dumps(tune_one.measure(*sys.argv[1:])))
"""
    monkeypatch.setattr(sweep, "COMMAND", (sys.executable, "-c", script))
    outcome = sweep.perform(replace(run, brief=True))
    assert outcome.failed and not outcome.unfinished
    assert "Failed: hdiff 40x12x6 float64: tuning changed its bits" in outcome.summary
    assert "| wave 40x12x6 float64 |" in outcome.summary


@pytest.mark.parametrize("stage", [speed, sweep])
def test_a_stage_without_time_says_so(run, stage):
    outcome = stage.perform(replace(run, deadline=time.monotonic(), brief=True))
    assert outcome.unfinished and not outcome.failed
    assert "A card; a driver" in next(run.output.glob("*.md")).read_text()
