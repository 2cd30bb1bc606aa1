"""Pins the C symbols and the command line, and the layers behind them."""

import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"

RUNTIME_SYMBOLS = """
    hc_array_copy hc_call_create hc_call_get_float hc_call_get_int hc_call_release
    hc_call_get_warnings hc_call_set_array_within
    hc_call_run hc_call_set_array hc_call_set_decomposition hc_call_set_device
    hc_call_set_float hc_call_set_int hc_call_set_interrupt hc_call_set_stream
    hc_call_set_threads hc_call_settle hc_cuda_device_count hc_cuda_pointer_device
    hc_cuda_stream_is_capturing hc_cuda_stream_wait hc_cuda_synchronize hc_cuda_target
    hc_decomposition_create hc_decomposition_refuse hc_decomposition_release
    hc_decomposition_create_with_holes
    hc_embedded_call hc_entry_counts hc_entry_parameter hc_last_error hc_memory_create
    hc_memory_data hc_memory_release hc_module_device hc_module_entry_count
    hc_module_entry_name hc_module_load hc_module_load_bytes hc_module_release
    hc_module_save hc_opencl_device_count hc_version
"""
COMPILER_SYMBOLS = "hc_compile hc_emit hc_text_release"
# Only the stencil-opt of the same installation calls this.
TOOL_ENTRY = "hc_private_stencil_opt"
LIBRARIES = {
    "libhalocline_runtime.so": RUNTIME_SYMBOLS,
    "libhalocline.so": RUNTIME_SYMBOLS + COMPILER_SYMBOLS,
}

PASSES_AND_PIPELINES = """
    add-slot-entries canonicalize check-kernel-legality convert-loops-to-gpu
    convert-loops-to-vector convert-stencil-to-affine cse expand-rounding
    loop-invariant-code-motion lower-affine lower-kernels-to-llvm stencil-assign-storage
    stencil-check stencil-configure stencil-distribute stencil-drop-fills
    stencil-expand-math stencil-expand-reductions stencil-fuse stencil-guard-reads
    stencil-update-in-place stencil-gate-kernels stencil-watch-stores
    stencil-expand-solves stencil-add-derivatives stencil-forward stencil-reverse
    stencil-hoist-uniforms stencil-host-fills stencil-infer-domains stencil-materialise
    stencil-outline-fills stencil-outline-kernels stencil-place-stages stencil-schedule
    stencil-set-target stencil-to-cpu stencil-to-nvvm stencil-unroll-halos
    stencil-inline-calls stencil-widen-loops stencil-to-spirv stencil-mask-holes
"""

# The layers whose headers each folder can include, besides its own.
LAYERS = {
    "dialect": {"llvm"},
    "lib/Transforms": {"llvm", "dialect"},
    "lib/Conversion": {"llvm", "dialect"},
    "lib/Compiler": {"llvm", "dialect", "Transforms", "Conversion", "Module"},
    "lib/Module": set(),
    "lib/Runtime": {"Module"},
    "lib/Tuning": {
        "llvm",
        "dialect",
        "Transforms",
        "Conversion",
        "Module",
        "Compiler",
        "Runtime",
    },
    "python": set(),
}


def output(*command):
    return subprocess.check_output(command, text=True)


@pytest.mark.parametrize("library", LIBRARIES)
def test_exported_symbols(library):
    symbols = output("nm", "-Dj", "--defined-only", BUILD / "lib" / library)
    assert set(symbols.split()) - {TOOL_ENTRY} == set(LIBRARIES[library].split())


def test_header_declares_what_is_exported():
    header = (ROOT / "lib" / "CAPI" / "halocline.h").read_text()
    declared = re.findall(r"^HC_API [^(]*?(\w+)\(", header, re.MULTILINE)
    assert set(declared) == set(LIBRARIES["libhalocline.so"].split())


@pytest.mark.parametrize("library", LIBRARIES)
def test_libraries_need_only_the_c_and_cpp_runtimes(library):
    dynamic = output("readelf", "-d", BUILD / "lib" / library)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*?)\.so", dynamic))
    assert {"libc"} <= needed
    loaders = {"ld-linux-x86-64", "ld-linux-aarch64"}
    # Before glibc 2.34, the last two were files of their own.
    glibc = {"libc", "libm", *loaders, "libdl", "libpthread"}
    assert needed <= {*glibc, "libstdc++", "libgcc_s"}


def test_runtime_is_small():
    assert (BUILD / "lib" / "libhalocline_runtime.so").stat().st_size < 2_000_000


def test_command_line():
    text = output(BUILD / "bin" / "stencil-opt", "--help")
    compiling = text.partition("Compiling:\n\n")[2].partition("\n\n")[0]
    forms = "ptx spirv llvm asm module object header fortran report"
    assert re.findall(r"^ +(?:--|=)([\w-]+)", compiling, re.MULTILINE) == (
        f"adjoint arg debug-run emit {forms} library run tangent target".split()
    )
    passes = re.findall(r"^ {6}--([\w-]+)", text, re.MULTILINE)
    assert set(passes) == set(PASSES_AND_PIPELINES.split())


@pytest.mark.parametrize("folder", LAYERS)
def test_a_layer_sees_only_the_layers_below(folder):
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    own = [c for c in commands if Path(c["file"]).is_relative_to(ROOT / folder)]
    seen = set()
    for command in own:
        for word in shlex.split(command["command"]):
            if layer := re.search(r"/layers/(\w+)$", word):
                seen.add(layer[1])
            # MPI's header, which the plug-in in C needs, may lie beside LLVM's.
            elif command["file"].endswith(".cpp"):
                if Path(word.removeprefix("-I"), "llvm", "IR").is_dir():
                    seen.add("llvm")
    assert own
    assert seen - {Path(folder).name} == LAYERS[folder]

    sources = [*(ROOT / folder).rglob("*.cpp"), *(ROOT / folder).rglob("*.h")]
    assert [s for s in sources if '#include "../' in s.read_text()] == []
