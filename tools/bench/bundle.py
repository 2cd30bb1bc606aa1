"""Packs the GPU benchmark and the execution tests for a machine with no network."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from peers import with_cuda

ROOT = Path(__file__).resolve().parents[2]
CONTENTS = (
    "build/lib/libcuda_emulator.so",
    "build/lib/libhalocline.so",
    "examples",
    "pyproject.toml",
    "python/halocline",
    "test/python",
    "tools/bench",
)
PACKAGES = ("mpmath", "numpy>=2", "pytest", "scipy")


def gather(folder):
    for name in CONTENTS:
        source, copy = ROOT / name, folder / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        if source.is_dir():
            shutil.copytree(source, copy, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(source, copy)
    subprocess.run(["strip", *folder.glob("build/lib/*.so")], check=True)
    for dtype in with_cuda.C_TYPES:
        path = folder / with_cuda.bundled_ptx(dtype).relative_to(ROOT)
        path.write_text(with_cuda.compile_kernels(dtype))

    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-warn-conflicts",
        "--target",
    ]
    subprocess.run([*pip, folder / "packages", "--no-compile", *PACKAGES], check=True)
    for tests in list(folder.glob("packages/scipy/**/tests")):
        shutil.rmtree(tests, ignore_errors=True)

    script = Path(__file__).with_name("run-bundle").read_text()
    version = "{}.{}".format(*sys.version_info)
    (folder / "run").write_text(script.replace("@VERSION@", version))
    (folder / "run").chmod(0o755)


def pack(archive):
    with tempfile.TemporaryDirectory() as parent:
        gather(Path(parent, "halocline-gpu"))
        tar = ["tar", "-I", "xz -T0 --x86 --lzma2", "-cf", archive.resolve()]
        subprocess.run([*tar, "-C", parent, "halocline-gpu"], check=True)
    print(f"{archive}: {archive.stat().st_size / 1e6:.1f} MB")
