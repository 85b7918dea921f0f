"""Wrappers that are put round some functions of other packages while a body is recorded.

They change nothing for a caller that has no stand-in, so other threads can go on using them.
"""

from __future__ import annotations

import cmath
import functools
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from types import BuiltinFunctionType
from typing import Any

import numpy as np

from .._introspect import package_of
from .._library import library
from .stand_ins import apply, node_of, value_of, without_stand_ins


def _traced(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        caller = sys._getframe(1).f_globals
        if function is _ARRAY and package_of(caller) == "pyopencl":
            # PyOpenCL asks for the type of a scalar in this way, and checks a shape.
            is_scalar = node_of(arguments[0]) is not None and np.isscalar(arguments[0])
            first = value_of(arguments[0]) if is_scalar else without_stand_ins(arguments[0], pins=True)
            return function(first, *arguments[1:], **options)
        return apply(function, *arguments, **options)

    return wrapper


_ARRAY = np.array
# These take no notice of a stand-in's methods.
_PLACES = [(np, name) for name in ("array", "asarray", "asanyarray", "ascontiguousarray", "asfortranarray")] + [
    (module, name) for module in (math, cmath) for name, it in vars(module).items() if type(it) is BuiltinFunctionType
]
#: By the id of each such function.
WRAPPERS = {id(function): _traced(function) for function in (getattr(*place) for place in _PLACES)}


def _replace(stack: ExitStack, owner: object, name: str, new: object) -> None:
    stack.callback(setattr, owner, name, getattr(owner, name))
    setattr(owner, name, new)


@contextmanager
def tracing_functions() -> Iterator[None]:
    with ExitStack() as stack:
        for owner, name in _PLACES:
            if wrapper := WRAPPERS.get(id(getattr(owner, name))):
                _replace(stack, owner, name, wrapper)
        yield


@contextmanager
def watching_pools() -> Iterator[dict[int, tuple[Any, int]]]:
    """Yield, by handle, the pool and the size of each block that this thread gets. OpenCL sees no call for those."""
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

    with ExitStack() as stack:
        for name in ("__call__", "allocate"):
            _replace(stack, MemoryPool, name, watched)
        yield blocks
