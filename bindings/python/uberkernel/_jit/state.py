"""All that a body can reach, and the guards that tell whether a later call reaches the like.

The walk starts at the function and its arguments. It follows containers, the closures and globals of the code that has run,
and the attributes which that code names. The program's own objects are compared by their contents, and those of libraries
by identity. A device buffer is left open, since each replay binds its own.
"""

from __future__ import annotations

import array
import collections
import dis
import enum
import functools
import marshal
import operator
import sys
from collections.abc import Callable, ItemsView, Iterable, Iterator, KeysView, ValuesView
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np

from .._introspect import STEADY_PACKAGES, attributes_of, members_of
from .observer import RANDOM, Scope, is_random
from .places import Found, Put, attribute_place, item_place, line_that_uses, place
from .refusal import Line, Refusal
from .source import Source, exact
from .stand_ins import can_stand_in_for, node_of, value_of

_MAX_GUARDS = 20_000
_MAX_DEPTH = 60
_LONG = 32
_VALUES = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice, np.generic, np.dtype)
_MARSHALLED = {type(None), bool, int, float, complex, str, bytes}
# Code that names one of these may read an attribute without naming it.
_REFLECTION = {"getattr", "hasattr", "setattr", "vars", "__dict__", "asdict", "astuple", "replace", "attrgetter"}
_PLAIN_BASES = ("builtins", "abc", "typing", "types")


@functools.lru_cache(maxsize=4096)
def globals_named(code: CodeType) -> list[str]:
    uses = (it.argval for it in dis.get_instructions(code) if it.opname.endswith(("_GLOBAL", "_NAME")))
    return list(dict.fromkeys(name for name in uses if isinstance(name, str)))


class State:
    """One walk. It takes any stand-in that it finds out of the program's objects."""

    def __init__(self, scope: Scope, function: object, call: list[Any], changing: set[str]) -> None:
        """*call* is a list of the arguments' tuple and their dict. Values at the *changing* paths get no guard."""
        import pyopencl.array

        self._cl, self._scope, self._changing = pyopencl, scope, changing
        self.source = Source("v")
        #: The numbers and host arrays, and those of them that were left without a guard.
        self.host_values: list[Found] = []
        self.inputs: list[Found] = []
        #: Each buffer, under the expression that gives it; and the arrays and events.
        self.buffers: list[Found] = []
        self.arrays: list[tuple[Found, int | None]] = []
        self.events: list[Found] = []
        self.builtin_functions: list[Found] = []
        self.reached: set[CodeType] = set()
        #: By id. It keeps them alive, so that no id is used again.
        self.objects: dict[int, Found] = {}
        #: Paths, each with what must be equal for the object there to be the very same; and to be alike.
        self.identities: list[tuple[str, object]] = []
        self.likenesses: dict[str, object] = {}
        self.refusal: Refusal | None = None
        self.names = {
            name for code in scope.executed for name in (*code.co_names, *code.co_consts) if type(name) is str
        }
        self._takes_all = not self.names.isdisjoint(_REFLECTION)
        self._named: set[tuple[int, str]] = set()
        self._depth = 0

        self._visit(function, self.source.itself(function), "", None)
        code = getattr(function, "__code__", None)
        parameters = code.co_varnames[isinstance(function, MethodType) : code.co_argcount] if code else ()
        self._sequence(Found(call[0], "args", "args", item_place(call, 0)), parameters)
        self._dict(Found(call[1], "kwargs", "", None))

    def refuse(self, cause: str, path: str) -> None:
        self.refusal = self.refusal or Refusal(cause, self.line_of(path))

    def line_of(self, path: str) -> Line | None:
        return line_that_uses(path, self._scope.executed)

    def _visit(self, value: Any, expression: str, path: str, put: Put | None) -> None:
        if node_of(value) and put:
            put(value_of(value))
        value, source = value_of(value), self.source
        if len(source.lines) > _MAX_GUARDS or self._depth > _MAX_DEPTH:
            return self.refuse(
                f"it reaches more objects than can be checked, such as `{path}`. Pass it only what it needs", path
            )
        if known := self.objects.get(id(value)):
            self.identities.append((path, id(value)))
            return source.require(f"{expression} is {known.name}")
        found = Found(value, source.assign(expression), path, put)
        if isinstance(value, _VALUES) or type(value) is np.ndarray and not value.dtype.hasobject:
            return self._value(found)
        # A tuple with a stand-in in it is another tuple, so each of its places counts by itself.
        if not isinstance(value, tuple):
            self.objects[id(value)] = found
            self.identities.append((path, id(value)))
        self._depth += 1
        self._object(found)
        self._depth -= 1

    def _value(self, found: Found) -> None:
        key = exact(found.value)
        self.identities.append((found.path, key))
        self.source.require_kind(found.name, found.value)
        if can_stand_in_for(found.value):
            self.host_values.append(found)
            if found.put and found.path in self._changing:
                return self.inputs.append(found)
        self.likenesses[found.path] = key
        self.source.require_value(found.name, found.value)

    def _object(self, found: Found) -> None:
        value, name, path, cl = found.value, found.name, found.path, self._cl
        kind = type(value)
        if kind is FunctionType:
            return self._function(found)
        if isinstance(value, type | ModuleType | enum.Enum):
            self._identity(found)
            return self._class(value, path) if isinstance(value, type) else self._module(value, path)
        self.source.require(f"type({name}) is {self.source.itself(kind)}")
        owner = getattr(value, "__self__", None) if callable(value) and "method" in kind.__name__ else None
        if is_random(kind.__module__) or is_random(type(owner).__module__):
            self.refuse(RANDOM, path)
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
        elif isinstance(value, Iterator):
            self.refuse(f"it uses the iterator `{path}`. Take each item outside the function, and pass it in", path)
        elif isinstance(value, np.ndarray):
            self.refuse(
                f"it uses `{path}`, a {kind.__name__} that cannot be checked. Use a plain NumPy array of numbers", path
            )
        elif isinstance(value, bytearray | array.array | memoryview):
            self._visit(bytes(value), f"bytes({name})", path, None)
        elif kind is CellType:
            self._cell(found)
        elif parts := self._parts(value, owner):
            for part in parts:
                self._visit(getattr(value, part), f"{name}.{part}", path, None)
        else:
            self._instance(found)

    def _parts(self, value: Any, owner: object) -> tuple[str, ...]:
        """Return the attributes that make up one of Python's own wrappers."""
        if isinstance(value, MethodType):
            return "__func__", "__self__"
        if owner is not None and not isinstance(owner, ModuleType):
            return "__name__", "__self__"
        if isinstance(value, functools.partial):
            return "func", "args", "keywords"
        if isinstance(value, staticmethod | classmethod):
            return ("__func__",)
        if isinstance(value, property):
            return "fget", "fset"
        if isinstance(value, functools.cached_property):
            return ("func",)
        # Such as a cached function, or another of `jit`.
        return ("__wrapped__",) if callable(value) and "__wrapped__" in attributes_of(value) else ()

    def _identity(self, found: Found) -> None:
        self.likenesses[found.path] = id(found.value)
        self.source.require(f"{found.name} is {self.source.itself(found.value)}")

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

    def _function(self, found: Found) -> None:
        function, name = found.value, found.name
        code, namespace = function.__code__, function.__globals__
        self.source.require(f"{name}.__code__ is {self.source.itself(code)}")
        if is_random(str(function.__module__)):
            self.refuse(RANDOM, found.path)
        # A decorator from a library keeps the program's function in its closure.
        is_wrapper = code not in self._scope.executed and "__wrapped__" in vars(function)
        if is_wrapper:
            self._visit(function.__wrapped__, f"{name}.__wrapped__", found.path, None)
        if not self._scope.has(namespace) and code not in self._scope.executed:
            return self._identity(found)
        self._entries(vars(function), f"{name}.__dict__", self._wanted(vars(function)), f"{found.path}.")
        if code not in self._scope.executed:
            return
        for at, (variable, cell) in enumerate(zip(code.co_freevars, function.__closure__ or (), strict=True)):
            self._visit(cell, f"{name}.__closure__[{at}]", variable, None)
        for defaults in ("__defaults__", "__kwdefaults__"):
            self._visit(getattr(function, defaults), f"{name}.{defaults}", f"{code.co_name}.{defaults}", None)
        holder = self.source.itself(namespace)
        self.source.require(f"{name}.__globals__ is {holder}")
        for inner in self._executed_within(code):
            self.reached.add(inner)
            self._shared_entries(namespace, holder, globals_named(inner), "")
            # It may import a module by itself.
            for module in filter(None, map(sys.modules.get, inner.co_names)):
                self._module(module, module.__name__)
            if "random" in inner.co_names and any(namespace.get(it) is np for it in globals_named(inner)):
                self.refuse(RANDOM, "random")

    def _executed_within(self, code: CodeType) -> Iterator[CodeType]:
        if code in self._scope.executed:
            yield code
            for inner in code.co_consts:
                yield from self._executed_within(inner) if isinstance(inner, CodeType) else ()

    def _cell(self, found: Found) -> None:
        try:
            contents = found.value.cell_contents
        except ValueError:
            return self.source.require(f"{found.name} == {self.source.constant(CellType(), None)}")
        self._visit(contents, f"{found.name}.cell_contents", found.path, attribute_place(found.value, "cell_contents"))

    def _module(self, module: object, path: str) -> None:
        if isinstance(module, ModuleType) and is_random(module.__name__) and path in self.names - {"random"}:
            self.refuse(RANDOM, path)
        elif isinstance(module, ModuleType) and self._scope.has(vars(module)):
            self._shared_entries(vars(module), self.source.itself(vars(module)), self._wanted(vars(module)), f"{path}.")

    def _class(self, kind: type, path: str) -> None:
        for base in kind.__mro__:
            if self._scope.has_class(base) and (id(base), "") not in self._named:
                self._named.add((id(base), ""))
                members, holder = vars(base), self.source.constant(vars(base), id(base))
                self.source.require(f"len({holder}) == {len(members)}")
                has_run = (name for name, it in members.items() if self._has_run(it))
                for name in dict.fromkeys([*self._wanted(members), *has_run]):
                    put = attribute_place(base, name) if can_stand_in_for(value_of(members[name])) else None
                    self._visit(members[name], f"{holder}[{name!r}]", f"{base.__name__}.{name}", put)

    def _has_run(self, member: object) -> bool:
        parts = [member, *(getattr(member, part) for part in self._parts(member, None))]
        return any(type(part) is FunctionType and part.__code__ in self._scope.executed for part in parts)

    def _wanted(self, names: Iterable[Any]) -> list[str]:
        def is_wanted(name: Any) -> bool:
            return type(name) is str and (name in self.names or self._takes_all) and not name.startswith("__")

        return list(filter(is_wanted, list(names)))

    def _shared_entries(self, namespace: dict[str, Any], holder: str, names: Iterable[str], prefix: str) -> None:
        for name in names:
            if (id(namespace), name) not in self._named:
                self._named.add((id(namespace), name))
                if name in namespace:
                    self._entries(namespace, holder, [name], prefix)
                else:
                    self.source.require(f"{name!r} not in {holder}")

    def _entries(self, namespace: dict[str, Any], holder: str, names: Iterable[str], prefix: str) -> None:
        for name in names:
            self._visit(namespace[name], f"{holder}[{name!r}]", prefix + name, item_place(namespace, name))

    def _instance(self, found: Found) -> None:
        value, name, path = found.value, found.name, found.path
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        is_own, is_container = self._scope.has_class(kind), self._container(found)
        has_attributes = hasattr(kind, "__dictoffset__") and kind.__dictoffset__ != 0
        is_standard = package in sys.stdlib_module_names
        if not is_own and (
            package in STEADY_PACKAGES or is_standard and package not in ("types", "argparse", "collections")
        ):
            if not is_container:
                self._identity(found)
            if kind is BuiltinFunctionType:
                self.builtin_functions.append(found)
            if isinstance(value, self._cl.Program):
                # Another `build` replaces it.
                self._visit(attributes_of(value).get("_prg"), f"{name}.__dict__.get('_prg')", path, None)
            return
        self._class(kind, path)
        members = members_of(kind)
        if not (has_attributes or members or is_container or is_own):
            self._identity(found)
        # A library's code may read any attribute.
        is_plain = all(self._scope.has_class(base) or base.__module__ in _PLAIN_BASES for base in kind.__mro__)
        if has_attributes:
            attributes, holder = object.__getattribute__(value, "__dict__"), self.source.assign(f"{name}.__dict__")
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

    def _container(self, found: Found) -> bool:
        value = found.value
        if isinstance(value, dict):
            self._dict(found)
        elif isinstance(value, list | tuple | collections.deque):
            self._sequence(found, ())
        elif isinstance(value, set | frozenset | KeysView | ValuesView | ItemsView):
            self._visit(tuple(value), f"tuple({found.name})", found.path, None)
        elif isinstance(value, MappingProxyType):
            self._visit(tuple(value.items()), f"tuple({found.name}.items())", found.path, None)
        else:
            return False
        return True

    def _is_long_and_plain(self, found: Found, items: list[Any], expression: str) -> bool:
        """Guard many plain values at one go."""
        if len(items) <= _LONG or not all(type(it) in _MARSHALLED or issubclass(type(it), np.number) for it in items):
            return False
        # Later versions of the format depend on reference counts.
        packed = self.likenesses[found.path] = marshal.dumps(items, 2), set(map(type, items))
        self.identities.append((found.path, packed))
        listed, dumps = self.source.assign(expression), self.source.itself(marshal.dumps)
        self.source.require(f"({dumps}({listed}, 2), set(map(type, {listed}))) == {self.source.value(packed)}")
        return True

    def _sequence(self, found: Found, names: tuple[str, ...]) -> None:
        value, name = found.value, found.name
        if not isinstance(value, tuple):
            # These first, since a long list ends the walk.
            for at in [at for at, item in enumerate(value) if node_of(item)]:
                item_place(value, at)(value_of(value[at]))
        items = list(value)
        self.identities.append((found.path, len(items)))
        self.likenesses[f"len({found.path})"] = len(items)
        if self._is_long_and_plain(found, items, f"list({name})"):
            return
        self.source.require(f"len({name}) == {len(items)}")

        def put_in_tuple(at: int, new: Any) -> Callable[[], None]:
            items[at] = new
            return found.put(tuple.__new__(type(value), items)) if found.put else lambda: None

        for at, item in enumerate(list(items)):
            put = (
                item_place(value, at)
                if not isinstance(value, tuple)
                else found.put and functools.partial(put_in_tuple, at)
            )
            self._visit(item, f"{name}[{at}]", names[at] if at < len(names) else f"{found.path}[{at}]", put)

    def _dict(self, found: Found) -> None:
        value, name, path = found.value, found.name, found.path
        keys = tuple(value)
        self.identities.append((path, keys))
        self.likenesses[f"the keys of {path}"] = keys
        self.source.require(f"tuple({name}) == {self.source.value(keys)}")
        if self._is_long_and_plain(found, list(value.values()), f"list({name}.values())"):
            return
        for key in keys:
            child = f"{path}[{key!r}]" if name != "kwargs" else key
            self._visit(
                dict.__getitem__(value, key), f"{name}[{self.source.value(key)}]", child, item_place(value, key)
            )
