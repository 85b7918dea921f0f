"""`uberkernel trace`, on a program that knows nothing of uberkernel."""

import json
import sys

import numpy as np
import pytest

PROGRAM = """
import sys, numpy as np, pyopencl as cl, pyopencl.array as cl_array
queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))
x = cl_array.to_device(queue, np.ones(100, np.float32))
for steps in (2, 10, 3):
    for _ in range(steps):
        x += x * np.float32(0.5)
    print(float(x.get()[0]))
sys.exit(7)
"""


def test_the_costliest_run_is_saved_with_its_starting_contents(command, tmp_path):
    job = tmp_path / "a job"
    ended = command("trace", "--out", job, "--json", "--", sys.executable, "-c", PROGRAM, status=7)
    report = json.loads(ended.stdout)
    assert (report["launches"], report["runs"], report["longest_run"]) == (30, 3, 20)
    assert str(1.5**12) in ended.stderr
    assert not list(job.glob(".*"))

    command("verify", job / "manifest.json")
    command("run", job / "manifest.json", "--out", tmp_path / "out")
    (output,) = (tmp_path / "out").iterdir()
    assert (np.load(output).view(np.float32) == 1.5**12).all()


def test_the_report_follows_the_program_s_output(command):
    text = command("trace", "--", sys.executable, "-c", PROGRAM, status=7).stdout
    assert text.startswith("2.25\n")
    assert "30 launches in 3 sequences between waits; the longest has 20" in text
    assert "`exec` would gain nothing" in text


def test_programs_that_launch_nothing(command):
    assert "saw no launch" in command("trace", "--", "sh", "-c", "kill -9 $$", status=137).stdout
    assert "cannot run `no-such-program`" in command("trace", "--", "no-such-program", status=2).stderr


LOOP = """
import sys, pyopencl as cl
queues = [cl.CommandQueue(context := cl.create_some_context(interactive=False)), cl.CommandQueue(context)]
source = "".join(f"kernel void {name}(global int *x) {{ *x = 1; }}" for name in ("once", "often"))
once, often = sorted(cl.Program(context, source).build().all_kernels(), key=lambda it: it.function_name != "once")
x = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
for _ in range(50):
    once(queues[0], (1,), None, x)
queues[0].finish()
for step in range(3000):
    often(queues[0], (1,), None, x)
    exec(sys.argv[1])
queues[0].finish()
"""


@pytest.mark.parametrize(
    ("after", "forecast"),
    [
        ("", "`exec` could send them as"),
        ("queues[0].finish()", "`exec` would gain little, but `exec --lazy-waits` could"),
        ("cl.enqueue_copy(queues[1], bytearray(4), x)", "would gain little, even with `--lazy-waits`"),
    ],
)
def test_it_predicts_what_exec_would_do(command, after, forecast):
    assert forecast in command("trace", "--", sys.executable, "-c", LOOP, after).stdout


def test_a_short_run_that_comes_often_costs_more_than_a_long_one(command, tmp_path):
    after = "step % 10 == 9 and queues[0].finish()"
    report = json.loads(command("trace", "--out", tmp_path, "--json", "--", sys.executable, "-c", LOOP, after).stdout)
    assert (report["launches"], report["longest_run"], report["saved_launches"]) == (3050, 50, 10)
    assert "often" in (tmp_path / "manifest.json").read_text()
