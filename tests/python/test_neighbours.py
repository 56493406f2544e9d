"""The package beside other libraries that hold a compiler or threads of their own."""

import ctypes.util
import os
import subprocess
import sys

import pytest

# Each defines `work`, which puts its library to use.
SHAPEJIT = """
import array, shapejit as sj
codes = iter("fd")
def work():
    large = array.array(next(codes), [7]) * (1 << 18)
    assert set(memoryview(sj.fmod(large, 4))) == {3}
"""

NEIGHBOURS = {
    "torch": """
import torch
def work():
    assert (torch.ones(256, 256) @ torch.ones(256, 256)).sum() == 256**3
""",
    "llvmlite": """
import ctypes, llvmlite.binding as llvm
llvm.initialize_native_target()
llvm.initialize_native_asmprinter()
def work():
    module = llvm.parse_assembly("define i32 @seven() { ret i32 7 }")
    machine = llvm.Target.from_default_triple().create_target_machine()
    with llvm.create_mcjit_compiler(module, machine) as engine:
        engine.finalize_object()
        address = engine.get_function_address("seven")
        assert ctypes.CFUNCTYPE(ctypes.c_int)(address)() == 7
""",
    "hiprtc": """
import ctypes, os
hiprtc = ctypes.CDLL(os.environ["HIPRTC"], ctypes.RTLD_GLOBAL)
def work():
    program, source = ctypes.c_void_p(), b"__global__ void nothing() {}"
    options = (ctypes.c_char_p * 1)(b"--offload-arch=gfx90a")
    hiprtc.hiprtcCreateProgram(ctypes.byref(program), source, b"a.cu", 0, None, None)
    assert hiprtc.hiprtcCompileProgram(program, 1, options) == 0
""",
}

# Each works alone, and again once both are loaded. LLVM's copies clash through
# global symbols, so all libraries are loaded as global.
HOST = """
import os, sys
sys.setdlopenflags(os.RTLD_NOW | os.RTLD_GLOBAL)
first, second = {}, {}
exec(sys.argv[1], first)
first["work"]()
exec(sys.argv[2], second)
second["work"]()
first["work"]()
"""


@pytest.mark.parametrize("order", [1, -1], ids=["before", "after"])
@pytest.mark.parametrize("neighbour", NEIGHBOURS)
def test_compiles_and_runs_when_loaded(neighbour, order, tmp_path):
    # Before ROCm 5.5, hiprtc is a part of the runtime.
    hiprtc = ctypes.util.find_library("hiprtc") or ctypes.util.find_library("amdhip64")
    if neighbour == "hiprtc" and not hiprtc and "CI" not in os.environ:
        pytest.skip("hiprtc is not installed")
    done = subprocess.run(
        [sys.executable, "-c", HOST, *[SHAPEJIT, NEIGHBOURS[neighbour]][::order]],
        env=os.environ | {"SHAPEJIT_CACHE_DIR": str(tmp_path), "HIPRTC": hiprtc or ""},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
