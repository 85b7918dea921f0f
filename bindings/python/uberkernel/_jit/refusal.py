"""Why a call cannot be replayed."""

from __future__ import annotations

import linecache
from types import CodeType

#: A line of the program's own code.
Line = tuple[CodeType, int]


class Refusal(Exception):
    """The cause and its remedy, in sentences that start with "it" for the function."""

    def __init__(self, cause: str, line: Line | None = None) -> None:
        super().__init__(cause)
        self.cause, self.line = cause, line

    def __str__(self) -> str:
        if self.line is None:
            return f"{self.cause}."
        code, number = self.line
        text = linecache.getline(code.co_filename, number).strip()
        return f'{self.cause}.\n  File "{code.co_filename}", line {number}, in {code.co_name}' + f"\n    {text}" * bool(
            text
        )
