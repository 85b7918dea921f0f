"""Converts what a caller gives to the type of a buffer, and refuses what would arrive as other values."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def refuse_masked(values: object) -> None:
    """NumPy would take whatever lies under a mask for the values."""
    if isinstance(values, np.ma.MaskedArray):
        # The mask of a record is a row of booleans.
        if np.ascontiguousarray(np.ma.getmaskarray(values)).view(np.bool_).any():
            raise ValueError(
                "some values are masked, and the device has no masks; choose a value with `.filled(value)`"
            )
    elif isinstance(values, (list, tuple)):
        for item in values:
            refuse_masked(item)


def converted(values: ArrayLike, dtype: np.dtype[Any], shape: tuple[int, ...]) -> NDArray[Any]:
    """Return a new array. Floats may be rounded, but nothing may wrap, overflow or land in another field.

    :raises ValueError: or :exc:`TypeError`, with the cause.
    """
    refuse_masked(values)
    source = np.asarray(values)
    if dtype.kind in "iu" and source.dtype.kind == "f" and not isinstance(values, (np.ndarray, np.generic)):
        # NumPy makes floats of a list of integers that no one type of its own can hold.
        source = np.asarray(values, object)
    result = np.zeros(shape, dtype)
    _copy(source, result)
    return result


def _copy(source: NDArray[Any], target: NDArray[Any]) -> None:
    if target.dtype.names is not None:
        _copy_fields(source, target, target.dtype.names)
    elif target.dtype.kind in "iu":
        _copy_integers(source, target)
    else:
        with np.errstate(over="ignore"):
            np.copyto(target, source, casting="same_kind")
        is_lost = np.isfinite(source) & ~np.isfinite(target) if target.dtype.kind in "fc" else source != target
        if is_lost.any():
            raise ValueError(f"{np.broadcast_to(source, is_lost.shape)[is_lost][0]} does not fit {target.dtype}")


def _copy_integers(source: NDArray[Any], target: NDArray[Any]) -> None:
    is_integer = (isinstance(value, (numbers.Integral, np.bool_)) for value in source.flat)
    if source.dtype.kind not in "biu" and not (source.dtype == object and all(is_integer)):
        raise TypeError(f"it holds {target.dtype}, but not all the values are integers; round them with `.astype`")
    limits = np.iinfo(target.dtype)
    for value in (source.min(), source.max()) if source.size else ():
        if not limits.min <= int(value) <= limits.max:
            raise ValueError(f"{value} does not fit {target.dtype}, which holds {limits.min} to {limits.max}")
    np.copyto(target, source, casting="unsafe")


def _copy_fields(source: NDArray[Any], target: NDArray[Any], names: tuple[str, ...]) -> None:
    """By name, where NumPy would go by position."""
    given = source.dtype.names or ()
    if set(given) != set(names):
        raise TypeError(f"its records have the fields {list(names)}, but the values have {list(given) or 'none'}")
    for name in names:
        wanted, found = target.dtype[name].shape, source.dtype[name].shape
        try:
            if wanted != found:
                raise ValueError(f"it has shape {wanted}, but the values have {found}")
            _copy(source[name], target[name])
        except (TypeError, ValueError) as error:
            raise ValueError(f"field `{name}`: {error}") from error
