"""Runs a body once while it is watched."""

from __future__ import annotations

import struct
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import _sites
from .._library import library
from . import patches
from .observer import Observer, Scope
from .refusal import Line, Refusal
from .results import Results, cleaned
from .source import Source, exact
from .stand_ins import stand_in
from .state import State, globals_named
from .step import Step
from .tape import Node, Tape

#: The patches are the whole process's, so one body is recorded at a time.
LOCK = threading.Lock()
_recorder: int | None = None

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
    #: By variable, each value of the tape that may reach a command, and a key for it.
    exposed: dict[str, tuple[Any, object]]
    #: For each of the step's scalars, what on the tape has its bytes.
    encodings: list[set[Encoding]]
    #: For explanations.
    input_paths: list[str]
    likenesses: dict[str, object]
    pinned_at: Line | None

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
    _last_values: dict[str, object] = field(default_factory=dict)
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

    def _walk_before(self, call: list[Any]) -> State:
        # These could tell a stand-in from a number.
        can_tell = any("type" in globals_named(code) or "ndarray" in code.co_names for code in self.scope.executed)
        may_stand_in = self._was_clean and not self._fails_on_stand_ins and not can_tell
        state = State(self.scope, self.function, call, self.changing if may_stand_in else set())
        values = {found.path: hash(exact(found.value)) for found in state.host_values}
        changed = {path for path, value in values.items() if self._last_values.get(path, value) != value}
        self._last_values = dict(values)
        if changed <= self.changing:
            return state
        self.changing |= changed
        return State(self.scope, self.function, call, self.changing) if may_stand_in else state

    def _record(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Outcome:
        call: list[Any] = [args, dict(kwargs)]
        before, observer = self._walk_before(call), Observer(self.scope)
        tape = Tape(observer.executed.__contains__)
        first_values = {
            found.name: np.copy(found.value) if type(found.value) is np.ndarray else found.value
            for found in before.inputs
        }
        try:
            with ExitStack() as stack:
                pooled = stack.enter_context(patches.watching_pools())
                if before.inputs:
                    stack.enter_context(patches.tracing_functions())
                    _put_stand_ins(before, tape, stack)
                library.ukPyBeginStep(bool(before.inputs))
                with observer.watching():
                    result = self.function(*call[0], **call[1])
        except BaseException as error:
            tape.close()
            is_unchanged = self._check(before, observer, [args, kwargs]) is None and not observer.refusal
            # A stand-in is not perfect, so the error may be ours.
            if not (isinstance(error, Exception) and before.inputs and is_unchanged and library.ukPyDiscardStep(True)):
                raise
        else:
            outcome = Outcome(state=before)
            try:
                has_new_code = not observer.executed <= self.scope.executed
                change = self._check(before, observer, [args, kwargs])
                outcome.has_changed_state = change is not None
                if not has_new_code:
                    if refusal := before.refusal or observer.refusal or change or _unreached(before, observer):
                        raise refusal
                    outcome.recording = self._finish(
                        before, tape, Results(self.scope, before, tape, pooled, result), first_values
                    )
            except Refusal as refusal:
                outcome.refusal = Refusal(refusal.cause, refusal.line or _last_line(observer, self.function))
            finally:
                tape.close()
            outcome.result = cleaned(self.scope, result) if before.inputs else result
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
        if changed is None:
            return None
        cause = f"it changes or rebinds `{changed[0]}`, which a replay would not do. Return the new value and store it "
        return Refusal(cause + "outside the function, or update a device array in place", after.line_of(changed[0]))

    def _finish(self, state: State, tape: Tape, results: Results, first_values: dict[str, Any]) -> Recording:
        host_arrays = [
            it for it in tape.nodes if type(it.value) is np.ndarray and it.value.flags.forc and not tape.is_spoilt
        ]
        handles = [found.value.int_ptr for found in state.buffers] + list(results.buffers)
        boundary = {
            "buffers": handles,
            "inputs": len(state.buffers),
            "host_arrays": [(node.value.ctypes.data, node.value.nbytes) for node in host_arrays],
        }
        step = Step(
            boundary, lambda stack: next((line for line in reversed(stack) if line[0] in self.scope.executed), None)
        )
        source, exposed = tape.source, tape.exposed()
        if tape.is_spoilt:
            source, exposed = Source("n"), {}
            for name, value in first_values.items():
                source.require_value(name, value)
        encodings = _encodings(exposed)
        values = {name: first_values.get(name, node.value) for name, node in exposed.items()}
        return Recording(
            guards=state.source,
            tape=source,
            results=results,
            step=step,
            buffers=[found.name for found in state.buffers] + list(results.buffers.values()),
            handles=handles,
            arrays=[(found.name, at is not None and step.is_written[at]) for found, at in state.arrays],
            events=[found.name for found in state.events],
            uploads=[host_arrays[at].name for at in step.uploads],
            waits=not state.names.isdisjoint(("finish", "wait", "wait_for_events")),
            exposed={name: (value, exact(value)) for name, value in values.items()},
            encodings=[encodings.get(scalar, set()) for *_, scalar in step.scalars],
            input_paths=[found.path for found in state.inputs],
            likenesses=state.likenesses,
            pinned_at=tape.pinned_at,
        )


def _put_stand_ins(state: State, tape: Tape, stack: ExitStack) -> None:
    new = [(found, stand_in(tape.add_input(found.name, found.value))) for found in state.inputs]
    new += [(found, patches.WRAPPERS.get(id(found.value))) for found in state.builtin_functions]
    for found, value in new:
        if found.put and value is not None:
            stack.callback(found.put(value))


def _unreached(state: State, observer: Observer) -> Refusal | None:
    for code in sorted(observer.executed - state.reached, key=lambda code: code.co_firstlineno):
        cause = f"it runs `{code.co_name}` by a way that cannot be checked. Call that by its name, or pass it as an argument"
        return Refusal(cause, (code, code.co_firstlineno))
    return None


def _last_line(observer: Observer, function: object) -> Line | None:
    code = getattr(function, "__code__", None)
    return (code, max(line or 0 for *_, line in code.co_lines())) if code else None


def _encodings(exposed: dict[str, Node]) -> dict[bytes, set[Encoding]]:
    """Return, by bytes, each way in which a value of the tape gives those."""
    found: dict[bytes, set[Encoding]] = {}
    for name, node in exposed.items():
        if isinstance(node.value, np.generic):
            found.setdefault(node.value.tobytes(), set()).add((name, None))
        for form in "fdbBhHiIqQ" * node.is_packed:
            with suppress(struct.error, OverflowError, TypeError):
                found.setdefault(struct.pack(form, node.value), set()).add((name, form))
    return found
