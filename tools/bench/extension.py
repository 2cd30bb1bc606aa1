"""Builds `halocline._native` for a CPython, which takes a C++ compiler but no MLIR."""

import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def build(compiler: str, includes: list[Path], output: Path) -> None:
    """`includes` hold the headers of Python and of pybind11."""
    launcher = ["ccache"] if shutil.which("ccache") else []
    flags = "-std=c++17 -O2 -DNDEBUG -fPIC -fvisibility=hidden -c".split()
    flags += [f"-I{folder}" for folder in (ROOT / "lib" / "CAPI", *includes)]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as pool:

        def compile_one(source: Path) -> Path:
            result = Path(folder, source.stem + ".o")
            command = [*launcher, compiler, *flags, source, "-o", result]
            subprocess.run(command, check=True)
            return result

        objects = pool.map(compile_one, sorted(ROOT.glob("python/native/*.cpp")))
        library = f"-L{ROOT}/build/lib", "-lhalocline"
        link = [compiler, "-shared", "-s", "-Wl,-rpath,$ORIGIN/../../build/lib"]
        subprocess.run([*link, *objects, *library, "-o", output], check=True)
