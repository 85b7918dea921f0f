/* The host's time for a launch and its four arguments, outside any capture. It does not link the library, so that it can
 * run without it, with it in LD_PRELOAD, and with it in OPENCL_LAYERS. */

#define _POSIX_C_SOURCE 199309L

#include "../examples/common.h"

#include <time.h>

enum { LAUNCHES = 1000, ROUNDS = 200 };

/* For `check`, in place of the library's. */
const char *ukLastError(void) { return ""; }

int main(void) {
    const char *source = "kernel void axpy(global float *x, global float *y, float a, int n) { y[n] += a * x[n]; }";
    cl_int status = CL_SUCCESS;
    cl_device_id device = best_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel axpy = clCreateKernel(program, "axpy", &status);
    float values[LAUNCHES] = {0};
    cl_mem x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, &status);
    cl_mem y = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof values, values, &status);

    double least = 1e9;
    for (int round = 0; round < ROUNDS; round++) {
        struct timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int n = 0; n < LAUNCHES; n++) {
            const size_t one = 1;
            const float a = 2;
            CHECK(clSetKernelArg(axpy, 0, sizeof(cl_mem), &x));
            CHECK(clSetKernelArg(axpy, 1, sizeof(cl_mem), &y));
            CHECK(clSetKernelArg(axpy, 2, sizeof a, &a));
            CHECK(clSetKernelArg(axpy, 3, sizeof n, &n));
            CHECK(clEnqueueNDRangeKernel(queue, axpy, 1, NULL, &one, NULL, 0, NULL, NULL));
        }
        CHECK(clFinish(queue));
        clock_gettime(CLOCK_MONOTONIC, &end);
        double time = ((double)(end.tv_sec - start.tv_sec) * 1e6 + (double)(end.tv_nsec - start.tv_nsec) / 1e3) / LAUNCHES;
        least = time < least ? time : least;
    }
    printf("%.3f us a launch\n", least);
    return 0;
}
