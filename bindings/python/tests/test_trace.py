"""`uberkernel trace`, on a program that knows nothing of uberkernel."""

import json
import sys

import numpy as np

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


def test_the_longest_run_is_saved_with_its_starting_contents(command, tmp_path):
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


def test_programs_that_launch_nothing(command):
    assert "saw no launch" in command("trace", "--", "sh", "-c", "kill -9 $$", status=137).stdout
    assert "cannot run `no-such-program`" in command("trace", "--", "no-such-program", status=2).stderr
