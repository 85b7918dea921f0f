// Runs generated host programs, and writes a line with the seed and the results of each to a file:
//
//     generated FILE [replay]
//
// With `replay` it captures each program's step and replays it, for which the library must be preloaded.
// UBERKERNEL_SEED is the first seed, UBERKERNEL_PROGRAMS the number of programs, and UBERKERNEL_ROUNDS how often each
// is repeated. `compare` runs it in every way.

#define CL_TARGET_OPENCL_VERSION 120

#include "host.hpp"

#include <fstream>
#include <string>

#include <dlfcn.h>

#include <uberkernel.h>

#define PRELOADED(function) reinterpret_cast<decltype(&function)>(dlsym(RTLD_DEFAULT, #function))

namespace {

uint32_t setting(const char *name, uint32_t otherwise) {
    const char *text = getenv(name);
    return text ? static_cast<uint32_t>(std::stoul(text)) : otherwise;
}

// A GPU if any platform has one.
cl_device_id find_device() {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = nullptr;
    MUST(clGetPlatformIDs(16, platforms, &count));
    for (const cl_device_type type : {cl_device_type{CL_DEVICE_TYPE_GPU}, cl_device_type{CL_DEVICE_TYPE_ALL}}) {
        for (cl_uint i = 0; i < count && i < 16 && !device; i++)
            clGetDeviceIDs(platforms[i], type, 1, &device, nullptr);
    }
    return device;
}

// Null if the capture fails, as it may for such a program.
uk_plan capture(Host &host, const Program &program) {
    uk_plan plan = nullptr;
    MUST(PRELOADED(ukBeginCapture)(host.queues[0]));
    host.run(program.step);
    const cl_int status = PRELOADED(ukEndCapture)(host.queues[0], &plan);
    if (status != UK_NOT_REPLAYABLE || program.must_replay()) must(status, PRELOADED(ukLastError)());
    return plan;
}

void run(Host &host, const Program &program, bool replays) {
    uk_plan plan = nullptr;
    for (const auto &interlude : program.interludes) {
        if (plan) {
            host.run_as_one([&](cl_command_queue, cl_uint count, const cl_event *waits, cl_event *done) {
                const cl_int status = PRELOADED(ukEnqueuePlan)(plan, count, waits, done);
                must(status, PRELOADED(ukLastError)());
                return status;
            });
        } else if (replays && &interlude == &program.interludes.front()) {
            plan = capture(host, program);
        } else {
            host.run(program.step);
        }
        host.run(interlude);
    }
    if (plan) MUST(PRELOADED(ukReleasePlan)(plan));
}

} // namespace

int main(int count, char **arguments) {
    if (count < 2) return 2;
    std::ofstream results(arguments[1]);
    cl_device_id device = find_device();
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    const char *text = kernels;
    cl_program code = clCreateProgramWithSource(context, 1, &text, nullptr, nullptr);
    MUST(clBuildProgram(code, 0, nullptr, nullptr, nullptr, nullptr));
    const uint32_t first = setting("UBERKERNEL_SEED", 1);
    for (uint32_t index = 0; index < setting("UBERKERNEL_PROGRAMS", 16); index++) {
        // The seed goes first, so that it is there after a crash or a hang.
        results << first + index << " " << std::flush;
        const Program program = Generator(first + index).program();
        Host host(context, device, code, program);
        for (uint32_t round = 0; round < setting("UBERKERNEL_ROUNDS", 1); round++) run(host, program, count > 2);
        results << host.digest() << std::endl;
    }
}
