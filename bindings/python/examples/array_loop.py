"""Captures a loop of PyOpenCL array operations, replays it, and compares with the loop itself."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array

import uberkernel

queue = cl.CommandQueue(cl.create_some_context(interactive=False))


def swing(position: cl_array.Array, speed: cl_array.Array) -> None:
    for _ in range(50):
        speed -= position * np.float32(0.01)
        position += speed * np.float32(0.01)


start = np.linspace(0, 1, 1024, dtype=np.float32)
own, captured = ([cl_array.to_device(queue, start) for _ in range(2)] for _ in range(2))
for _ in range(10):
    swing(*own)

with uberkernel.capture(queue) as plan:
    swing(*captured)
for _ in range(9):
    plan.run()

np.testing.assert_array_equal(captured[0].get(), own[0].get())
print(f"tasks: {plan.tasks}, launches: {plan.launches}, and the results are equal")
