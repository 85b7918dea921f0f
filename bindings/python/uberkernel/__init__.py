"""Make the steps of a PyOpenCL program run in a few launches, or run a manifest on NumPy arrays.

Import this package before the first OpenCL call, so that it sees the program's objects being made::

    import uberkernel

    @uberkernel.jit
    def step(x, t):
        return x + dt * slope(x, t)

:func:`capture` is the low-level way to repeat exactly the same commands.
"""

from importlib.metadata import version

from ._capture import Plan, capture
from ._errors import (
    BuildError,
    CaptureError,
    CaptureWarning,
    DeviceError,
    Error,
    InputError,
    JitError,
    JitWarning,
    MismatchError,
)
from ._jit import JitFunction, jit
from ._job import Job, run

__version__ = version("uberkernel")

__all__ = [
    "BuildError",
    "CaptureError",
    "CaptureWarning",
    "DeviceError",
    "Error",
    "InputError",
    "JitError",
    "JitFunction",
    "JitWarning",
    "Job",
    "MismatchError",
    "Plan",
    "capture",
    "jit",
    "run",
]
