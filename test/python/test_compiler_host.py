"""The compiler is a good guest: it refuses bad text and leaves its host alone."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import halocline as hc
from halocline import _native

IDENTITY = "func.func @f(%a: f64) -> f64 { return %a : f64 }"


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("HALOCLINE_CACHE_DIR", "")


def run_python(code):
    done = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.mark.parametrize(
    "text, message",
    [
        ("", ":1:1: the program has no function"),
        ("func.func @f(", ":1:13: expected"),
        ("#a = " + "[" * 100_000, ":1:262: brackets .* limit of 256"),
        ("func.func private @f()", ":1:1: .*body"),
        ("func.func @f() attributes {stencil.plan} { return }", "not been scheduled"),
        (IDENTITY + " module @kernels {}", "not been scheduled"),
        ("func.func @f() { llvm.unreachable }", "Dialect `llvm' not found"),
    ],
    ids=["empty", "cut", "deep", "declared", "plan", "kernels", "llvm"],
)
def test_bad_text_is_refused_in_silence(text, message, capfd):
    with pytest.raises(hc.CompileError, match=message):
        _native.Program(text, "cpu")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    "prelude",
    [
        "#m = affine_map<(d) -> (" + "-" * 100_000 + "d)>\n",
        "#a0 = []\n" + "".join(f"#a{n + 1} = [#a{n}]\n" for n in range(50_000)),
        "// " + "[" * 1000 + '\n#a = "' + "(" * 1000 + '\\""\n',
        "\ufeff// Saved on Windows.\r\n",
    ],
    ids=["signs", "aliases", "quoted brackets", "byte-order mark"],
)
def test_odd_text_compiles(prelude):
    assert "entry: f" in _native.emit(prelude + IDENTITY, "cpu", "report")


def test_threads_compile_at_once():
    def add(number):
        a = np.zeros(5)
        total = hc.stencil(lambda a: hc.sum(a + number))(a)
        return total / 5

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add, range(8))) == list(range(8))


def test_compiling_keeps_no_files_open():
    _native.Program(IDENTITY, "cpu")
    before = len(os.listdir("/proc/self/fd"))
    for _ in range(10):
        _native.Program(IDENTITY, "cpu")
    assert len(os.listdir("/proc/self/fd")) == before


def test_compiling_installs_no_signal_handler():
    # Bits 32 and 33 are the signals that the C library keeps for its threads.
    caught = run_python(f"""
import re
from halocline import _native

def show():
    mask = re.search(r"SigCgt:\\s*(\\w+)", open("/proc/self/status").read())[1]
    print(int(mask, 16) % 2**31)

show()
_native.Program({IDENTITY!r}, "cpu")
_native.emit({IDENTITY!r}, "sm_90", "ptx")
show()
""")
    before, after = caught.split()
    assert before == after


def test_a_child_compiles_after_a_fork_during_a_compilation():
    statuses = run_python(f"""
import os, threading, warnings
from halocline import _native

warnings.simplefilter("ignore", DeprecationWarning)
done = threading.Event()

def compile_until_done():
    while not done.wait(0.001):
        _native.Program({IDENTITY!r}, "cpu")

threading.Thread(target=compile_until_done).start()
for _ in range(5):
    child = os.fork()
    if child == 0:
        _native.Program({IDENTITY!r}, "cpu")
        os._exit(7)
    print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
done.set()
""")
    assert statuses.split() == ["7"] * 5
