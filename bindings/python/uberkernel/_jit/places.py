"""Where the program keeps an object: how to put another there for a while, and which line uses it."""

from __future__ import annotations

import collections
import dis
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from types import CodeType
from typing import Any

from .refusal import Line

#: Puts another object where one was found, and returns the way to undo that.
Put = Callable[[Any], Callable[[], None]]


@dataclass
class Found:
    """An object, its variable in the guards, and how the program would name it."""

    value: Any
    name: str
    path: str
    put: Put | None


def place(get: Callable[[], Any], set_: Callable[[Any], None]) -> Put:
    def put(new: Any) -> Callable[[], None]:
        old = get()
        set_(new)

        def undo() -> None:
            try:
                is_there = get() is new
            except (LookupError, AttributeError, ValueError):
                return
            if is_there:
                set_(old)

        return undo

    return put


def item_place(container: Any, key: object) -> Put:
    base: Any = next(base for base in (dict, list, collections.deque) if isinstance(container, base))
    return place(lambda: base.__getitem__(container, key), lambda new: base.__setitem__(container, key, new))


def attribute_place(owner: object, name: str) -> Put:
    return place(lambda: getattr(owner, name), lambda new: setattr(owner, name, new))


def line_that_uses(path: str, codes: Iterable[CodeType]) -> Line | None:
    """Return the line that most likely uses the object at a path: the last name's, and best one that assigns it."""
    names = path.replace("[", ".[").split(".")
    best: tuple[tuple[int, bool], Line] | None = None
    for code in sorted(codes, key=lambda code: (code.co_filename, code.co_firstlineno)):
        lines = {offset: line for start, end, line in code.co_lines() for offset in range(start, end, 2)}
        for it in dis.get_instructions(code):
            if type(it.argval) is str and it.argval in names and (line := lines.get(it.offset)):
                rank = names.index(it.argval), it.opname.startswith("STORE")
                best = best if best and best[0] >= rank else (rank, (code, line))
    return best and best[1]
