"""PyOpenCL array code against its replay. It fails if their results differ. PYOPENCL_CTX picks the device."""

import statistics
import time
from collections.abc import Callable

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools as cl_tools
from pyopencl.array import Array

import uberkernel

ROUNDS = 60
Step = Callable[[list[Array]], None]

queue = cl.CommandQueue(cl.create_some_context(interactive=False))


def loop_of_500(arrays: list[Array]) -> None:
    position, speed, _ = arrays
    for _step in range(125):
        speed -= position * np.float32(0.01)
        position += speed * np.float32(0.01)


def expression_of_six(arrays: list[Array]) -> None:
    a, b, out = arrays
    out += (a + b) * (a - b) * np.float32(0.5) + a


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    queue.finish()
    return time.perf_counter() - start


def compare(step: Step, size: int) -> None:
    """The baseline is timed with a memory pool too, which spares it the driver's allocations."""
    values = np.random.default_rng(1).random((3, size), np.float32)
    pool = cl_tools.MemoryPool(cl_tools.ImmediateAllocator(queue))
    own, pooled, captured = (
        [cl_array.to_device(queue, row, allocator=allocator) for row in values] for allocator in (None, pool, None)
    )
    step(own)
    step(pooled)
    with uberkernel.capture(queue) as plan:
        step(captured)
    queue.finish()

    ways = (lambda: step(own), lambda: step(pooled), plan.run)
    own_us, pooled_us, replay_us = (1e6 * statistics.median(seconds(way) for _ in range(ROUNDS)) for way in ways)
    for expected, replayed in zip(own, captured, strict=True):
        np.testing.assert_array_equal(replayed.get(), expected.get())
    print(plan.explain())
    print(
        f"{step.__name__} on {queue.device.name}: own loop {own_us:.0f} us, with a pool {pooled_us:.0f} us,",
        f"replay {replay_us:.0f} us; {own_us / replay_us:.1f} and {pooled_us / replay_us:.1f} times\n",
    )


compare(loop_of_500, 1024)
compare(expression_of_six, 1 << 24)
