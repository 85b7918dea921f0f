import warnings

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.tools as cl_tools
import pytest

import uberkernel


@pytest.fixture(params=["pool", "no pool"])
def array(request, queue):
    """Makes a device array of floats from a seed."""
    pool = cl_tools.MemoryPool(cl_tools.ImmediateAllocator(queue)) if request.param == "pool" else None

    def make(seed=0, size=64, dtype=np.float32):
        return cl_array.to_device(queue, (np.random.default_rng(seed).random(size) * 4).astype(dtype), allocator=pool)

    return make


def on_host(value):
    if isinstance(value, cl_array.Array):
        return on_host(value.get())
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return {key: on_host(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value).__name__, [on_host(item) for item in value]
    return type(value), value


class Decorator:
    """Like `jit`, but each call waits for builds, so that the count of replays is the same on any machine."""

    def __init__(self, **options):
        self.options, self.functions = options, []

    def __call__(self, function):
        self.functions.append(function := uberkernel.jit(function, **self.options))
        return function

    def settle(self):
        for function in self.functions:
            function.wait_for_builds()


def values_of(program, decorate, settle):
    kept = []
    for value in program(decorate):
        kept.append(value)
        settle()
    # Only now, so that a later call would have had the chance to spoil them.
    return on_host(kept)


@pytest.fixture
def agrees():
    """Compares a program with and without `jit`. It is a generator that takes the decorator, and yields after each call."""

    def check(program, **options):
        decorate = Decorator(**options)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", uberkernel.JitWarning)
            actual = values_of(program, decorate, decorate.settle)
        assert actual == values_of(program, lambda function: function, lambda: None), decorate.functions[-1].explain()
        return decorate.functions[-1], [str(it.message) for it in caught if it.category is uberkernel.JitWarning]

    return check


@pytest.fixture
def replays(agrees):
    """The same, and at least so many calls must skip the body."""

    def check(program, at_least=20):
        function, _ = agrees(program, strict=True)
        assert function.replays >= at_least, function.explain()
        return function

    return check


@pytest.fixture(scope="session")
def kernels(queue):
    program = cl.Program(
        queue.context,
        """kernel void add(global float *x, float t) { x[get_global_id(0)] += t; }
        kernel void add_int(global float *x, int n) { x[get_global_id(0)] += n; }
        kernel void blend(global float *to, global const float *a, global const float *b) {
            int i = get_global_id(0);
            to[i] = (a[i] + b[i] + to[i]) / 4;
        }""",
    ).build()
    return {kernel.function_name: kernel for kernel in program.all_kernels()}
