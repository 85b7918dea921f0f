"""Wrappers that are put round some functions of other packages while a body is recorded.

They change nothing for a caller that has no stand-in, so other threads can go on using them.
"""

from __future__ import annotations

import cmath
import functools
import inspect
import math
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import FrameType, ModuleType
from typing import Any

import numpy as np

from .._introspect import package_of
from .._library import library
from .observer import Observer
from .places import Found
from .stand_ins import apply, node_of, packed, without_stand_ins


def _traced(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        caller, first = sys._getframe(1), node_of(arguments[0]) if arguments else None
        is_pyopencl = package_of(caller.f_globals) == "pyopencl"
        if first and is_pyopencl and function is _ARRAY and np.isscalar(first.value):
            # PyOpenCL asks for the type of a scalar in this way.
            return function(first.value, *arguments[1:], **options)
        if first and not (is_pyopencl or first.tape.is_own_code(caller.f_code)):
            # Another library may need a real array.
            return function(*without_stand_ins(arguments, pins=True), **without_stand_ins(options, pins=True))
        return apply(function, *arguments, **options)

    return wrapper


def _with_scalars(function: Callable[..., Any]) -> Callable[..., Any]:
    """CLBlast gives these two straight to its kernels."""
    signature = ("alpha", "beta")

    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        return function(*arguments, **{name: packed(it) if name in signature else it for name, it in options.items()})

    return wrapper


_ARRAY = np.array
_MAKERS = ("array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray", "full")


@functools.cache
def _wrapped(blas: ModuleType | None) -> list[tuple[ModuleType, str, Any, Any]]:
    """Return each function that takes no notice of a stand-in's methods, with its place and its wrapper."""

    def functions(module: ModuleType | None) -> list[tuple[Any, str, Any]]:
        items = vars(module).items() if module else ()
        return [(module, name, it) for name, it in items if inspect.isroutine(it) and not name.startswith("_")]

    traced = [(np, name, getattr(np, name)) for name in _MAKERS] + functions(math) + functions(cmath)
    return [(*it, _traced(it[2])) for it in traced] + [(*it, _with_scalars(it[2])) for it in functions(blas)]


def _replace(stack: ExitStack, owner: object, name: str, new: object) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, new)


def trace_functions(stack: ExitStack, found: list[Found]) -> None:
    """Wrap them in their modules, and wherever the program has *found* them, until the stack is closed."""
    wrappers: dict[int, object] = {}
    for owner, name, function, wrapper in _wrapped(sys.modules.get("pyclblast")):
        if getattr(owner, name) is function:
            _replace(stack, owner, name, wrappers.setdefault(id(function), wrapper))
    for place in found:
        if place.put and id(place.value) in wrappers:
            stack.callback(place.put(wrappers[id(place.value)]))


def watch_events(stack: ExitStack, observer: Observer) -> None:
    """Tell the observer of the program's own waits and callbacks, which no profile hook sees."""
    import pyopencl

    def watched(function: Any, note: Callable[[FrameType], None]) -> Callable[..., Any]:
        def wrapper(*arguments: Any, **options: Any) -> Any:
            if observer.is_watching(caller := sys._getframe(1)):
                note(caller)
            return function(*arguments, **options)

        return wrapper

    for owner, name, note in [
        (pyopencl.CommandQueue, "finish", observer.note_wait),
        (pyopencl.array.Array, "finish", observer.note_wait),
        (pyopencl.Event, "wait", observer.note_wait),
        (pyopencl.Event, "set_callback", observer.note_callback),
    ]:
        _replace(stack, owner, name, watched(getattr(owner, name), note))


def watch_pools(stack: ExitStack) -> dict[int, tuple[Any, int]]:
    """Return, by handle, the pool and the size of each block that this thread gets. OpenCL sees no call for those."""
    from pyopencl.tools import MemoryPool

    blocks: dict[int, tuple[Any, int]] = {}
    thread, allocate = threading.get_ident(), MemoryPool.allocate

    def watched(pool: Any, size: int) -> Any:
        if threading.get_ident() != thread:
            return allocate(pool, size)
        block = allocate(pool, size := without_stand_ins(size, pins=True))
        if block is not None:
            blocks[block.int_ptr] = pool, size
            library.ukPyNoteAllocation(block.int_ptr)
        return block

    for name in ("__call__", "allocate"):
        _replace(stack, MemoryPool, name, watched)
    return blocks
