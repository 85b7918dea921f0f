"""Captures, and the plans that they give."""

from __future__ import annotations

import json
import numbers
import operator
import os
import sys
import warnings
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Protocol

from . import _sites
from ._errors import CaptureWarning, Error, InputError
from ._library import c_text, ffi, library, report
from ._scalars import scalar_arguments
from ._variables import Variables

if TYPE_CHECKING:
    import pyopencl

_EVERY_LAUNCH = int(ffi.cast("size_t", -1))


class _Wrapper(Protocol):
    """One of PyOpenCL's objects."""

    @property
    def int_ptr(self) -> int: ...


def _handle(given: _Wrapper | int, what: str) -> Any:
    handle = getattr(given, "int_ptr", given)
    if not isinstance(handle, numbers.Integral):
        raise InputError(f"expected a pyopencl.{what} or its int_ptr, not a {type(given).__name__}")
    return ffi.cast("Handle", int(handle))


def _count(value: int, name: str) -> int:
    if not 0 <= operator.index(value) < _EVERY_LAUNCH:
        raise InputError(f"{name} cannot be {value}")
    return operator.index(value)


@contextmanager
def capture(queue: _Wrapper | int) -> Iterator[Plan]:
    """Record the commands that a ``with`` block enqueues. They still run, as they always do.

    The plan has the commands that any thread puts on *queue*, and those that this thread puts on other queues.
    PyOpenCL's memory pools release their free blocks when the block begins and when it ends.

    :arg queue: a :class:`pyopencl.CommandQueue`, or its ``int_ptr``.
    :returns: a :class:`Plan`, which is ready when the block ends.
    :raises CaptureError: at the end of the block, if it did something that cannot be replayed, such as a read.
        The traceback leads to the line that did it.
    """
    handle = _handle(queue, "CommandQueue")
    plan = Plan()
    variables = Variables(sys._getframe())
    with _sites.remembered():
        library.ukBeginCapture(handle)
        try:
            yield plan
            changes, memories = variables.compare()
        except BaseException:
            # The program's own exception is the one to report.
            with suppress(Error):
                library.ukEndCapture(handle, ffi.NULL)
            raise
        try:
            library.ukPyEndCapture(handle, changes, plan._id)
        except Error as error:
            raise error.with_traceback(_sites.traceback_of_last_failure()) from None
    # At exit the driver may be gone already.
    weakref.finalize(plan, _release, plan._id, plan._owners).atexit = False
    facts = json.loads(report(library.ukPyPlanFacts, plan._ready))
    used = set(facts["buffers"])
    plan._owners += [memory.owner for memory in memories if memory.buffer in used]
    for warning in facts["warnings"]:
        warnings.warn(warning, CaptureWarning, stacklevel=3)


def _release(plan: Any, owners: list[object]) -> None:
    released, plan[0] = plan[0], 0
    if released:
        library.ukReleasePlan(released)
    owners.clear()


class Plan:
    """A recorded step, which :func:`capture` makes. It runs on the captured queue, and keeps its buffers alive.

    A run repeats the same commands with the same scalars. Any thread may use a plan, and it releases the GIL.
    """

    def __init__(self) -> None:
        self._id = ffi.new("PlanId *")
        # PyOpenCL's objects for the buffers that it uses, so that no pool hands those out and no host memory is freed.
        self._owners: list[object] = []

    @property
    def _ready(self) -> int:
        if not self._id[0]:
            raise InputError("this plan is not ready: its capture has not ended or has failed, or it was released")
        return int(self._id[0])

    @property
    def tasks(self) -> int:
        """The number of kernels, fills and copies that were recorded."""
        return int(library.ukPlanTasks(self._ready))

    @property
    def launches(self) -> int:
        """The number of launches in a run. It can change during the first runs, which time several strategies."""
        return int(library.ukPlanLaunches(self._ready))

    def run(self) -> None:
        """Run the captured work again, and wait for it."""
        library.ukRunPlan(self._ready)

    def enqueue(self, wait_for: Iterable[_Wrapper | int] | None = None) -> pyopencl.Event:
        """Start a run once the events in *wait_for* are complete, and return the event of its end."""
        import pyopencl

        # The list keeps the events alive during the call.
        events = list(wait_for or ())
        waits = [_handle(event, "Event") for event in events]
        end = ffi.new("Handle *")
        library.ukEnqueuePlan(self._ready, len(events), waits or ffi.NULL, end)
        return pyopencl.Event.from_int_ptr(int(ffi.cast("uintptr_t", end[0])), retain=False)

    def set_scalar(self, kernel: str, parameter: str, value: object, *, launch: int | None = None) -> None:
        """Change a by-value argument, from the next run on.

        :arg value: a number, or those of a vector, which take the parameter's type; for a struct, a NumPy value or bytes.
        :arg launch: which of the kernel's launches to change, counted from 0. By default all are.
        """
        which = _EVERY_LAUNCH if launch is None else _count(launch, "launch")
        library.ukPySetPlanScalar(self._ready, c_text(kernel), c_text(parameter), which, *scalar_arguments(value))

    def explain(self) -> str:
        """Describe the launches and the reasons for them, with notes on host writes and rebound variables."""
        return report(library.ukExplainPlan, self._ready)

    def verify(self, ulp: int = 0) -> str:
        """Compare the plan with the program's own kernels, on copies of the memory, and return a report.

        :arg ulp: by how many units in the last place floats may differ.
        :raises MismatchError: if the results differ.
        """
        return report(library.ukVerifyPlan, self._ready, _count(ulp, "ulp"))

    def bench(self, ulp: int = 0) -> str:
        """Time every strategy on copies of the memory, check that their results agree, and return a report."""
        return report(library.ukBenchPlan, self._ready, _count(ulp, "ulp"))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Save the plan in *folder*, with the memory as it is now, as a job for the ``uberkernel`` command."""
        library.ukSavePlan(self._ready, c_text(folder))

    def release(self) -> None:
        """Release all that the plan keeps alive, without waiting for the garbage collector."""
        _release(self._id, self._owners)

    def __reduce__(self) -> str:
        raise TypeError("a plan cannot be copied or pickled")

    def __repr__(self) -> str:
        state = f"{self.tasks} tasks in {self.launches} launches" if self._id[0] else "not ready"
        return f"<uberkernel.Plan: {state}>"
