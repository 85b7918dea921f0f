"""The decorator, and the choice for each call: to replay it, to record it, or just to run its body."""

from __future__ import annotations

import functools
import inspect
import sys
import warnings
from collections.abc import Callable
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, overload

from .._errors import Error, InputError, JitError, JitWarning
from . import recording
from .observer import Scope
from .recording import Outcome, Recorder, Recording
from .refusal import Refusal
from .state import State
from .variant import DUE, MISS, Variant, guard_of

P = ParamSpec("P")
R = TypeVar("R")

_MAX_VARIANTS = 12
_MAX_DEVICE_BYTES = 512 << 20
#: This many replays pay for a recording that came to nothing.
_REPLAYS_PER_RECORDING = 8
#: After a refusal, calls go unrecorded for a while, which grows up to this many.
_MAX_PAUSE = 1365


@overload
def jit(function: Callable[P, R], *, strict: bool = False) -> JitFunction[P, R]: ...
@overload
def jit(*, strict: bool = False) -> Callable[[Callable[P, R]], JitFunction[P, R]]: ...
def jit(function: Callable[P, R] | None = None, *, strict: bool = False) -> Any:
    """Make a function that enqueues OpenCL work skip its body in most calls, and run that work in a few launches.

    The result gives the plain function's values. Where that is in doubt, it runs the body, and warns of that once.

    :arg strict: raise :class:`JitError` for a call that cannot be replayed, in place of running its body.
    """
    return functools.partial(jit, strict=strict) if function is None else JitFunction(function, strict)


class JitFunction(Generic[P, R]):
    """What :func:`jit` makes of a function or a method. Any thread may call it."""

    def __init__(self, function: Callable[P, R], strict: bool) -> None:
        if not callable(function):
            raise InputError(f"jit takes a function, not a {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function, self._is_strict = function, strict
        self._name = getattr(function, "__qualname__", type(function).__name__)
        inner = inspect.unwrap(getattr(function, "func", function))
        module = sys.modules.get(type(inner).__module__)
        self._recorder = Recorder(function, Scope(getattr(inner, "__globals__", vars(module) if module else {})))
        #: The last one that was used comes first. Threads replace the list, and never change it.
        self._variants: list[Variant] = []
        self._replays = self._body_runs = 0
        #: The recordings that have come to nothing, less those paid for; and the replays that have been counted for that.
        self._waste, self._counted_replays = 0.0, 0
        #: A refusal may be of a first call that sets something up, so it counts only once it has come twice in a row.
        self._suspicion: Refusal | None = None
        self._refusal: Refusal | None = None
        self._is_refused: Callable[..., bool] | None = None
        self._has_warned = False
        self._pause = self._pause_left = 0

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        due = None
        if not recording.is_under_way():
            variants = self._variants
            for variant in variants:
                result: R = variant.replay(variant, args, kwargs)
                if result is DUE:
                    due = due or variant
                elif result is not MISS:
                    self._replays += 1
                    if variant is not variants[0]:
                        self._put_first(variant)
                    return result
            if self._wants_recording(due, args, kwargs) and recording.LOCK.acquire(blocking=False):
                try:
                    return self._record(due, args, kwargs)
                finally:
                    recording.LOCK.release()
        self._body_runs += 1
        return self._function(*args, **kwargs)

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> Any:
        # A copy of an object must have a method of its own.
        is_bound = isinstance(self._function, MethodType | functools.partial)
        return (JitFunction, (self._function, self._is_strict)) if is_bound else self._name

    def _wants_recording(self, due: Variant | None, args: Any, kwargs: Any) -> bool:
        # Recording needs the hook that a profiler has.
        is_possible = sys.getprofile() is None and "pyopencl" in sys.modules
        if due:
            if due.failure and not due.is_ready:
                self._announce(due.failure, 4)
            if not is_possible:
                due.postpone_check()
            return due.is_ready and is_possible
        if self._is_strict:
            if self._refusal and self._is_refused and self._is_refused(args, kwargs):
                self._announce(self._refusal, 4)
            return is_possible
        self._pause_left -= 1
        return self._pause_left < 0 and is_possible

    def _record(self, due: Variant | None, args: Any, kwargs: Any) -> R:
        self._body_runs += 1
        try:
            outcome = self._recorder.record(args, kwargs)
        except Exception as error:
            self._note_exception(error)
            raise
        try:
            if outcome.refusal:
                raise outcome.refusal
            if outcome.recording and outcome.state:
                self._learn(due, outcome.recording, outcome.state)
        except Refusal as refusal:
            if due:
                self._drop(due)
            self._refuse(Refusal(refusal.cause, refusal.line), outcome, [args, kwargs])
        result: R = outcome.result
        return result

    def _note_exception(self, error: Exception) -> None:
        line, traceback = None, error.__traceback__
        while traceback:
            code = traceback.tb_frame.f_code
            line = (code, traceback.tb_lineno) if code in self._recorder.scope.executed else line
            traceback = traceback.tb_next
        cause = f"it raised {type(error).__name__}, and a call that raises always runs the body"
        self._refusal, self._is_refused = Refusal(cause, line), None

    def _learn(self, due: Variant | None, new: Recording, state: State) -> None:
        known = next((variant for variant in self._variants if variant.first.is_like(new)), None)
        # The guards said that a replay would have been right.
        if due and not (due.first.has_context_of(new) and due.first.step.fits(new.handles)):
            due.postpone_check()
            due = None
        try:
            if due and known is not due:
                raise _difference(due.first, new, state)
            if known:
                known.merge(new)
        except Refusal as refusal:
            if known:
                self._drop(known)
            if due is None:
                raise
            self._drop(due)
            raise JitError(f"earlier calls of `{self._name}` may have been replayed wrongly, since {refusal}") from None
        except Error as error:
            raise Refusal(f"its plan could not be made: {error}") from None
        previous = self._variants[0].last if self._variants else None
        self._put_first(known or Variant(new))
        if known and not due:
            self._suspicion, self._pause = None, 0
        elif not known and previous:
            self._count_waste(previous, new, state)

    def _count_waste(self, previous: Recording, new: Recording, state: State) -> None:
        paid = (self._replays - self._counted_replays) / _REPLAYS_PER_RECORDING
        self._waste, self._counted_replays = min(max(0, self._waste - paid), _MAX_VARIANTS) + 1, self._replays
        if self._waste > _MAX_VARIANTS:
            self._suspicion = _difference(previous, new, state)
            raise self._suspicion

    def _refuse(self, refusal: Refusal, outcome: Outcome, call: list[Any]) -> None:
        suspicion, self._suspicion = self._suspicion, refusal
        if suspicion is None:
            return
        self._refusal = refusal
        self._pause = self._pause_left = min(4 * self._pause + 1, _MAX_PAUSE)
        if not self._is_strict:
            self._announce(refusal, 5)
        elif outcome.refusal and not outcome.has_changed_state:
            # Other arguments or other state may take another way through the body.
            self._is_refused = guard_of(
                State(self._recorder.scope, self._function, call, self._recorder.changing).source
            )
        else:
            self._is_refused = lambda _args, _kwargs: True

    def _announce(self, refusal: Refusal, depth: int) -> None:
        self._refusal = refusal
        if self._is_strict:
            raise JitError(f"`{self._name}` cannot be replayed, since {refusal}")
        if not self._has_warned:
            self._has_warned = True
            warnings.warn(f"`{self._name}` runs its body, since {refusal}", JitWarning, stacklevel=depth - 1)

    def _put_first(self, first: Variant) -> None:
        kept, total = [first], first.bytes
        for variant in self._variants:
            if variant is not first:
                total += variant.bytes
                variant.is_dropped = len(kept) == _MAX_VARIANTS or total > _MAX_DEVICE_BYTES
                kept += [variant] * (not variant.is_dropped)
        self._variants = kept

    def _drop(self, variant: Variant) -> None:
        variant.is_dropped = True
        self._variants = [other for other in self._variants if other is not variant]

    def wait_for_builds(self) -> None:
        """Wait until the plans of all its recordings are made, as before timing it. Calls never wait for that."""
        for variant in self._variants:
            if variant.builder:
                variant.builder.join()

    @property
    def replays(self) -> int:
        """The number of calls that have skipped the body."""
        return self._replays

    def explain(self) -> str:
        """Describe what is replayed; and where the body runs, say why, at which line, and what to change."""
        lines = [f"`{self._name}` has replayed {self._replays} of {self._replays + self._body_runs} calls"]
        confirmed = [variant for variant in self._variants if variant.is_confirmed]
        if refusal := self._refusal or (None if confirmed else self._suspicion):
            lines.append(f"It has had to run its body, since {refusal}")
        elif not confirmed:
            lines.append("It is replayed once two recorded calls agree, which takes about four calls.")
        lines += [f"\nRecording {number}: {variant.explain()}" for number, variant in enumerate(confirmed, 1)]
        return "\n".join(lines)


def _difference(old: Recording, new: Recording, state: State) -> Refusal:
    """Say what keeps two recordings from being one."""
    path = next((path for path, it in new.likenesses.items() if old.likenesses.get(path, it) != it), None)
    if path is not None:
        cause = f"`{path}` keeps changing, and each of its values, shapes or offsets needs a recording of its own"
        if new.obstacle:
            return Refusal(f"{cause}, because {new.obstacle}. Move that out of the function", state.line_of(path))
        return Refusal(f"{cause}. Keep it to a few, or use it only as a kernel's argument", state.line_of(path))
    if new.tape != old.tape:
        cause = "it uses a changing value in a way that holds for one value only: as a size, in `float`, or in an array of its own"
        return Refusal(
            f"{cause}. Work that out in the caller, or use it only in arithmetic and as a kernel's argument",
            new.pinned_at,
        )
    if command := new.step.first_difference(old.step):
        cause = f"{command} differs from call to call, in its range, its buffers or its data"
        return Refusal(f"{cause}. Pass all that it depends on as arguments, and keep its range the same", command.line)
    if new.results != old.results:
        return Refusal(
            "it returns a value that changes, but not with what it is given. Work that value out in the caller"
        )
    return Refusal("its buffers keep changing in size or in how they overlap. Keep them to a few sizes")
