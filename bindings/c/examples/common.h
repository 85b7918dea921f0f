/* What the C examples, tests and benchmarks share. */

#ifndef COMMON_H
#define COMMON_H

#define CL_TARGET_OPENCL_VERSION 120

#include <stdio.h>
#include <stdlib.h>

#include <uberkernel.h>

#define CHECK(status) check(status, #status)

static inline void check(cl_int status, const char *call) {
    if (status != CL_SUCCESS) {
        (void)fprintf(stderr, "%s failed with %d. %s\n", call, status, ukLastError());
        exit(1);
    }
}

/* A GPU if any platform has one. */
static inline cl_device_id best_device(void) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    CHECK(clGetPlatformIDs(16, platforms, &count));
    cl_device_id device = NULL;
    for (cl_uint i = 0; i < count && i < 16; i++) {
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL) == CL_SUCCESS) return device;
    }
    CHECK(clGetDeviceIDs(platforms[0], CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    return device;
}

#endif
