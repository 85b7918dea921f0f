"""Generated bodies and loops. UBERKERNEL_SEED sets the first seed, and UBERKERNEL_PROGRAMS how many there are."""

import math
import os
import random
import types

import numpy as np
import pyopencl.array as cl_array

NUMBERS = ["t", "n", "gain", "box.rate", "frame[1]", "table[0]", "0.5", "0.0", "1"]
UNARY = ["np.float32({})", "math.sin({})", "abs({})", "-{}", "min({}, 2)", "np.tanh({})", "({} // 2)", "({} % 3)"]
RARE_UNARY = ["float({})", "int({})", "np.array([{}, 1])[0]", "np.float64({})", "round({})"]
ARRAYS = ["x", "y", "box.u", "pair[1]"]
RARE_STATEMENTS = [
    "box.u = box.u + x",
    "box.rate += 0.25",
    "pair.reverse()",
    "table.append(t)",
    "frame[2] = t",
    "x = x * float(y.get()[0] > 1)",
    "raise ValueError(n)",
    "return x, y, t",
]
CHANGES = [
    "x, y = y, x",
    "y = x",
    "gain += 0.5",
    "box.rate = n / 8",
    "box.u = x * 1",
    "frame[:] = n",
    "frame = frame + 1",
    "table[0] = -table[0]",
    "pair.reverse()",
    "pair[0] = y",
    "x, y = fresh(n), fresh(n + 1)",
]


def number(rng, depth=2):
    match rng.randrange(4) if depth else 0:
        case 0:
            return rng.choice(NUMBERS)
        case 1:
            return f"({number(rng, depth - 1)} {rng.choice('+-*')} {number(rng, depth - 1)})"
    return rng.choice(RARE_UNARY if rng.random() < 0.1 else UNARY).format(number(rng, depth - 1))


def statement(rng, may_branch=True):
    target, source, factor = rng.choice(ARRAYS[:2]), rng.choice(ARRAYS), f"np.float32({number(rng)})"
    match rng.randrange(12):
        case 0 | 1 if may_branch:
            condition = rng.choice([f"{number(rng)} > {rng.randrange(4)}", f"n % {rng.randrange(2, 30)} == 1"])
            return f"if {condition}: {rng.choice(RARE_STATEMENTS) if rng.random() < 0.4 else statement(rng, False)}"
        case 2:
            return f"{target} = {source} + cl_array.to_device(x.queue, frame * {factor})"
        case 3 | 4:
            return f"{rng.choice(ARRAYS)} *= np.float32(math.cos({number(rng)}))"
        case 5:
            return "x, y = y, x"
        case 6 if rng.random() < 0.3:
            return rng.choice(RARE_STATEMENTS)
    return f"{target} = {target} * 0.5 + {source} * np.tanh({factor}) * 0.25 + {factor}"


def test_generated_loops_give_the_plain_function_s_values(agrees, array):
    first, replays = int(os.environ.get("UBERKERNEL_SEED", "1")), 0
    for seed in range(first, first + int(os.environ.get("UBERKERNEL_PROGRAMS", "12"))):
        rng = random.Random(seed)
        body = [statement(rng) for _ in range(rng.randrange(1, 6))] + [f"return x, y, {number(rng)}"]
        text = "\n    ".join(["def step(x, y, t, n):", *body])
        changes = [(rng.choice(CHANGES), rng.choice([1, 1, 2, 7, 25])) for _ in range(rng.randrange(4))]
        print(f"seed {seed}\n{text}\n{changes}")

        def program(jit, text=text, changes=changes):
            scope = {
                "np": np,
                "math": math,
                "cl_array": cl_array,
                "fresh": array,
                "x": array(1),
                "y": array(2),
                "gain": 1.0,
            }
            scope |= {"box": types.SimpleNamespace(rate=0.5, u=array(3)), "pair": [array(4), array(5)], "table": [2.0]}
            scope["frame"] = np.ones(64, np.float32)
            exec(text, scope)
            step = jit(scope["step"])
            for n in range(60):
                try:
                    scope["x"], scope["y"], value = step(scope["x"], scope["y"], 0.1 * n, n)
                except ValueError as error:
                    value = error.args
                arrays = [scope["x"], scope["y"], scope["box"].u, *scope["pair"]]
                yield value, [it.get() for it in arrays], scope["x"] is scope["y"], scope["box"].rate
                scope["n"] = n
                for change, period in changes:
                    if n % period == period - 1:
                        exec(change, scope)
            yield scope["table"], scope["frame"]

        replays += agrees(program)[0].replays
    assert replays > 0
