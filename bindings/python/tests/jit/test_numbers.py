"""Numbers and host arrays that change from call to call."""

import math

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.cltypes
import pytest
from pyopencl.elementwise import ElementwiseKernel

CALLS = 40
f32, cos = np.float32, math.cos
RATES, ROWS = np.arange(CALLS, dtype=f32), np.arange(CALLS * 64, dtype=f32).reshape(CALLS, 64)

REPLAYED = [
    "x * t",
    "t - x",
    "x + np.float32(t + 0.1 / 2)",
    "x + f32(t) * 2 - np.float32(3) * f32(t)",
    "x * x.dtype.type(t**2)",
    "x * f32(np.float64(t) / 3)",
    "x * math.sin(t) + cos(2 * t)",
    "x * f32(np.exp(-t))",
    "x * min(t, 1.5)",
    "x * np.clip(np.float32(t), 1, 2)",
    "x * abs(f32(t) - 2)",
    "x * 2 if t > 2 else x + 1",
    "x * 2 if np.float32(t) > 2 else x + f32(t)",
    "x * (n // 15) + n % 3",
    "x * [2.0, 3.0][n % 2]",
    "x * math.floor(t) + round(t, 1)",
    "x * (1j * t)",
    "(x * 2, t + 1, np.float32(t), n > 20, [n])",
    "x + cl_array.to_device(x.queue, np.full(64, 2, np.float32) * f32(t))",
    "x[:2] + cl_array.to_device(x.queue, np.array([t, 2 * t], np.float32))",
    "x * RATES[np.int64(n)] + RATES[n]",
    "x * f32(np.poly1d([1.0, 2.0])(t))",
    "x + cl_array.to_device(x.queue, ROWS[np.int64(n)])",
    "x[:2] + cl_array.to_device(x.queue, RATES[np.array([n, 39 - n])])",
    "x * t if isinstance(t, float) and isinstance(n, int) else None",
]
# Each of these holds for one value, or for a few.
PINNED = [
    "x * float(t)",
    "x * 2 if int(t) % 2 else x + f32(t)",
    "x * len(str(t))",
    "x[: n + 1] * 2",
    "cl_array.zeros(x.queue, n + 1, np.float32)",
    "x * np.float32([t, 1])[0]",
    "x * (2 if type(t) is float else 3) * t",
    "x * sum(1 for _ in range(n // 10))",
    "x * {0: 1.0}.get(n, 2.0)",
    "x * (t if isinstance(f32(t), np.ndarray) else 2 * t)",
]


def looping(array, expression, number=float):
    def program(jit):
        step, x = jit(eval(f"lambda x, t, n: {expression}")), array()
        for n in range(CALLS):
            yield step(x, number(0.1 * n), n)

    return program


@pytest.mark.parametrize("expression", REPLAYED)
def test_arithmetic_and_branches_on_numbers_are_replayed(replays, array, expression):
    replays(looping(array, expression))


@pytest.mark.parametrize("number", [np.float32, np.float64])
def test_numpy_s_scalars_are_numbers_too(replays, array, number):
    replays(looping(array, "x * np.float32(t + 0.05) + f32(math.sin(t)) if t < 3 else x * t", number))


@pytest.mark.parametrize("expression", PINNED)
def test_other_uses_of_a_number_give_the_right_values(agrees, array, expression):
    agrees(looping(array, expression))


def test_numbers_reach_raw_and_element_wise_kernels(replays, array, queue, kernels):
    scale = ElementwiseKernel(queue.context, "float *x, float a, int b", "x[i] = x[i] * a + b")

    def program(jit):
        @jit
        def step(x, t, n):
            half = np.float32(t / 2)
            kernels["add"](queue, x.shape, None, x.data, half)
            kernels["add_int"].set_args(x.data, np.int32(n - 20))
            cl.enqueue_nd_range_kernel(queue, kernels["add_int"], x.shape, None)
            scale(x, 1 / (1 + t), 20 - n)

        x = array()
        for n in range(CALLS):
            step(x, 0.1 * n, n)
            yield x.copy()

    replays(program)


def test_numbers_that_are_equal_at_first_are_told_apart(replays, array):
    def program(jit):
        step, x = jit(lambda x, a, b: x * a + x * x * b), array()
        for n in range(CALLS):
            yield step(x, n + 1.0, min(n + 1.0, 15.0))

    replays(program)


def test_a_number_in_a_global_or_an_attribute_may_change_in_each_call(replays, array):
    def program(jit):
        class Clock:
            pass

        clock, x, shift, pair = Clock(), array(), 0.0, {}
        step = jit(lambda x: x * clock.t + shift - pair["of"][1])
        for n in range(CALLS):
            clock.t, shift, pair["of"] = 0.1 * n, n + 0.5, (1, n + 2.0)
            yield step(x), clock.t, shift, dict(pair)

    replays(program)


@pytest.mark.parametrize(
    "upload",
    [
        "cl_array.to_device(x.queue, frame)",
        "cl_array.to_device(x.queue, np.ascontiguousarray(frame * 2 + frame.mean(), np.float32))",
        "cl_array.to_device(x.queue, frame.astype(np.float64).astype(np.float32)) * frame[3]",
        "cl_array.to_device(x.queue, frame) if frame.max() > 20 else x",
        "x.set(frame) or x",
        "cl_array.Array(x.queue, 64, np.float32, data=cl.Buffer(x.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=frame))",
    ],
)
@pytest.mark.parametrize("is_argument", [True, False])
def test_host_arrays_are_uploaded_as_they_are_at_each_call(replays, array, upload, is_argument):
    def program(jit):
        frame, x = np.zeros(64, np.float32), array()
        step = jit(eval(f"lambda x{', frame' * is_argument}: x + ({upload})", {**globals(), "frame": frame}))
        for n in range(CALLS):
            frame[:] = np.arange(64) % (n + 1)
            yield step(x, *[frame] * is_argument)

    replays(program)


def test_a_host_array_that_is_edited_once_is_seen(replays, array, queue):
    def program(jit):
        weights, x = np.ones(64, np.float32), array()
        step = jit(lambda x: x * cl_array.to_device(queue, weights) * float(weights[0]))
        for n in range(CALLS):
            weights[n // 20 * 5] += n == 20
            yield step(x)

    replays(program)


def test_a_body_that_changes_a_host_array_of_its_own_is_right(agrees, array, queue):
    def program(jit):
        @jit
        def step(x, frame):
            scaled = frame * 2
            np.clip(scaled, 0, 30, out=scaled)
            copy = np.empty_like(frame)
            copy[:] = frame
            return x + cl_array.to_device(queue, scaled) + cl_array.to_device(queue, copy)

        x = array()
        for n in range(CALLS):
            yield step(x, np.full(64, n, np.float32))

    agrees(program)


def test_a_call_that_fails_on_a_stand_in_is_undone_and_made_again(agrees, array):
    def program(jit):
        @jit
        def step(x, t):
            x += 1
            x[:8] = np.float32(t)

        x = array()
        for n in range(CALLS):
            step(x, 0.1 * n)
            yield x.copy()

    agrees(program)


def test_numbers_reach_elements_fills_vectors_and_structs(replays, array, queue):
    source = """typedef struct { float a; int n; } Pair;
    kernel void add(global float *x, float4 v, Pair p) { x[get_global_id(0)] += v.x + p.a + p.n; }"""
    add = cl.Program(queue.context, source).build().add

    def program(jit):
        pair, x = np.zeros(1, [("a", "f4"), ("n", "i4")]), array()

        @jit
        def step(t, vector):
            cl.enqueue_fill_buffer(queue, x.data, f32(t), 0, 32)
            add(queue, x.shape, None, x.data, vector, pair[0])
            x[20] = np.sin(t)

        for n in range(CALLS):
            pair["a"] = n
            step(0.1 * n, cl.cltypes.make_float4(2 * n, 0, 0, 0))
            yield x.copy()

    replays(program)


@pytest.mark.parametrize("store", ["own[host > 20] = 1", "own[:] = np.sign(host - 20)", "own[0] = host[3]"])
def test_a_host_array_may_be_stored_in_one_of_the_body_s_own(agrees, queue, store):
    def program(jit):
        scope = {"np": np, "upload": lambda own: cl_array.to_device(queue, own) * 2}
        exec(f"def step(host):\n    own = np.zeros(8, 'f4')\n    {store}\n    return upload(own)", scope)
        step = jit(scope["step"])
        for n in range(CALLS):
            yield step(np.arange(8.0) + n)

    agrees(program)


def test_a_host_array_may_be_passed_twice(replays, queue):
    def program(jit):
        step = jit(lambda a, b: cl_array.to_device(queue, a) - cl_array.to_device(queue, b) * 2)
        for n in range(CALLS):
            host = np.full(8, n, f32)
            yield step(host, host if n < 20 else host + 1)

    replays(program)
