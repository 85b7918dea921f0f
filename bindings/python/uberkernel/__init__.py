"""Record a step of a PyOpenCL program and replay it in a few launches, or run a manifest on NumPy arrays.

Import this package before the first OpenCL call, so that it sees the program's objects being made::

    import uberkernel

    with uberkernel.capture(queue) as plan:
        step()      # runs once, as usual, and is recorded
    plan.run()      # runs again
"""

from importlib.metadata import version

from ._capture import Plan, capture
from ._errors import BuildError, CaptureError, CaptureWarning, DeviceError, Error, InputError, MismatchError
from ._job import Job, run

__version__ = version("uberkernel")

__all__ = [
    "BuildError",
    "CaptureError",
    "CaptureWarning",
    "DeviceError",
    "Error",
    "InputError",
    "Job",
    "MismatchError",
    "Plan",
    "capture",
    "run",
]
