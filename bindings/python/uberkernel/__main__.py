"""The ``uberkernel`` command."""

import os
import signal
import sys
from ctypes import c_char_p

from ._library import library


def main() -> int:
    """Run the command, and return its exit status."""
    # Python's own handler would wait for the command to return.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    words = [b"uberkernel", *map(os.fsencode, sys.argv[1:])]
    return int(library.ukPyCommand(len(words), (c_char_p * len(words))(*words)))


if __name__ == "__main__":
    sys.exit(main())
