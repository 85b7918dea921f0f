"""Bodies that must run, and what is said of them."""

import ctypes
import itertools
import json
import pickle
import queue as queues
import random
import time

import numpy as np
import pyopencl.clrandom as cl_random
import pytest

import uberkernel

CALLS = 30
# A body, and what the reason says. The line that it names is the body's second.
REFUSED = {
    "return x * float(x.get()[0])": "reads device memory",
    "return x + philox.uniform(x.queue, x.shape, np.float32)": "random numbers",
    "return x * 2 if generator.random() < 0.1 else x + 1": "random numbers",
    "return x * 2 if np.random.rand() < 0.1 else x + 1": "random numbers",
    "return x * 2 if random.random() < 0.1 else x + 1": "random numbers",
    "return x * 2 if next(counter) % 20 == 19 else x + 1": "the iterator `counter`",
    "return x * 2 if time.time() else x": "`time.time`",
    "print(end=''); return x * 2": "`print`",
    "state.calls += 1; return x * 2": "rebinds `state.calls`",
    "state.x = state.x + x; return state.x": "rebinds `state.x`",
    "state.x, state.y = state.y, state.x; return state.x + x": "rebinds `state.x`",
    "log.append(t); return x * len(log)": "rebinds `log`",
    "host[0] += 1; return x * host[0]": "rebinds `host`",
    "global total; total += t; return x * total": "rebinds `total`",
    "return x * float(t)": "holds for one value only",
    "state.calls = t // 100; return x * 2": "rebinds `state.calls`",
    "x += 1; x.events[-1].set_callback(0, abs); return x.copy()": "sets a callback",
    "return lambda: x * 2": "returns a function",
}


def program_of(array, body):
    def program(jit):
        random.seed(1)
        np.random.seed(1)
        state = type("State", (), {})()
        state.calls, state.x, state.y = 0, array(1), array(2)
        scope = {
            "np": np,
            "random": random,
            "time": time,
            "state": state,
            "log": [],
            "total": 0.0,
            "host": np.zeros(1, np.float32),
        }
        scope |= {"generator": np.random.default_rng(1), "counter": itertools.count()}
        scope["philox"] = cl_random.PhiloxGenerator(state.x.context, seed=1)
        exec(compile(f"def step(x, t):\n    {body}", "body.py", "exec"), scope)
        step, x = jit(scope["step"]), array()
        for n in range(CALLS):
            result = step(x, 0.5 * n)
            yield result() if callable(result) else result
        yield scope["log"], scope["total"], scope["host"], state.calls, state.x

    return program


@pytest.mark.parametrize("body", REFUSED)
def test_the_body_runs_with_one_warning_that_has_the_reason_and_the_line(agrees, array, body):
    step, warnings = agrees(program_of(array, body))
    assert (step.replays, len(warnings)) == (0, 1), warnings
    for text in (warnings[0], step.explain()):
        assert REFUSED[body] in text
        assert 'File "body.py", line 2' in text


@pytest.mark.parametrize("body", REFUSED)
def test_a_strict_function_raises(agrees, array, body):
    with pytest.raises(uberkernel.JitError, match="cannot be replayed"):
        agrees(program_of(array, body), strict=True)


def test_a_rare_branch_with_effects_runs_and_the_rest_is_replayed(agrees, array):
    def program(jit):
        log, x = [], array()

        @jit
        def step(x, n):
            if n % 20 == 10:
                log.append(n)
                print(x.get()[0])
            return x * 0.5 + n

        for n in range(100):
            yield (x := step(x, n))
        yield log

    assert agrees(program)[0].replays > 60


@pytest.mark.parametrize(
    "effect",
    [
        "log.append(json.dumps({'n': n, 'pair': (n, (half, 1))}))",
        "log.append(json.dumps(n) + json.dumps(half))",
        "pair = n, half; log.append(0); log.append(pickle.loads(pickle.dumps(pair)))",
        "waiting.put((n, half))",
        "log.append({'n': n, 'pair': (half, 2)}); seen.add(n)",
    ],
)
def test_a_rare_branch_hands_on_real_numbers(agrees, array, effect):
    def program(jit):
        scope = {"json": json, "pickle": pickle, "log": [], "seen": set(), "waiting": queues.Queue()}
        exec(f"def step(x, n):\n    half = n / 2\n    if n % 20 == 19: {effect}\n    x += half", scope)
        step, x = jit(scope["step"]), array()
        for n in range(2 * CALLS):
            yield step(x, n)
        yield x, json.dumps([list(scope["seen"]), list(scope["waiting"].queue)]), scope["log"]

    assert agrees(program)[0].replays > 10


def test_an_exception_comes_from_the_call_that_raises_it(agrees, array):
    def program(jit):
        @jit
        def step(x, t):
            x += 1
            if t == 15:
                raise KeyError(t)
            x *= 1 / (t - 25)

        x = array()
        for n in range(CALLS + 10):
            try:
                step(x, n)
                yield x.copy()
            except (KeyError, ZeroDivisionError) as error:
                yield repr(error), error.args, x.copy()

    step, _ = agrees(program, strict=True)
    assert step.replays > 20
    assert "raised ZeroDivisionError" in step.explain()


def test_state_that_no_guard_can_see_is_an_error_once_it_shows(array, queue, kernels):
    cell, x = ctypes.c_int(0), array()
    peek = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_void_p)(
        ctypes.cast(ctypes.CDLL(None).strlen, ctypes.c_void_p).value
    )
    address = ctypes.addressof(cell)
    step = uberkernel.jit(lambda x: kernels["add_int"](queue, x.shape, None, x.data, np.int32(peek(address))))
    for _ in range(10):
        step(x)
    cell.value = 1
    with pytest.raises(uberkernel.JitError, match="argument 1 of the launch of `add_int`"):
        for _ in range(100):
            step(x)


def test_a_capture_sees_the_commands_of_a_jit_function(array, queue):
    x, step = array(), uberkernel.jit(lambda x: x.__iadd__(1))
    expected = x.get() + np.float32(1)
    for _ in range(10):
        step(x)
        expected += 1
    with uberkernel.capture(queue) as plan:
        step(x)
    plan.run()
    np.testing.assert_array_equal(x.get(), expected + 1)
