"""The shared library, called through cffi, which releases the GIL during each call.

The declarations are generated from the Rust source when the package is built; ``cbindgen.toml`` says how.
"""

import importlib
import os
from collections.abc import Callable
from typing import Any

from . import _errors

try:
    # Loading the library makes it a layer of every OpenCL loader that has not had its first call.
    _native = importlib.import_module("._native", __package__)
except OSError as error:
    _hint = "it needs the system's OpenCL loader, which is ocl-icd-libopencl1 on Debian"
    raise ImportError(f"uberkernel cannot load its library ({error}); {_hint}") from error

ffi: Any = _native.ffi


def _raising(function: Callable[..., int]) -> Callable[..., None]:
    def call(*arguments: object) -> None:
        if status := function(*arguments):
            raise _errors.of_status(status, ffi.string(library.ukLastError()).decode(errors="replace"))

    return call


class _Library:
    """The library's functions. Those that return a status raise an exception in its place."""

    def __getattr__(self, name: str) -> Any:
        function = getattr(_native.lib, name)
        if ffi.typeof(function).result is ffi.typeof("Status"):
            function = _raising(function)
        setattr(self, name, function)
        return function


library = _Library()
library.ukPyStopHolding()


def c_text(text: "str | os.PathLike[str]") -> bytes:
    """Encode a text for C, which would end it at its first NUL and so take it for another."""
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise _errors.InputError(f"{text!r} has a NUL in it")
    return encoded


def report(function: Callable[..., None], *arguments: object) -> str:
    """Call a function whose last parameter receives a text, and return that text."""
    text = ffi.new("char **")
    function(*arguments, text)
    try:
        return str(ffi.string(text[0]).decode(errors="replace"))
    finally:
        library.ukReleaseText(text[0])
