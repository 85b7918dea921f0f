"""Processes with two OpenCL loaders: the one in PyOpenCL's wheel, and the system's, which CLBlast links."""

import os
import subprocess
import sys

import pytest

WAKE_SYSTEM_LOADER = "ctypes.CDLL('libOpenCL.so.1').clGetPlatformIDs(0, None, ctypes.byref(ctypes.c_uint()))"
MAKE_QUEUE = "import pyopencl as cl; queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))"
MIXED_STEP = """
import numpy as np, pyopencl.array as cl_array
blas, x = ctypes.CDLL("libclblast.so.1"), cl_array.to_device(queue, np.ones(64, np.float32))
size, pointer = ctypes.c_size_t, ctypes.c_void_p
with uberkernel.capture(queue) as plan:
    x += 1
    on_queue = ctypes.byref(pointer(queue.int_ptr))
    blas.CLBlastSscal(size(64), ctypes.c_float(10), pointer(x.data.int_ptr), size(0), size(1), on_queue, None)
plan.run()
print(plan.tasks, x.get()[0], "own object" in plan.explain())
"""


@pytest.fixture
def script():
    """Runs lines in a process in which the library is not yet loaded, and returns all that it prints."""

    def run(*lines, **variables):
        plain = {name: value for name, value in os.environ.items() if name not in ("LD_PRELOAD", "OPENCL_LAYERS")}
        command = [sys.executable, "-c", "\n".join(["import ctypes", *lines])]
        ended = subprocess.run(command, check=False, capture_output=True, text=True, env=plain | variables)
        return ended.stdout + ended.stderr

    return run


def test_a_library_on_the_other_loader_is_captured(script):
    assert "2 210.0 False" in script("import uberkernel", MAKE_QUEUE, MIXED_STEP)


def test_a_loader_that_started_without_the_library_fails_the_capture(script):
    printed = script(WAKE_SYSTEM_LOADER, "import uberkernel", MAKE_QUEUE, MIXED_STEP)
    assert "CaptureError: the program uses the OpenCL loader" in printed
    assert "LD_PRELOAD=" in printed


def test_a_loader_that_takes_no_layers_matters_only_if_a_library_uses_it(script):
    # With no drivers at its first call, the system's loader takes no layers.
    without_layers = (
        "import os, uberkernel; vendors = os.environ.get('OCL_ICD_VENDORS', '')",
        f"os.environ['OCL_ICD_VENDORS'] = '/nonexistent'; {WAKE_SYSTEM_LOADER}",
        f"os.environ['OCL_ICD_VENDORS'] = vendors; {MAKE_QUEUE}",
    )
    assert "0 tasks" in script(*without_layers, "with uberkernel.capture(queue) as plan: pass", "print(plan)")
    assert "libclblast.so.1 uses the OpenCL loader" in script(*without_layers, MIXED_STEP)


def test_the_second_loader_finds_the_library_behind_another_layer(script):
    capture = "with uberkernel.capture(queue) as plan: pass"
    lines = ("import uberkernel", WAKE_SYSTEM_LOADER, MAKE_QUEUE, capture, "print(plan)")
    assert "0 tasks" in script(*lines, OPENCL_LAYERS="/nonexistent/layer.so")


def test_each_loader_keeps_its_own_platforms(script, tmp_path):
    (tmp_path / "oclgrind.icd").write_text("/usr/lib/oclgrind/liboclgrind-rt-icd.so\n")
    names = f"import os; os.environ['OCL_ICD_VENDORS'] = '{tmp_path}'; import pyopencl; print(pyopencl.get_platforms())"
    printed = script("import uberkernel", WAKE_SYSTEM_LOADER, names)
    assert printed.count("pyopencl.Platform") == printed.count("Oclgrind") == 1


def test_a_late_import_says_so(script):
    printed = script(MAKE_QUEUE, "import uberkernel", "with uberkernel.capture(queue): pass")
    assert "CaptureError" in printed
    assert "`import uberkernel` before the first OpenCL call" in printed
