"""PyOpenCL's own kernels."""

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pyopencl.clmath as cl_math
import pytest
from pyopencl.elementwise import ElementwiseKernel
from pyopencl.scan import InclusiveScanKernel

import uberkernel


def floats(queue, size=1000, **options):
    return cl_array.to_device(queue, np.linspace(0, 1, size, dtype=np.float32), **options)


def test_an_expression_fuses_and_stores_no_temporary(queue, replayed):
    def program():
        x, y = floats(queue), floats(queue)
        return lambda: y.__iadd__((x + y) * (x - y) * np.float32(0.01)), lambda: [y.get()]

    # This plan comes first, since a later one starts from whichever strategy the replays found to be fastest.
    step, _ = program()
    with uberkernel.capture(queue) as fresh:
        step()
    assert fresh.launches == 1
    assert "stay in registers" in fresh.explain()
    assert replayed(program).tasks == 5


def test_element_wise_kernels_functions_and_slices(queue, replayed):
    blend = ElementwiseKernel(queue.context, "float *x, const float *y, float by", "x[i] = x[i] * by + y[i]")

    def program():
        x, y = floats(queue), floats(queue)

        def step():
            blend(x, cl_math.sin(y), np.float32(0.5))
            y[100:200] = x[300:400]
            y[500:].fill(0.25)
            y.__iadd__(cl_array.if_positive(x > 1, x, cl_array.zeros_like(x)) / 8)

        return step, lambda: [x.get(), y.get()]

    replayed(program)


@pytest.mark.parametrize("size", [100, 100_000])
def test_reductions(queue, replayed, size):
    def program():
        x = cl_array.arange(queue, size, dtype=np.int32)
        return lambda: x.__iadd__((cl_array.sum(x) ^ cl_array.max(x) ^ cl_array.dot(x, x)) & 7), lambda: [x.get()]

    replayed(program)


@pytest.mark.parametrize("size", [100, 50_000])
def test_scans(queue, replayed, size):
    scan = InclusiveScanKernel(queue.context, np.uint32, "a + b", neutral="0")

    def program():
        x = cl_array.arange(queue, size, dtype=np.uint32)
        return lambda: scan(x), lambda: [x.get()]

    replayed(program)


def test_an_out_of_order_queue(queue, replayed):
    unordered = cl.CommandQueue(queue.context, properties=cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE)

    def program():
        x = floats(unordered)
        return lambda: x.__iadd__(x * np.float32(0.01) + 1).finish(), lambda: [x.get()]

    replayed(program, on=unordered)


def test_a_result_made_in_the_capture_is_written_by_each_run(queue):
    x = floats(queue)
    with uberkernel.capture(queue) as plan:
        doubled = x + x
    x.fill(4)
    plan.run()
    assert (doubled.get() == 8).all()
