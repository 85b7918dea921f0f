"""Arrays, containers, and the state that a body reaches."""

import collections
import dataclasses
import functools
import sys
import types

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
from pyopencl.scan import InclusiveScanKernel

CALLS = 40
GAIN = 1.0
Pair = collections.namedtuple("Pair", "a b")


def test_results_are_fresh_and_may_be_kept(replays, array):
    def program(jit):
        step, x = jit(lambda x, t: x * 0.5 + (x * x) * 0.01 + t), array()
        for n in range(CALLS):
            yield (x := step(x, 0.1 * n))

    assert "in 1 launch" in replays(program, CALLS - 5).explain()


def test_arrays_may_rotate_or_be_passed_twice(replays, array, queue, kernels):
    def program(jit):
        @jit
        def step(new, now, old):
            kernels["blend"](queue, new.shape, None, new.data, now.data, old.data)
            kernels["blend"](queue, new.shape, None, old.data, new.data, now.data)
            return now, new

        a, b, c = array(1), array(2), array(3)
        for n in range(CALLS):
            now, new = step(a, b, a.with_queue(queue) if n % 5 == 4 else b if n % 5 == 3 else c)
            assert now is b and new is a
            a, b, c = b, c, a
            yield a.copy(), b.copy(), c.copy()

    replays(program)


def test_each_shape_type_and_view_has_its_recording(replays, array):
    def program(jit):
        step = jit(lambda x: (x + x, x[2:], (x * 3)[1:5]))
        arrays = [array(), array(size=32), array(dtype=np.int32), array(size=72)[8:], array().reshape(8, 8)]
        for n in range(CALLS):
            yield step(arrays[n % 5])

    replays(program)


def test_state_that_is_made_on_the_first_call_or_for_a_new_shape(replays, array):
    def program(jit):
        cache = {}

        @jit
        def step(x):
            if x.shape not in cache:
                cache[x.shape] = cl_array.zeros_like(x) + float(x.get()[0])
            cache[x.shape] += x
            return cache[x.shape] * 2

        for n in range(CALLS):
            yield step(array(n, 64 if n < 20 else 32))

    replays(program)


@pytest.mark.parametrize(
    "change",
    ["global", "closure", "attribute", "class", "slot", "list", "long list", "function", "array", "default", "module"],
)
def test_a_change_from_outside_is_seen(replays, array, change, monkeypatch):
    def program(jit):
        class Settings:
            power = 2

            @property
            def twice(self):
                return 2 * self.rate

        @dataclasses.dataclass(slots=True)
        class Slots:
            shift: float

        def helper(x, by=1.0):
            return x * by

        settings, slots, table, long, offset, bias = Settings(), Slots(1.0), [1.0], [1.0] * 100, 0.0, array(1)
        settings.rate, module = 1.0, types.ModuleType("settings_of_a_test")
        module.scale = 1.0
        monkeypatch.setitem(globals(), "GAIN", 1.0)
        monkeypatch.setitem(sys.modules, module.__name__, module)

        @jit
        def step(x):
            import settings_of_a_test

            y = helper(x) * GAIN + offset + settings.twice * settings.power + slots.shift
            return y * table[-1] * long[50] * settings_of_a_test.scale + bias

        x = array()
        for n in range(CALLS):
            match change if n == 20 else None:
                case "global":
                    globals()["GAIN"] = 2.0
                case "closure":
                    offset = 3.0
                case "attribute":
                    settings.rate = 4.0
                case "class":
                    Settings.power = 3
                case "slot":
                    slots.shift = -0.5
                case "list":
                    table.append(5.0)
                case "long list":
                    long[50] = 2.0
                case "function":
                    helper = functools.partial(helper, by=7.0)
                case "array":
                    bias = array(2)
                case "default":
                    helper.__defaults__ = (9.0,)
                case "module":
                    module.scale = 0.5
            yield step(x)

    replays(program)


def test_methods_keywords_containers_and_nested_functions(replays, array):
    def program(jit):
        inner = jit(lambda x, by: x * by)

        @dataclasses.dataclass(frozen=True)
        class Fields:
            u: object
            t: float

        class Model:
            def __init__(self, seed):
                self.weights, self.history = array(seed), []

            @jit
            def step(self, state, *, options):
                u = inner(state.u, options["rates"][0]) + self.weights * options["pair"].b
                return Fields(u, state.t + 0.5), {"pair": Pair(u, [u - 1, None, "text"])}

        models, state = [Model(1), Model(2)], Fields(array(), 0.0)
        for n in range(CALLS):
            state, more = models[n % 2].step(state, options={"rates": [0.5], "pair": Pair(0, 1 / (n + 1))})
            assert more["pair"].a is state.u
            models[0].history.append(n)
            yield state.u, state.t, more

    replays(program)


def test_reductions_and_scans(replays, array, queue):
    scan = InclusiveScanKernel(queue.context, np.int32, "a + b", neutral="0")

    def program(jit):
        @jit
        def step(x):
            sums = scan(x, cl_array.empty_like(x), allocator=x.allocator)
            return sums + cl_array.max(x), cl_array.dot(x, x)

        for n in range(CALLS):
            yield step(array(n, 5000, np.int32))

    replays(program)


def test_arguments_that_were_set_before_the_call_are_checked(replays, array, queue, kernels):
    def program(jit):
        add, arrays = cl.Kernel(kernels["add"].program, "add"), [array(1), array(2)]
        step = jit(lambda x: cl.enqueue_nd_range_kernel(queue, add, x.shape, None).wait() or x * 2)
        for n in range(CALLS):
            add.set_args(arrays[n >= 20].data, np.float32(1 + (n >= 30)))
            yield step(arrays[n >= 10])

    replays(program)


def test_a_pool_of_the_program_s_own(agrees, queue):
    def program(jit):
        free = []

        def allocate(size):
            return free.pop() if free else cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)

        @jit
        def step(x):
            scratch = x * 2
            x += scratch * 0.01
            free.append(scratch.base_data)

        x = cl_array.to_device(queue, np.ones(64, np.float32), allocator=allocate)
        for _ in range(CALLS):
            step(x)
            yield x * 1

    agrees(program)


def test_reikna(replays, queue):
    from reikna.cluda import ocl_api
    from reikna.fft import FFT

    thread = ocl_api().Thread(queue)
    signal = np.random.default_rng(0).random(100).astype(np.complex64)
    fft = FFT(signal).compile(thread)

    def program(jit):
        @jit
        def step(x):
            spectrum = thread.empty_like(x)
            fft(spectrum, x)
            fft(x, spectrum, inverse=True)
            return spectrum

        x = thread.to_device(signal)
        for _ in range(CALLS):
            yield step(x) * 1

    def close_enough(jit):
        return (np.round(spectrum.get(), 1) + 0 for spectrum in program(jit))

    replays(close_enough)
