"""The disk cache saves time, and no fault of its folder changes a result."""

import os
import stat
import subprocess
import sys

import numpy as np
import pytest

import halocline as hc

WRITER = """
import numpy as np, halocline as hc

@hc.stencil
def triple(a):
    a[...] = 3 * a

print(triple.lower(np.ones(4)).ptx())
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    folder = tmp_path / "café" / "cache"
    monkeypatch.setenv("HALOCLINE_CACHE_DIR", str(folder))
    return folder


def entries(cache):
    return sorted(cache.glob("llvmcache-*"))


def scaled(factor):
    """Compiles a new function, always of one name and at one line, and runs it."""

    @hc.stencil
    def scale(a):
        a[...] = factor * a

    a = np.ones(3)
    scale(a)
    return a.tolist()


def start_writer(prelude=""):
    command = [sys.executable, "-c", prelude + WRITER]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_a_second_compilation_reads_the_entry(cache):
    assert scaled(2) == [2, 2, 2]
    (entry,) = entries(cache)
    written = entry.stat().st_ino
    assert scaled(2) == [2, 2, 2]
    assert entries(cache) == [entry] and entry.stat().st_ino == written


def test_the_key_covers_the_program_the_target_and_fusion(cache, monkeypatch):
    assert [scaled(2), scaled(3)] == [[2, 2, 2], [3, 3, 3]]
    lowered = hc.stencil(lambda a: hc.sum(a)).lower(np.ones(3))
    assert ".target sm_80" in lowered.ptx("sm_80")
    assert ".target sm_90" in lowered.ptx("sm_90")
    assert lowered.report("sm_90").startswith("target: sm_90")
    monkeypatch.setenv("HALOCLINE_TEST_NO_FUSION", "1")
    scaled(2)
    assert len(entries(cache)) == 6


def test_only_the_user_can_reach_the_cache(cache):
    scaled(2)
    assert stat.S_IMODE(cache.stat().st_mode) == 0o700
    assert stat.S_IMODE(entries(cache)[0].stat().st_mode) == 0o600


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
        lambda data: bytes(len(data)),
    ],
    ids=["empty", "cut", "one bit", "zeros"],
)
def test_a_damaged_entry_is_replaced(cache, damage):
    scaled(2)
    (entry,) = entries(cache)
    intact = entry.read_bytes()
    entry.write_bytes(damage(intact))
    assert scaled(2) == [2, 2, 2]
    assert entry.read_bytes() == intact


def test_an_entry_under_another_name_is_not_used(cache):
    scaled(2)
    (doubling,) = entries(cache)
    scaled(3)
    (tripling,) = set(entries(cache)) - {doubling}
    doubling.replace(tripling)
    assert scaled(3) == [3, 3, 3]


def test_an_entry_that_others_could_write_is_replaced(cache):
    scaled(2)
    (entry,) = entries(cache)
    entry.chmod(0o666)
    assert scaled(2) == [2, 2, 2]
    assert stat.S_IMODE(entry.stat().st_mode) == 0o600


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir])
def test_an_entry_that_is_no_file_is_a_miss(cache, make):
    scaled(2)
    (entry,) = entries(cache)
    entry.unlink()
    make(entry)
    assert scaled(2) == [2, 2, 2]
    assert entries(cache) == [entry]


def test_a_folder_that_cannot_be_made(cache):
    cache.parent.write_text("a file")
    assert scaled(2) == [2, 2, 2]
    assert cache.parent.read_text() == "a file"


def test_a_read_only_folder(cache):
    cache.mkdir(parents=True, mode=0o500)
    # Permissions do not bind root, so root compiles as an unprivileged user.
    writer = start_writer(
        f"import os, numpy, halocline; os.chdir({str(cache)!r})\n"
        "os.environ['HALOCLINE_CACHE_DIR'] = '.'\n"
        "if os.geteuid() == 0: os.chmod('.', 0o555); os.seteuid(65534)\n"
    )
    assert ".entry" in writer.communicate()[0]
    assert list(cache.iterdir()) == []


def test_a_full_disk_leaves_no_part_of_an_entry(cache):
    writer = start_writer(
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    )
    assert ".entry" in writer.communicate()[0]
    assert entries(cache) == []


def test_an_empty_setting_turns_the_cache_off(tmp_path, monkeypatch):
    monkeypatch.setenv("HALOCLINE_CACHE_DIR", "")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    assert scaled(2) == [2, 2, 2]
    assert list(tmp_path.iterdir()) == []
    monkeypatch.delenv("HALOCLINE_CACHE_DIR")
    scaled(2)
    assert len(entries(tmp_path / "halocline")) == 1


def test_concurrent_writers_leave_one_whole_entry(cache):
    writers = [start_writer() for _ in range(4)]
    (ptx,) = {writer.communicate()[0] for writer in writers}
    (entry,) = entries(cache)
    assert ".entry" in ptx and entry.read_text().endswith(ptx[:-1])


def kernels(cache):
    return {path.name: path.stat().st_ino for path in entries(cache / "kernels")}


STEP = """
def step(a, b, c):
    b[...] = a[1] - a[-1]
    hc.fill_halo(b)
    c[...] = {gain} * (b[1] - b[-1])
"""


def run_step(backend, text):
    scope = {"hc": hc}
    exec(text, scope)
    a, b, c = (backend.grid(4, halo=1).field() for _ in range(3))
    a.set([0.0, 1.0, 4.0, 9.0])
    hc.fill_halo(a)
    hc.stencil(scope["step"])(a, b, c)
    return c.numpy().tolist()


def test_only_a_kernel_that_changed_is_compiled_again(cache, backend):
    assert run_step(backend, STEP.format(gain=2)) == [16, 32, -16, -32]
    before, programs = kernels(cache), len(entries(cache))
    assert len(before) >= 2

    moved = "# A comment.\n\n" + STEP.format(gain=2).replace("    c[", "\n    c[")
    assert run_step(backend, moved) == [16, 32, -16, -32]
    assert kernels(cache) == before and len(entries(cache)) == programs + 1

    assert run_step(backend, STEP.format(gain=3)) == [24, 48, -24, -48]
    assert len(kernels(cache).items() - before.items()) == 1


def test_a_damaged_kernel_is_compiled_again(cache):
    scaled(2)
    (program,), (kernel,) = entries(cache), entries(cache / "kernels")
    intact = kernel.read_bytes()
    kernel.write_bytes(intact[:-1])
    program.unlink()
    assert scaled(2) == [2, 2, 2]
    assert kernel.read_bytes() == intact


def test_equal_kernels_are_compiled_once(cache, backend):
    def smooth(a, b, passes):
        for _ in range(passes):
            for out, source in ((b, a), (a, b)):
                hc.fill_halo(source)
                out[...] = source[1] + source[-1]

    a, b = (backend.grid(2, halo=1).field() for _ in range(2))
    a.set(1)
    counts = []
    for passes in (2, 5):
        hc.stencil(smooth, static="passes")(a, b, passes)
        counts.append(len(kernels(cache)))
    assert a.numpy().tolist() == [4.0**7] * 2
    assert counts[0] == counts[1]


def test_a_kind_of_field_has_one_fill_whatever_it_is_filled_with(cache):
    grid = hc.Grid(3, halo=1)
    first, second, third = (grid.field() for _ in range(3))
    wall = hc.Field(np.zeros(5), 1, boundary={"x": hc.Value(4.0)})
    for number, field in enumerate((first, second, third, wall)):
        field.set(np.arange(3.0) + number)
    hc.fill_halo(first, wall)
    before = kernels(cache)
    hc.fill_halo(wall, second, third)
    # The one new entry only calls the others.
    assert len(kernels(cache).items() - before.items()) == 1
    assert second.array.tolist() == [3, 1, 2, 3, 1]
    assert third.array.tolist() == [4, 2, 3, 4, 2]
    assert wall.array.tolist() == [5, 3, 4, 5, 3]


MANY_KERNELS = """
import os, resource, numpy as np, halocline as hc

os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))

@hc.stencil
def count(a):
    for n in range(40):
        for _ in hc.loop(2):
            a[...] += n

a = np.zeros(1)
count(a)
print(a[0])
"""


def test_many_kernels_take_few_descriptors(cache):
    printed = subprocess.check_output([sys.executable, "-c", MANY_KERNELS])
    assert float(printed) == 2 * sum(range(40))
    assert len(kernels(cache)) > 24
