/* Stands between the library and the loader, and offers functions as a vendor's extension would. Like real ones, they
 * go to the driver through no loader. */

#define CL_TARGET_OPENCL_VERSION 300

#include <string.h>

#include <CL/cl_icd.h>

static const cl_icd_dispatch *driver_of(const void *object) { return *(const cl_icd_dispatch *const *)object; }

/* Fills a buffer with the sum of its other arguments, of which it has more than fit in registers. */
static cl_int fill_with_sum(cl_command_queue queue, cl_mem to, int a, int b, int c, int d, int e, int f, int g, int h,
                            int i, int j, int k, int l) {
    const int sum = a + b + c + d + e + f + g + h + i + j + k + l;
    return driver_of(queue)->clEnqueueFillBuffer(queue, to, &sum, sizeof sum, 0, sizeof sum, 0, NULL, NULL);
}

static cl_int copy(cl_command_queue queue, cl_mem from, cl_mem to, cl_uint count, const cl_event *waits) {
    return driver_of(queue)->clEnqueueCopyBuffer(queue, from, to, 0, 0, sizeof(int), count, waits, NULL);
}

static cl_int enqueue_command_buffer(cl_uint count, const cl_command_queue *queues) {
    return count == 0 && queues == NULL ? CL_SUCCESS : CL_INVALID_VALUE;
}

static cl_int set_pointer(cl_kernel kernel, cl_uint position, cl_mem buffer) {
    return driver_of(kernel)->clSetKernelArg(kernel, position, sizeof buffer, &buffer);
}

static cl_mem create_buffer(cl_context context) {
    return driver_of(context)->clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof(int), NULL, NULL);
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    typedef void (*Function)(void);
    const struct {
        const char *name;
        Function function;
    } offered[] = {{"clEnqueueFillWithSumFAKE", (Function)fill_with_sum},
                   {"clEnqueueCopyFAKE", (Function)copy},
                   {"clEnqueueCommandBufferFAKE", (Function)enqueue_command_buffer},
                   {"clSetKernelArgPointerFAKE", (Function)set_pointer},
                   {"clCreateBufferFAKE", (Function)create_buffer}};
    for (size_t i = 0; i < sizeof offered / sizeof *offered; i++) {
        void *address = NULL;
        memcpy(&address, &offered[i].function, sizeof address);
        if (strcmp(name, offered[i].name) == 0) return address;
    }
    return driver_of(platform)->clGetExtensionFunctionAddressForPlatform(platform, name);
}
