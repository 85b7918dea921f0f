// Buffers that the program replaces, pools and frees.

#include "support.hpp"

#include <utility>

TEST(a_buffer_that_is_replaced_by_a_new_one_is_refused) {
    cl_mem x = number(0);
    const auto step = [&] {
        cl_mem next = scratch();
        launch(append_one(), {x, next});
        CHECK(clReleaseMemObject(x));
        x = next;
    };
    EXPECT(is_refused(step, "clReleaseMemObject", "in place"));
    EXPECT(load(x) == 1);
}

TEST(an_input_that_is_released_and_not_replaced_is_kept) {
    cl_mem input = number(4), x = number(0);
    uk_plan plan = captured([&] {
        launch(append_one(), {input, x});
        CHECK(clReleaseMemObject(input));
    });
    store(x, 0);
    CHECK(ukRunPlan(plan));
    EXPECT(load(x) == 41);
}

TEST(arguments_that_are_swapped_for_the_next_step_are_refused) {
    cl_kernel kernel = append_one();
    cl_mem from = number(0), to = number(0);
    const auto swap = [&] {
        std::swap(from, to);
        CHECK(clSetKernelArg(kernel, 0, sizeof from, &from));
        CHECK(clSetKernelArg(kernel, 1, sizeof to, &to));
    };
    const auto step = [&] {
        launch(kernel, {});
        swap();
    };
    swap();
    EXPECT(is_refused(step, "clSetKernelArg", "as many steps"));
    CHECK(ukRunPlan(captured([&] { step(), step(); })));
    EXPECT(load(from) == 11111);
}

TEST(a_pool_that_hands_out_the_plan_s_scratch_is_an_error) {
    cl_mem x = number(0), block = nullptr;
    const auto step = [&] {
        if (!block) block = scratch();
        launch(append_one(), {x, block});
        launch(append_one(), {block, x});
    };
    uk_plan plan = captured(step);
    step();
    CHECK(ukRunPlan(plan));
    EXPECT(load(x) == 111111 && load(block) == 11111);

    store(block, 7);
    EXPECT(ukRunPlan(plan) == UK_NOT_REPLAYABLE && last_error_has("clEnqueueWriteBuffer") && last_error_has("pool"));
    EXPECT(load(block) == 7);
    launch(append_one(), {x, block});
    EXPECT(ukEnqueuePlan(plan, 0, nullptr, nullptr) == UK_NOT_REPLAYABLE && last_error_has("clEnqueueNDRangeKernel"));
    EXPECT(load(block) == 1111111);
}

static void CL_CALLBACK set_flag(cl_mem, void *flag) { *static_cast<bool *>(flag) = true; }

TEST(host_memory_that_may_have_been_freed_is_not_used) {
    alignas(4096) static int memory[2][1024] = {{4}, {4}};
    static bool is_freed = false;
    cl_mem x = number(0);
    for (const bool has_destructor : {false, true}) {
        cl_mem table = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof *memory, memory[has_destructor], nullptr);
        if (has_destructor) CHECK(clSetMemObjectDestructorCallback(table, set_flag, &is_freed));
        uk_plan plan = captured([&] { launch(append_one(), {table, x}); });
        store(x, 0);
        CHECK(clReleaseMemObject(table));
        if (has_destructor) {
            CHECK(ukRunPlan(plan));
            EXPECT(load(x) == 41 && !is_freed);
        } else {
            EXPECT(ukRunPlan(plan) == UK_NOT_REPLAYABLE && last_error_has("CL_MEM_USE_HOST_PTR"));
            EXPECT(ukVerifyPlan(plan, 0, nullptr) == UK_NOT_REPLAYABLE && load(x) == 0);
        }
    }
}
