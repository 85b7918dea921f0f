"""The shared library. ctypes releases the GIL during each call."""

import ctypes
import os
from ctypes import POINTER, c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

from . import _errors

_Out = POINTER(c_void_p)

# The parameters of the functions that return a status.
_CHECKED: dict[str, list[Any]] = {
    "ukBeginCapture": [c_void_p],
    "ukEndCapture": [c_void_p, _Out],
    "ukEnqueuePlan": [c_void_p, c_uint32, _Out, _Out],
    "ukRunPlan": [c_void_p],
    "ukReleasePlan": [c_void_p],
    "ukExplainPlan": [c_void_p, _Out],
    "ukVerifyPlan": [c_void_p, c_uint64, _Out],
    "ukBenchPlan": [c_void_p, c_uint64, _Out],
    "ukSavePlan": [c_void_p, c_char_p],
    "ukPyPlanWarnings": [c_void_p, _Out],
    "ukPySetPlanScalar": [c_void_p, c_char_p, c_char_p, c_size_t, c_char_p, c_char_p, c_size_t],
    "ukPyLoadJob": [c_char_p, c_char_p, c_char_p, c_char_p, _Out],
    "ukPyReleaseJob": [c_void_p],
    "ukPyRunJob": [c_void_p],
    "ukPyExplainJob": [c_void_p, _Out],
    "ukPyJobFacts": [c_void_p, _Out],
    "ukPyJobLayout": [c_void_p, c_char_p, _Out],
    "ukPyJobRounds": [c_void_p, c_char_p, _Out],
    "ukPyReadJob": [c_void_p, c_char_p, c_void_p, c_size_t],
    "ukPyWriteJob": [c_void_p, c_char_p, c_void_p, c_size_t],
}

# The result and the parameters of the others.
_PLAIN: dict[str, tuple[Any, list[Any]]] = {
    "ukLastError": (c_char_p, []),
    "ukPlanTasks": (c_size_t, [c_void_p]),
    "ukPlanLaunches": (c_size_t, [c_void_p]),
    "ukReleaseText": (None, [c_void_p]),
    "ukPyCommand": (c_int32, [c_size_t, POINTER(c_char_p)]),
}


def _check(status: Any, _function: Any, _arguments: Any) -> Any:
    if status != 0:
        raise _errors.of_status(status, library.ukLastError().decode(errors="replace"))


def _load() -> ctypes.CDLL:
    """Loading it makes it a layer of every OpenCL loader that has not had its first call."""
    try:
        loaded = ctypes.CDLL(str(Path(__file__).parent / "_native" / "lib_native.so"))
    except OSError as error:
        hint = "it needs the system's OpenCL loader, which is ocl-icd-libopencl1 on Debian"
        raise ImportError(f"uberkernel cannot load its library ({error}); {hint}") from error
    for name, parameters in _CHECKED.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes, function.errcheck = c_int32, parameters, _check
    for name, (result, parameters) in _PLAIN.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, parameters
    return loaded


library = _load()


def c_text(text: "str | os.PathLike[str]") -> bytes:
    """C would end a text at its first NUL, and so take it for another."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise _errors.InputError(f"{text!r} has a NUL in it")
    return encoded


def report(function: Any, *arguments: object) -> str:
    """Call a function whose last parameter receives a text."""
    text = c_void_p()
    function(*arguments, text)
    try:
        return ctypes.string_at(text).decode(errors="replace")
    finally:
        library.ukReleaseText(text)
