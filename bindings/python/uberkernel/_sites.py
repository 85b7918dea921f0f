"""The program's own lines behind the commands of a capture.

A capture fails when it ends, long after the call that cannot be replayed. So the library asks for the Python stack at
each command, and an error is given a traceback to the one that caused it. Only the lines are kept: a frame would keep
its arrays alive, and they would not become temporaries.
"""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FrameType, TracebackType

from ._library import ffi, library

# From the outermost call to the innermost.
_Stack = tuple[tuple[CodeType, int], ...]

_lock = threading.Lock()
_open_captures = 0
# A site is the id of a stack. They are forgotten when no capture is open.
_interned: dict[_Stack, _Stack] = {}
_by_site: dict[int, _Stack] = {}
_interruptions = threading.local()


def _stack(frame: FrameType | None) -> _Stack:
    lines = []
    while frame is not None:
        lines.append((frame.f_code, frame.f_lineno or 0))
        frame = frame.f_back
    return tuple(reversed(lines))


def _locate() -> int:
    stack = _stack(sys._getframe().f_back)
    stack = _interned.setdefault(stack, stack)
    _by_site[id(stack)] = stack
    return id(stack)


def _keep_interruption(_kind: object, error: BaseException, _traceback: object) -> int:
    """A signal's exception cannot pass through the OpenCL call, so it is raised when the capture ends."""
    _interruptions.error = error
    return 0


_locator = ffi.callback("Site(void)", _locate, onerror=_keep_interruption)
library.ukPySetLocator(_locator)


@contextmanager
def remembered() -> Iterator[None]:
    """Keep the stacks of commands until the block ends."""
    global _open_captures
    with _lock:
        _open_captures += 1
    try:
        yield
    finally:
        with _lock:
            _open_captures -= 1
            if not _open_captures:
                _interned.clear()
                _by_site.clear()
        if interruption := vars(_interruptions).pop("error", None):
            raise interruption


def stack_at(site: int) -> _Stack:
    """Return the stack of a command, within the block of :func:`remembered`."""
    return _by_site.get(site, ())


def traceback_of_last_failure() -> TracebackType | None:
    """Return a traceback from the captured block to the call that caused this thread's last failure."""
    stack = stack_at(library.ukPyLastSite())
    # The exception gets the calls that lead to the block by itself.
    pairs = enumerate(zip(stack, _stack(sys._getframe()), strict=False))
    shared = next((depth for depth, (then, now) in pairs if then != now), 0)
    traceback = None
    for code, line in reversed(stack[shared:]):
        traceback = TracebackType(traceback, _empty_frame(code, line), -1, line)
    return traceback


def _empty_frame(code: CodeType, line: int) -> FrameType:
    """Return a frame that has the file and the name of some code, and nothing else."""
    stand_in = compile("frame()", code.co_filename, "eval").replace(co_name=code.co_name, co_firstlineno=line)
    frame: FrameType = eval(stand_in, {"frame": sys._getframe})
    return frame
