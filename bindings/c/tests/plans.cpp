// Plans: running them, changing them, sharing them between threads, and letting go of them.

#include "support.hpp"

#include <array>
#include <fstream>
#include <numeric>
#include <thread>

namespace {

constexpr size_t size = 256;
// Enough for a plan to try each of its strategies.
constexpr int replays = 25;

const char *source = R"(
kernel void add(global const int *from, global int *to, int amount) {
    to[get_global_id(0)] = from[get_global_id(0)] + amount;
}
kernel void reverse(global int *values, local int *tile) {
    tile[get_local_id(0)] = values[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    values[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)] ^ get_group_id(0);
})";

cl_program program() {
    static cl_program made = unbuilt(source);
    static const cl_int status = clBuildProgram(made, 0, nullptr, nullptr, nullptr, nullptr);
    CHECK(status);
    return made;
}

// As CLBlast does, it makes a kernel for each launch.
class Worker {
  public:
    Worker() {
        std::iota(start.begin(), start.end(), 0);
        queue = clCreateCommandQueue(context, device, 0, nullptr);
        values = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof start, start.data(), nullptr);
    }
    Worker(const Worker &) = delete;
    Worker &operator=(const Worker &) = delete;
    ~Worker() {
        clReleaseMemObject(values);
        clReleaseCommandQueue(queue);
    }

    void step(int amount = 3) const {
        cl_mem between = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof start, nullptr, nullptr);
        launch("add", {{sizeof(cl_mem), &values}, {sizeof(cl_mem), &between}, {sizeof amount, &amount}});
        launch("add", {{sizeof(cl_mem), &between}, {sizeof(cl_mem), &values}, {sizeof amount, &amount}});
        CHECK(clReleaseMemObject(between));
        launch("reverse", {{sizeof(cl_mem), &values}, {32 * sizeof(int), nullptr}});
    }

    uk_plan capture() const {
        uk_plan plan = nullptr;
        CHECK(ukBeginCapture(queue));
        step();
        CHECK(ukEndCapture(queue, &plan));
        return plan;
    }

    std::array<int, size> read() const {
        std::array<int, size> result{};
        CHECK(clEnqueueReadBuffer(queue, values, CL_TRUE, 0, sizeof result, result.data(), 0, nullptr, nullptr));
        return result;
    }

    cl_command_queue queue;

  private:
    void launch(const char *name, const std::vector<std::pair<size_t, const void *>> &arguments) const {
        const size_t group = 32;
        cl_kernel kernel = clCreateKernel(program(), name, nullptr);
        for (cl_uint i = 0; i < arguments.size(); i++) {
            CHECK(clSetKernelArg(kernel, i, arguments[i].first, arguments[i].second));
        }
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &size, &group, 0, nullptr, nullptr));
        CHECK(clReleaseKernel(kernel));
    }

    std::array<int, size> start{};
    cl_mem values;
};

size_t resident_bytes() {
    size_t mapped = 0, resident = 0;
    std::ifstream("/proc/self/statm") >> mapped >> resident;
    return resident * 4096;
}

} // namespace

TEST(replays_equal_the_loop) {
    const Worker own, captured;
    own.step();
    uk_plan plan = captured.capture();
    EXPECT(ukPlanTasks(plan) == 3 && ukPlanLaunches(plan) < 3);
    for (int round = 0; round < replays; round++) {
        own.step(round);
        CHECK(ukSetPlanScalar(plan, "add", "amount", UK_EVERY_LAUNCH, sizeof round, &round));
        CHECK(ukEnqueuePlan(plan, 0, nullptr, nullptr));
        EXPECT(own.read() == captured.read());
    }
    CHECK(ukVerifyPlan(plan, 0, nullptr));
    CHECK(ukReleasePlan(plan));
}

TEST(threads_capture_and_share_plans) {
    const Worker own, shared;
    own.step();
    uk_plan plan = shared.capture();
    std::array<std::thread, 4> threads;
    for (auto &thread : threads) {
        thread = std::thread([plan] {
            replays_equal_the_loop();
            for (int round = 0; round < replays; round++) CHECK(ukRunPlan(plan));
        });
    }
    for (auto &thread : threads) {
        thread.join();
        for (int round = 0; round < replays; round++) own.step();
    }
    EXPECT(own.read() == shared.read());
    CHECK(ukReleasePlan(plan));
}

TEST(mistakes_are_errors) {
    const Worker worker;
    uk_plan plan = worker.capture(), other = plan;
    const double wide = 1;
    EXPECT(ukBeginCapture(nullptr) == CL_INVALID_COMMAND_QUEUE);
    EXPECT(ukEndCapture(worker.queue, &other) == CL_INVALID_OPERATION && other == nullptr);
    EXPECT(ukEnqueuePlan(plan, 1, nullptr, nullptr) == CL_INVALID_EVENT_WAIT_LIST);
    EXPECT(ukSetPlanScalar(plan, "add", "amount", 0, sizeof wide, &wide) != 0 && last_error_has("4 bytes, not 8"));
    EXPECT(ukSetPlanScalar(plan, nullptr, "amount", 0, sizeof wide, &wide) != 0 && last_error_has("is null"));
    EXPECT(ukSavePlan(plan, nullptr) == CL_INVALID_VALUE);

    CHECK(ukBeginCapture(worker.queue));
    EXPECT(ukBeginCapture(worker.queue) == CL_INVALID_OPERATION && last_error_has("nest"));
    worker.read();
    EXPECT(ukEndCapture(worker.queue, &other) == UK_NOT_REPLAYABLE && last_error_has("clEnqueueReadBuffer"));

    CHECK(ukReleasePlan(plan));
    EXPECT(ukRunPlan(plan) == CL_INVALID_VALUE && ukReleasePlan(plan) == CL_INVALID_VALUE && ukPlanTasks(plan) == 0);
}

TEST(a_thousand_captures_hold_memory_flat) {
    const Worker lasting;
    size_t warm = 0;
    for (int round = 0; round < 1200; round++) {
        uk_plan plan = lasting.capture();
        CHECK(ukRunPlan(plan));
        CHECK(ukReleasePlan(plan));
        if (round == 200) warm = resident_bytes();
    }
    printf("resident: %zu bytes, then %zu\n", warm, resident_bytes());
    EXPECT(resident_bytes() < warm + (1 << 20));
}

TEST(a_plan_outlives_the_program_s_objects) {
    uk_plan plan = Worker().capture();
    CHECK(clReleaseProgram(program()));
    CHECK(clReleaseContext(context));
    for (int round = 0; round < replays; round++) CHECK(ukRunPlan(plan));
    CHECK(ukVerifyPlan(plan, 0, nullptr));
    CHECK(ukReleasePlan(plan));
}
