"""The compiler is a good guest: it refuses bad text and leaves its host alone."""

import ctypes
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


class CompileOptions(ctypes.Structure):
    _fields_ = [
        ("struct_size", ctypes.c_size_t),
        ("target", ctypes.c_char_p),
        ("source_name", ctypes.c_char_p),
        ("warnings", ctypes.POINTER(ctypes.c_char_p)),
    ]


def test_warnings_reach_a_c_caller_each_time(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HALOCLINE_CACHE_DIR", str(tmp_path))
    library = ctypes.CDLL(_native.__file__)

    def warnings_of(text, size=32):
        warnings, module = ctypes.c_char_p(), ctypes.c_void_p()
        options = CompileOptions(size, None, b"model", ctypes.pointer(warnings))
        assert not library.hc_compile(text, *map(ctypes.byref, (options, module)))
        found = warnings.value
        library.hc_text_release(warnings)
        library.hc_module_release(module)
        return found

    misspelt = b'func.func @f() attributes {stencil.maths = "fast"} { return }'
    assert warnings_of(misspelt).startswith(b"model:1:1: warning: 'f' takes no")
    assert warnings_of(misspelt).endswith(b"attribute is stencil.math\n")
    assert warnings_of(IDENTITY.encode()) is None
    # The first version of the struct ends before the member.
    assert warnings_of(misspelt, size=24) is None
    assert capfd.readouterr() == ("", "")


# What a daemon thread does again and again while the process exits.
DAEMONS = {
    "long call": "spin(a, 10**15)",
    "short calls": "spin({'a': a}['a'], np.int64(1))",
    "tracing": "hc.stencil(lambda a: hc.sum(sum(a * n for n in range(999))))(a)",
    "compilation": "_native.Program(text, 'cpu'), _native.emit(text, 'sm_90', 'ptx')",
    "memory": "hc.Grid((300, 300)).field().set(1)",
}


@pytest.mark.parametrize("work", DAEMONS)
def test_a_process_exits_while_a_daemon_thread_works(work):
    run_python(f"""
import ctypes, os, threading, time

# The thread goes on for a while after the destructors of later libraries have run.
libc = ctypes.CDLL(None)
libc.__cxa_atexit(libc.usleep, ctypes.c_void_p(200_000), None)

import numpy as np
import halocline as hc
from halocline import _native

os.environ["HALOCLINE_NUM_THREADS"] = "2"

@hc.stencil
def spin(a, count):
    for _ in hc.loop(count):
        a[...] = hc.sin(a)
    return hc.max(a)

a = np.zeros(100_000)
text = spin.lower(a, 1).mlir
spin(a, 1), spin(a, np.int64(1))

def work():
    while True:
        {DAEMONS[work]}

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.15)

# It also has time to come back while Python ends.
slow = Slow()
threading.Thread(target=work, daemon=True).start()
time.sleep(0.05)
""")
