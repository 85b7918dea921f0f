"""Runs a body once while it is watched."""

from __future__ import annotations

import functools
import numbers
import struct
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from copy import copy as copy_of
from dataclasses import dataclass, field
from types import CodeType
from typing import Any

import numpy as np

from .. import _sites
from .._library import library
from . import patches
from .namespaces import globals_named
from .observer import RANDOM, Observer, Scope
from .refusal import Line, Refusal
from .results import Results, cleaned
from .source import Source, exact
from .stand_ins import stand_in
from .state import State
from .step import Step
from .tape import Tape
from .withdrawal import withdraw

#: The patches are the whole process's, so one body is recorded at a time.
LOCK = threading.Lock()
_recorder: int | None = None
_LARGE_BYTES = 16 << 10

#: A node's variable, and the format in which it is packed. None stands for a NumPy scalar's own bytes.
Encoding = tuple[str, str | None]


def is_under_way() -> bool:
    """Tell whether this thread is recording a body."""
    return _recorder == threading.get_ident()


@dataclass(eq=False)
class Recording:
    """All that is kept of a call. It holds none of the program's buffers."""

    guards: Source
    tape: Source
    results: Results
    step: Step
    #: Expressions for the buffers of the step's boundary, and their handles in this call.
    buffers: list[str]
    handles: list[int]
    #: The variables of the arrays, with whether the step may write each; and those of the events and the uploads.
    arrays: list[tuple[str, bool]]
    events: list[str]
    uploads: list[str]
    #: The body waits for the device.
    waits: bool
    #: By variable, each value of the tape that may be a scalar of a command, and a key for it.
    exposed: dict[str, tuple[Any, object]]
    #: For each of the step's scalars, what on the tape has its bytes.
    encodings: list[set[Encoding]]
    #: For explanations.
    input_paths: list[str]
    likenesses: dict[str, object]
    pinned_at: Line | None
    obstacle: str | None

    def has_context_of(self, other: Recording) -> bool:
        """Tell whether the body met the same state in both, and took the same way through it."""
        return (self.guards, self.tape) == (other.guards, other.tape)

    def is_like(self, other: Recording) -> bool:
        return self.has_context_of(other) and (self.results, self.step.digests, self.uploads, list(self.exposed)) == (
            other.results,
            other.step.digests,
            other.uploads,
            list(other.exposed),
        )


@dataclass
class Outcome:
    """With neither a recording nor a refusal, the call has shown that there is more to watch."""

    result: Any = None
    recording: Recording | None = None
    refusal: Refusal | None = None
    has_changed_state: bool = False
    #: It keeps the call's buffers alive.
    state: State | None = None


@dataclass
class Recorder:
    """Records the calls of one function, and learns from each what to watch in the next."""

    function: Callable[..., Any]
    scope: Scope
    #: The paths of the numbers and host arrays that have been seen to change.
    changing: set[str] = field(default_factory=set)
    _last_values: dict[str, int] = field(default_factory=dict)
    #: A body that changes the program's state could leave stand-ins there, so it gets none.
    _was_clean: bool = False
    _fails_on_stand_ins: bool = False

    def record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        """Call it with the lock held."""
        global _recorder
        _recorder = threading.get_ident()
        try:
            with _sites.remembered():
                outcome = self._record(args, kwargs)
        finally:
            _recorder = None
            library.ukPyDiscardStep(False)
        self._was_clean = outcome.recording is not None
        return outcome

    def _obstacle_to_stand_ins(self) -> str | None:
        if any("type" in globals_named(code) for code in self.scope.executed):
            return "it calls `type`, which would tell a stand-in from a number"
        return "it has failed on a stand-in for such a value" if self._fails_on_stand_ins else None

    def _walk_before(self, call: list[Any]) -> State:
        state = State(self.scope, self.function, call, set())
        values = {found.path: hash(exact(found.value)) for found in state.host_values}
        self.changing |= {path for path, value in values.items() if self._last_values.get(path, value) != value}
        self._last_values = values
        # A constant array may be indexed by what changes, and a large one takes long to compare.
        arrays = {it.path: it.value.nbytes for it in state.host_values if type(it.value) is np.ndarray}
        wanted = self.changing | {path for path, size in arrays.items() if self.changing or size > _LARGE_BYTES}
        if self._was_clean and not wanted.isdisjoint(values) and not self._obstacle_to_stand_ins():
            return State(self.scope, self.function, call, wanted)
        return state

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        call: list[Any] = [args, dict(kwargs)]
        reflected, executed = self.scope.reflects, set[CodeType]()
        before, tape = self._walk_before(call), Tape(executed.__contains__)
        observer = Observer(self.scope, executed, functools.partial(withdraw, tape))
        try:
            with ExitStack() as stack:
                pooled = patches.watch_pools(stack)
                patches.watch_events(stack, observer)
                _put_stand_ins(before, tape, stack)
                library.ukPyBeginStep(bool(before.inputs))
                with observer.watching():
                    result = self.function(*call[0], **call[1])
        except BaseException as error:
            tape.close()
            is_unchanged = self._check(before, observer, [args, kwargs]) is None and not observer.refusal
            withdraw(tape)
            # A stand-in is not perfect, so the error may be ours.
            if not (isinstance(error, Exception) and before.inputs and is_unchanged and library.ukPyDiscardStep(True)):
                raise
        else:
            outcome = Outcome(state=before)
            try:
                has_new_code = not observer.executed <= self.scope.executed
                change = self._check(before, observer, [args, kwargs])
                outcome.has_changed_state = change is not None
                if not has_new_code and reflected == self.scope.reflects:
                    if refusal := before.refusal or observer.refusal or change or _unreached(before, observer):
                        raise refusal
                    results = Results(self.scope, before, tape, pooled, result)
                    outcome.recording = self._finish(before, tape, results, observer.waits)
            except Refusal as refusal:
                outcome.refusal = Refusal(refusal.cause, refusal.line or _last_line(self.function))
            finally:
                tape.close()
            outcome.result = cleaned(self.scope, result) if before.inputs else result
            if outcome.recording is None:
                withdraw(tape)
            return outcome
        outcome = Outcome(self.function(*args, **kwargs))
        self._fails_on_stand_ins = True
        return outcome

    def _check(self, before: State, observer: Observer, call: list[Any]) -> Refusal | None:
        """Walk the state again, and say what the body has changed."""
        has_new_code = not observer.executed <= self.scope.executed
        self.scope.executed |= observer.executed
        after = State(self.scope, self.function, call, set())
        if has_new_code:
            return Refusal("it has run code for the first time")
        pairs = zip([*before.identities, None], [*after.identities, None], strict=False)
        changed = next((new or old for old, new in pairs if old != new), None)
        # To store a changing value is a change, even in a call in which it equals the old one.
        path = changed[0] if changed else after.stored_at
        if path is None:
            return None
        if changed and isinstance(changed[1], tuple) and changed[1][:1] == (RANDOM,):
            return Refusal(RANDOM, after.line_of(path))
        cause = f"it changes or rebinds `{path}`, which a replay would not do. Return the new value and store it "
        return Refusal(cause + "outside the function, or update a device array in place", after.line_of(path))

    def _finish(self, state: State, tape: Tape, results: Results, waits: bool) -> Recording:
        handed_out = [] if tape.is_spoilt else tape.handed_out
        handles = [found.value.int_ptr for found in state.buffers] + list(results.buffers)
        boundary = {
            "buffers": handles,
            "inputs": len(state.buffers),
            "host_arrays": [(copy.ctypes.data, copy.nbytes) for _, copy in handed_out],
            "leaves_arguments": not state.names.isdisjoint(("set_arg", "set_args")),
        }
        step = Step(boundary, lambda stack: next((it for it in reversed(stack) if it[0] in self.scope.executed), None))
        scalars = {scalar for *_, scalar in step.scalars}
        for number, (node, copy) in enumerate(handed_out):
            if number not in step.uploads and copy.tobytes() in scalars:
                node.is_packed = True
            elif number not in step.uploads:
                tape.pin(node)
        source, packed = tape.source, {node.name: node.value for node in tape.nodes if node.is_packed}
        if tape.is_spoilt:
            source, packed = Source("n"), {}
            for found in state.inputs:
                source.require_value(found.name, found.value)
        encodings = _encodings(packed)
        return Recording(
            guards=state.source,
            tape=source,
            results=results,
            step=step,
            buffers=[found.name for found in state.buffers] + list(results.buffers.values()),
            handles=handles,
            arrays=[(found.name, at is not None and step.is_written[at]) for found, at in state.arrays],
            events=[found.name for found in state.events],
            uploads=[handed_out[number][0].name for number in step.uploads],
            waits=waits or "wait_for_events" in state.names,
            exposed={name: (copy_of(value), exact(value)) for name, value in packed.items()},
            encodings=[encodings.get(scalar, set()) for *_, scalar in step.scalars],
            input_paths=[found.path for found in state.inputs if found.path in self.changing],
            likenesses=state.likenesses,
            pinned_at=tape.pinned_at,
            obstacle=self._obstacle_to_stand_ins(),
        )


def _put_stand_ins(state: State, tape: Tape, stack: ExitStack) -> None:
    if state.inputs:
        patches.trace_functions(stack, state.functions)
    of_arrays: dict[int, object] = {}
    for found in state.inputs:
        new = of_arrays.get(id(found.value))
        if new is None:
            new = stand_in(tape.add_input(found.name, found.value))
        if type(found.value) is np.ndarray:
            of_arrays[id(found.value)] = new
        if found.put:
            stack.callback(found.put(new))


def _unreached(state: State, observer: Observer) -> Refusal | None:
    # What a library has made with `eval` is out of reach, and needs no guards.
    unreached = (
        code
        for code in observer.executed - state.reached
        if (code.co_filename, code.co_name) != ("<string>", "<lambda>")
    )
    for code in sorted(unreached, key=lambda code: code.co_firstlineno):
        cause = f"it runs `{code.co_name}` by a way that cannot be checked. Call that by its name, or pass it as an argument"
        return Refusal(cause, (code, code.co_firstlineno))
    return None


def _last_line(function: object) -> Line | None:
    code = getattr(function, "__code__", None)
    return (code, max(line or 0 for *_, line in code.co_lines())) if code else None


def _encodings(packed: dict[str, Any]) -> dict[bytes, set[Encoding]]:
    """Return, by bytes, each way in which one of these values gives those."""
    found: dict[bytes, set[Encoding]] = {}
    for name, value in packed.items():
        if isinstance(value, np.generic | np.ndarray):
            found.setdefault(value.tobytes(), set()).add((name, None))
        if isinstance(value, numbers.Complex):
            is_real = isinstance(value, numbers.Real)
            for form in "fdbBhHiIqQ" if is_real else ("ff", "dd"):
                with suppress(struct.error, OverflowError):
                    parts = (value,) if is_real else (value.real, value.imag)
                    found.setdefault(struct.pack(form, *parts), set()).add((name, form))
    return found
