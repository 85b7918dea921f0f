"""The part of a walk that follows code: functions, closures, modules and classes, and the names that they use."""

from __future__ import annotations

import dis
import functools
import pickle
import sys
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from .._introspect import attributes_of
from .observer import RANDOM, Scope
from .places import Found, attribute_place, item_place
from .stand_ins import can_stand_in_for, value_of
from .walk import Walk

# Code that names one of these may read an attribute without naming it.
_REFLECTION = {"getattr", "hasattr", "setattr", "vars", "__dict__", "asdict", "astuple", "replace", "attrgetter"}


@functools.lru_cache(maxsize=4096)
def globals_named(code: CodeType) -> list[str]:
    uses = (it.argval for it in dis.get_instructions(code) if it.opname.endswith(("_GLOBAL", "_NAME")))
    return list(dict.fromkeys(name for name in uses if isinstance(name, str)))


@functools.lru_cache(maxsize=4096)
def _operations(code: CodeType) -> set[str]:
    return {it.opname for it in dis.get_instructions(code)}


class NamespaceWalk(Walk):
    def __init__(self, scope: Scope, changing: set[str]) -> None:
        super().__init__(scope, changing)
        self.reached: set[CodeType] = set()
        self.names = {
            name for code in scope.executed for name in (*code.co_names, *code.co_consts) if type(name) is str
        }
        matches = any("MATCH_CLASS" in _operations(code) for code in scope.executed)
        self._takes_all = scope.reflects or matches or not self.names.isdisjoint(_REFLECTION)
        self._named: set[tuple[int, str]] = set()

    def _function(self, found: Found) -> None:
        function, name = found.value, found.name
        code, namespace = function.__code__, function.__globals__
        self.source.require(f"{name}.__code__ is {self.source.itself(code)}")
        # A decorator from a library keeps the program's function in its closure.
        is_wrapper = code not in self._scope.executed and "__wrapped__" in vars(function)
        if is_wrapper:
            self._entries(vars(function), f"{name}.__dict__", vars(function).keys() & {"__wrapped__", "registry"}, "")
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
            if "IMPORT_NAME" in _operations(inner):
                for path, module in list(sys.modules.items()):
                    if path == namespace.get("__package__") or {path, path.rpartition(".")[2]} & set(inner.co_names):
                        self._module(module, path)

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
        if isinstance(module, ModuleType) and module.__name__ == "numpy.random":
            self._random_state(module, path)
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

    def _wanted(self, names: Iterable[Any]) -> list[str]:
        def is_wanted(name: Any) -> bool:
            if type(name) is not str or name.startswith("__"):
                return False
            # That is where pytools keeps a method's results.
            return name in self.names or self._takes_all or name.startswith("_memoize")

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

    def _random_state(self, generator: Any, path: str) -> None:
        """Its methods are hidden from the profile hook, so it shows only by a change that it has been used."""
        if hasattr(generator, "get_state") or hasattr(generator, "bit_generator"):
            state = generator.get_state() if hasattr(generator, "get_state") else generator.bit_generator.state
            self.identities.append((path, (RANDOM, pickle.dumps(state))))
