"""A Python value as a by-value argument of a kernel, whose type only the library knows."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from ._errors import InputError
from ._library import ffi
from ._values import refuse_masked

# Those of the widest vector.
_MOST_LANES = 16


def scalar_arguments(value: object) -> tuple[Any, Any, int]:
    """Return the value's numbers as text, its bytes, and their size. What it does not have is NULL.

    The library converts the numbers for a parameter that is a number or a vector, and takes the bytes for a struct.
    """
    try:
        refuse_masked(value)
    except ValueError as error:
        raise InputError(str(error)) from error
    data = None
    if isinstance(value, (np.generic, np.ndarray)):
        array = np.asarray(value)
        if not array.dtype.hasobject:
            data = (array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))).tobytes()
    elif isinstance(value, (bytes, bytearray, memoryview)):
        data = bytes(value)
    words = _numbers(value)
    text = ffi.NULL if words is None else " ".join(words).encode()
    return (text, ffi.NULL, 0) if data is None else (text, data, len(data))


def _numbers(value: object) -> list[str] | None:
    """``None`` unless the value is made of numbers alone, and is small enough for a vector."""
    if isinstance(value, (np.generic, np.ndarray)):
        # A long double would stay one of NumPy's values.
        plain = value.astype({"g": float, "G": complex}.get(value.dtype.char, value.dtype))
        return _numbers(plain.tolist()) if value.size <= _MOST_LANES else None
    if isinstance(value, numbers.Integral):
        return [str(int(value))]
    if isinstance(value, numbers.Real):
        return [repr(float(value))]
    if isinstance(value, complex):
        return [repr(value.real), repr(value.imag)]
    if not isinstance(value, (list, tuple)):
        return None
    words: list[str] = []
    for item in value:
        if (inner := _numbers(item)) is None:
            return None
        words += inner
    return words
