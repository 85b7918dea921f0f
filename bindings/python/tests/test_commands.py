"""Each kind of command, object and program."""

import subprocess
import sys
import weakref

import numpy as np
import pyopencl as cl
import pytest

import uberkernel

SOURCE = """
kernel void mix_up(global uint *x, uint by) { x[get_global_id(0)] = x[get_global_id(0)] * 31 + by; }
kernel void add(global const uint *from, global uint *to) { to[get_global_id(0)] += from[get_global_id(0)]; }
kernel void add_next(global const uint *from, global uint *to) {
    size_t i = get_global_id(0);
    uint past_the_end = from[i + 1];
    to[i] += i + 1 < get_global_size(0) ? past_the_end : 0;
}
kernel void add_group(global uint *x, global uint *nothing) { x[get_global_id(0)] += get_local_size(0) + !nothing; }
kernel void add_constant(constant uint *from, global uint *to) { to[get_global_id(0)] += from[get_global_id(0)]; }
kernel void sample(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(to, at, read_imageui(from, sampler, at + 1) + 1);
}
"""
FLAGS = cl.mem_flags
SIZE = 1024


def built(queue, source=SOURCE, options=""):
    program = cl.Program(queue.context, source).build(options)
    return program, {kernel.function_name: kernel for kernel in program.all_kernels()}


@pytest.fixture(scope="module")
def kernels(queue):
    return built(queue)[1]


def counting(queue, flags=FLAGS.COPY_HOST_PTR):
    return cl.Buffer(queue.context, flags, hostbuf=np.arange(SIZE, dtype=np.uint32))


def read(queue, *buffers):
    results = [np.empty(buffer.size, np.uint8) for buffer in buffers]
    for result, buffer in zip(results, buffers, strict=True):
        cl.enqueue_copy(queue, result, buffer)
    return results


@pytest.fixture
def on_buffers(queue, kernels, replayed):
    """Checks a step on two buffers, whose values change from round to round."""

    def check(step):
        def program():
            x, y = counting(queue), counting(queue)

            def whole_step():
                step(x, y)
                kernels["add"](queue, (SIZE,), None, y, x)
                kernels["mix_up"](queue, (SIZE,), None, x, np.uint32(1))

            return whole_step, lambda: read(queue, x, y)

        return replayed(program)

    return check


@pytest.mark.parametrize("width", [1, 2, 4, 8, 16, 128])
def test_fills(queue, on_buffers, width):
    on_buffers(
        lambda x, y: cl.enqueue_fill_buffer(queue, x, np.arange(1, width + 1, dtype=np.uint8), 3 * width, 5 * width)
    )


@pytest.mark.parametrize(("start", "count"), [(0, 4096), (64, 256), (3, 77)])
def test_copies(queue, on_buffers, start, count):
    on_buffers(lambda x, y: cl.enqueue_copy(queue, y, x, byte_count=count, dst_offset=start))


@pytest.mark.parametrize("row", [8, 7])
def test_rectangles(queue, on_buffers, row):
    def step(x, y):
        shape = {"region": (row, 3, 2)}
        cl.enqueue_copy(
            queue,
            y,
            x,
            src_origin=(4, 1, 0),
            dst_origin=(8, 2, 1),
            src_pitches=(32, 256),
            dst_pitches=(64, 512),
            **shape,
        )
        host = np.arange(255, dtype=np.uint8)
        cl.enqueue_copy(
            queue,
            x,
            host,
            buffer_origin=(4, 1, 3),
            host_origin=(1, 1, 0),
            buffer_pitches=(32, 256),
            host_pitches=(16, 64),
            **shape,
        )

    on_buffers(step)


@pytest.mark.parametrize("is_blocking", [True, False])
def test_a_host_write_keeps_the_bytes_that_it_had(queue, on_buffers, is_blocking):
    def step(x, y):
        values = np.full(10, 7, np.uint32)
        cl.enqueue_copy(queue, y, values, is_blocking=is_blocking).wait()
        values[:] = 9

    assert "1 host write is replayed with the 40 bytes" in on_buffers(step).explain()


def test_sub_buffers_and_offsets(queue, kernels, on_buffers):
    def step(x, y):
        kernels["add"](queue, (256,), (32,), x[1024:2048], y[2048:])
        kernels["mix_up"](queue, (100,), None, y, np.uint32(5), global_offset=(500,))

    on_buffers(step)


@pytest.mark.parametrize("flags", [FLAGS.COPY_HOST_PTR, FLAGS.COPY_HOST_PTR | FLAGS.READ_ONLY, FLAGS.USE_HOST_PTR])
@pytest.mark.parametrize("kernel", ["add", "add_constant"])
def test_a_buffer_made_from_host_data_in_the_capture(queue, kernels, on_buffers, flags, kernel):
    def step(x, y):
        new = counting(queue, flags)
        kernels[kernel](queue, (SIZE,), None, new, y).wait()

    on_buffers(step)


def test_a_temporary_has_room_after_it(queue, kernels, on_buffers):
    def step(x, y):
        between = cl.Buffer(queue.context, FLAGS.READ_WRITE, 400)
        cl.enqueue_copy(queue, between, x, byte_count=400)
        kernels["add_next"](queue, (100,), None, between, y)

    on_buffers(step)


def test_a_kernel_gets_the_group_size_that_the_driver_picks(queue, kernels, on_buffers):
    plan = on_buffers(lambda x, y: kernels["add_group"](queue, (1000,), None, y, None))
    assert "pass a local size" in plan.explain()


def test_images_and_samplers(queue, kernels, replayed):
    context, size = queue.context, (8, 8)
    layout = cl.ImageFormat(cl.channel_order.RGBA, cl.channel_type.UNSIGNED_INT32)
    sampler = cl.Sampler(context, False, cl.addressing_mode.CLAMP_TO_EDGE, cl.filter_mode.NEAREST)

    def program():
        x = counting(queue)
        one = cl.create_image(context, FLAGS.READ_WRITE, layout, size)

        def step():
            other = cl.create_image(context, FLAGS.READ_WRITE, layout, size)
            cl.enqueue_copy(queue, one, x, offset=0, origin=(0, 0), region=size)
            cl.enqueue_fill_image(queue, one, np.arange(4, dtype=np.uint32), (1, 2), (2, 3))
            cl.enqueue_copy(queue, one, np.ones((2, 2, 4), np.uint32), origin=(5, 5), region=(2, 2))
            rows = np.arange(48, dtype=np.uint32).reshape(3, 4, 4)
            cl.enqueue_copy(queue, one, rows, origin=(0, 5), region=(2, 3), pitches=(64,), is_blocking=False)
            kernels["sample"](queue, size, None, one, sampler, other)
            cl.enqueue_copy(queue, one, other, src_origin=(0, 0), dest_origin=(0, 1), region=(8, 7))
            cl.enqueue_copy(queue, x, one, offset=0, origin=(0, 0), region=size)

        return step, lambda: read(queue, x)

    replayed(program)


def test_build_options_and_headers(queue, on_buffers, tmp_path):
    (tmp_path / "amount.h").write_text("#define AMOUNT (2 * N)\n")
    source = '#include "amount.h"\nkernel void bump(global uint *x) { x[get_global_id(0)] += AMOUNT; }'
    three, four = (built(queue, source, f"-I {tmp_path} -D N={n}")[1]["bump"] for n in (3, 4))

    def step(x, y):
        three(queue, (SIZE,), None, x)
        four(queue, (SIZE,), None, y)

    assert "own object" not in on_buffers(step).explain()
    (tmp_path / "amount.h").write_text("#define AMOUNT 0\n")
    assert "own object" not in on_buffers(step).explain()


def test_a_saved_job_leaves_the_group_size_to_the_driver_too(queue, kernels, command, tmp_path):
    x = cl.Buffer(queue.context, FLAGS.COPY_HOST_PTR, hostbuf=np.zeros(6000, np.uint32))
    with pytest.warns(uberkernel.CaptureWarning, match="no kernel .* stitched"), uberkernel.capture(queue) as plan:
        kernels["add_group"](queue, (6000,), None, x, None)
    plan.save(tmp_path / "job")
    plan.run()
    command("run", tmp_path / "job" / "manifest.json", "--out", tmp_path / "out")
    (output,) = (tmp_path / "out").iterdir()
    np.testing.assert_array_equal(np.load(output).view(np.uint8), read(queue, x)[0])


def test_a_plan_keeps_the_host_memory_under_its_buffers(queue, kernels):
    def plan_with_table(total):
        values = np.full(SIZE, 7, np.uint32)
        table = cl.Buffer(queue.context, FLAGS.USE_HOST_PTR, hostbuf=values)
        with uberkernel.capture(queue) as plan:
            kernels["add"](queue, (SIZE,), None, table, total)
        return plan, weakref.ref(values)

    total = counting(queue)
    plan, values = plan_with_table(total)
    plan.run()
    assert values() is not None
    np.testing.assert_array_equal(read(queue, total)[0].view(np.uint32), np.arange(SIZE) + 14)
    plan.release()
    assert values() is None


def from_binary(queue, binary):
    return cl.Program(queue.context, [queue.device], [binary]).build().mix_up


def binary_from_another_process(preamble, salt):
    script = f"""{preamble}
import sys, pyopencl as cl
source = "kernel void mix_up(global uint *x, uint by) {{ x[get_global_id(0)] += by + {salt}; }}"
sys.stdout.buffer.write(cl.Program(cl.create_some_context(interactive=False), source).build().binaries[0])"""
    return subprocess.run([sys.executable, "-c", script], check=True, stdout=subprocess.PIPE).stdout


def test_a_binary_that_an_earlier_process_handed_out_is_stitched(queue, on_buffers, monkeypatch, tmp_path):
    monkeypatch.setenv("UBERKERNEL_CACHE", str(tmp_path))
    kernel = from_binary(queue, binary_from_another_process("import uberkernel", 11))
    plan = on_buffers(lambda x, y: kernel(queue, (SIZE,), None, y, np.uint32(2)))
    plan.save(tmp_path / "job")
    assert any("by + 11" in " ".join(path.read_text().split()) for path in (tmp_path / "job").glob("*.cl"))


def test_an_unknown_binary_runs_solo(queue, on_buffers, monkeypatch, tmp_path):
    monkeypatch.setenv("OPENCL_LAYERS", "")
    monkeypatch.delenv("LD_PRELOAD", raising=False)
    kernel = from_binary(queue, binary_from_another_process("", 12))
    plan = on_buffers(lambda x, y: kernel(queue, (SIZE,), None, y, np.uint32(2)))
    assert "not made from a source" in plan.explain()
    with pytest.raises(uberkernel.InputError, match="source is not known"):
        plan.save(tmp_path)
