// What a program can see of commands that are held back. `under-exec` runs each test with and without `exec`.

#include "support.hpp"

#include <atomic>
#include <chrono>
#include <mutex>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

namespace {

constexpr int rounds = 20;

// Launches that each add one to a buffer. It gives the event of the last, if asked.
void count_up(cl_mem x, cl_command_queue on = queue, cl_event *last = nullptr, cl_event after = nullptr) {
    static cl_kernel add_one = built(unbuilt("kernel void k(global int *x) { *x += 1; }"));
    for (int round = 0; round < rounds; round++) {
        launch(add_one, {x}, on, round == 0 ? after : nullptr, round + 1 == rounds ? last : nullptr);
    }
}

template <typename T> T info(cl_event event, cl_event_info name) {
    T value{};
    CHECK(clGetEventInfo(event, name, sizeof value, &value, nullptr));
    return value;
}

cl_int status_of(cl_event event) { return info<cl_int>(event, CL_EVENT_COMMAND_EXECUTION_STATUS); }

cl_ulong stamp(cl_event event, cl_profiling_info name) {
    cl_ulong value = 0;
    CHECK(clGetEventProfilingInfo(event, name, sizeof value, &value, nullptr));
    return value;
}

// The test's time limit ends it if the condition never holds.
void wait_until(const std::function<bool()> &condition) {
    while (!condition()) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

// Only a CPU works in the host's own memory.
int seen_by_host(cl_mem buffer, const volatile int *shared) {
    cl_device_type type = 0;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_TYPE, sizeof type, &type, nullptr));
    return type == CL_DEVICE_TYPE_CPU ? *shared : load(buffer);
}

void use_queue_with(cl_command_queue_properties properties) {
    CHECK(clReleaseCommandQueue(queue));
    queue = new_queue(properties);
}

} // namespace

TEST(an_event_describes_its_command_and_can_be_polled) {
    cl_event event = nullptr;
    count_up(number(0), queue, &event);
    EXPECT(info<cl_command_queue>(event, CL_EVENT_COMMAND_QUEUE) == queue);
    EXPECT(info<cl_context>(event, CL_EVENT_CONTEXT) == context);
    EXPECT(info<cl_command_type>(event, CL_EVENT_COMMAND_TYPE) == CL_COMMAND_NDRANGE_KERNEL);
    char too_small = 0;
    EXPECT(clGetEventInfo(event, CL_EVENT_CONTEXT, 1, &too_small, nullptr) == CL_INVALID_VALUE);
    EXPECT(clSetUserEventStatus(event, CL_COMPLETE) == CL_INVALID_EVENT);
    CHECK(clRetainEvent(event));
    CHECK(clReleaseEvent(event));
    CHECK(clFlush(queue));
    wait_until([&] { return status_of(event) == CL_COMPLETE; });
    cl_ulong end = 0;
    const cl_int profiled = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, nullptr);
    EXPECT(profiled == CL_PROFILING_INFO_NOT_AVAILABLE);
    CHECK(clReleaseEvent(event));
}

TEST(after_a_wait_events_are_complete_and_their_profiles_are_in_order) {
    use_queue_with(CL_QUEUE_PROFILING_ENABLE);
    cl_mem x = number(0);
    cl_ulong latest = 0;
    for (int step = 0; step < 10; step++) {
        cl_event events[2];
        for (cl_event &event : events) count_up(x, queue, &event);
        CHECK(step % 2 ? clFinish(queue) : clWaitForEvents(1, &events[1]));
        for (cl_event event : events) {
            EXPECT(status_of(event) == CL_COMPLETE);
            const cl_ulong start = stamp(event, CL_PROFILING_COMMAND_START);
            const cl_ulong end = stamp(event, CL_PROFILING_COMMAND_END);
            EXPECT(stamp(event, CL_PROFILING_COMMAND_QUEUED) <= start && latest <= start && start <= end);
            latest = end;
        }
    }
    EXPECT(load(x) == 20 * rounds);
}

TEST(a_callback_gets_its_event_although_the_program_has_released_it) {
    static std::atomic<cl_event> seen{nullptr};
    cl_event event = nullptr;
    count_up(number(0), queue, &event);
    const auto note = [](cl_event ended, cl_int status, void *) {
        EXPECT(status == CL_COMPLETE && status_of(ended) == CL_COMPLETE);
        seen = ended;
    };
    CHECK(clSetEventCallback(event, CL_COMPLETE, note, nullptr));
    CHECK(clReleaseEvent(event));
    CHECK(clFlush(queue));
    wait_until([&] { return seen == event; });
}

TEST(flushed_work_runs_while_the_program_makes_no_further_call) {
    alignas(4096) static volatile int shared[1024];
    cl_mem x = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof shared, const_cast<int *>(shared), nullptr);
    count_up(x);
    CHECK(clFlush(queue));
    wait_until([&] { return seen_by_host(x, shared) == rounds; });
}

TEST(a_destructor_runs_and_never_inside_a_later_call) {
    static std::mutex held_by_program;
    static std::atomic<int> destroyed{0};
    const auto destructor = [](cl_mem, void *) {
        const std::lock_guard<std::mutex> lock(held_by_program);
        destroyed++;
    };
    cl_mem other = number(0);
    int read = 0;
    for (int step = 0; step < 10; step++) {
        cl_mem x = number(0);
        if (step % 2) count_up(x);
        CHECK(clSetMemObjectDestructorCallback(x, destructor, nullptr));
        count_up(x);
        CHECK(clReleaseMemObject(x));
        const std::lock_guard<std::mutex> lock(held_by_program);
        CHECK(clEnqueueReadBuffer(queue, other, CL_FALSE, 0, sizeof read, &read, 0, nullptr, nullptr));
    }
    CHECK(clFinish(queue));
    wait_until([] { return destroyed == 10; });
}

TEST(a_write_that_blocks_completes_earlier_events_and_a_new_queue_follows_it) {
    use_queue_with(CL_QUEUE_PROFILING_ENABLE);
    cl_mem x = number(0), y = number(0);
    cl_ulong first_time = 0;
    cl_event first = nullptr, event = nullptr;
    const auto time_of = [](cl_event of) {
        return stamp(of, CL_PROFILING_COMMAND_END) - stamp(of, CL_PROFILING_COMMAND_START);
    };
    for (int step = 0; step < 5; step++) {
        count_up(x, queue, step == 0 ? &first : &event);
        store(y, step);
        if (step % 2 == 0) CHECK(clFinish(queue));
        if (step == 0) first_time = time_of(first);
    }
    EXPECT(status_of(event) == CL_COMPLETE && time_of(first) == first_time);
    cl_event gate = clCreateUserEvent(context, nullptr);
    count_up(y, queue, nullptr, gate);
    EXPECT(load(x, new_queue()) == 5 * rounds);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
}

TEST(a_buffer_has_no_reference_of_ours_when_it_is_asked) {
    cl_mem x = number(0);
    count_up(x);
    EXPECT(load(x) == rounds);
    wait_until([&] {
        cl_uint references = 0;
        CHECK(clGetMemObjectInfo(x, CL_MEM_REFERENCE_COUNT, sizeof references, &references, nullptr));
        return references == 1;
    });
}

TEST(an_event_keeps_its_queue) {
    cl_command_queue other = new_queue();
    cl_event event = nullptr;
    count_up(number(0), other, &event);
    CHECK(clReleaseCommandQueue(other));
    CHECK(clWaitForEvents(1, &event));
    CHECK(clFinish(info<cl_command_queue>(event, CL_EVENT_COMMAND_QUEUE)));
}

TEST(a_mistake_fails_in_its_own_call_with_the_driver_s_status) {
    cl_kernel kernel = append_one(), unset = append_one();
    cl_mem x = number(0), y = number(0);
    const size_t one = 1, three = 3, two = 2, huge = 1 << 24;
    const int value = 0;
    const auto among_good_ones = [&](const std::function<cl_int()> &call) {
        for (int round = 0; round < 3; round++) {
            for (int twice = 0; twice < 2; twice++) launch(kernel, {y, x});
            CHECK(clEnqueueFillBuffer(queue, y, &value, 4, 0, 4, 0, nullptr, nullptr));
            CHECK(clEnqueueCopyBuffer(queue, x, y, 0, 0, 4, 0, nullptr, nullptr));
            store(y, 7);
        }
        return call();
    };
    const auto range = [&](cl_kernel of, cl_uint axes, const size_t *global, const size_t *local) {
        return among_good_ones(
            [&] { return clEnqueueNDRangeKernel(queue, of, axes, nullptr, global, local, 0, nullptr, nullptr); });
    };
    EXPECT(range(kernel, 1, &three, &two) == CL_INVALID_WORK_GROUP_SIZE);
    EXPECT(range(kernel, 1, &huge, &huge) != CL_SUCCESS);
    EXPECT(range(kernel, 0, &one, &one) == CL_INVALID_WORK_DIMENSION);
    EXPECT(range(unset, 1, &one, &one) == CL_INVALID_KERNEL_ARGS);
    const auto copy = [&](cl_mem to, size_t start) {
        return among_good_ones([&] { return clEnqueueCopyBuffer(queue, x, to, 0, start, 4, 0, nullptr, nullptr); });
    };
    EXPECT(copy(y, 4) == CL_INVALID_VALUE && copy(x, 0) == CL_MEM_COPY_OVERLAP);
    EXPECT(load(x) == 71);
}

TEST(queues_are_ordered_by_events_and_by_waits) {
    cl_command_queue other = new_queue(), unordered = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem x = number(0), y = number(0);
    for (int step = 1; step <= 10; step++) {
        cl_event first = nullptr;
        count_up(x, queue, &first);
        CHECK(clFlush(queue));
        count_up(x, other, nullptr, first);
        CHECK(clFinish(other));
        CHECK(clEnqueueCopyBuffer(unordered, x, y, 0, 0, sizeof(int), 0, nullptr, nullptr));
        CHECK(clEnqueueBarrierWithWaitList(unordered, 0, nullptr, nullptr));
        EXPECT(load(y, unordered) == 2 * rounds * step);
    }
}

TEST(a_queue_behind_a_user_event_holds_up_no_other) {
    cl_command_queue other = new_queue();
    cl_mem x = number(0), y = number(0);
    count_up(x);
    count_up(y, other);
    cl_event gate = clCreateUserEvent(context, nullptr);
    count_up(x, queue, nullptr, gate);
    count_up(y, other);
    EXPECT(load(y, other) == 2 * rounds);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    count_up(x);
    EXPECT(load(x) == 3 * rounds);
}

TEST(a_wait_is_real_for_a_read_or_a_map_under_way) {
    cl_mem x = number(0), y = number(0);
    for (int step = 1; step <= 10; step++) {
        int read = -1;
        count_up(x);
        CHECK(clEnqueueReadBuffer(queue, x, CL_FALSE, 0, sizeof read, &read, 0, nullptr, nullptr));
        // It must take what the read will have given.
        CHECK(clEnqueueWriteBuffer(queue, y, CL_FALSE, 0, sizeof read, &read, 0, nullptr, nullptr));
        count_up(y);
        void *mapped =
            clEnqueueMapBuffer(queue, y, CL_FALSE, CL_MAP_READ, 0, sizeof read, 0, nullptr, nullptr, nullptr);
        count_up(number(0));
        CHECK(clFinish(queue));
        EXPECT(read == step * rounds && *static_cast<int *>(mapped) == read + rounds);
        CHECK(clEnqueueUnmapMemObject(queue, y, mapped, 0, nullptr, nullptr));
    }
}

TEST(a_wait_is_real_for_a_buffer_in_the_host_s_memory) {
    alignas(4096) static volatile int shared[1024];
    cl_mem x = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof shared, const_cast<int *>(shared), nullptr);
    for (int step = 1; step <= 10; step++) {
        count_up(x);
        CHECK(clFinish(queue));
        EXPECT(seen_by_host(x, shared) == step * rounds);
    }
}

TEST(a_program_can_be_built_again_and_a_launch_keeps_its_own_build) {
    cl_program program = unbuilt("kernel void k(global int *x) { *x += STEP; }");
    cl_mem x = number(0);
    for (const char *options : {"-D STEP=1", "-D STEP=100"}) {
        cl_kernel kernel = built(program, options);
        for (int round = 0; round < rounds; round++) launch(kernel, {x});
        CHECK(clReleaseKernel(kernel));
        EXPECT(load(x) % rounds == 0);
    }
    EXPECT(load(x) == 101 * rounds);
}

TEST(scalars_ranges_and_buffers_may_differ_in_every_launch) {
    cl_kernel kernel = built(unbuilt("kernel void k(global const int *from, global int *to, int at, int add) {"
                                     "    int i = get_global_id(0); to[i + at] = from[i] + add; }"));
    std::vector<int> expected(256), actual(256);
    cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, 4 * 256, expected.data(), nullptr);
    for (int round = 0; round < 600; round++) {
        const size_t items = round < 300 ? 64 : 128 - round % 100;
        const int at = 128 + round % 7 * (round < 300), zero = 0;
        cl_mem between = round < 450 ? x : clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * 256, nullptr, nullptr);
        CHECK(clSetKernelArg(kernel, 0, sizeof x, &x));
        CHECK(clSetKernelArg(kernel, 1, sizeof x, &between));
        CHECK(clSetKernelArg(kernel, 2, sizeof at, &at));
        CHECK(clSetKernelArg(kernel, 3, sizeof round, round % 3 ? &round : &zero));
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, nullptr, 0, nullptr, nullptr));
        CHECK(clEnqueueCopyBuffer(queue, between, x, 4 * at, 0, 4 * items, 0, nullptr, nullptr));
        if (between != x) CHECK(clReleaseMemObject(between));
        for (size_t i = 0; i < items; i++) expected[i] += round % 3 ? round : 0;
    }
    CHECK(clEnqueueReadBuffer(queue, x, CL_TRUE, 0, 4 * 128, actual.data(), 0, nullptr, nullptr));
    EXPECT(actual == expected);
}

TEST(threads_have_queues_of_their_own) {
    cl_program program = unbuilt("kernel void k(global int *x) { *x += 1; }");
    built(program);
    std::vector<std::thread> threads;
    for (int thread = 0; thread < 4; thread++) {
        threads.emplace_back([&] {
            cl_command_queue own = new_queue();
            cl_kernel kernel = clCreateKernel(program, "k", nullptr);
            cl_mem x = number(0);
            for (int step = 1; step <= 20; step++) {
                for (int round = 0; round < 50; round++) launch(kernel, {x}, own);
                CHECK(clFinish(own));
                EXPECT(step % 3 != 0 || load(x, own) == 50 * step);
            }
            CHECK(clReleaseCommandQueue(own));
        });
    }
    for (std::thread &thread : threads) thread.join();
}

TEST(a_forked_child_can_end_and_the_parent_goes_on) {
    cl_mem x = number(0);
    count_up(x);
    const pid_t child = fork();
    if (child == 0) _exit(5);
    int status = 0;
    EXPECT(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 5);
    count_up(x);
    EXPECT(load(x) == 2 * rounds);
}

TEST(a_function_of_an_extension_follows_held_commands_and_takes_their_events) {
    cl_mem x = number(0), y = number(0);
    cl_event event = nullptr;
    cl_command_queue other = new_queue();
    count_up(x, queue, &event);
    CHECK(clFlush(queue));
    CHECK(call_extension<cl_int>("clEnqueueCopyFAKE", other, x, y, 1U, &event));
    EXPECT(load(y, other) == rounds);
}

TEST(a_capture_can_follow_held_commands) {
    cl_mem x = number(0);
    cl_event event = nullptr;
    count_up(x, queue, &event);
    uk_plan plan = captured([&] { count_up(x, queue, nullptr, event); });
    CHECK(ukEnqueuePlan(plan, 1, &event, nullptr));
    count_up(x);
    CHECK(ukRunPlan(plan));
    EXPECT(load(x) == 5 * rounds);
}
