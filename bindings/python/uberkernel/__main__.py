"""The ``uberkernel`` command."""

import os
import signal
import sys

from ._library import ffi, library


def main() -> int:
    """Run the command, and return its exit status."""
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A program that `exec` runs would inherit that Python ignores it.
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    words = [ffi.new("char[]", os.fsencode(word)) for word in [sys.executable, "uberkernel", *sys.argv[1:]]]
    return int(library.ukPyCommand(len(words), words))


if __name__ == "__main__":
    sys.exit(main())
