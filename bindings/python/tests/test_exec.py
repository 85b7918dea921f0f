"""`uberkernel exec`, on programs that know nothing of uberkernel."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

EXEC = [sys.executable, "-m", "uberkernel", "exec"]
# Its arguments are the number of steps, and what to do after each.
LOOP = """
import os, sys, numpy as np, pyopencl as cl
queue = cl.CommandQueue(context := cl.create_some_context(interactive=False))
add = cl.Program(context, os.environ.get("SOURCE", "kernel void add(global int *x) { x[get_global_id(0)] += 1; }")).build().add
x = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=(values := np.zeros(64, np.int32)))
add.set_args(x)
after = compile(sys.argv[2] if sys.argv[2:] else "", "", "exec")
for step in range(int(sys.argv[1])):
    cl.enqueue_nd_range_kernel(queue, add, (64,), None)
    exec(after)
cl.enqueue_copy(queue, values, x)
print(values[0])
"""


@pytest.fixture
def under_exec(command, tmp_path):
    """Runs the loop, checks its result, and gives the report."""

    def run(*flags, steps=100, after=""):
        ended = command("exec", *flags, "--report", tmp_path / "report", "--", sys.executable, "-c", LOOP, steps, after)
        assert (ended.stdout, ended.stderr) == (f"{steps}\n", "")
        report = json.loads((tmp_path / "report").read_text())
        assert report["launches"] == steps
        return report

    return run


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("UBERKERNEL_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def reasons(report):
    return " ".join(it["reason"] for it in report["not_merged"])


@pytest.mark.parametrize("flags", [[], ["--report", os.devnull]])
def test_input_output_and_status_are_the_program_s_own(flags):
    script = "tr a-z A-Z; echo oops >&2; exit 7"
    ended = subprocess.run([*EXEC, *flags, "--", "sh", "-c", script], input=b"hi", capture_output=True, check=False)
    assert (ended.stdout, ended.stderr, ended.returncode) == (b"HI", b"oops\n", 7)


@pytest.mark.parametrize("flags", [[], ["--report", os.devnull]])
@pytest.mark.parametrize(("trap", "status"), [("", -signal.SIGTERM), ("trap 'exit 3' TERM;", 3)])
def test_signals_are_the_program_s_own(flags, trap, status):
    script = f"{trap} echo ready; while :; do sleep 0.05; done"
    with subprocess.Popen([*EXEC, *flags, "--", "sh", "-c", script], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait() == status


def test_mistakes_are_found_before_the_run(command, tmp_path):
    assert "cannot run `no-such-program`" in command("exec", "--", "no-such-program", status=2).stderr
    ended = command("exec", "--report", tmp_path / "no" / "report", "--", "echo", "ran", status=2)
    assert "no/report" in ended.stderr and not ended.stdout


def test_the_report_says_when_no_opencl_was_seen(command):
    assert "saw no OpenCL call" in command("exec", "--report", "-", "--", "true").stderr


def test_only_lazy_waits_merge_across_waits(under_exec):
    plain, lazy = (under_exec("--hold-all", *flags, after="queue.finish()") for flags in ([], ["--lazy-waits"]))
    assert plain["sent"] == 100 and lazy["sent"] < 50 and lazy["seconds"] > 0


def test_child_processes_add_their_counts_even_if_they_crash(command):
    script = '"$0" -c "$1" 30; "$0" -c "$1" 100 "step == 49 and os._exit(0)"'
    summary = command("exec", "--hold-all", "--report", "-", "--", "sh", "-c", script, sys.executable, LOOP).stderr
    assert "sent 80 launches as" in summary


def test_a_few_runs_warm_the_cache_and_a_damaged_one_does_no_harm(under_exec, cache):
    def run():
        # The pause lets a slow machine load what the cache has.
        return under_exec(steps=4000, after="step == 0 and __import__('time').sleep(1.5)")

    assert "not built" in reasons(run())
    # The builds go on after the program has ended, and the test's time limit bounds this. A trial merges, whoever wins it.
    while run()["sent"] > 3700:
        time.sleep(0.5)
    for entry in cache.iterdir():
        entry.write_bytes(entry.read_bytes()[:-5])
    assert "not built" in reasons(run())


def test_a_loop_whose_sequences_start_with_a_fill_is_tried(under_exec, cache):
    fill = "cl.enqueue_fill_buffer(queue, cl.Buffer(context, 1, 4), np.int32(0), 0, 4)"
    assert "not built" in reasons(under_exec(steps=3000, after=f"if step % 20 == 19: queue.finish(); {fill}"))


def test_a_cache_that_cannot_be_written_leaves_the_program_as_it_is(under_exec, cache):
    cache.write_text("This is no folder.")
    assert under_exec(steps=3000)["sent"] == 3000


def test_the_program_has_no_child_of_ours(under_exec, cache):
    check = "step == 2999 and (__import__('time').sleep(0.3), os.waitpid(-1, os.WNOHANG))"
    under_exec(steps=3000, after=f"try: assert not ({check})\nexcept ChildProcessError: pass")
    assert any(cache.iterdir())


def test_ranks_share_a_cache_and_a_report(cache, tmp_path):
    wait = "step == 0 and (print(flush=True), input())"
    words = [*EXEC, "--report", tmp_path / "report", "--", sys.executable, "-c", LOOP, "3000", wait]
    ranks = [subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) for _ in range(2)]
    for rank in ranks:
        rank.stdout.readline()
    for rank in ranks:
        print(file=rank.stdin, flush=True)
    assert [rank.communicate()[0] for rank in ranks] == ["3000\n"] * 2
    assert json.loads((tmp_path / "report").read_text())["launches"] == 6000


def test_a_kernel_that_prints_is_not_held(command, monkeypatch):
    monkeypatch.setenv("SOURCE", 'kernel void add(global int *x) { if (get_global_id(0) == 0) printf("%d,", ++*x); }')
    after = "queue.finish(); print(end='|', flush=True)"
    words = [sys.executable, "-c", LOOP, 3, after]
    assert command("exec", "--hold-all", "--lazy-waits", "--", *words).stdout == "1,|2,|3,|3\n"


def test_verify_passes_a_right_program_and_names_a_kernel_that_differs(under_exec, command, monkeypatch):
    assert under_exec("--verify")["sent"] < 50
    # Only the program's own build has a `__FILE__` of its driver's choosing.
    monkeypatch.setenv("SOURCE", "kernel void add(global int *x) { x[get_global_id(0)] += sizeof(__FILE__); }")
    assert "add" in command("exec", "--verify", "--", sys.executable, "-c", LOOP, 100, status=1).stderr


def test_a_loader_that_is_opened_by_name_and_ignores_layers_is_reached(command):
    program = """
import ctypes, os
del os.environ["OPENCL_LAYERS"]
cl, (platform, device) = ctypes.CDLL("libOpenCL.so.1"), (ctypes.c_void_p(), ctypes.c_void_p())
cl.clCreateContext.restype = ctypes.c_void_p
cl.clGetPlatformIDs(1, ctypes.byref(platform), None)
cl.clGetDeviceIDs(platform, ctypes.c_uint64(0xFFFFFFFF), 1, ctypes.byref(device), None)
context = ctypes.c_void_p(cl.clCreateContext(None, 1, ctypes.byref(device), None, None, None))
assert cl.clCreateCommandQueue(context, device, ctypes.c_uint64(0), None)
"""
    assert "sent 0 launches" in command("exec", "--report", "-", "--", sys.executable, "-c", program).stderr


def test_a_program_that_imports_uberkernel_is_passed_through(command):
    words = [sys.executable, "-c", "import uberkernel" + LOOP, 50]
    ended = command("exec", "--hold-all", "--report", "-", "--", *words)
    assert ended.stdout == "50\n" and "sent 50 launches as 50" in ended.stderr


def test_ever_new_sequences_do_not_grow_the_process(under_exec, tmp_path):
    sizes = tmp_path / "sizes"
    after = f"""
if step % 7 == 0:
    add.set_args(other := cl.Buffer(context, cl.mem_flags.READ_WRITE, 256 + 4 * (step % 1000)))
    cl.enqueue_fill_buffer(queue, other, np.int32(step), 0, 256)
    add.set_args(x)
if step * step % 997 < 9: queue.finish()
if step % 20000 == 19999: print(open('/proc/self/statm').read().split()[1], file=open('{sizes}', 'a'))"""
    assert under_exec("--hold-all", steps=80_000, after=after)["sent"] < 40_000
    pages = list(map(int, Path(sizes).read_text().split()))
    assert pages[-1] - pages[1] < 1000, pages
