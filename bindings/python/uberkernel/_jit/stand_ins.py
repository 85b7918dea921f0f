"""Objects that act as a number or a NumPy array, and note each use on a tape.

An operation gives another stand-in, and a comparison becomes a guard. Any other use pins the value, unless PyOpenCL only takes it
for a command. A stand-in is no real array or number, so nothing can read it unseen. Once the tape is closed, it is just its value.
"""

from __future__ import annotations

import functools
import math
import operator
import sys
import weakref
from collections.abc import Callable, Iterator
from ctypes import cast, py_object
from typing import Any

import numpy as np

from .._library import library
from .observer import is_invoker
from .tape import Node, Tape

_NUMBERS = (int, float, complex)
# The guards of a node cover these.
_LAYOUT = frozenset({"shape", "dtype", "strides", "size", "ndim", "nbytes", "itemsize", "flags"})
# How PyOpenCL asks for a buffer that it only reads: PyBUF_ANY_CONTIGUOUS. NumPy and Python itself ask in other ways.
_AS_PYOPENCL_READS = 0x98
_WRITABLE = 1
_ARITHMETIC = ("add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "pow")
_BITWISE = ("lshift", "rshift", "and", "or", "xor")
_kinds: set[type] = set()


def can_stand_in_for(value: object) -> bool:
    kind = type(value)
    if kind in (np.ndarray, np.void):
        return np.asarray(value).dtype.kind in "biufcV" and not np.asarray(value).dtype.hasobject
    return kind in _NUMBERS or (issubclass(kind, np.number) and np.dtype(kind).kind != "m")


def stand_in(node: Node) -> Any:
    kind = _classes()[isinstance(node.value, np.generic | np.ndarray), isinstance(node.value, np.void | np.ndarray)]
    new = kind.__new__(kind)
    object.__setattr__(new, "_node", node)
    node.tape.stand_ins.append(weakref.ref(new))
    return new


def node_of(value: object) -> Node | None:
    node: Node | None = object.__getattribute__(value, "_node") if type(value) in _kinds else None
    return node


def value_of(value: Any) -> Any:
    """Return a stand-in's value, and anything else as it is."""
    return node.value if (node := node_of(value)) else value


def pinned(value: Any) -> Any:
    if node := node_of(value):
        node.tape.pin(node)
    return value_of(value)


def packed(value: Any) -> Any:
    """Return the value, for a caller that will only make a kernel's argument of it."""
    if (node := node_of(value)) and node.tape.is_open:
        node.is_packed = True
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
        if not any(map(node_of, leaves)):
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


def _on_buffer(self: Any, flags: int) -> Any:
    node, value = node_of(self), value_of(self)
    if node and node.tape.is_open:
        if flags & _WRITABLE:
            node.tape.spoil()
        elif flags == _AS_PYOPENCL_READS and value.flags.forc:
            # The address of this copy tells which command has taken it.
            node.tape.handed_out.append((node, copy := np.array(value, order="K")))
            return copy
    return pinned(self)


def _on_cast(kind: type, self: Any) -> Any:
    return apply(kind, self)


def _converter(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def converted(self: Any) -> Any:
        # NumPy tries whether an array is an integer, before it indexes by it.
        result = convert(value_of(self))
        (packed if is_invoker(sys._getframe(1).f_code) else pinned)(self)
        return result

    return converted


class _Methods:
    """Those of every stand-in. The operators are added below."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        value = value_of(self)
        if name == "__class__":
            return type(value)
        if name in _LAYOUT or name == "__array_priority__":
            return getattr(value, name)
        if name.startswith("__array"):
            return object.__getattribute__(self, name)
        if name == "real" and is_invoker(sys._getframe(1).f_code):
            # PyOpenCL packs a complex argument from its parts.
            packed(self)
        if callable(getattr(value, name)):
            return lambda *arguments, **options: apply(_call_method, self, name, *arguments, **options)
        return apply(getattr, self, name)

    def __setattr__(self, name: str, new: object) -> None:
        apply(setattr, self, name, new)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(pinned(self), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: Any, **options: Any) -> Any:
        return apply(ufunc if method == "__call__" else getattr(ufunc, method), *arguments, **options)

    def __array_function__(self, function: Any, _types: object, arguments: Any, options: Any) -> Any:
        # From NumPy 2 on, this goes by types alone.
        if function is np.result_type and not np.__version__.startswith("1."):
            return function(*without_stand_ins(arguments))
        if not any(map(node_of, _leaves((arguments, options)))):
            # It is within some other kind of container.
            return function._implementation(*arguments, **options)
        return apply(function, *arguments, **options)


class _Elements:
    """The further methods of an array or a record."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        if type(index) is slice and any(map(node_of, bounds := (index.start, index.stop, index.step))):
            return apply(_slice_of, self, *bounds)
        return apply(operator.getitem, self, index)

    def __setitem__(self, index: Any, new: Any) -> None:
        apply(operator.setitem, self, index, new)

    def __len__(self) -> int:
        return len(value_of(self))

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def __contains__(self, item: object) -> Any:
        return apply(operator.contains, self, item)


def _slice_of(array: Any, *bounds: Any) -> Any:
    return array[slice(*bounds)]


@functools.cache
def _classes() -> dict[tuple[bool, bool], Any]:
    """Return the classes of stand-ins, by whether their values have a buffer, and whether they have elements."""
    scalar_types = [id(kind) for kind in set(np.sctypeDict.values()) if issubclass(kind, np.number)]
    bases = library.ukPyHookStandIns(id(_on_buffer), id(_on_cast), len(scalar_types), scalar_types)
    plain, with_buffer = cast(bases, py_object).value

    def make(*bases: type) -> type:
        _kinds.add(kind := type("StandIn", (_Methods, *bases), {"__slots__": ("_node", "__weakref__")}))
        return kind

    return {(False, False): make(plain), (True, False): make(with_buffer), (True, True): make(_Elements, with_buffer)}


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
    for name in _ARITHMETIC + _BITWISE:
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
        setattr(_Methods, f"__{name}__", method)


_add_operators()
