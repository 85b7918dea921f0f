/* Loaded in front of the OpenCL loader, it makes calls fail as FAULT says, and logs each launch. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))
#define KERNEL_FUNCTION_NAME 0x1190

int clGetKernelInfo(void *, unsigned, size_t, void *, size_t *);

static int has_faulted;

static int wants(const char *fault) { return strcmp(getenv("FAULT"), fault) == 0; }

int clGetPlatformIDs(unsigned room, void *ids, unsigned *count) {
    return wants("no platform") ? -1001 : REAL(clGetPlatformIDs)(room, ids, count);
}

int clGetDeviceIDs(void *platform, unsigned long type, unsigned room, void *ids, unsigned *count) {
    return wants("no device") ? -1 : REAL(clGetDeviceIDs)(platform, type, room, ids, count);
}

void *clCreateContext(void *properties, unsigned count, void *ids, void *notify, void *data, int *status) {
    if (wants("no context")) return *status = -9999, NULL;
    return REAL(clCreateContext)(properties, count, ids, notify, data, status);
}

void *clCreateBuffer(void *context, unsigned long flags, size_t size, void *host, int *status) {
    if (wants("no memory")) return *status = -4, NULL;
    return REAL(clCreateBuffer)(context, flags, size, host, status);
}

int clEnqueueFillBuffer(void *queue, void *mem, void *pattern, size_t width, size_t at, size_t size, unsigned count,
                        void *waits, void *event) {
    if (wants("no memory at first use")) return -4;
    return REAL(clEnqueueFillBuffer)(queue, mem, pattern, width, at, size, count, waits, event);
}

void *clCreateProgramWithSource(void *context, unsigned count, const char **texts, const size_t *lengths, int *status) {
    int is_uber = strstr(texts[0], "uk_main") != NULL, has_odd = strstr(texts[0], "uk0_odd") != NULL;
    int has_all = has_odd && strstr(texts[0], "uk0_first") != NULL;
    const char *broken = "#error rejected by the shim\n";
    if (is_uber && wants("crash")) abort();
    while (is_uber && wants("hang")) pause();
    if (is_uber && wants("no fence")) {
        char *edited = strndup(texts[0], lengths[0]), *fence = strstr(edited, "#define UK_BARRIER barrier");
        if (fence) memcpy(fence + strlen("#define UK_BARRIER "), "(void) ", strlen("barrier"));
        void *program = REAL(clCreateProgramWithSource)(context, 1, (const char **)&edited, NULL, status);
        return free(edited), program;
    }
    if (is_uber && ((wants("one kernel") && has_odd) || (wants("together") && has_all)))
        return REAL(clCreateProgramWithSource)(context, 1, &broken, NULL, status);
    return REAL(clCreateProgramWithSource)(context, count, texts, lengths, status);
}

int clEnqueueNDRangeKernel(void *queue, void *kernel, unsigned dimensions, void *offset, void *global, void *local,
                           unsigned count, void *waits, void *event) {
    char name[256] = "";
    REAL(clGetKernelInfo)(kernel, KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    if (has_faulted || (wants("launch") && strcmp(name, "uk_main") == 0)) return -5;
    static int launches;
    if (wants("flaky") && ++launches == 1) return 0;
    fprintf(stderr, "launched %s\n", name);
    has_faulted = wants("kernel fault");
    return REAL(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, local, count, waits, event);
}

/* After a fault NVIDIA fails every call, releases too. */
int clFinish(void *queue) {
    int status = REAL(clFinish)(queue);
    return has_faulted ? -36 : status;
}

int clReleaseMemObject(void *mem) { return has_faulted ? -9999 : REAL(clReleaseMemObject)(mem); }
int clReleaseCommandQueue(void *queue) { return has_faulted ? -9999 : REAL(clReleaseCommandQueue)(queue); }
int clReleaseContext(void *context) { return has_faulted ? -9999 : REAL(clReleaseContext)(context); }
