"""Events, queues and threads, and what a function keeps."""

import concurrent.futures
import gc
import resource
import threading

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools as cl_tools
import pytest

import uberkernel


def warmed(function, *arguments):
    step = uberkernel.jit(function, strict=True)
    for _ in range(6):
        step(*arguments)
        step.wait_for_builds()
    return step


@pytest.mark.parametrize("is_in_order", [True, False])
def test_a_call_waits_for_its_arrays_events_on_the_device_and_not_on_the_host(queue, is_in_order):
    properties = 0 if is_in_order else cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    own, other = cl.CommandQueue(queue.context, properties=properties), cl.CommandQueue(queue.context)
    x, total = cl_array.zeros(own, 64, np.float32), cl_array.zeros(own, 64, np.float32)
    step = warmed(lambda x, total: (total.__iadd__(x), x * 2 + 1)[1], x, total)
    replays, gate = step.replays, cl.UserEvent(queue.context)
    x.add_event(
        cl.enqueue_fill_buffer(other, x.data, np.float32(3), 0, x.nbytes, wait_for=[gate, *x.events, *total.events])
    )
    other.flush()
    results = [step(x, total) for _ in range(30)]
    assert step.replays == replays + 30
    assert all(array.events[-1].command_execution_status > 0 for array in (results[0], total))
    gate.set_status(cl.command_execution_status.COMPLETE)
    assert [array.get(other)[0] for array in (total, results[0], results[-1])] == [90, 7, 7]


@pytest.mark.parametrize("warm_up_calls", [0, 8])
def test_threads_share_a_function_with_queues_of_their_own_or_not(queue, warm_up_calls):
    turn, start = threading.Lock(), threading.Barrier(4)
    pool = cl_tools.MemoryPool(cl_tools.ImmediateAllocator(queue))
    program = cl.Program(queue.context, "kernel void k(global int *y, global int *x, int n) { *y = *x + n; }").build()

    @uberkernel.jit
    def step(kernel, x, n):
        y, z = cl_array.empty_like(x), cl_array.empty_like(x)
        kernel(x.queue, (1,), None, y.data, x.data, np.int32(n))
        kernel(x.queue, (1,), None, z.data, y.data, np.int32(1))
        return z

    def work(number):
        own = cl.CommandQueue(queue.context) if number % 2 else queue
        x = cl_array.to_device(own, np.int32([number]), allocator=None if number % 2 else pool)
        # PyOpenCL's kernel objects are not for several threads.
        kernel = cl.Kernel(program, "k")
        with turn:
            for n in range(warm_up_calls):
                step(kernel, x, n)
        start.wait()
        for n in range(1000):
            x = step(kernel, x, n)
        return x.get()[0]

    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(4))) == [number + 500_500 for number in range(4)]
    # Without those, the threads may be done before each has had its turn to record.
    assert step.replays > 1000 or not warm_up_calls


def references(array):
    array.queue.finish()
    return array.data.reference_count


def test_recordings_are_bounded_and_go_with_the_function(queue):
    step, arrays = (
        uberkernel.jit(lambda x: x.__imul__(2)),
        [cl_array.zeros(queue, n + 1, np.float32) for n in range(30)],
    )
    for array in arrays:
        for _ in range(30):
            step(array)
        step.wait_for_builds()
    assert 0 < sum(references(array) > 1 for array in arrays) <= 12
    del step
    gc.collect()
    assert all(references(array) == 1 for array in arrays)


def test_many_calls_do_not_grow_the_process(array):
    step, x, frame, peaks = (
        uberkernel.jit(lambda x, t, f: cl_array.to_device(x.queue, f) * t),
        array(),
        np.ones(64, np.float32),
        [],
    )
    for n in range(40_000):
        frame[0] = n
        x = step(x, 1.0 / (n + 1), frame)
        if n == 10:
            step.wait_for_builds()
        if n % 100 == 0:
            x.queue.finish()
        if n % 10_000 == 9999:
            with open("/proc/self/statm") as sizes:
                peaks.append(int(sizes.read().split()[1]) * resource.getpagesize())
    assert step.replays > 39_000
    assert peaks[-1] - peaks[0] < 2 << 20, peaks
