"""Takes stand-ins out of the program, so that they reach no log, queue or file in the place of real values."""

from __future__ import annotations

import collections
import ctypes
import gc
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from types import CellType, FrameType
from typing import Any

from .._introspect import members_of
from .stand_ins import value_of
from .tape import Tape


def withdraw(tape: Tape, frames: Iterable[FrameType] = ()) -> None:
    """Close the tape, and put real values in these frames and in all objects. It searches the whole heap."""
    tape.close()
    variables = [(frame, frame.f_locals) for frame in frames]
    olds = [alive for reference in tape.stand_ins if (alive := reference()) is not None]
    news = {id(old): value_of(old) for old in olds}
    start = 0

    def replaced(value: Any) -> Any:
        return news.get(id(value), value)

    # A tuple cannot change, so its own holders get a new one in the next round.
    while start < len(olds):
        wanted, start = tuple(olds[start:]), len(olds)
        for holder in gc.get_referrers(*wanted):
            if holder is wanted or holder is olds:
                continue
            if isinstance(holder, tuple):
                with suppress(TypeError):
                    news[id(holder)] = tuple.__new__(type(holder), map(replaced, replaced(holder)))
                    olds.append(holder)
            else:
                _replace_within(holder, replaced)
    for frame, held in variables:
        held.update({name: replaced(value) for name, value in held.items() if id(value) in news})
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), 0)


def _replace_within(holder: Any, replaced: Callable[[Any], Any]) -> None:
    if isinstance(holder, dict | list | collections.deque):
        for key, item in list(holder.items() if isinstance(holder, dict) else enumerate(holder)):
            if replaced(item) is not item:
                holder[key] = replaced(item)
    elif isinstance(holder, set):
        for item in [item for item in holder if replaced(item) is not item]:
            holder.remove(item)
            holder.add(replaced(item))
    elif isinstance(holder, CellType):
        holder.cell_contents = replaced(holder.cell_contents)
    else:
        with suppress(AttributeError):
            _replace_within(object.__getattribute__(holder, "__dict__"), replaced)
        for member in members_of(type(holder)):
            with suppress(AttributeError, TypeError):
                if replaced(item := member.__get__(holder)) is not item:
                    member.__set__(holder, replaced(item))
