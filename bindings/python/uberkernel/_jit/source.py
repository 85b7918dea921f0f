"""A piece of the function that replays a call."""

from __future__ import annotations

from typing import Any

import numpy as np


def exact(value: Any) -> object:
    """Return a key that tells apart even those numbers and arrays that compare as equal, such as 0.0 and -0.0."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    return type(value), repr(value) if isinstance(value, float | complex | slice) else value


class Source:
    """Lines of Python, and the objects that they name. Its names all start with *prefix*."""

    def __init__(self, prefix: str) -> None:
        self.lines: list[str] = []
        self.constants: dict[str, object] = {}
        self._prefix = prefix
        self._keys: list[object] = []

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Source) and (self.lines, self._keys) == (other.lines, other._keys)

    def constant(self, value: object, key: object) -> str:
        """Name an object. Two sources are equal only if their constants have equal keys."""
        name = f"{self._prefix}c{len(self._keys)}"
        self.constants[name] = value
        self._keys.append(key)
        return name

    def itself(self, value: object) -> str:
        """Name an object that only its identity describes."""
        return self.constant(value, id(value))

    def value(self, value: Any) -> str:
        """Name a value. An array is copied, since its owner may change it."""
        return self.constant(value.copy(order="K") if isinstance(value, np.ndarray) else value, exact(value))

    def assign(self, expression: str) -> str:
        name = f"{self._prefix}{len(self.lines)}"
        self.lines.append(f"{name} = {expression}")
        return name

    def require(self, condition: str) -> None:
        self.lines.append(f"if not ({condition}): return MISS")

    def require_value(self, name: str, value: Any) -> None:
        """Require a variable, whose type and shape are known to be right, to have exactly this value."""
        if isinstance(value, np.ndarray | np.void):
            self.require(f"{name}.tobytes() == {self.value(value.tobytes())}")
        elif isinstance(value, complex | np.complexfloating) or (
            isinstance(value, float | np.floating) and not abs(float(value)) > 0
        ):
            self.require(f"repr({name}) == {self.value(repr(value))}")
        else:
            self.require(f"{name} == {self.value(value)}")

    def require_kind(self, name: str, value: Any) -> None:
        """Require a variable to have this value's type, and if that is an array, its layout."""
        self.require(f"type({name}) is {self.itself(type(value))}")
        if isinstance(value, np.ndarray | np.void):
            self.require(
                f"({name}.shape, {name}.strides, {name}.dtype) == {self.value((value.shape, value.strides, value.dtype))}"
            )
