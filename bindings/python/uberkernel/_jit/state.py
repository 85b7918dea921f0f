"""All that a body can reach, and the guards that tell whether a later call reaches the like.

The walk starts at the function and its arguments. It follows containers, the closures and globals of the code that has run,
and the attributes which that code names. The program's own objects are compared by their contents, and those of libraries
by identity. A device buffer is left open, since each replay binds its own.
"""

from __future__ import annotations

import array
import ctypes
import enum
import functools
import gc
import inspect
import io
import operator
import sys
import threading
import weakref
from collections.abc import Iterator
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._introspect import STEADY_PACKAGES, attributes_of, members_of
from .namespaces import NamespaceWalk
from .observer import Scope, is_random
from .places import Found, item_place, place

_BYTES: Any = (bytearray, memoryview, array.array, ctypes.Structure, ctypes.Union, ctypes.Array, ctypes._SimpleCData)
_PLAIN_BASES = ("builtins", "abc", "typing", "types")


class State(NamespaceWalk):
    """One walk."""

    def __init__(self, scope: Scope, function: object, call: list[Any], changing: set[str]) -> None:
        """*call* is a list of the arguments' tuple and their dict."""
        import pyopencl.array

        super().__init__(scope, changing)
        self._cl = pyopencl
        #: Each buffer, under the expression that gives it; and the arrays and events.
        self.buffers: list[Found] = []
        self.arrays: list[tuple[Found, int | None]] = []
        self.events: list[Found] = []
        self.functions: list[Found] = []

        self._visit(function, self.source.itself(function), "", None)
        code = getattr(function, "__code__", None)
        parameters = code.co_varnames[isinstance(function, MethodType) : code.co_argcount] if code else ()
        self._sequence(Found(call[0], "args", "args", item_place(call, 0)), parameters)
        self._dict(Found(call[1], "kwargs", "", None))
        if len(self._distinct) > 1:
            self.source.require(
                f"len({{{', '.join(f'id({name})' for name in self._distinct)}}}) == {len(self._distinct)}"
            )
        if "random" in self.names or any(is_random(str(getattr(it.value, "__module__", ""))) for it in self.functions):
            self._random_state(sys.modules.get("numpy.random"), "random")

    def _cache(self, found: Found) -> None:
        """A hit runs no code, so the guards must cover what the cache holds."""
        held = [part for part in gc.get_referents(found.value) if part is not vars(found.value)]
        self.source.require(f"{found.name}.cache_info().misses == {found.value.cache_info().misses}")
        for part in sorted((it for it in held if not inspect.isroutine(it) and not isinstance(it, type)), key=id):
            self._visit(part, self.source.itself(part), found.path, None)

    def _object(self, found: Found) -> None:
        value, name, path, cl = found.value, found.name, found.path, self._cl
        kind = type(value)
        if kind in weakref.ProxyTypes:
            return self.refuse(
                f"it uses `{path}`, a proxy that cannot be checked. Use `weakref.ref`, or the object", path
            )
        if inspect.isroutine(value):
            self.functions.append(found)
        if kind is FunctionType:
            return self._function(found)
        self._scope.reflects |= kind in (operator.attrgetter, operator.methodcaller)
        if isinstance(value, type | ModuleType | enum.Enum):
            self._identity(found)
            return self._class(value, path) if isinstance(value, type) else self._module(value, path)
        self.source.require(f"type({name}) is {self.source.itself(kind)}")
        owner = getattr(value, "__self__", None) if callable(value) and "method" in kind.__name__ else None
        if hasattr(kind, "cache_info"):
            self._cache(found)
        if kind is weakref.ReferenceType:
            self._visit(value(), f"{name}()", path, None)
        elif kind.__module__.startswith("numpy.random"):
            self._random_state(value, path)
        elif isinstance(value, cl.array.Array):
            self._array(found)
        elif isinstance(value, cl.MemoryObjectHolder) and not isinstance(value, cl.Image):
            self.buffers.append(found)
        elif isinstance(value, cl.Event):
            self.events.append(found)
        elif isinstance(value, cl.LocalMemory):
            self._visit(value.size, f"{name}.size", f"{path}.size", None)
        elif isinstance(value, cl.CommandQueue | cl.Context | cl.Device):
            self.source.require(f"{name} == {self.source.value(value)}")
        elif isinstance(owner, cl.tools.MemoryPool):
            self.refuse(
                f"it allocates through the method `{path}`, which cannot be watched. Call the pool itself", path
            )
        elif isinstance(value, Iterator) and not isinstance(value, io.IOBase):
            self.refuse(f"it uses the iterator `{path}`. Take each item outside the function, and pass it in", path)
        elif isinstance(value, np.ndarray):
            self.refuse(
                f"it uses `{path}`, a {kind.__name__} that cannot be checked. Use a plain NumPy array of numbers", path
            )
        elif isinstance(value, _BYTES):
            self._visit(bytes(value), f"bytes({name})", path, None)
        elif kind is CellType:
            self._cell(found)
        elif parts := self._parts(value, owner):
            for part in parts:
                self._visit(getattr(value, part), f"{name}.{part}", path, None)
        else:
            self._instance(found)

    def _array(self, found: Found) -> None:
        value, name, path = found.value, found.name, found.path
        fields = ("shape", "strides", "offset", "dtype", "queue", "allocator")
        layout = self.likenesses[path] = operator.attrgetter(*fields)(value)
        self.source.require(f"({', '.join(f'{name}.{field}' for field in fields)}) == {self.source.value(layout)}")
        self.identities.append((path, (layout, id(value.base_data))))
        has_buffer = isinstance(value.base_data, self._cl.MemoryObjectHolder)
        self.arrays.append((found, len(self.buffers) if has_buffer else None))
        if has_buffer:
            self.buffers.append(Found(value.base_data, f"{name}.base_data", path, None))
        elif value.base_data is not None:
            self.refuse(f"it uses `{path}`, which is in shared virtual memory. Use an allocator of buffers", path)
        if value.allocator is not None and not type(value.allocator).__module__.startswith("pyopencl"):
            self._visit(value.allocator, f"{name}.allocator", f"{path}.allocator", None)
        if self._scope.has_class(type(value)):
            self._class(type(value), path)
            own = vars(value).keys() - vars(self._cl.array.Array(value.context, 0, np.uint8)).keys()
            self._entries(vars(value), f"{name}.__dict__", sorted(own), f"{path}.")

    def _instance(self, found: Found) -> None:
        value, name, path = found.value, found.name, found.path
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        is_own, is_container = self._scope.has_class(kind), self._container(found)
        has_attributes = hasattr(kind, "__dictoffset__") and kind.__dictoffset__ != 0
        is_standard = package in sys.stdlib_module_names
        is_record = package in ("types", "argparse", "collections") or isinstance(value, threading.local)
        is_steady = package in STEADY_PACKAGES and not (
            package == "numpy" and has_attributes and not isinstance(value, np.ufunc)
        )
        has_attributes |= isinstance(value, threading.local)
        if not is_own and (is_steady or is_standard and not is_record):
            if not is_container:
                self._identity(found)
            if isinstance(value, self._cl.Program):
                # Another `build` replaces it.
                self._visit(attributes_of(value).get("_prg"), f"{name}.__dict__.get('_prg')", path, None)
            return
        self._class(kind, path)
        self._distinct.append(name)
        members = members_of(kind)
        if not (has_attributes or members or is_container or is_own):
            self._identity(found)
        # A library's code may read any attribute.
        is_plain = all(self._scope.has_class(base) or base.__module__ in _PLAIN_BASES for base in kind.__mro__)
        if has_attributes:
            attributes, holder = vars(value), self.source.assign(f"{name}.__dict__")
            self.identities.append((path, set(attributes)))
            self.source.require(f"{holder}.keys() == {self.source.value(set(attributes))}")
            self._entries(attributes, holder, self._wanted(attributes) if is_plain else list(attributes), f"{path}.")
        for member in members:
            slot = member.__name__
            if slot.startswith("__") or is_plain and not self._wanted([slot]):
                continue
            if hasattr(value, slot):
                put = place(functools.partial(member.__get__, value), functools.partial(member.__set__, value))
                self._visit(member.__get__(value), f"{name}.{slot}", f"{path}.{slot}", put)
            else:
                self.source.require(f"not hasattr({name}, {slot!r})")
