/* Captures 100 steps of a stencil, replays them, and compares with the program's own loop.
 *
 *     cc smooth.c $(pkg-config --cflags --libs uberkernel) -o smooth
 */

#include "common.h"

enum { CELLS = 1024, STEPS = 100, REPLAYS = 9 };

static const char *source = "kernel void smooth(global const float *from, global float *to, float rate) {\n"
                            "    size_t i = get_global_id(0), n = get_global_size(0);\n"
                            "    to[i] = from[i] + rate * (from[(i + 1) % n] + from[(i + n - 1) % n] - 2 * from[i]);\n"
                            "}\n";

/* The program's own loop, which knows nothing of uberkernel. */
static void steps(cl_command_queue queue, cl_kernel smooth, const cl_mem cells[2]) {
    const size_t size = CELLS;
    const float rate = 0.25f;
    for (int step = 0; step < STEPS; step++) {
        CHECK(clSetKernelArg(smooth, 0, sizeof(cl_mem), &cells[step % 2]));
        CHECK(clSetKernelArg(smooth, 1, sizeof(cl_mem), &cells[1 - step % 2]));
        CHECK(clSetKernelArg(smooth, 2, sizeof rate, &rate));
        CHECK(clEnqueueNDRangeKernel(queue, smooth, 1, NULL, &size, NULL, 0, NULL, NULL));
    }
}

int main(void) {
    cl_int status = CL_SUCCESS;
    cl_device_id device = best_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    CHECK(status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    cl_kernel smooth = clCreateKernel(program, "smooth", &status);

    float own[CELLS] = {1000}, replayed[CELLS];
    cl_mem cells[4];
    for (int i = 0; i < 4; i++) cells[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof own, own, &status);
    for (int round = 0; round <= REPLAYS; round++) steps(queue, smooth, cells);

    uk_plan plan = NULL;
    CHECK(ukBeginCapture(queue));
    steps(queue, smooth, cells + 2);
    CHECK(ukEndCapture(queue, &plan));
    for (int round = 0; round < REPLAYS; round++) CHECK(ukEnqueuePlan(plan, 0, NULL, NULL));

    CHECK(clEnqueueReadBuffer(queue, cells[0], CL_TRUE, 0, sizeof own, own, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, cells[2], CL_TRUE, 0, sizeof own, replayed, 0, NULL, NULL));
    int differences = 0;
    for (int i = 0; i < CELLS; i++) differences += own[i] != replayed[i];
    printf("tasks: %zu, launches: %zu, differences: %d\n", ukPlanTasks(plan), ukPlanLaunches(plan), differences);
    CHECK(ukReleasePlan(plan));
    return differences != 0;
}
