"""Objects that act as a number or a NumPy array, and note each use on a tape.

An operation gives another stand-in, and a comparison becomes a guard. Any other use pins the value, unless it only
packs it as a kernel's argument. Once the tape is closed, a stand-in is just its value.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

import numpy as np

from . import call_site
from .observer import is_invoker
from .tape import Node, Tape

_NUMBERS = (int, float, complex)
# The guards of a node cover these.
_LAYOUT = frozenset({"shape", "dtype", "strides", "size", "ndim", "nbytes", "itemsize", "flags"})


def can_stand_in_for(value: object) -> bool:
    kind = type(value)
    if kind is np.ndarray:
        return not np.asarray(value).dtype.hasobject
    return kind in _NUMBERS or issubclass(kind, np.number)


def stand_in(node: Node) -> Any:
    if type(node.value) in _NUMBERS:
        return _holding(object.__new__(_Number), node)
    return _in_memory(node)


def _in_memory(node: Node) -> Any:
    memory = node.value if type(node.value) is np.ndarray else np.full(1, node.value)
    return _holding(memory.view(_InMemory), node)


def _holding(new: Any, node: Node | None) -> Any:
    object.__setattr__(new, "_node", node)
    return new


def node_of(value: object) -> Node | None:
    if type(value) not in (_Number, _InMemory):
        return None
    node: Node | None = object.__getattribute__(value, "_node")
    return node


def value_of(value: Any) -> Any:
    """Return a stand-in's value, and anything else as it is."""
    if node := node_of(value):
        return node.value
    return np.ndarray.view(value, np.ndarray) if type(value) is _InMemory else value


def pinned(value: Any) -> Any:
    if node := node_of(value):
        node.tape.pin(node)
    return value_of(value)


def _map(change: Callable[[Any], Any], nested: Any) -> Any:
    kind = type(nested)
    if kind in (tuple, list):
        return kind(_map(change, item) for item in nested)
    if kind is dict:
        return {key: _map(change, item) for key, item in nested.items()}
    return change(nested)


def without_stand_ins(nested: Any, *, pins: bool = False) -> Any:
    return _map(pinned if pins else value_of, nested)


def _leaves(nested: Any) -> list[Any]:
    leaves: list[Any] = []
    _map(leaves.append, nested)
    return leaves


def _is_constant(value: Any) -> bool:
    if type(value) is slice:
        return not any(map(node_of, (value.start, value.stop, value.step)))
    kinds = (bool, str, type, np.dtype, np.bool_, type(None), type(...))
    return can_stand_in_for(value) or issubclass(type(value), kinds)


def _expression(tape: Tape, nested: Any) -> str:
    kind = type(nested)
    if kind in (tuple, list):
        items = "".join(f"{_expression(tape, item)}, " for item in nested)
        return f"({items})" if kind is tuple else f"[{items}]"
    if kind is dict:
        return "{" + ", ".join(f"{key!r}: {_expression(tape, item)}" for key, item in nested.items()) + "}"
    node = node_of(nested)
    return node.name if node and node.tape is tape else tape.source.value(value_of(nested))


def apply(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Call a function on the values of any stand-ins among its arguments, and note that on their tape."""
    leaves = _leaves((arguments, options))
    tape = next((node.tape for node in map(node_of, leaves) if node and node.tape.is_open), None)
    if tape is None:
        if not any(type(leaf) in (_Number, _InMemory) for leaf in leaves):
            return function(*arguments, **options)
    elif options.get("out") is not None or not all(node_of(leaf) or _is_constant(leaf) for leaf in leaves):
        tape.spoil()
    try:
        result = function(*without_stand_ins(arguments), **without_stand_ins(options))
    except BaseException:
        # The body may catch it.
        without_stand_ins(leaves, pins=True)
        raise
    if tape is None or not tape.is_open:
        return result
    listed = [_expression(tape, it) for it in arguments] + [f"**{_expression(tape, options)}"] * bool(options)
    return _noted(tape, f"{tape.source.constant(function, function)}({', '.join(listed)})", result)


def _noted(tape: Tape, expression: str, result: Any) -> Any:
    if can_stand_in_for(result):
        return stand_in(tape.add(expression, result))
    if type(result) in (tuple, list):
        name = tape.source.assign(expression)
        tape.add_guard(f"len({name})", len(result))
        return type(result)(_noted(tape, f"{name}[{at}]", item) for at, item in enumerate(result))
    if isinstance(result, bool | np.bool_ | str | bytes | np.dtype):
        tape.add_guard(expression, result)
    else:
        # It may have changed an array, as what returns None does, or be a way to change one.
        tape.spoil()
    return result


def _call_method(value: Any, name: str, /, *arguments: Any, **options: Any) -> Any:
    return getattr(value, name)(*arguments, **options)


def _cast_in(frame: FrameType, value: object) -> Any:
    """Return NumPy's scalar type that a frame is calling on this value, if it is."""
    called = call_site.callee(frame)
    is_cast = isinstance(called, type) and issubclass(called, np.number)
    return called if is_cast and call_site.may_be_last_argument(frame, value) else None


def _converter(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def converted(self: Any) -> Any:
        node, frame = node_of(self), sys._getframe(1)
        if node is None or not node.tape.is_open:
            return convert(value_of(self))
        if convert in (float, complex) and _cast_in(frame, self) in (np.float64, np.complex128):
            raise TypeError("NumPy now asks for an array instead, which can be a stand-in")
        if is_invoker(frame.f_code) or str(getattr(call_site.callee(frame), "__module__", "")).startswith("pyclblast"):
            node.is_packed = True
            return convert(node.value)
        return convert(pinned(self))

    return converted


class _StandIn:
    """The operators are added below."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        value = value_of(self)
        if name == "__class__":
            return type(value)
        if name in _LAYOUT:
            return getattr(value, name)
        if name in ("__array_interface__", "__array_struct__"):
            raise AttributeError(name)
        if name.startswith("__array") and hasattr(type(self), name):
            return object.__getattribute__(self, name)
        if callable(getattr(value, name)):
            return lambda *arguments, **options: apply(_call_method, self, name, *arguments, **options)
        return apply(getattr, self, name)

    def __setattr__(self, name: str, new: object) -> None:
        apply(setattr, self, name, new)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        return apply(ufunc if method == "__call__" else getattr(ufunc, method), *arguments, **options)

    def __array_function__(self, function: Any, _types: object, arguments: Any, options: Any) -> Any:
        # From NumPy 2 on, this goes by types alone.
        if function is np.result_type and not np.__version__.startswith("1."):
            return function(*without_stand_ins(arguments))
        if not any(type(leaf) in (_Number, _InMemory) for leaf in _leaves((arguments, options))):
            # It is within a container that cannot be looked into.
            if node := node_of(self):
                node.tape.spoil()
            return function._implementation(*arguments, **options)
        return apply(function, *arguments, **options)


class _Number(_StandIn):
    """Stands for one of Python's numbers."""

    __slots__ = ("_node",)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        node = node_of(self)
        cast = _cast_in(sys._getframe(1), self) if node and node.tape.is_open else None
        # Such a cast makes a plain scalar of anything but an array with an axis, which it returns as it is.
        return apply(cast, self) if cast else np.full((), pinned(self), dtype)


class _InMemory(_StandIn, np.ndarray[Any, Any]):
    """Stands for a NumPy array or scalar, and has its bytes for whoever asks for a buffer. A scalar has one axis."""

    def __array_finalize__(self, source: object) -> None:
        _holding(self, None)
        node = node_of(source)
        if node and node.tape.is_open and (cast := _cast_in(sys._getframe(1), source)):
            _holding(self, node_of(apply(cast, source)))
        elif node:
            node.tape.spoil()
            if isinstance(node.value, np.generic) and (cast := _cast_in(sys._getframe(1), source)):
                _holding(self, Node(node.tape, "", cast(node.value)))

    def __getitem__(self, index: Any) -> Any:
        # Two views of one place must stay so, since an upload is known by its address.
        if not np.isscalar(value_of(self)[without_stand_ins(index)]):
            index = without_stand_ins(index, pins=True)
        return apply(operator.getitem, self, index)

    def __setitem__(self, index: Any, new: Any) -> None:
        apply(operator.setitem, self, index, new)

    def __len__(self) -> int:
        return len(value_of(self))

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def __contains__(self, item: object) -> Any:
        return apply(operator.contains, self, item)


def _add_operators() -> None:
    def binary(function: Callable[..., Any], is_reflected: bool) -> Callable[..., Any]:
        def method(self: Any, other: Any) -> Any:
            # A device array, say, then gets the stand-in itself.
            if not all(node_of(leaf) or _is_constant(leaf) for leaf in _leaves(other)):
                return NotImplemented
            return apply(function, other, self) if is_reflected else apply(function, self, other)

        return method

    def in_place(function: Callable[..., Any]) -> Callable[..., Any]:
        def method(self: Any, other: Any) -> Any:
            if type(value_of(self)) is not np.ndarray:
                return NotImplemented
            if node := node_of(self):
                node.tape.spoil()
            return apply(function, self, other)

        return method

    def unary(function: Callable[..., Any], run: Callable[..., Any] = apply) -> Callable[..., Any]:
        return lambda self, *more: run(function, self, *more)

    methods: dict[str, Callable[..., Any]] = {}
    for name in [
        "add",
        "sub",
        "mul",
        "matmul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "lshift",
        "rshift",
        "and",
        "or",
        "xor",
    ]:
        function = getattr(operator, f"__{name}__")
        methods |= {name: binary(function, False), f"r{name}": binary(function, True)}
        methods[f"i{name}"] = in_place(getattr(operator, f"__i{name}__"))
    methods |= {"divmod": binary(divmod, False), "rdivmod": binary(divmod, True)}
    methods |= {name: binary(getattr(operator, name), False) for name in ("lt", "le", "eq", "ne", "gt", "ge")}
    traced = (operator.neg, operator.pos, operator.invert, abs, bool, round, math.floor, math.ceil, math.trunc)
    methods |= {function.__name__: unary(function) for function in traced}
    methods |= {function.__name__: _converter(function) for function in (float, int, complex, operator.index)}
    for function in (hash, str, repr, format):
        methods[function.__name__] = unary(function, lambda function, self, *more: function(pinned(self), *more))
    for name, method in methods.items():
        setattr(_StandIn, f"__{name}__", method)


_add_operators()
