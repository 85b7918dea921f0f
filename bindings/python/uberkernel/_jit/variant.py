"""Recordings that agree, and the function that replays them."""

from __future__ import annotations

import operator
import struct
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _errors
from .._library import ffi, library, report
from .recording import Encoding, Recording
from .refusal import Refusal
from .source import Source

#: What a replay returns if its guards fail; and if they pass, but it is time to run the body.
MISS, DUE = object(), object()
_FIRST_CHECK = 64
# Taken now, since it is wrapped while another body is recorded.
_AS_ARRAY = np.asarray
# A driver compiles one program at a time anyway.
_building = threading.Lock()


def _miss(_variant: Variant, _args: object, _kwargs: object) -> object:
    return MISS


class Variant:
    """It is replayed once two recordings have agreed. It keeps the first one's commands."""

    def __init__(self, recording: Recording) -> None:
        self.first = self.last = recording
        self.replay: Callable[[Variant, tuple[Any, ...], dict[str, Any]], Any] = _miss
        #: The replays until the body is recorded again.
        self.countdown = 0
        self.is_ready = self.is_dropped = False
        self.failure: Refusal | None = None
        self.bytes = 0
        self.builder: threading.Thread | None = None
        self._interval = _FIRST_CHECK
        #: The exposed values of the tape that have differed. Each other one must stay as it is.
        self._varying: set[str] = set()
        #: For each scalar, what has had its bytes in every recording, and whether it has always been the same.
        self._encodings = recording.encodings
        self._is_constant = [True] * len(recording.encodings)
        self._given: set[int] = set()

    @property
    def is_confirmed(self) -> bool:
        return self.replay is not _miss

    def merge(self, recording: Recording) -> None:
        """Learn from a recording that is like its own, while the buffers of that call are alive."""
        step = self.first.step
        if self.is_ready and not library.ukPyStepIsReady(step.pointer):
            raise Refusal("the device has refused its plan, most likely for lack of memory")
        encodings = list(map(operator.and_, self._encodings, recording.encodings))
        scalars = zip(self._is_constant, step.scalars, recording.step.scalars, strict=True)
        is_constant = [was_so and first == new for was_so, first, new in scalars]
        for (at, position, _), known, is_so in zip(step.scalars, encodings, is_constant, strict=True):
            if not (known or is_so):
                command = recording.step.commands[at]
                cause = f"argument {position} of {command} changes, but not with any number that the function is given"
                raise Refusal(f"{cause}. Work that value out in the caller, and pass it in", command.line)
        self._varying |= {name for name, (_, key) in recording.exposed.items() if key != self.first.exposed[name][1]}
        self._encodings, self._is_constant, self.last = encodings, is_constant, recording
        if not self.is_confirmed:
            # Its buffers are alive, and those of the first call may be gone.
            self.first = recording
            library.ukPyPrepareStep(recording.step.pointer)
            self.is_ready = library.ukPyStepIsReady(recording.step.pointer)
            self.builder = threading.Thread(target=self._build, name="uberkernel build")
            self.builder.start()
        self.replay = self._compile()
        self.postpone_check()

    def postpone_check(self) -> None:
        if self.is_ready:
            self.countdown, self._interval = self._interval, 2 * self._interval

    def _build(self) -> None:
        pointer = self.first.step.pointer
        with _building:
            try:
                if not self.is_dropped:
                    library.ukPyBuildStep(pointer)
            except _errors.Error as error:
                self.failure = Refusal(f"its plan could not be made: {error}")
        self.bytes = library.ukPyStepBytes(pointer)
        if not self.is_ready and library.ukPyStepIsReady(pointer):
            self.countdown, self.is_ready = self._interval, True

    def explain(self) -> str:
        plan = report(library.ukPyExplainStep, self.first.step.pointer) or "its plan is being built"
        changing = ", ".join(f"`{path}`" for path in self.first.input_paths)
        return f"these may change from call to call: {changing}\n" * bool(changing) + plan

    def _scalars(self, source: Source) -> str:
        """Guard the tape's values, and return an expression for the bytes of the scalars that change."""
        for name, (value, _) in self.first.exposed.items():
            if name not in self._varying:
                source.require_value(name, value)
        packed: dict[Encoding, str] = {}

        def pack(encoding: Encoding) -> str:
            name, form = encoding
            if encoding not in packed:
                packer = source.itself(struct.Struct(form).pack) if form else "bytes_of"
                parts = f"{name}.real, {name}.imag" if form in ("ff", "dd") else name
                packed[encoding] = source.assign(f"{packer}({parts})")
            return packed[encoding]

        self._given |= {number for number, is_so in enumerate(self._is_constant) if not is_so}
        given, agreements = [], set()
        for number, encodings in enumerate(self._encodings):
            # Any of these may be its true origin, so a replay needs them all to agree.
            options = [pack(it) for it in sorted(encodings, key=str) if it[0] in self._varying]
            if self._is_constant[number]:
                options += [repr(self.first.step.scalars[number][2])]
            else:
                given.append(options[0])
            agreements.add(" == ".join(options) if len(options) > 1 else "")
        for agreement in sorted(agreements - {""}):
            source.require(agreement)
        library.ukPySetChangingScalars(self.first.step.pointer, len(self._given), [*sorted(self._given), 0])
        return f"b''.join(({', '.join(given)},))" if given else "b''"

    def _compile(self) -> Callable[..., Any]:
        import pyopencl

        recording, own = self.first, Source("s")
        scalars, results = self._scalars(own), recording.results
        guards = [*recording.guards.lines, *recording.tape.lines, *own.lines, f"scalars = {scalars}"]
        waits = [f"*{name}.events" for name, _ in recording.arrays] + recording.events
        words = [f"{name}.int_ptr" for name in recording.buffers] + [
            f"u{at}.ctypes.data" for at in range(len(recording.uploads))
        ]
        counts = f"{len(recording.buffers)}, {len(recording.uploads)}, len(waits)"
        lines = [
            "try:",
            *(f"    {line}" for line in guards),
            "except Exception: return MISS",
            "if variant.countdown <= 0: return DUE",
            *results.allocations.lines,
            *(f"u{at} = as_array({name})" for at, name in enumerate(recording.uploads)),
            f"waits = [{', '.join(waits)}]",
            f"end = run(step.pointer, [{', '.join([*words, '*map(handle_of, waits)'])}, 0], {counts}, scalars, len(scalars))",
            "if end <= 0: return missed(end)",
            "variant.countdown -= 1",
            "event = event_of(end, False)",
            *(f"supersede({name}.events, event)" for name, is_written in recording.arrays if is_written),
            *results.source.lines,
            *["event.wait()"] * recording.waits,
            "return result",
        ]
        namespace: dict[str, Any] = {
            "MISS": MISS,
            "DUE": DUE,
            "step": recording.step,
            "run": library.ukPyRunStep,
            "missed": _missed,
            "supersede": _superseder(pyopencl.Event),
            "event_of": pyopencl.Event.from_int_ptr,
            "handle_of": operator.attrgetter("int_ptr"),
            "bytes_of": lambda value: value.data.tobytes() if isinstance(value, np.number) else value.tobytes(),
            "as_array": _AS_ARRAY,
        }
        for source in (recording.guards, recording.tape, own, results.allocations, results.source):
            namespace |= source.constants
        return _function("variant, args, kwargs", lines, namespace)


def _function(parameters: str, lines: list[str], namespace: dict[str, Any]) -> Callable[..., Any]:
    text = "\n    ".join([f"def generated({parameters}):", *lines])
    exec(compile(text, "<uberkernel.jit>", "exec"), namespace)  # noqa: S102 (the text is ours)
    # Left in its own globals, it would keep device memory until the next collection of cycles.
    function: Callable[..., Any] = namespace.pop("generated")
    return function


def _missed(status: int) -> object:
    if status:
        raise _errors.of_status(status, ffi.string(library.ukLastError()).decode(errors="replace"))
    return MISS


def _superseder(plain_event: type) -> Callable[[list[Any], Any], None]:
    def supersede(events: list[Any], event: Any) -> None:
        """The run has followed an array's events. But to drop that of a transfer under way would wait for it."""
        events[:] = [*(it for it in events if type(it) is not plain_event and it.command_execution_status > 0), event]

    return supersede


def guard_of(guards: Source) -> Callable[[tuple[Any, ...], dict[str, Any]], bool]:
    """Return a function that tells whether a call meets the state that these guards describe."""
    namespace: dict[str, Any] = {"MISS": False, **guards.constants}
    lines = ["try:", *(f"    {line}" for line in guards.lines), "except Exception: return False", "return True"]
    return _function("args, kwargs", lines, namespace)
