/* Heat spreads along a rod, in many short steps. It is plain OpenCL, and knows nothing of uberkernel:
 *
 *     uberkernel exec -- ./heat [STEPS]
 */

#define CL_TARGET_OPENCL_VERSION 120
#define _POSIX_C_SOURCE 199309L

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include <CL/cl.h>

#define CELLS 1024

static const char *source = "kernel void spread(global const float *now, global float *next, float flame) {"
                            "    int i = get_global_id(0), last = get_global_size(0) - 1;"
                            "    next[i] = i == 0 ? flame : (now[i - 1] + now[min(i + 1, last)]) / 2;"
                            "}";

static void must(cl_int status) {
    if (status != CL_SUCCESS) {
        (void)fprintf(stderr, "an OpenCL call failed with %d\n", status);
        exit(1);
    }
}

/* A GPU if any platform has one. */
static cl_device_id find_device(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device = NULL;
    must(clGetPlatformIDs(16, platforms, &count));
    must(clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    for (cl_uint i = 0; i < count && i < 16; i++) clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL);
    return device;
}

static double seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int count, char **words) {
    const long steps = count > 1 ? strtol(words[1], NULL, 10) : 100000;
    const size_t cells = CELLS;
    static float rod[CELLS];
    cl_device_id device = find_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    must(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel spread = clCreateKernel(program, "spread", NULL);
    cl_mem rods[2];
    for (int i = 0; i < 2; i++) rods[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof rod, rod, NULL);

    const double start = seconds();
    for (long step = 0; step < steps; step++) {
        const float flame = (float)(step % 1000);
        must(clSetKernelArg(spread, 0, sizeof(cl_mem), &rods[step % 2]));
        must(clSetKernelArg(spread, 1, sizeof(cl_mem), &rods[1 - step % 2]));
        must(clSetKernelArg(spread, 2, sizeof flame, &flame));
        must(clEnqueueNDRangeKernel(queue, spread, 1, NULL, &cells, NULL, 0, NULL, NULL));
    }
    must(clEnqueueReadBuffer(queue, rods[steps % 2], CL_TRUE, 0, sizeof rod, rod, 0, NULL, NULL));
    double heat = 0;
    for (int i = 0; i < CELLS; i++) heat += rod[i];
    printf("the rod holds %.6f after %ld steps, which took %.3f s\n", heat, steps, seconds() - start);
    return 0;
}
