"""A snapshot of the PyOpenCL buffers that the program's variables lead to.

It starts from the frames on the stack, and follows containers, attributes, closures, and the globals that functions
name. It does not enter the modules of the standard library or of installed packages, and runs none of the program's code.
"""

from __future__ import annotations

import collections
import dis
import functools
import inspect
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from types import CodeType, FrameType, FunctionType, GeneratorType, MemberDescriptorType, ModuleType, TracebackType
from typing import Any

import numpy as np

from ._introspect import attributes_of, is_library, members_of, package_of
from ._library import ffi, library

_PLAIN = frozenset(
    {type(None), bool, int, float, complex, str, bytes, range, CodeType, FrameType, TracebackType}
    | set(np.sctypeDict.values())
)

# The name of a variable or an attribute; or the index of an element, in a tuple of its own.
Key = str | tuple[Hashable]


@dataclass(eq=False)
class Memory:
    """A ``cl_mem``, as a PyOpenCL buffer, image or array shows it."""

    #: PyOpenCL's object. While it is kept, no pool hands out its block, and no host memory under it is freed.
    owner: Any
    #: The library's number for the whole buffer, or None if it knows of none.
    buffer: int | None
    #: Equal for equal offsets, shapes and types.
    layout: str
    is_array: bool


@dataclass(eq=False)
class Node:
    """Any other object. It keeps no reference to that, which can thus die as it would without a capture."""

    children: dict[Key, Node | Memory] = field(default_factory=dict)
    #: The variables that the code about to run assigns before it reads them.
    overwritten: set[str] = field(default_factory=set)
    #: It is a list or the like, which can grow and shrink.
    has_elements: bool = False


def program_frames(frame: FrameType | None) -> list[FrameType]:
    """Return the frames from *frame* outwards that run the program's own code. The first that is not ours counts."""
    frames: list[FrameType] = []
    while frame is not None:
        package = package_of(frame.f_globals)
        if frames:
            is_own = package == package_of(frames[0].f_globals) or not is_library(frame.f_globals)
        else:
            is_own = package not in ("contextlib", __package__)
        if is_own:
            frames.append(frame)
        frame = frame.f_back
    return frames


class Snapshot:
    """What some frames lead to at one moment."""

    def __init__(self, frames: list[FrameType]) -> None:
        self.roots: list[Node] = []
        self.memories: list[Memory] = []
        self.pools: list[Any] = []
        #: An array takes its memory from a pool that is not PyOpenCL's.
        self.has_other_allocator = False
        if frames and "pyopencl" in sys.modules:
            _Walk(self, package_of(frames[0].f_globals)).run(frames)


class _Walk:
    def __init__(self, snapshot: Snapshot, own_package: str) -> None:
        import pyopencl.array
        import pyopencl.tools

        self.snapshot, self.own_package = snapshot, own_package
        self.array_type, self.memory_type = pyopencl.array.Array, pyopencl.MemoryObjectHolder
        self.pool_type, self.allocator_type = pyopencl.tools.MemoryPool, pyopencl.tools.AllocatorBase
        # With the object, so that its id stays its own.
        self.seen: dict[int, tuple[object, Node | Memory]] = {}
        self.pending: list[tuple[Node, Iterable[tuple[Key, object]]]] = []
        self.members: Callable[[type], list[MemberDescriptorType]] = functools.cache(members_of)
        self.number, self.start = ffi.new("uint64_t *"), ffi.new("uintptr_t *")

    def run(self, frames: list[FrameType]) -> None:
        for frame in frames:
            own = self.namespace(_locals(frame))
            own.overwritten |= _overwritten(frame)
            self.snapshot.roots += [own, self.namespace(frame.f_globals)]
            if frame.f_code.co_flags & inspect.CO_OPTIMIZED:
                self.snapshot.roots.append(self.namespace(_named_globals(frame.f_code, frame.f_globals)))
        while self.pending:
            node, children = self.pending.pop()
            node.children.update((key, self.visit(child)) for key, child in children if not _is_plain(child))

    def follows(self, namespace: dict[str, Any]) -> bool:
        return package_of(namespace) == self.own_package or not is_library(namespace)

    def namespace(self, variables: dict[str, Any]) -> Node:
        if id(variables) not in self.seen:
            self.seen[id(variables)] = variables, (node := Node())
            self.pending.append((node, [item for item in list(variables.items()) if item[0] != "__builtins__"]))
        found = self.seen[id(variables)][1]
        return found if isinstance(found, Node) else Node()

    def visit(self, value: Any) -> Node | Memory:
        if known := self.seen.get(id(value)):
            return known[1]
        kind = type(value)
        found: Node | Memory
        if issubclass(kind, ModuleType):
            found = self.namespace(variables) if self.follows(variables := attributes_of(value)) else Node()
        elif issubclass(kind, self.memory_type):
            found = self.memory(value, (), is_array=False)
        elif issubclass(kind, self.array_type):
            found = self.array(attributes_of(value))
        else:
            if issubclass(kind, self.pool_type):
                self.snapshot.pools.append(value)
            found = Node(has_elements=issubclass(kind, (list, dict, collections.deque, set)))
            self.pending.append((found, self.children(value)))
        self.seen[id(value)] = value, found
        return found

    def array(self, fields: dict[str, Any]) -> Node | Memory:
        allocator, data = fields.get("allocator"), fields.get("base_data")
        if allocator is not None:
            self.visit(allocator)
            self.snapshot.has_other_allocator |= not issubclass(type(allocator), (self.pool_type, self.allocator_type))
        if not issubclass(type(data), self.memory_type):
            return Node()
        # The same sizes may be Python's integers in one array and NumPy's in another.
        sizes = [int(size) for size in (fields["offset"], *fields["shape"], *fields["strides"])]
        return self.memory(data, [*sizes, fields["dtype"].str], is_array=True)

    def memory(self, owner: Any, layout: Iterable[object], *, is_array: bool) -> Memory:
        is_known = library.ukPyFindBuffer(ffi.cast("Handle", owner.int_ptr), self.number, self.start)
        memory = Memory(owner, self.number[0] if is_known else None, repr((self.start[0], *layout)), is_array)
        self.snapshot.memories.append(memory)
        return memory

    def children(self, value: Any) -> Iterator[tuple[Key, object]]:
        kind = type(value)
        yield from _elements(value)
        if kind in (list, tuple, dict):
            return
        if kind is FunctionType:
            for name, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
                with suppress(ValueError):
                    yield name, cell.cell_contents
            yield from (("__defaults__", value.__defaults__), ("__kwdefaults__", value.__kwdefaults__))
            if self.follows(value.__globals__):
                yield from _named_globals(value.__code__, value.__globals__).items()
        elif kind is GeneratorType:
            # A generator that is not running has variables of its own.
            yield from _locals(value.gi_frame).items() if value.gi_frame and not value.gi_running else ()
        elif issubclass(kind, type):
            module = sys.modules.get(str(attributes_of(value).get("__module__")))
            if module is None or not self.follows(attributes_of(module)):
                return
            yield "__bases__", type.mro(value)[1:]
        else:
            yield "__class__", kind
            for member in self.members(kind):
                with suppress(AttributeError):
                    yield member.__name__, member.__get__(value)
        yield from attributes_of(value).items()


def _is_plain(value: Any) -> bool:
    """Tell quickly whether a value can never lead to a buffer, as most of a program's data cannot."""
    kind = type(value)
    return kind in _PLAIN or (kind is tuple and len(value) <= 16 and _PLAIN.issuperset(map(type, value)))


def _elements(value: Any) -> Iterator[tuple[Key, object]]:
    kind = type(value)
    if issubclass(kind, dict):
        for key, item in list(dict.items(value)):
            yield (key if type(key) in _PLAIN or type(key) is tuple else id(key),), item
    elif kind in (set, frozenset):
        yield from (((id(item),), item) for item in list(value))
    elif base := next((base for base in (list, tuple, collections.deque) if issubclass(kind, base)), None):
        items = list(base.__iter__(value))
        if not _PLAIN.issuperset(map(type, items)):
            # A step may append to a list and read its last element.
            yield from (((index,), item) for index, item in [*enumerate(items), (-1, items[-1])])
    elif issubclass(kind, np.ndarray) and np.asarray(value).dtype == object:
        yield from (((index,), item) for index, item in enumerate(np.asarray(value).flat))


def _named_globals(code: CodeType, namespace: dict[str, Any]) -> dict[str, Any]:
    return {name: namespace[name] for name in _names(code) if name in namespace}


def _names(code: CodeType) -> Iterator[str]:
    """Yield the globals and attributes that some code names, with the functions that it defines."""
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names(inner)


def _locals(frame: FrameType) -> dict[str, Any]:
    variables = frame.f_locals
    if not frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        return variables if type(variables) is dict else dict(variables)
    copy = dict(variables)
    # Before Python 3.13 the frame keeps this dict, which would keep old values alive.
    if type(variables) is dict and "locals" not in frame.f_code.co_names and frame.f_trace is None:
        variables.clear()
    return copy


def _overwritten(frame: FrameType) -> set[str]:
    """Return the variables that a frame is sure to assign before it next reads them, such as that of a loop."""
    read: set[str] = set()
    assigned: set[str] = set()
    for instruction in dis.get_instructions(frame.f_code):
        if instruction.offset <= frame.f_lasti:
            continue
        if "JUMP" in instruction.opname and "IF" in instruction.opname:
            break
        if isinstance(instruction.argval, CodeType):
            read.update(_names(instruction.argval), instruction.argval.co_freevars)
        # Newer Pythons join two instructions into one, as in STORE_FAST_LOAD_FAST.
        verbs = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE")]
        names = instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)
        if any(scope in instruction.opname for scope in ("_FAST", "_NAME", "_DEREF", "_GLOBAL")):
            for verb, name in zip(verbs, names, strict=False):
                (assigned if verb == "STORE" and name not in read else read).add(name)
    return assigned
