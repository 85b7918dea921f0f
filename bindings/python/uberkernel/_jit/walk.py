"""A walk over values and containers, which writes a guard for each thing that it finds."""

from __future__ import annotations

import abc
import collections
import functools
import marshal
from collections.abc import Callable, ItemsView, KeysView, ValuesView
from types import MappingProxyType
from typing import Any

import numpy as np

from .observer import Scope
from .places import Found, Put, item_place, line_that_uses
from .refusal import Line, Refusal
from .source import Source, exact
from .stand_ins import can_stand_in_for, node_of, value_of

_MAX_GUARDS = 20_000
_MAX_DEPTH = 60
_LONG = 32
_VALUES = (type(None), type(...), bool, int, float, complex, str, bytes, range, slice, np.generic, np.dtype)
_MARSHALLED = {type(None), bool, int, float, complex, str, bytes}


class Walk(abc.ABC):
    def __init__(self, scope: Scope, changing: set[str]) -> None:
        """Values at the *changing* paths get no guard."""
        self._scope, self._changing = scope, changing
        self.source = Source("v")
        #: The numbers and host arrays, and those of them that were left without a guard.
        self.host_values: list[Found] = []
        self.inputs: list[Found] = []
        #: By id. It keeps them alive, so that no id is used again.
        self.objects: dict[int, Found] = {}
        #: Paths, each with what must be equal for the object there to be the very same; and to be alike.
        self.identities: list[tuple[str, object]] = []
        self.likenesses: dict[str, object] = {}
        self.refusal: Refusal | None = None
        #: The path at which it has found a stand-in, which the body has thus stored.
        self.stored_at: str | None = None
        #: The variables of objects that the body could tell apart by identity alone.
        self._distinct: list[str] = []
        #: By id, each host array that is left without a guard, with its other places.
        self._open_arrays: dict[int, Found] = {}
        self._depth = 0

    @abc.abstractmethod
    def _object(self, found: Found) -> None:
        """Visit anything but a plain value."""

    def refuse(self, cause: str, path: str) -> None:
        self.refusal = self.refusal or Refusal(cause, self.line_of(path))

    def line_of(self, path: str) -> Line | None:
        return line_that_uses(path, self._scope.executed)

    def _visit(self, value: Any, expression: str, path: str, put: Put | None) -> None:
        if node_of(value):
            self.stored_at = path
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
                return self._input(found)
        self.likenesses[found.path] = key
        self.source.require_value(found.name, found.value)

    def _input(self, found: Found) -> None:
        self.inputs.append(found)
        if type(found.value) is np.ndarray:
            first = self._open_arrays.setdefault(id(found.value), found)
            if first is found:
                self._distinct.append(found.name)
            else:
                self.source.require(f"{found.name} is {first.name}")

    def _identity(self, found: Found) -> None:
        self.likenesses[found.path] = id(found.value)
        self.source.require(f"{found.name} is {self.source.itself(found.value)}")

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
        if not all(isinstance(key, _VALUES) for key in keys):
            # One of them may be an object that the body reaches in another way, and so picks its entry by.
            self._visit(keys, f"tuple({name})", path, None)
        if self._is_long_and_plain(found, list(value.values()), f"list({name}.values())"):
            return
        for key in keys:
            child = f"{path}[{key!r}]" if name != "kwargs" else key
            self._visit(
                dict.__getitem__(value, key), f"{name}[{self.source.value(key)}]", child, item_place(value, key)
            )
