"""What a step does to the program's variables, which no OpenCL call shows.

After ``x = x + y`` or ``a, b = b, a``, the next step would use other buffers than the captured one did. So the variables
are compared before and after the step, and the library is told which of them have changed.
"""

from __future__ import annotations

import collections
import gc
import json
from collections.abc import Iterator
from types import FrameType
from typing import Any

from ._reach import Key, Memory, Node, Snapshot, program_frames

# The path to a variable: the path to its parent, and its own key.
_Path = tuple[Any, Key] | None


class Variables:
    """The variables of the code that is about to be captured, which runs in *frame* or in a caller of that."""

    def __init__(self, frame: FrameType) -> None:
        self._frames = program_frames(frame)
        self._before = Snapshot(self._frames)
        _empty(self._before.pools)

    def compare(self) -> tuple[bytes, list[Memory]]:
        """Return the changes, as JSON for the library, and all the memory that the variables now lead to."""
        after = Snapshot(self._frames)
        changed, unchanged = [], set()
        # An object that has been released keeps its handle, which the driver may have given to another.
        numbers = {id(memory.owner): memory.buffer for memory in self._before.memories}
        for memory in after.memories:
            memory.buffer = numbers.get(id(memory.owner), memory.buffer)
        for path, is_element, old, new in _pairs(self._before.roots, after.roots):
            if old == new:
                unchanged.add(old and old["buffer"])
            else:
                changed.append({"name": _name(path), "is_element": is_element, "before": old, "after": new})

        # A plain buffer may be a free block of a pool of the program's own.
        kept = set() if after.has_other_allocator else unchanged
        in_use = kept | {memory.buffer for memory in after.memories if memory.is_array}
        pools = self._before.pools + after.pools
        del self._before, self._frames
        if any(variable["before"] and variable["after"] for variable in changed):
            # An old array that only garbage refers to must not count as kept.
            gc.collect()
        _empty(pools)
        found = {"changed": changed, "unchanged": list(unchanged - {None}), "in_use": list(in_use - {None})}
        return json.dumps(found).encode(), after.memories


def _empty(pools: list[Any]) -> None:
    """Release the pools' free blocks.

    Once that is done before a step and after it, the step's scratch is made and released within the capture. It then
    becomes the plan's own, and the pool has no block of the plan's to hand out.
    """
    for pool in pools:
        pool.free_held()


def _pairs(before: list[Node], after: list[Node]) -> Iterator[tuple[_Path, bool, Any, Any]]:
    """Yield each path to memory, whether it can come and go as an element does, and its old and new value."""
    pending: collections.deque[tuple[_Path, bool, Node | None, Node | None]]
    pending = collections.deque((None, False, old, new) for old, new in zip(before, after, strict=False))
    if not before:
        pending.extend((None, False, None, new) for new in after)
    seen = set()
    while pending:
        path, is_element, old, new = pending.popleft()
        if (id(old), id(new), is_element) in seen:
            continue
        seen.add((id(old), id(new), is_element))
        olds, news = (node.children if node else {} for node in (old, new))
        for key in {**olds, **news}:
            one, other = olds.get(key), news.get(key)
            if old and key in old.overwritten and (isinstance(one, Node) or _value(one) != _value(other)):
                one = None
            # The elements of a container that is itself new, or gone, did not come or go one by one.
            grows = bool(old and new and new.has_elements and (one is None or other is None))
            if _value(one) or _value(other):
                yield (path, key), is_element or grows, _value(one), _value(other)
            nodes = [node if isinstance(node, Node) else None for node in (one, other)]
            if any(node and node.children for node in nodes):
                pending.append(((path, key), is_element or grows, nodes[0], nodes[1]))


def _value(found: Node | Memory | None) -> dict[str, object] | None:
    if not isinstance(found, Memory) or found.buffer is None:
        return None
    return {"buffer": found.buffer, "layout": found.layout}


def _name(path: _Path) -> str:
    name = ""
    while path is not None:
        path, key = path
        name = (f"[{key[0]!r}]" if isinstance(key, tuple) else f".{key}") + name
    return name.lstrip(".")
