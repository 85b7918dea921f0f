/* Loaded in front of the OpenCL loader, it reports every device as a GPU, so that a CPU runs the GPU's form of the code. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stddef.h>

#define DEVICE_TYPE 0x1000
#define TYPE_GPU 4

int clGetDeviceInfo(void *device, unsigned name, size_t room, void *value, size_t *size) {
    __typeof__(&clGetDeviceInfo) real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    int status = real(device, name, room, value, size);
    if (status == 0 && value && name == DEVICE_TYPE) *(unsigned long *)value = TYPE_GPU;
    return status;
}
