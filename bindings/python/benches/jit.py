"""Loops under `jit` against the same plain loops, all with a memory pool. It fails if their results differ.

It needs Reikna. PYOPENCL_CTX picks the device, and `--profile` shows where the time of a replayed call goes.
"""

import statistics
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools as cl_tools
from pyopencl.elementwise import ElementwiseKernel
from reikna.cluda import ocl_api  # type: ignore[import-untyped]
from reikna.fft import FFT  # type: ignore[import-untyped]

import uberkernel

CALLS, ROUNDS, DT = 200, 7, 0.001
Step = Callable[[Any, float], Any]
#: A step, and a way to make its first state.
Loop = tuple[Step, Callable[[], Any]]

queue = cl.CommandQueue(cl.create_some_context(interactive=False))
pool = cl_tools.MemoryPool(cl_tools.ImmediateAllocator(queue))


def floats(size: int) -> Any:
    return cl_array.to_device(queue, np.random.default_rng(1).random(size, np.float32), allocator=pool)


def runge_kutta(size: int) -> Loop:
    def slope(x: Any, t: float) -> Any:
        return x * (1 - x) + np.float32(t)

    def step(x: Any, t: float) -> Any:
        k1 = slope(x, t)
        k2 = slope(x + DT / 2 * k1, t + DT / 2)
        k3 = slope(x + DT / 2 * k2, t + DT / 2)
        k4 = slope(x + DT * k3, t + DT)
        return x + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)

    return step, lambda: floats(size)


def conjugate_gradients(size: int) -> Loop:
    """Each call makes ten rounds from the last one's solution. The scalars stay on the device."""
    operation = "y[i] = 2.01f * x[i] - (i > 0 ? x[i - 1] : 0) - (i + 1 < size ? x[i + 1] : 0)"
    laplacian, b = ElementwiseKernel(queue.context, "float *y, const float *x, int size", operation), floats(size)

    def times(x: Any) -> Any:
        y = cl_array.empty_like(x)
        laplacian(y, x, size)
        return y

    def step(x: Any, t: float) -> Any:
        p = r = b * (1 + t) - times(x)
        squares = cl_array.dot(r, r)
        for _ in range(10):
            q = times(p)
            alpha = squares / cl_array.dot(p, q)
            x, r = x + alpha * p, r - alpha * q
            squares, old = cl_array.dot(r, r), squares
            p = r + squares / old * p
        return x

    return step, lambda: floats(size)


def ffts(size: int) -> Loop:
    thread, signal = ocl_api().Thread(queue), np.random.default_rng(1).random(size).astype(np.complex64)
    fft, spectrum = FFT(signal).compile(thread), thread.empty_like(signal)

    def step(x: Any, _t: float) -> Any:
        for _ in range(5):
            fft(spectrum, x)
            fft(x, spectrum, inverse=True)
        return x

    return step, lambda: thread.to_device(signal)


def with_a_read(size: int) -> Loop:
    def step(x: Any, t: float) -> Any:
        for _ in range(10):
            x = x * 0.5 + t
        return x if x.get()[0] < 100 else x * 0.5

    return step, lambda: floats(size)


def compare(name: str, step: Step, first: Callable[[], Any]) -> None:
    fast = uberkernel.jit(step)
    functions: tuple[Step, Step] = step, fast
    states, times, host_times = [first(), first()], ([], []), ([], [])  # type: ignore[var-annotated]
    for number in range(ROUNDS + 2):
        for side, function in enumerate(functions):
            state, start = states[side], time.perf_counter()
            for call in range(number * CALLS, (number + 1) * CALLS):
                state = function(state, call * DT)
            host_times[side].append((time.perf_counter() - start) / CALLS * 1e6)
            queue.finish()
            times[side].append((time.perf_counter() - start) / CALLS * 1e6)
            states[side] = state
        fast.wait_for_builds()
    np.testing.assert_array_equal(states[1].get(), states[0].get())
    plain_us, jit_us, host_us = (statistics.median(each[2:]) for each in (*times, host_times[1]))
    print(f"| {name} | {plain_us:.0f} | {jit_us:.1f} | {host_us:.1f} | {plain_us / jit_us:.2f} |")
    if "--profile" in sys.argv:
        print(fast.explain(), profile(fast, states[1]), sep="\n", file=sys.stderr)


def profile(fast: Any, state: Any) -> str:
    """Split a call's time on the host, by timing the library's part of it. Each call starts with the device idle."""
    if not fast.replays:
        return ""
    scope, spent = fast._variants[0].replay.__globals__, []
    run = scope["run"]

    def timed(*arguments: object) -> object:
        start = time.perf_counter()
        end = run(*arguments)
        spent.append(time.perf_counter() - start)
        return end

    scope["run"], whole = timed, []
    for call in range(CALLS):
        start = time.perf_counter()
        state = fast(state, 2 + call * DT)
        whole.append(time.perf_counter() - start)
        queue.finish()
    inside, total = (statistics.median(each) * 1e6 for each in (spent, whole))
    return f"a call: {total - inside:.1f} us in Python, and {inside:.1f} us in the library and the driver\n"


def one_operation_us() -> float:
    x, start = floats(1024) * 0.5, time.perf_counter()
    for _ in range(2000):
        x = x * 0.5
    queue.finish()
    return (time.perf_counter() - start) / 2000 * 1e6


warnings.simplefilter("ignore", uberkernel.JitWarning)
print(
    f"| loop on {queue.device.name} | plain µs | `jit` µs | of that, to return | times as fast |\n|---|--:|--:|--:|--:|"
)
compare("Runge-Kutta 4 on 1,024 floats", *runge_kutta(1024))
compare("the same on 256K floats", *runge_kutta(1 << 18))
compare("ten rounds of conjugate gradients on 16K unknowns", *conjugate_gradients(1 << 14))
compare("ten Reikna FFTs of 1,024", *ffts(1024))
compare("20 launches and a read, which cannot be replayed", *with_a_read(1024))
one_operation_us()
print(f"\none PyOpenCL operation takes {one_operation_us():.1f} µs")
