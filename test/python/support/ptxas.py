"""Assembles PTX with NVIDIA's ptxas. As a script, checks a folder of PTX files."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

ARCHITECTURES = ("sm_75", "sm_80", "sm_90", "sm_100")
PROGRAM = shutil.which("ptxas") or shutil.which("ptxas", path=Path(sys.prefix, "bin"))

REPORT = re.compile(
    r"Compiling entry function '(.+?)'.*?(\d+) bytes stack frame, "
    r"(\d+) bytes spill stores, (\d+) bytes spill loads.*?Used (\d+) registers",
    re.DOTALL,
)


@dataclass
class Usage:
    """What one kernel needs: bytes, but for the registers."""

    stack: int
    spill_stores: int
    spill_loads: int
    registers: int


def assemble(ptx, arch=None):
    """The usage of each kernel by name; `arch` defaults to the text's own target."""
    if not PROGRAM:
        pytest.skip("ptxas is not installed; tools/dev test installs it")
    arch = arch or re.search(r"\.target (\w+)", ptx)[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.ptx").write_text(ptx)
        command = [PROGRAM, "-v", f"-arch={arch}", "in.ptx"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = REPORT.findall(done.stderr)
    assert len(found) == len(re.findall(r"\.entry\s", ptx)), done.stderr
    return {name: Usage(*map(int, numbers)) for name, *numbers in found}


def check(ptx, arch=None):
    """Asserts that every kernel has launch bounds and uses no local memory."""
    assert "__local_depot" not in ptx, "a kernel has a local array"
    usages = assemble(ptx, arch)
    assert ptx.count(".maxntid") == len(usages), "a kernel has no launch bounds"
    for name, usage in usages.items():
        assert usage.stack + usage.spill_stores + usage.spill_loads == 0, (name, usage)
    return usages


def main(folder):
    """Assembles each file, for its own target if this ptxas still has that."""

    def problem(path):
        text = path.read_text()
        target = int(re.search(r"\.target sm_(\d+)", text)[1])
        try:
            assemble(text, f"sm_{max(target, 75)}")
        except AssertionError as error:
            return f"{path}: {error}"
        return None

    paths = sorted(Path(folder).glob("*.ptx"))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        problems = [text for text in pool.map(problem, paths) if text]
    print(*problems, f"{len(paths) - len(problems)} of {len(paths)} assemble", sep="\n")
    return bool(problems) or not paths


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
