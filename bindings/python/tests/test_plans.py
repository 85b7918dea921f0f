"""What can be done with a plan, and what a capture refuses."""

import json
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
import pytest

import uberkernel


@pytest.fixture(scope="module")
def bump(queue):
    source = "kernel void bump(global float *x, float by, int2 times) { x[get_global_id(0)] += by * times.y; }"
    kernel = cl.Program(queue.context, source).build().bump
    return lambda x, on=queue, **options: kernel(
        on, x.shape, None, x.data, np.float32(1), cl.cltypes.make_int2(0, 1), **options
    )


@pytest.fixture
def x(queue):
    zeros = cl_array.zeros(queue, 64, np.float32)
    queue.finish()
    return zeros


@pytest.fixture
def plan(queue, bump, x):
    with uberkernel.capture(queue.int_ptr) as plan:
        bump(x)
        bump(x)
    return plan


def test_a_run_waits_for_events_and_gives_one(queue, plan, x):
    gate = cl.UserEvent(queue.context)
    end = plan.enqueue(wait_for=[gate])
    assert end.command_execution_status != cl.command_execution_status.COMPLETE
    gate.set_status(cl.command_execution_status.COMPLETE)
    end.wait()
    assert x.get()[0] == 4


def test_other_threads_run_while_a_plan_waits(queue, plan, x):
    gate = cl.UserEvent(queue.context)
    cl.enqueue_barrier(queue, wait_for=[gate])
    threading.Timer(0.2, gate.set_status, [cl.command_execution_status.COMPLETE]).start()
    plan.run()
    assert x.get()[0] == 4


def test_scalars_change_by_name(plan, x):
    plan.set_scalar("bump", "by", 10)
    plan.set_scalar("bump", "by", np.float64(0.5), launch=1)
    plan.set_scalar("bump", "times", cl.cltypes.make_int2(0, 2))
    plan.run()
    assert x.get()[0] == 2 + 20 + 1


@pytest.mark.parametrize(
    ("arguments", "launch", "words"),
    [
        (("bmp", "by", 1), None, "it has bump"),
        (("bump", "bye", 1), None, "takes x, by, times"),
        (("bump", "x", 1), None, "not passed by value"),
        (("bump", "times", 1), None, "NumPy value"),
        (("bump", "times", b"123"), None, "8 bytes, not 3"),
        (("bump", "by", "5"), None, "NumPy value"),
        (("bump", "by", 5), 2, "from 0 to 1"),
        (("bump", "by", 5), -1, "launch cannot be -1"),
    ],
)
def test_a_wrong_scalar_changes_nothing(plan, x, arguments, launch, words):
    with pytest.raises(uberkernel.InputError, match=words):
        plan.set_scalar(*arguments, launch=launch)
    plan.run()
    assert x.get()[0] == 4


def test_verify_and_bench_leave_the_memory_alone(plan, x):
    assert "give the same results" in plan.verify()
    assert "in-order" in plan.bench()
    assert x.get()[0] == 2


def test_a_saved_plan_is_a_job_for_the_command(plan, command, tmp_path):
    plan.set_scalar("bump", "by", 3)
    plan.save(tmp_path / "job")
    manifest = tmp_path / "job" / "manifest.json"
    command("verify", manifest)
    assert json.loads(command("run", manifest, "--json", "--out", tmp_path / "out").stdout)["tasks"] == 2
    (output,) = (tmp_path / "out").iterdir()
    assert (np.load(output).view(np.float32) == 8).all()


def test_a_plan_is_usable_only_between_its_capture_and_its_release(queue):
    with uberkernel.capture(queue) as plan, pytest.raises(uberkernel.Error, match="not ready"):
        plan.run()
    plan.run()
    assert plan.tasks == 0
    plan.release()
    with pytest.raises(uberkernel.Error, match="released"):
        plan.run()


def test_an_exception_ends_the_capture(queue, bump, x):
    with pytest.raises(KeyError), uberkernel.capture(queue):
        raise KeyError
    with uberkernel.capture(queue) as plan:
        bump(x)
    assert plan.tasks == 1


def fill_shared_memory(queue, **_):
    memory = cl.csvm_empty(queue.context, 4, np.uint8)
    cl.enqueue_svm_memfill(queue, cl.SVM(memory), np.uint8(1)).wait()


def wait_for_another_thread(queue, bump, x, **_):
    with ThreadPoolExecutor() as workers:
        marker = workers.submit(cl.enqueue_marker, cl.CommandQueue(queue.context)).result()
    bump(cl_array.empty_like(x), wait_for=[marker])


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x, **_: x.get(), "clEnqueueReadBuffer.*Move the read"),
        (lambda x, **_: x.map_to_host(), "clEnqueueMapBuffer.*outside the capture"),
        (fill_shared_memory, "clEnqueueSVMMemFill.*Use buffers"),
        (wait_for_another_thread, "clEnqueueNDRangeKernel.*another queue"),
        (lambda queue, x, **_: x.with_queue(cl.CommandQueue(queue.context)).get(), "clEnqueueReadBuffer"),
    ],
)
def test_a_refusal_names_the_call_and_leaves_the_program_unharmed(queue, bump, x, mistake, words):
    with pytest.raises(uberkernel.CaptureError, match=words), uberkernel.capture(queue):
        bump(x).wait()
        mistake(queue=queue, bump=bump, x=x)
        bump(x)
    assert x.get()[0] == 2


def test_a_capture_cannot_hold_a_plan(queue, plan):
    with pytest.raises(uberkernel.CaptureError, match="run of a plan"), uberkernel.capture(queue):
        plan.run()


def test_a_refusal_s_traceback_leads_to_the_line_that_caused_it(queue, bump, x):
    def step():
        bump(x)
        float(x.get()[0])
        bump(x)

    with pytest.raises(uberkernel.CaptureError) as refusal, uberkernel.capture(queue):
        step()
    calls = [(call.name, call.line) for call in traceback.extract_tb(refusal.tb) if call.filename == __file__]
    assert [line for _, line in calls[1:]] == ["step()", "float(x.get()[0])"]
    assert calls[-1][0] == "step"


def test_a_worker_s_line_is_in_the_traceback(queue, bump, x):
    def work():
        bump(x, on=cl.CommandQueue(queue.context)).wait()

    with pytest.raises(uberkernel.CaptureError) as refusal, uberkernel.capture(queue), ThreadPoolExecutor() as workers:
        bump(x).wait()
        workers.submit(work).result()
    assert "bump(x, on=cl.CommandQueue(queue.context)).wait()" in "".join(traceback.format_tb(refusal.tb))
