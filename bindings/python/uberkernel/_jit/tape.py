"""What a body does with the numbers and host arrays that change from call to call, as code that does it again."""

from __future__ import annotations

import sys
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any

from .refusal import Line
from .source import Source

_MAX_NODES = 4000


@dataclass(eq=False)
class Node:
    """An input, or the result of an operation."""

    tape: Tape
    #: Its variable in the source.
    name: str
    value: Any
    #: It may have become a kernel's argument, as it is or in a type of the kernel's.
    is_packed: bool = False
    is_pinned: bool = False


class Tape:
    """It is open from its making until the body has ended, and only to the thread that made it."""

    def __init__(self, is_own_code: Callable[[CodeType], bool]) -> None:
        self.source = Source("n")
        self.nodes: list[Node] = []
        self.stand_ins: list[weakref.ref[Any]] = []
        #: The copies whose buffers PyOpenCL has asked for.
        self.handed_out: list[tuple[Node, Any]] = []
        #: Where a value was first used in a way that holds for that value alone.
        self.pinned_at: Line | None = None
        #: An operation had an effect that cannot be repeated, so the recording holds only for these very inputs.
        self.is_spoilt = False
        self._thread: int | None = threading.get_ident()
        self.is_own_code = is_own_code

    @property
    def is_open(self) -> bool:
        return self._thread == threading.get_ident() and not self.is_spoilt

    def close(self) -> None:
        self._thread = None

    def add_input(self, name: str, value: object) -> Node:
        self.nodes.append(Node(self, name, value))
        return self.nodes[-1]

    def add(self, expression: str, value: object) -> Node:
        name = self.source.assign(expression)
        self.source.require_kind(name, value)
        self.nodes.append(Node(self, name, value))
        if len(self.nodes) > _MAX_NODES:
            self.spoil()
        return self.nodes[-1]

    def add_guard(self, expression: str, outcome: object) -> None:
        self.source.require_value(self.source.assign(expression), outcome)

    def pin(self, node: Node) -> None:
        """The value has gone where the tape cannot follow, so a replay must have the same."""
        if self.is_open and not node.is_pinned:
            node.is_pinned = True
            self.source.require_value(node.name, node.value)
            self._note_line()

    def spoil(self) -> None:
        if self.is_open:
            self._note_line()
            self.is_spoilt = True

    def _note_line(self) -> None:
        frame = sys._getframe()
        while frame.f_back and not self.is_own_code(frame.f_code):
            frame = frame.f_back
        self.pinned_at = self.pinned_at or (frame.f_code, frame.f_lineno)
