"""Configures lit for the .mlir tests: `lit build/test/lit`."""
# ruff: noqa: F821 (lit defines `config`)

import os
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
config.name = "Halocline"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(here)
config.test_exec_root = os.path.join(config.build_dir, "test", "lit")
config.substitutions.append(("%examples", str(here.parent.parent / "examples")))
config.environment["PATH"] = os.pathsep.join(
    [os.path.join(config.build_dir, "bin"), config.llvm_tools_dir, os.environ["PATH"]]
)
