"""The OpenCL commands of one recorded call, which the library keeps."""

from __future__ import annotations

import json
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .. import _sites
from .._errors import Error
from .._library import ffi, library, report
from .refusal import Line, Refusal


@dataclass
class Command:
    #: None for a fill, a copy or a write.
    kernel: str | None
    #: Of all but its scalars and the data of an upload.
    digest: int
    line: Line | None

    def __str__(self) -> str:
        return f"the launch of `{self.kernel}`" if self.kernel else "a fill, a copy or a write from the host"


class Step:
    def __init__(self, boundary: dict[str, object], own_line: Callable[[Any], Line | None]) -> None:
        """End this thread's recording. *own_line* picks the program's line from a stack."""
        made, encoded = ffi.new("Step **"), json.dumps(boundary).encode()
        try:
            facts = json.loads(report(library.ukPyEndStep, encoded, made))
        except Error as error:
            raise Refusal(str(error), own_line(_sites.stack_at(library.ukPyLastSite()))) from None
        self.pointer = made[0]
        # At exit the driver may be gone already.
        weakref.finalize(self, library.ukPyReleaseStep, self.pointer).atexit = False
        self.commands = [
            Command(it["kernel"], it["digest"], own_line(_sites.stack_at(it["site"]))) for it in facts["commands"]
        ]
        #: The command, the position and the bytes of each argument that is passed by value.
        self.scalars: list[tuple[int, int, bytes]] = [
            (at, position, bytes(it)) for at, position, it in facts["scalars"]
        ]
        #: By buffer of the boundary.
        self.is_written: list[bool] = facts["written"]
        #: The host arrays that it uploads, by their numbers.
        self.uploads: list[int] = facts["uploads"]
        self.digests = facts["buffers"], [command.digest for command in self.commands]

    def fits(self, buffers: list[int]) -> bool:
        return bool(library.ukPyStepFits(self.pointer, len(buffers), buffers))

    def first_difference(self, other: Step) -> Command | None:
        pairs = zip(self.commands, other.commands, strict=False)
        longer = max(self.commands, other.commands, key=len)[min(len(self.commands), len(other.commands)) :]
        return next((own for own, its in pairs if own.digest != its.digest), longer[0] if longer else None)
