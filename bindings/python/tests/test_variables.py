"""Steps that rebind the program's variables, and memory pools. Each step is Python text, run as a script would be."""

import os
import random
import textwrap
import traceback
from collections import deque
from types import SimpleNamespace

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest
from pyopencl.tools import ImmediateAllocator, MemoryPool

import uberkernel


@pytest.fixture(params=["no pool", "pool"])
def allocator(request, queue):
    return MemoryPool(ImmediateAllocator(queue)) if request.param == "pool" else None


def counting(queue, first, allocator=None):
    return cl_array.to_device(queue, np.arange(first, first + 64, dtype=np.uint32), allocator=allocator)


class Script:
    """A module with the arrays x, y and z."""

    def __init__(self, queue, allocator, setup):
        self.variables = {"__name__": "script", "uberkernel": uberkernel, "queue": queue}
        self.variables |= {"SimpleNamespace": SimpleNamespace, "deque": deque, "np": np}
        self.variables |= {name: counting(queue, 100 * at, allocator) for at, name in enumerate("xyz")}
        self.run(setup)

    def run(self, text):
        exec(text, self.variables)  # noqa: S102 (the text is the test's own)

    def capture(self, step):
        self.run("with uberkernel.capture(queue) as plan:\n" + textwrap.indent(step, "    "))
        return self.variables["plan"]

    def read(self, results):
        return [array.get() for array in eval(f"[{results}]", self.variables)]


def check_replays(queue, allocator, setup, step, results, warm_ups=0):
    own, captured = Script(queue, allocator, setup), Script(queue, allocator, setup)
    for _ in range(warm_ups):
        own.run(step)
        captured.run(step)
    own.run(step)
    plan = captured.capture(step)
    for _ in range(3):
        # The program's own work between runs takes blocks from the pool, and gives the next run new input.
        for script in (own, captured):
            script.run(f"kept = [array + array for array in [{results}]]\n[{results}][0].__iadd__(kept[-1])")
        own.run(step)
        plan.run()
        np.testing.assert_array_equal(captured.read(f"{results}, *kept"), own.read(f"{results}, *kept"))
    return plan


CLOSURE = """
def make(u):
    def step():
        nonlocal u
        u = u + y
    return step, lambda: u
step, state = make(x)
del x"""
SLOTS = """
class Model:
    __slots__ = ("u",)
    def step(self):
        self.u = self.u + y
model = Model()
model.u = x
del x"""
GENERATOR = """
def steps(u):
    while True:
        u = u + y
        yield u
stepper = steps(x)
del x"""


@pytest.mark.parametrize(
    ("setup", "step", "results"),
    [
        ("", "x = x + y", "x"),
        ("", "for _ in range(3): x = x + y", "x"),
        ("", "x += y\nx, y = y, x", "x, y"),
        ("", "x += y\nx, y, z = y, z, x", "x, y, z"),
        ("", "z += z\nx, y = y, x", "x, y, z"),
        ("", "z = x\nx = x + y", "x, z"),
        ("", "x += y\nz = y\ny = x + x", "x, y, z"),
        ("def step():\n global x\n x = x + y", "step()", "x"),
        ("", "x = [x + y for _ in range(1)][0]", "x"),
        (CLOSURE, "step()", "state()"),
        (SLOTS, "model.step()", "model.u"),
        (GENERATOR, "u = next(stepper)", "u"),
        ("s = SimpleNamespace(d={'u': [x]}); del x", "s.d['u'][0] = s.d['u'][0] + y", "s.d['u'][0]"),
        ("s = (x, y); del x, y", "s = (s[0] + s[1], s[0])", "*s"),
        ("s = deque([x, y], 2); del x, y", "s.append(s[0] + s[1])", "*s"),
        ("s = np.empty(1, object); s[0] = x; del x", "s[0] = s[0] + y", "s[0]"),
    ],
)
def test_a_rebound_variable_carries_its_value_from_run_to_run(queue, allocator, setup, step, results):
    assert "rebinds" in check_replays(queue, allocator, setup, step, results).explain()


@pytest.mark.parametrize(
    ("setup", "step", "results"),
    [
        ("", "x += y + y", "x"),
        ("", "z = x + y\nx += z + z", "x, z"),
        ("", "x += y\nx, y = y, x\nx += y\nx, y = y, x", "x, y"),
        ("u = z", "for u in (x, y): u += z", "x, y"),
        ("s = t = SimpleNamespace(u=z)", "for s in (t, SimpleNamespace(u=x)): s.u += y", "x, z"),
        ("outs = []", "outs.append(x + y)\nx += outs[-1]", "x, outs[-1]"),
    ],
)
@pytest.mark.parametrize("warm_ups", [0, 1])
def test_a_step_that_only_looks_like_rebinding_needs_no_copies(queue, allocator, setup, step, results, warm_ups):
    assert "rebinds" not in check_replays(queue, allocator, setup, step, results, warm_ups).explain()


@pytest.mark.parametrize(
    ("setup", "step", "words"),
    [
        ("first = x", "x = x + y", "`x`.*still keeps its old array"),
        ("half = x[:32]", "x = x + y", "`x`.*still keeps its old array"),
        ("history = []", "history.append(x)\nx = x + y", "`x`.*still keeps its old array"),
        ("history = [x]; del x", "history.append(history[-1] + y)", r"`history\[-1\]`.*still keeps"),
        ("pair = (x, y); u = x", "u += z\nu = pair[u is pair[0]]", "`u`.*still keeps"),
        ("frames = [y, z]; del y, z", "x += frames.pop(0)", r"`frames\["),
        ("frames = {1: y}; del y", "x += frames.pop(1)", r"`frames\[1\]`.*removes it"),
        ("", "x = x[1:] + y[1:]", "`x`.*another shape"),
        ("", "x += y\nx = z", "`x`.*names its new array too"),
    ],
)
def test_rebinding_that_a_replay_cannot_follow_is_refused(queue, allocator, setup, step, words):
    with pytest.raises(uberkernel.CaptureError, match=f"rebinds {words}.*in place"):
        Script(queue, allocator, setup).capture(step)


def test_a_local_variable_is_carried_and_the_plan_verifies(queue, allocator):
    x = counting(queue, 0, allocator)
    with uberkernel.capture(queue) as plan:
        x = x + x
    plan.verify()
    plan.run()
    np.testing.assert_array_equal(x.get(), 4 * np.arange(64))


def test_the_traceback_shows_the_line_that_rebinds(queue):
    first = x = counting(queue, 0)
    with pytest.raises(uberkernel.CaptureError) as refusal, uberkernel.capture(queue):
        first += x
        x = x + x
    assert "x = x + x" in "".join(traceback.format_tb(refusal.tb))


def test_a_pool_s_scratch_becomes_temporaries(queue):
    # The other queue's engine may have found another strategy to be faster for these kernels.
    queue = cl.CommandQueue(queue.context)
    x = counting(queue, 0, MemoryPool(ImmediateAllocator(queue)))
    x += x + x
    with uberkernel.capture(queue) as plan:
        x += x + x
    assert "stay in registers" in plan.explain()


def test_a_pool_does_not_hand_out_an_array_that_the_program_drops_and_the_plan_uses(queue):
    pool = MemoryPool(ImmediateAllocator(queue))
    x, y = counting(queue, 0, pool), counting(queue, 0, pool)
    with uberkernel.capture(queue) as plan:
        y += x
    del y
    later = counting(queue, 7, pool)
    plan.run()
    np.testing.assert_array_equal(later.get(), np.arange(7, 71))


@pytest.mark.parametrize("warm_ups", [0, 1])
def test_a_pool_of_the_program_s_own_that_hands_out_scratch_is_an_error(queue, warm_ups):
    def take(size):
        return free.pop() if free else cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)

    free = []
    x = counting(queue, 0, take)

    def step():
        block = take(x.nbytes)
        cl.enqueue_copy(queue, block, x.data)
        x.__iadd__(cl_array.Array(queue, x.shape, x.dtype, data=block))
        free.append(block)

    for _ in range(warm_ups):
        step()
    with uberkernel.capture(queue) as plan:
        step()
    plan.run()
    later = cl_array.to_device(queue, np.full(64, 7, np.uint32), allocator=take)
    with pytest.raises(uberkernel.CaptureError, match="clEnqueueWriteBuffer.*pool"):
        plan.run()
    assert (later.get() == 7).all()


def generated_step(chance):
    def statement():
        a, b, c = chance.sample("xyz", 3)
        forms = [f"{a} += {b}", f"{a} = {a} + {b}", f"{a} = {b} + {c}", f"{a}, {b} = {b}, {a}", f"{a} = {b}"]
        return chance.choices(forms, weights=[3, 3, 3, 3, 1])[0]

    return "\n".join(statement() for _ in range(chance.randint(1, 4)))


def test_generated_steps_are_right_or_refused(queue):
    first, count = int(os.environ.get("UBERKERNEL_SEED", "1")), int(os.environ.get("UBERKERNEL_PROGRAMS", "12"))
    for seed in range(first, first + count):
        chance = random.Random(seed)
        step, allocator = generated_step(chance), chance.choice([None, MemoryPool(ImmediateAllocator(queue))])
        print(f"UBERKERNEL_SEED={seed}\n{step}")
        try:
            check_replays(queue, allocator, "", step, "x, y, z", warm_ups=chance.randint(0, 1))
        except uberkernel.CaptureError:
            # Only a statement that gives one array two names may keep a step from being replayed.
            assert any(len(line) == len("x = y") for line in step.splitlines())
