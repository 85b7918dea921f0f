// Commands and objects of vendors' extensions, from fake_extension.c.

#include "support.hpp"

TEST(a_command_of_an_extension_runs_and_is_refused) {
    cl_mem x = number(0);
    const char *name = "clEnqueueFillWithSumFAKE";
    const auto fill = [&] { CHECK(call_extension<cl_int>(name, queue, x, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)); };
    EXPECT(is_refused(fill, name, "standard functions"));
    EXPECT(load(x) == 78);
}

TEST(a_command_buffer_is_refused_although_it_names_no_queue) {
    const char *name = "clEnqueueCommandBufferFAKE";
    const auto enqueue = [&] { CHECK(call_extension<cl_int>(name, 0U, static_cast<void *>(nullptr))); };
    EXPECT(is_refused(enqueue, name, "extension"));
}

TEST(an_argument_that_an_extension_has_replaced_is_refused) {
    cl_kernel kernel = append_one();
    cl_mem x = number(0), y = number(0);
    launch(kernel, {x, x});
    CHECK(call_extension<cl_int>("clSetKernelArgPointerFAKE", kernel, 1U, y));
    EXPECT(is_refused([&] { launch(kernel, {x}); }, "clEnqueueNDRangeKernel", "Use buffers"));
}

TEST(a_buffer_from_an_extension_is_refused_with_or_without_a_source) {
    cl_mem unknown = call_extension<cl_mem>("clCreateBufferFAKE", context);
    cl_program part = unbuilt("kernel void k(global int *x, ulong n) { *x = n >> 12; }");
    CHECK(clCompileProgram(part, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr));
    cl_kernel linked =
        clCreateKernel(clLinkProgram(context, 0, nullptr, "", 1, &part, nullptr, nullptr, nullptr), "k", nullptr);
    const cl_ulong like_an_address = 7 << 12;
    CHECK(clSetKernelArg(linked, 1, sizeof like_an_address, &like_an_address));
    EXPECT(is_refused([&] { launch(linked, {unknown}); }, "clEnqueueNDRangeKernel", "did not see being made"));
    EXPECT(is_refused([&] { launch(append_one(), {unknown, unknown}); }, "clEnqueueNDRangeKernel", "did not see"));

    cl_mem x = number(0);
    uk_plan plan = captured([&] { launch(linked, {x}); });
    store(x, 0);
    CHECK(ukRunPlan(plan));
    EXPECT(load(x) == 7);
    EXPECT(explanation_has(plan, "warning: no kernel of this plan could be stitched"));
}
