import subprocess
import sys

import numpy as np
import pyopencl as cl
import pytest

import uberkernel

# Enough for a plan to try each of its strategies.
REPLAYS = 22


@pytest.fixture(scope="session")
def queue():
    # Intel's runtime forgets a context once the program has released it, although the queue still uses it.
    context = cl.create_some_context(interactive=False)
    yield cl.CommandQueue(context)


@pytest.fixture
def replayed(queue):
    """Checks replays against a program's own loop. `program()` gives its step, and a function that reads its results."""

    def check(program, on=queue):
        (own_step, own_read), (step, read) = program(), program()
        own_step()
        with uberkernel.capture(on) as plan:
            step()
        for _ in range(REPLAYS):
            own_step()
            plan.run()
            for replay, own in zip(read(), own_read(), strict=True):
                np.testing.assert_array_equal(replay, own)
        plan.verify()
        return plan

    return check


@pytest.fixture
def command():
    """Runs the `uberkernel` command."""

    def run(*words, status=0):
        ended = subprocess.run(
            [sys.executable, "-m", "uberkernel", *map(str, words)], check=False, capture_output=True, text=True
        )
        assert ended.returncode == status, ended.stdout + ended.stderr
        return ended

    return run
