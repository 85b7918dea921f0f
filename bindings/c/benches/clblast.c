/* A loop of CLBlast calls against its replay: 100 steps of 16 AXPY and a GEMV. It fails if their results differ.
 *
 *     clblast [SIDE [ROUNDS]]
 *
 * The rounds must be enough for autotuning to end early among them, also where it has to build first.
 * The vectors have 1,024 floats. The GEMV takes the first SIDE of one, and its result feeds every AXPY of the next step.
 */

#define _POSIX_C_SOURCE 199309L

#include "../examples/common.h"

#include <clblast_c.h>
#include <time.h>

enum { SIZE = 1024, VECTORS = 16, STEPS = 100, MOST_ROUNDS = 1000 };

static size_t side = 64;

typedef struct {
    cl_mem matrix, x, y[VECTORS];
} Problem;

static cl_mem buffer(cl_context context, size_t count, float scale) {
    static float values[SIZE * SIZE];
    for (size_t i = 0; i < count; i++) values[i] = scale * (float)(i * 7919 % 101) / 101;
    cl_int status = CL_SUCCESS;
    cl_mem made = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * sizeof(float), values, &status);
    CHECK(status);
    return made;
}

static Problem problem(cl_context context) {
    Problem made = {buffer(context, side * side, 1 / (float)side), buffer(context, SIZE, 1), {NULL}};
    for (int i = 0; i < VECTORS; i++) made.y[i] = buffer(context, SIZE, (float)i + 1);
    return made;
}

static void steps(cl_command_queue queue, const Problem *on) {
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < VECTORS; i++) {
            CHECK(CLBlastSaxpy(SIZE, -0.0001f * (float)(i + 1), on->x, 0, 1, on->y[i], 0, 1, &queue, NULL));
        }
        CHECK(CLBlastSgemv(CLBlastLayoutColMajor, CLBlastTransposeNo, side, side, 1, on->matrix, 0, side,
                           on->y[step % VECTORS], 0, 1, 0, on->x, 0, 1, &queue, NULL));
    }
}

static int differences(cl_command_queue queue, cl_mem one, cl_mem other) {
    float ones[SIZE], others[SIZE];
    CHECK(clEnqueueReadBuffer(queue, one, CL_TRUE, 0, sizeof ones, ones, 0, NULL, NULL));
    CHECK(clEnqueueReadBuffer(queue, other, CL_TRUE, 0, sizeof others, others, 0, NULL, NULL));
    int count = 0;
    for (int i = 0; i < SIZE; i++) count += ones[i] != others[i];
    return count;
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int ascending(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

static double median(double *times, long count) {
    qsort(times, (size_t)count, sizeof *times, ascending);
    return times[count / 2];
}

int main(int count, char **words) {
    if (count > 1) side = strtoul(words[1], NULL, 10);
    long rounds = count > 2 ? strtol(words[2], NULL, 10) : 300;
    CHECK(side < 1 || side > SIZE || rounds < 1 || rounds > MOST_ROUNDS);
    cl_int status = CL_SUCCESS;
    cl_device_id device = best_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    CHECK(status);
    Problem own = problem(context), captured = problem(context);

    uk_plan plan = NULL;
    steps(queue, &own);
    CHECK(ukBeginCapture(queue));
    steps(queue, &captured);
    CHECK(ukEndCapture(queue, &plan));
    CHECK(clFinish(queue));

    static double own_times[MOST_ROUNDS], replay_times[MOST_ROUNDS];
    for (long round = 0; round < rounds; round++) {
        double start = microseconds();
        steps(queue, &own);
        CHECK(clFinish(queue));
        double middle = microseconds();
        CHECK(ukRunPlan(plan));
        own_times[round] = middle - start;
        replay_times[round] = microseconds() - middle;
    }

    int differing = differences(queue, own.x, captured.x);
    for (int i = 0; i < VECTORS; i++) differing += differences(queue, own.y[i], captured.y[i]);
    char name[256] = "", *explanation = NULL;
    CHECK(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL));
    CHECK(ukExplainPlan(plan, &explanation));
    double own_time = median(own_times, rounds), replay_time = median(replay_times, rounds);
    printf("%s\n%s: own loop %.0f us, replay %.0f us, %.1f times; %d values differ\n", explanation, name, own_time,
           replay_time, own_time / replay_time, differing);
    ukReleaseText(explanation);
    CHECK(ukReleasePlan(plan));
    return differing != 0;
}
