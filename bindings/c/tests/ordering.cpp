// Steps with several queues, events and threads.

#include "support.hpp"

#include <atomic>
#include <chrono>
#include <thread>

namespace {

// Holds up a queue, as a slow command would.
class Gate {
  public:
    explicit Gate(cl_command_queue on) : event(clCreateUserEvent(context, nullptr)) {
        CHECK(clEnqueueBarrierWithWaitList(on, 1, &event, nullptr));
    }

    void open() const { CHECK(clSetUserEventStatus(event, CL_COMPLETE)); }

    // A command that does not wait for the gate has time to show it.
    void open_in_a_while() const {
        std::this_thread::sleep_for(std::chrono::milliseconds(200));
        open();
    }

    cl_event event;
};

void write_later(cl_command_queue on, cl_mem buffer, const int *value, cl_event after = nullptr) {
    CHECK(clEnqueueWriteBuffer(on, buffer, CL_FALSE, 0, sizeof *value, value, after ? 1 : 0, after ? &after : nullptr,
                               nullptr));
}

cl_ulong time_of(cl_event event, cl_profiling_info moment) {
    cl_ulong time = 0;
    CHECK(clGetEventProfilingInfo(event, moment, sizeof time, &time, nullptr));
    return time;
}

} // namespace

TEST(events_from_before_the_capture_need_no_replay) {
    cl_mem x = number(0);
    cl_event of_other_queue = nullptr, of_user = clCreateUserEvent(context, nullptr);
    launch(append_one(), {x, x}, new_queue(), nullptr, &of_other_queue);
    CHECK(clSetUserEventStatus(of_user, CL_COMPLETE));
    CHECK(ukRunPlan(captured([&] {
        launch(append_one(), {x, x}, queue, of_other_queue);
        launch(append_one(), {x, x}, queue, of_user);
    })));
    EXPECT(load(x) == 11111);
}

TEST(a_wait_for_an_open_user_event_is_refused) {
    EXPECT(is_refused([] { Gate(queue).open(); }, "clEnqueueBarrierWithWaitList", "user event"));
}

TEST(a_capture_ends_while_its_queue_is_held_up) {
    static const int four = 4, pattern[4] = {1, 2, 3, 4};
    cl_mem x = number(0), wide = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof pattern, nullptr, nullptr);
    const Gate gate(queue);
    uk_plan plan = captured([&] {
        write_later(queue, x, &four);
        CHECK(clEnqueueFillBuffer(queue, wide, pattern, sizeof pattern, 0, sizeof pattern, 0, nullptr, nullptr));
        launch(append_one(), {number(5), wide});
        launch(append_one(), {x, x});
    });
    CHECK(ukEnqueuePlan(plan, 0, nullptr, nullptr));
    gate.open();
    EXPECT(load(x) == 41 && load(wide) == 51);
}

TEST(a_write_takes_the_bytes_that_an_earlier_read_delivers) {
    static int staging[2] = {-1, -1};
    cl_mem from = number(7), line = number(0), rows = clCreateBuffer(context, CL_MEM_READ_WRITE, 4, nullptr, nullptr);
    const Gate gate(queue);
    CHECK(clEnqueueReadBuffer(queue, from, CL_FALSE, 0, sizeof(int), staging, 0, nullptr, nullptr));
    uk_plan plan = captured([&] {
        const size_t origin[3] = {0, 0, 0}, two_rows[3] = {2, 2, 1};
        write_later(queue, line, staging);
        CHECK(clEnqueueWriteBufferRect(queue, rows, CL_FALSE, origin, origin, two_rows, 0, 0, sizeof(int), 0, staging,
                                       0, nullptr, nullptr));
    });
    gate.open();
    const int expected = load(rows);
    staging[0] = staging[1] = 0;
    store(line, 0);
    store(rows, 0);
    CHECK(ukRunPlan(plan));
    EXPECT(load(line) == 7 && load(rows) == expected && expected != -1);
}

TEST(a_run_follows_earlier_commands_of_an_out_of_order_queue) {
    static const int four = 4;
    queue = new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_mem x = number(0), y = number(0);
    uk_plan plan = captured([&] {
        CHECK(clEnqueueBarrierWithWaitList(queue, 0, nullptr, nullptr));
        launch(append_one(), {x, y});
    });
    CHECK(ukRunPlan(plan));
    const Gate gate(new_queue());
    write_later(queue, x, &four, gate.event);
    CHECK(ukEnqueuePlan(plan, 0, nullptr, nullptr));
    CHECK(clFlush(queue));
    gate.open_in_a_while();
    EXPECT(load(y) == 41);
}

TEST(a_second_queue_s_work_is_replayed_in_its_place_in_that_queue) {
    static const int four = 4;
    cl_command_queue second = new_queue();
    cl_mem x = number(0), y = number(0);
    uk_plan plan = captured([&] {
        cl_event done = nullptr;
        launch(append_one(), {x, y}, second, nullptr, &done);
        launch(append_one(), {y, y}, queue, done);
    });
    CHECK(ukRunPlan(plan));
    EXPECT(ukPlanTasks(plan) == 2 && explanation_has(plan, "used 2 queues"));

    const Gate before(second);
    write_later(second, x, &four);
    CHECK(ukEnqueuePlan(plan, 0, nullptr, nullptr));
    before.open_in_a_while();
    EXPECT(load(y) == 411);

    store(x, 5);
    const Gate after(queue);
    CHECK(ukEnqueuePlan(plan, 0, nullptr, nullptr));
    std::thread opener([&] { after.open_in_a_while(); });
    EXPECT(load(y, second) == 511);
    opener.join();
}

TEST(a_run_waits_for_a_queue_that_the_step_finished) {
    static const int four = 4;
    cl_command_queue uploads = new_queue();
    cl_mem x = number(0), y = number(0);
    uk_plan plan = captured([&] {
        CHECK(clFinish(uploads));
        launch(append_one(), {x, y});
    });
    CHECK(ukRunPlan(plan));
    const Gate gate(uploads);
    write_later(uploads, x, &four);
    CHECK(ukEnqueuePlan(plan, 0, nullptr, nullptr));
    gate.open_in_a_while();
    EXPECT(load(y) == 41);
}

TEST(work_in_another_context_is_refused) {
    cl_context other = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue there = clCreateCommandQueue(other, device, 0, nullptr);
    cl_mem x = clCreateBuffer(other, CL_MEM_READ_WRITE, sizeof(int), nullptr, nullptr);
    const int four = 4;
    const auto step = [&] {
        CHECK(clEnqueueFillBuffer(there, x, &four, sizeof four, 0, sizeof four, 0, nullptr, nullptr));
    };
    EXPECT(is_refused(step, "clEnqueueFillBuffer", "Capture that queue too"));
    EXPECT(load(x, there) == 4);
}

TEST(one_thread_captures_two_queues_as_two_plans) {
    cl_command_queue second = new_queue();
    cl_mem shared = number(4), x = number(0), y = number(0);
    uk_plan other = nullptr;
    CHECK(ukBeginCapture(second));
    uk_plan plan = captured([&] {
        launch(append_one(), {shared, x});
        launch(append_one(), {shared, y}, second);
    });
    CHECK(ukEndCapture(second, &other));
    CHECK(clFinish(second));
    store(shared, 5);
    CHECK(ukRunPlan(plan));
    EXPECT(load(x) == 51 && load(y) == 41);
    CHECK(ukRunPlan(other));
    EXPECT(load(y) == 51);
}

TEST(a_worker_s_commands_are_replayed_on_the_captured_queue_and_refused_on_another) {
    cl_command_queue second = new_queue();
    cl_mem x = number(0), y = number(0);
    const auto step_with_worker = [&](cl_command_queue on, cl_mem buffer) {
        launch(append_one(), {x, x});
        CHECK(clFinish(queue));
        std::thread([&] {
            launch(append_one(), {buffer, buffer}, on);
            CHECK(clFinish(on));
        }).join();
    };
    CHECK(ukRunPlan(captured([&] { step_with_worker(queue, x); })));
    EXPECT(load(x) == 1111);
    EXPECT(is_refused([&] { step_with_worker(second, x); }, "clEnqueueNDRangeKernel", "memory that the captured work"));
    EXPECT(is_refused([&] { step_with_worker(second, y); }, "clEnqueueNDRangeKernel", "a part of the step"));
    const auto read_on_worker = [&] { std::thread([&] { load(y, second); }).join(); };
    EXPECT(is_refused(read_on_worker, "clEnqueueReadBuffer", "a part of the step"));
}

TEST(a_thread_that_goes_about_its_own_business_is_left_out) {
    cl_command_queue second = new_queue();
    cl_mem shared = number(4), x = number(0), y = number(0);
    cl_kernel its_kernel = append_one();
    std::atomic<int> rounds(0);
    std::atomic<bool> is_over(false);
    launch(its_kernel, {shared, y}, second);
    CHECK(clFinish(second));
    std::thread background([&] {
        for (; !is_over; rounds++) {
            launch(its_kernel, {shared, y}, second);
            CHECK(clFinish(second));
        }
    });
    uk_plan plan = captured([&] {
        launch(append_one(), {shared, x});
        for (const int first = rounds; rounds < first + 2;) std::this_thread::yield();
    });
    is_over = true;
    background.join();
    EXPECT(ukPlanTasks(plan) == 1 && explanation_has(plan, "warning: another thread called clEnqueueNDRangeKernel"));
}

TEST(a_run_s_event_is_profiled_from_its_first_launch_to_its_last) {
    queue = new_queue(CL_QUEUE_PROFILING_ENABLE);
    cl_kernel slow =
        built(unbuilt("kernel void k(volatile global int *x) { for (int i = 0; i < 50000000; i++) *x = i; }"));
    // A `constant` argument that the plan writes takes a launch of its own.
    cl_kernel quick = built(unbuilt("kernel void k(constant int *x, global int *y) { *y = *x; }"));
    cl_mem x = number(0), y = number(0);
    uk_plan plan = captured([&] {
        launch(slow, {x});
        launch(quick, {x, y});
    });
    cl_event before = nullptr, run = nullptr;
    CHECK(ukRunPlan(plan));
    // The gate keeps the host's time to enqueue out of the comparison.
    const Gate gate(queue);
    launch(append_one(), {number(0), y}, queue, nullptr, &before);
    CHECK(ukEnqueuePlan(plan, 0, nullptr, &run));
    CHECK(clRetainEvent(run));
    CHECK(clReleaseEvent(run));
    gate.open();
    CHECK(clFinish(queue));
    const cl_ulong earlier = time_of(before, CL_PROFILING_COMMAND_END);
    const cl_ulong start = time_of(run, CL_PROFILING_COMMAND_START), end = time_of(run, CL_PROFILING_COMMAND_END);
    EXPECT(ukPlanLaunches(plan) >= 2 && time_of(run, CL_PROFILING_COMMAND_QUEUED) <= start);
    EXPECT(earlier <= start && start - earlier < end - start);
    CHECK(clReleaseEvent(run));
}
