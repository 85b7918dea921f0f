// What the tests of the installed library share. Each test runs in a process of its own, in an empty folder.

#ifndef SUPPORT_HPP
#define SUPPORT_HPP

#include "../examples/common.h"

#include <cstring>
#include <functional>
#include <string>
#include <vector>

#define EXPECT(condition) check((condition) ? CL_SUCCESS : 1, #condition)

// CMakeLists.txt finds the tests by this word at the start of a line.
#define TEST(name)                                                                                                     \
    static void name();                                                                                                \
    static const bool name##_is_listed = list_test(#name, name);                                                       \
    static void name()

bool list_test(const char *name, void (*test)());

extern cl_device_id device;
extern cl_context context;
extern cl_command_queue queue;

inline bool last_error_has(const char *words) { return std::strstr(ukLastError(), words) != nullptr; }

inline cl_command_queue new_queue(cl_command_queue_properties properties = 0) {
    return clCreateCommandQueue(context, device, properties, nullptr);
}

inline cl_program unbuilt(const char *text) { return clCreateProgramWithSource(context, 1, &text, nullptr, nullptr); }

// The kernel named `k` in a program.
inline cl_kernel built(cl_program program, const char *options = "") {
    CHECK(clBuildProgram(program, 0, nullptr, options, nullptr, nullptr));
    return clCreateKernel(program, "k", nullptr);
}

// A kernel that sets `*to` to `10 * *from + 1`. The two may be the same, and the digits then count its launches.
inline cl_kernel append_one() {
    static cl_program program =
        unbuilt("kernel void k(global const int *from, global int *to) { *to = 10 * *from + 1; }");
    static cl_kernel first = built(program);
    return first ? clCreateKernel(program, "k", nullptr) : nullptr;
}

// A buffer of one `int`.
inline cl_mem number(int value) { return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, nullptr); }

inline cl_mem scratch() { return clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(int), nullptr, nullptr); }

inline void store(cl_mem buffer, int value) {
    CHECK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof value, &value, 0, nullptr, nullptr));
}

inline int load(cl_mem buffer, cl_command_queue on = queue) {
    int value = 0;
    CHECK(clEnqueueReadBuffer(on, buffer, CL_TRUE, 0, sizeof value, &value, 0, nullptr, nullptr));
    return value;
}

// One work-item, with these buffers as its first arguments.
inline void launch(cl_kernel kernel, const std::vector<cl_mem> &buffers, cl_command_queue on = queue,
                   cl_event after = nullptr, cl_event *done = nullptr) {
    const size_t one = 1;
    for (cl_uint i = 0; i < buffers.size(); i++) CHECK(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
    CHECK(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &one, &one, after ? 1 : 0, after ? &after : nullptr, done));
}

// A function from fake_extension.c.
template <typename Result, typename... Arguments>
Result call_extension(const char *name, Arguments... arguments) {
    cl_platform_id platform = nullptr;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_PLATFORM, sizeof platform, &platform, nullptr));
    void *function = clGetExtensionFunctionAddressForPlatform(platform, name);
    EXPECT(function != nullptr);
    return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

inline uk_plan captured(const std::function<void()> &step) {
    uk_plan plan = nullptr;
    CHECK(ukBeginCapture(queue));
    step();
    CHECK(ukEndCapture(queue, &plan));
    return plan;
}

// Whether a capture of the step fails, with an error that names this call and has these words.
inline bool is_refused(const std::function<void()> &step, const char *call, const char *words) {
    uk_plan plan = nullptr;
    CHECK(ukBeginCapture(queue));
    step();
    return ukEndCapture(queue, &plan) == UK_NOT_REPLAYABLE && last_error_has(call) && last_error_has(words);
}

inline bool explanation_has(uk_plan plan, const char *words) {
    char *text = nullptr;
    CHECK(ukExplainPlan(plan, &text));
    const bool has = std::strstr(text, words) != nullptr;
    ukReleaseText(text);
    return has;
}

#endif
