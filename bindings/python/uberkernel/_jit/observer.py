"""Sees which of the program's own code a body runs, and which calls it makes that a replay must not skip."""

from __future__ import annotations

import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, ModuleType
from typing import Any

from .._introspect import is_library, package_of
from .refusal import Refusal

# The modules of the standard library that only compute.
_PURE = frozenset(
    [
        "abc",
        "bisect",
        "builtins",
        "cmath",
        "collections",
        "collections_abc",
        "contextlib",
        "dataclasses",
        "enum",
        "fractions",
        "frozen_importlib",
        "functools",
        "heapq",
        "importlib",
        "itertools",
        "math",
        "numbers",
        "operator",
        "re",
        "statistics",
        "struct",
        "types",
        "typing",
    ]
)
_IMPURE_NAMES = {
    "builtins": {"breakpoint", "eval", "exec", "globals", "id", "input", "print"},
    "numpy": {"fromfile", "genfromtxt", "load", "loadtxt", "save", "savetxt", "savez", "savez_compressed", "tofile"},
}
_BODY_CALLERS = ("_record", "__call__")
RANDOM = "it draws random numbers whose state is on the host. Draw them outside and pass them in, or keep the counter on the device"


def is_invoker(code: CodeType) -> bool:
    """Tell whether it is code that PyOpenCL generates to set a kernel's arguments and launch it."""
    return "pyopencl invoker" in code.co_filename


def is_random(module: str) -> bool:
    return module.startswith(("numpy.random", "pyopencl.clrandom")) or module in ("random", "_random")


class Scope:
    """The program's own code: that of the function's package, and all that is not installed."""

    def __init__(self, namespace: dict[str, Any]) -> None:
        self._package = package_of(namespace) if "__name__" in namespace else None
        #: All of it that any call has been seen to run.
        self.executed: set[CodeType] = set()
        #: The body reaches something that reads attributes whose names its code does not have.
        self.reflects = False

    def has(self, namespace: dict[str, Any]) -> bool:
        return package_of(namespace) == self._package or not is_library(namespace)

    def has_class(self, kind: type) -> bool:
        module = sys.modules.get(kind.__module__)
        # A class from `exec` may claim to be built in.
        is_claim = kind.__module__ == "builtins" and any(hasattr(it, "__code__") for it in vars(kind).values())
        return module is None or is_claim or self.has(vars(module))


class Observer:
    def __init__(self, scope: Scope, executed: set[CodeType], before_effect: Callable[[list[FrameType]], None]) -> None:
        """It adds to *executed*. *before_effect* gets the body's frames, before the first call that a replay must not skip."""
        self.executed = executed
        self.refusal: Refusal | None = None
        #: The body has waited for the device.
        self.waits = False
        self._scope, self._thread, self._before_effect = scope, threading.get_ident(), before_effect

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.setprofile(self._note)
        try:
            yield
        finally:
            sys.setprofile(None)

    def is_watching(self, frame: FrameType) -> bool:
        return frame.f_code in self.executed and threading.get_ident() == self._thread

    def note_wait(self, _caller: FrameType) -> None:
        self.waits = True

    def note_callback(self, caller: FrameType) -> None:
        cause = "it sets a callback, which a replay would skip. Return the event, and set the callback outside"
        self.refusal = self.refusal or Refusal(cause, (caller.f_code, caller.f_lineno))

    def _note(self, frame: FrameType, event: str, called: Any) -> None:
        was_refused = self.refusal is not None
        if event == "call":
            self._note_function(frame)
        elif event == "c_call" and frame.f_code in self.executed:
            owner = called.__self__
            if owner is None or isinstance(owner, ModuleType):
                self._judge(str(called.__module__), called.__name__, frame)
            else:
                self._judge((owner if isinstance(owner, type) else type(owner)).__module__, called.__name__, frame)
        if self.refusal and not was_refused:
            frames = (it for it, _ in traceback.walk_stack(frame))
            self._before_effect([frame, *(it for it in frames if it.f_code in self.executed)])

    def _note_function(self, frame: FrameType) -> None:
        code, namespace, caller = frame.f_code, frame.f_globals, frame.f_back
        if code in self.executed or caller is None:
            return
        is_called_as_body = (
            package_of(caller.f_globals) == package_of(globals()) and caller.f_code.co_name in _BODY_CALLERS
        )
        is_called_by_program = caller.f_code in self.executed or is_called_as_body
        # Libraries generate code too, which has no file.
        has_origin = is_called_by_program or "__file__" in namespace or namespace.get("__name__") == "__main__"
        if code in self._scope.executed or (has_origin and not is_invoker(code) and self._scope.has(namespace)):
            self.executed.add(code)
        elif caller.f_code in self.executed:
            self._judge(str(namespace.get("__name__")), code.co_name, caller)

    def _judge(self, module: str, name: str, caller: FrameType) -> None:
        package = module.partition(".")[0]
        if is_random(module):
            cause = RANDOM
        elif name in _IMPURE_NAMES.get(package, ()) or (
            package in sys.stdlib_module_names and package.lstrip("_") not in _PURE
        ):
            called = name if module == "builtins" else f"{module.lstrip('_')}.{name}"
            cause = f"it calls `{called}`, which a replay would skip. Make that call outside, and pass in any result"
        else:
            return
        self.refusal = self.refusal or Refusal(cause, (caller.f_code, caller.f_lineno))
