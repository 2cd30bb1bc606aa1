"""Loads the emulated CUDA driver, and reads its counters."""

import contextlib
import ctypes
import functools
from collections import Counter
from pathlib import Path

from support.cuda import Driver

LIBRARY = Path(__file__).parents[3] / "build" / "lib" / "libcuda_emulator.so"
DEFAULTS = dict(
    devices=1,
    capability=90,
    version=13000,
    multiprocessors=132,
    shuffle=1,
    races=1 << 16,
)
# The entries that put something in a stream's queue.
SUBMITTING = (
    "cuLaunchKernel",
    "cuGraphLaunch",
    "cuMemset",
    "cuMemcpy",
    "cuEventRecord",
    "cuStreamWaitEvent",
)


class Counts(Counter):
    """The counters of test/emulator/emulator.h; most can be read as attributes."""

    def __getattr__(self, name):
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def instructions(self, opcode=""):
        """How many were executed, over all threads, that begin with `opcode`."""
        return sum(n for key, n in self.items() if key.startswith(f"op:{opcode}"))

    def calls(self, entry):
        return self[f"call:{entry}"]

    @property
    def submissions(self):
        entries = tuple(f"call:{entry}" for entry in SUBMITTING)
        return sum(n for key, n in self.items() if key.startswith(entries))

    def shapes(self):
        """The launches, by their kernel, their blocks and a block's threads."""
        shapes = Counter()
        for key, launches in self.items():
            if key.startswith("shape:") and launches:
                _, kernel, blocks, threads = key.split(":")
                shapes[kernel, int(blocks), int(threads)] = launches
        return shapes

    @property
    def sectors(self):
        return self.load_sectors + self.store_sectors


class Emulator(Driver):
    def __init__(self):
        super().__init__(LIBRARY)
        for name in ("Counters", "LastFailure", "Reset"):
            getattr(self.library, f"emulator{name}").restype = ctypes.c_char_p

    def counts(self):
        lines = self.library.emulatorCounters().decode().splitlines()
        return Counts({name: int(n) for name, n in map(str.split, lines)})

    @contextlib.contextmanager
    def counting(self):
        """Gives counts that, after the block, hold what happened in it."""
        before, change = self.counts(), Counts()
        yield change
        change.update(self.counts())
        change.subtract(before)

    @contextlib.contextmanager
    def settings(self, **values):
        def apply(chosen):
            for name in values:
                self.library.emulatorSet(name.encode(), ctypes.c_int64(chosen[name]))

        assert values.keys() <= DEFAULTS.keys()
        apply(values)
        try:
            yield
        finally:
            apply(DEFAULTS)

    def inject_failure(self, entry, status, skip=0):
        self.library.emulatorInjectFailure(entry.encode(), ctypes.c_int64(skip), status)

    def last_failure(self):
        return self.library.emulatorLastFailure().decode()

    def reset(self):
        """Finishes all work, and clears and returns a kernel's fault, or ""."""
        return self.library.emulatorReset().decode()


@functools.cache
def load():
    """The emulator of this process, which the runtime shares if it uses LIBRARY."""
    return Emulator()
