"""The exceptions, and the status of the C library that each stands for."""


class Error(Exception):
    """Any failure of uberkernel's.

    .. attribute:: code

        The OpenCL status, or one of those in ``uberkernel.h``.
    """

    def __init__(self, message: str, code: int = -30) -> None:
        super().__init__(message)
        self.code = code


class InputError(Error, ValueError):
    """A mistake in an argument or a manifest."""


class BuildError(Error):
    """A source does not compile."""


class CaptureError(Error):
    """A capture could not begin, or a replay could give wrong results. The program's own commands ran as usual."""


class JitError(Error):
    """A strict :func:`jit` function cannot be replayed, or a replayed one is found to depend on something unseen."""


class MismatchError(Error):
    """Two ways to run a plan gave different results."""


class DeviceError(Error):
    """There is no device, or the driver failed."""


class CaptureWarning(UserWarning):
    """A plan could stitch none of its kernels, or it leaves out the commands of another thread."""


class JitWarning(UserWarning):
    """A :func:`jit` function runs its body, so it gives the right values but is no faster."""


_BY_STATUS: dict[int, type[Error]] = {
    -11: BuildError,  # CL_BUILD_PROGRAM_FAILURE
    -30: InputError,  # CL_INVALID_VALUE
    -36: CaptureError,  # CL_INVALID_COMMAND_QUEUE
    -57: InputError,  # CL_INVALID_EVENT_WAIT_LIST
    -59: CaptureError,  # CL_INVALID_OPERATION
    -9001: CaptureError,  # UK_NOT_REPLAYABLE
    -9002: MismatchError,  # UK_RESULTS_DIFFER
    -9003: Error,  # UK_INTERNAL_ERROR
}


def of_status(status: int, message: str) -> Error:
    return _BY_STATUS.get(status, DeviceError)(message, status)
