"""What a body returned, as code that makes the like of it round new buffers."""

from __future__ import annotations

import collections
import enum
from types import MethodType, SimpleNamespace
from typing import Any

import numpy as np

from .._introspect import STEADY_PACKAGES, members_of
from .observer import Scope
from .refusal import Refusal
from .source import Source
from .stand_ins import node_of, value_of, without_stand_ins
from .state import State
from .tape import Tape

_MAX_DEPTH = 60
_CONSTANTS = (type(None), bool, int, float, complex, str, bytes, range, type, np.generic, np.dtype, enum.Enum)


class Results:
    """``allocations`` makes the new buffers before a run. ``source`` then gives ``result``, with the run's ``event``."""

    def __init__(self, scope: Scope, state: State, tape: Tape, pooled: dict[int, tuple[Any, int]], result: Any) -> None:
        import pyopencl.array

        self._cl, self._scope, self._state, self._tape, self._pooled = pyopencl, scope, state, tape, pooled
        self.allocations, self.source = Source("b"), Source("r")
        #: By handle, the variable of each new buffer.
        self.buffers: dict[int, str] = {}
        self._events: dict[int, str] = {}
        self._names = {
            id(found.value): found.name
            for found in (*state.objects.values(), *state.host_values)
            if not isinstance(found.value, _CONSTANTS)
        }
        self._old_buffers = {found.value.int_ptr: found.name for found in state.buffers}
        self._old_events = {id(found.value.events): f"{found.name}.events" for found, _ in state.arrays}
        self.source.lines.append(f"result = {self._describe(result, 0)}")
        del self._state, self._tape, self._pooled

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Results) and (self.allocations, self.source) == (other.allocations, other.source)

    def _describe(self, value: Any, depth: int) -> str:
        node = node_of(value)
        if node and node.tape is self._tape and not self._tape.is_spoilt:
            return node.name
        value = value_of(value)
        if isinstance(value, _CONSTANTS):
            return self.source.value(value)
        if id(value) not in self._names:
            if depth > _MAX_DEPTH:
                raise Refusal("it returns something that holds itself, or is nested too deep. Return plain containers")
            self._names[id(value)] = self._new(value, depth + 1)
        return self._names[id(value)]

    def _new(self, value: Any, depth: int) -> str:
        source, kind, cl = self.source, type(value), self._cl
        if isinstance(value, cl.array.Array):
            return self._array(value)
        if isinstance(value, cl.MemoryObjectHolder) and not isinstance(value, cl.Image):
            return self._buffer(value)
        if isinstance(value, cl.Event):
            return "event"
        if kind is np.ndarray and value.base is None and not value.dtype.hasobject:
            return source.assign(f"{source.value(value)}.copy(order='K')")
        if isinstance(value, tuple | list) and (kind in (tuple, list) or hasattr(kind, "_fields")):
            items = "".join(f"{self._describe(item, depth)}, " for item in value)
            return source.assign(f"[{items}]" if kind is list else f"tuple.__new__({source.itself(kind)}, ({items}))")
        if kind in (dict, collections.OrderedDict):
            return source.assign(f"{source.itself(kind)}({self._dict(value, depth)})")
        if _is_record(self._scope, kind):
            name = source.assign(
                f"{source.itself(kind if kind is SimpleNamespace else object)}.__new__({source.itself(kind)})"
            )
            if hasattr(value, "__dict__"):
                source.lines.append(f"{name}.__dict__.update({self._dict(vars(value), depth)})")
            for member in _slots(value):
                source.lines.append(
                    f"{source.itself(member)}.__set__({name}, {self._describe(member.__get__(value), depth)})"
                )
            return name
        raise Refusal(
            f"it returns a {kind.__name__}, which a replay cannot make. Return arrays and numbers, or containers of them"
        )

    def _dict(self, entries: dict[Any, Any], depth: int) -> str:
        pairs = (f"{self._describe(key, depth)}: {self._describe(item, depth)}" for key, item in entries.items())
        return "{" + ", ".join(pairs) + "}"

    def _buffer(self, buffer: Any) -> str:
        handle, source = buffer.int_ptr, self.allocations
        if handle in self._old_buffers:
            return self._old_buffers[handle]
        if handle not in self.buffers:
            if isinstance(buffer, self._cl.tools.PooledBuffer) and handle in self._pooled:
                pool, size = self._pooled[handle]
                self.buffers[handle] = source.assign(f"{source.itself(pool)}({size})")
            else:
                flags = buffer.flags & ~self._cl.mem_flags.COPY_HOST_PTR
                arguments = f"{source.value(buffer.context)}, {flags}, {buffer.size}"
                self.buffers[handle] = source.assign(f"{source.itself(self._cl.Buffer)}({arguments})")
        return self.buffers[handle]

    def _array(self, array: Any) -> str:
        fields = without_stand_ins({**vars(array), "_flags": None}, pins=True)
        data, events, source = fields.pop("base_data"), vars(array)["events"], self.source
        del fields["events"]
        for name, value in fields.items():
            owner = value.__self__ if isinstance(value, MethodType) else value
            is_steady = type(owner).__module__.startswith(STEADY_PACKAGES) and not hasattr(owner, "shape")
            if not (is_steady or isinstance(value, (*_CONSTANTS, tuple)) or id(value) in self._state.objects):
                raise Refusal(f"it returns an array whose `{name}` a replay cannot make. Return a plain array")
        if data is not None and not isinstance(data, self._cl.MemoryObjectHolder):
            raise Refusal("it returns an array in shared virtual memory. Use an allocator of buffers")
        # Views share their list of events.
        if id(events) not in self._events:
            self._events[id(events)] = self._old_events.get(id(events)) or source.assign("[event]")
        name = source.assign(f"object.__new__({source.itself(type(array))})")
        buffer = "None" if data is None else self._buffer(data)
        source.lines.append(
            f"{name}.__dict__ = {{**{source.value(fields)}, 'base_data': {buffer}, 'events': {self._events[id(events)]}}}"
        )
        return name


def _is_record(scope: Scope, kind: type) -> bool:
    """Tell whether its attributes are all that there is to an object."""
    is_plain = all(
        scope.has_class(base) or base is object or base.__module__ in ("abc", "typing") for base in kind.__mro__
    )
    return kind is SimpleNamespace or (is_plain and kind is not object)


def _slots(value: object) -> list[Any]:
    members = members_of(type(value))
    return [it for it in members if not it.__name__.startswith("__") and hasattr(value, it.__name__)]


def cleaned(scope: Scope, result: Any) -> Any:
    """Return a result with plain values in the place of stand-ins."""
    import pyopencl.array

    seen: set[int] = set()

    def clean(value: Any, depth: int) -> Any:
        value = value_of(value)
        if isinstance(value, tuple):
            items = [clean(item, depth + 1) for item in value]
            return (
                value if all(a is b for a, b in zip(items, value, strict=True)) else tuple.__new__(type(value), items)
            )
        if id(value) in seen or depth > _MAX_DEPTH:
            return value
        seen.add(id(value))
        if isinstance(value, list | dict):
            for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
                if (new := clean(item, depth + 1)) is not item:
                    value[key] = new
        elif isinstance(value, pyopencl.array.Array) or _is_record(scope, type(value)):
            clean(getattr(value, "__dict__", None), depth + 1)
            for member in _slots(value):
                member.__set__(value, clean(member.__get__(value), depth + 1))
        return value

    return clean(result, 0)
