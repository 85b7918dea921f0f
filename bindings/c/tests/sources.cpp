// A replay runs the code that the driver built, whatever its headers and options are and whatever becomes of them.

#include "support.hpp"

#include <fstream>

#include <sys/stat.h>
#include <unistd.h>

namespace {

void write_file(const char *path, const std::string &text) { std::ofstream(path) << text << "\n"; }

// Checks that a replay of the kernel gives what the kernel itself does.
uk_plan replayed(cl_kernel kernel) {
    cl_mem x = number(0);
    uk_plan plan = captured([&] { launch(kernel, {x}); });
    const int expected = load(x);
    store(x, 0);
    CHECK(ukRunPlan(plan));
    EXPECT(expected != 0 && load(x) == expected);
    return plan;
}

bool is_from_source(uk_plan plan) { return !explanation_has(plan, "the program's own object"); }

} // namespace

TEST(headers_are_those_of_the_build) {
    mkdir("include", 0700);
    write_file("include/outer.h",
               "#ifndef OUTER\n#define OUTER\n#include \"../include/outer.h\"\n#include NAME\n#endif");
    write_file("include/inner.h", "#ifdef __OPENCL_VERSION__\n#include \"value.h\"\n#endif");
    write_file("include/value.h", "#define VALUE 1");
    write_file("older.h", "#define VALUE 2");
    const char *text = "#define NAME \"inner.h\"\n#include <outer.h>\nkernel void k(global int *x) { *x = VALUE; }";
    cl_kernel kernel = built(unbuilt(text), "-I include");
    EXPECT(rename("older.h", "include/value.h") == 0 && is_from_source(replayed(kernel)));
    EXPECT(unlink("include/outer.h") == 0 && chdir("/") == 0);
    queue = new_queue();
    EXPECT(is_from_source(replayed(kernel)));
}

TEST(a_header_in_two_folders_is_the_one_that_the_driver_took) {
    mkdir("include", 0700);
    write_file("value.h", "#define VALUE 1");
    write_file("include/value.h", "#define VALUE 2");
    for (const std::string name : {"\"value.h\"", "<value.h>"}) {
        const std::string text = "#include " + name + "\nkernel void k(global int *x) { *x = VALUE; }";
        EXPECT(
            explanation_has(replayed(built(unbuilt(text.c_str()), "-I include")), "both have a header named value.h"));
    }
}

TEST(quotes_in_options_mean_what_they_meant_to_the_driver) {
    const char *text = "#define QUOTE(x) #x\n#define LENGTH(x) sizeof(QUOTE(x))\n"
                       "kernel void k(global int *x) { *x = LENGTH(TEXT); }";
    // NVIDIA has its own reading even of these quotes.
    char vendor[256] = "";
    CHECK(clGetDeviceInfo(device, CL_DEVICE_VENDOR, sizeof vendor, vendor, nullptr));
    const bool is_stitched = is_from_source(replayed(built(unbuilt(text), "-D TEXT='q'")));
    EXPECT(is_stitched || std::string(vendor).find("NVIDIA") == 0);
    for (const char *options : {R"(-D TEXT="one two")", R"(-DTEXT=\"word\")", R"(-DTEXT=one\\two)"}) {
        replayed(built(unbuilt(text), options));
    }
}

TEST(a_program_that_is_built_again_replays_each_build) {
    cl_program program = unbuilt("#include \"digit.h\"\nkernel void k(global int *x) { *x = 10 * *x + DIGIT; }");
    cl_mem x = number(0);
    uk_plan plan = captured([&] {
        for (const std::string digit : {"1", "2"}) {
            write_file("digit.h", "#define DIGIT " + digit);
            // A driver's own cache may miss a change of a header.
            cl_kernel kernel = built(program, ("-I . -D BUILD=" + digit).c_str());
            launch(kernel, {x});
            CHECK(clFinish(queue));
            CHECK(clReleaseKernel(kernel));
            // The driver lets go of a kernel a moment after its last command has ended.
            usleep(100000);
        }
    });
    CHECK(ukRunPlan(plan));
    EXPECT(load(x) == 1212);
    CHECK(ukVerifyPlan(plan, 0, nullptr));
}

TEST(a_plan_gives_way_when_the_object_that_it_launches_is_built_again) {
    mkdir("include", 0700);
    write_file("value.h", "#define VALUE 1");
    write_file("include/value.h", "#define VALUE 1");
    cl_program program = unbuilt("#include \"value.h\"\nkernel void k(global int *x) { *x = VALUE; }");
    cl_mem x = number(0);
    const auto step = [&] {
        cl_kernel kernel = built(program, "-I include");
        launch(kernel, {x});
        CHECK(clFinish(queue));
        CHECK(clReleaseKernel(kernel));
        usleep(100000);
    };
    EXPECT(is_refused([&] { step(), step(); }, "clBuildProgram", "a new cl_program"));
    uk_plan plan = captured(step);
    CHECK(ukRunPlan(plan));
    usleep(100000);
    step();
    EXPECT(ukRunPlan(plan) == UK_NOT_REPLAYABLE && last_error_has("clBuildProgram"));
    CHECK(ukReleasePlan(plan));
}

TEST(a_kernel_outlives_the_handle_of_its_program) {
    cl_program program = unbuilt("kernel void k(global int *x) { *x = 5; }");
    cl_kernel kernel = built(program);
    CHECK(clReleaseProgram(program));
    uk_plan plan = replayed(kernel);
    CHECK(clReleaseKernel(kernel));
    CHECK(ukVerifyPlan(plan, 0, nullptr));
}

TEST(verify_compares_with_the_program_s_own_kernels) {
    // Only the driver knows what it calls the text that it is given.
    cl_kernel kernel = built(unbuilt("kernel void k(global int *x, int by) { *x = by * sizeof(__FILE__); }"));
    cl_mem x = number(0);
    const int zero = 0, one = 1;
    CHECK(clSetKernelArg(kernel, 1, sizeof zero, &zero));
    uk_plan plan = captured([&] { launch(kernel, {x}); });
    CHECK(ukVerifyPlan(plan, 0, nullptr));
    CHECK(ukSetPlanScalar(plan, "k", "by", 0, sizeof one, &one));
    EXPECT(ukVerifyPlan(plan, 0, nullptr) == UK_RESULTS_DIFFER && last_error_has("the program's own kernels"));
}
