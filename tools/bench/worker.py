"""Runs one peer on one case in a process of its own.

Thread pools and OpenMP runtimes then never meet, compilation is cold, and the peak
memory is the peer's alone. A worker is stopped between its turns, so that its idle
threads cannot spin.
"""

import importlib
import multiprocessing
import os
import re
import signal
import tempfile
import time
import traceback
from pathlib import Path

from peers import Unavailable

# A sample repeats the call for at least this many seconds.
SAMPLE_TIME = 0.1


def peak_memory():
    return 1024 * int(
        re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    )


def seconds(program, calls):
    start = time.perf_counter()
    for _ in range(calls):
        program.run()
    program.wait()
    return (time.perf_counter() - start) / calls


def sample(program):
    """Seconds a call. Short calls first wake the threads and warm the caches."""
    calls = 1
    while (each := seconds(program, calls)) * calls < SAMPLE_TIME:
        calls = max(2 * calls, round(1.2 * SAMPLE_TIME / each))
    return each


def prepare(module, variant, case):
    """The program, and the seconds from its source to the end of its first call."""
    try:
        peer = importlib.import_module(f"peers.{module}")
    except ModuleNotFoundError as error:
        raise Unavailable(f"{error.name} is not installed") from error
    if not hasattr(peer, case.name):
        raise Unavailable("")
    arrays = case.arrays()
    start = time.perf_counter()
    program = getattr(peer, case.name)(case, variant, **arrays)
    seconds(program, 1)
    return program, time.perf_counter() - start


def serve(pipe, module, variant, case, cache):
    os.chdir(cache)
    os.environ.update(TMPDIR=cache, XDG_CACHE_HOME=cache, HALOCLINE_CACHE_DIR=cache)
    try:
        program, first = prepare(module, variant, case)
        results = program.results()[: len(case.workload.outputs)]
        pipe.send({"first": first, "probes": [case.probe(r) for r in results]})
        del results
        while pipe.recv():
            pipe.send({"seconds": sample(program), "memory": peak_memory()})
    except Unavailable as reason:
        pipe.send({"skipped": str(reason)})
    except Exception:
        pipe.send({"failed": traceback.format_exc()})


class Worker:
    def __init__(self, module, variant, case):
        context = multiprocessing.get_context("spawn")
        self.cache = tempfile.TemporaryDirectory()
        self.pipe, other = context.Pipe()
        self.process = context.Process(
            target=serve, args=(other, module, variant, case, self.cache.name)
        )
        self.process.start()
        other.close()

    def receive(self):
        try:
            reply = self.pipe.recv()
        except EOFError:
            self.process.join()
            return {"failed": f"the process ended with status {self.process.exitcode}"}
        os.kill(self.process.pid, signal.SIGSTOP)
        return reply

    def sample(self):
        self.pipe.send(True)
        os.kill(self.process.pid, signal.SIGCONT)
        return self.receive()

    def close(self):
        self.process.kill()
        self.process.join()
        self.cache.cleanup()
