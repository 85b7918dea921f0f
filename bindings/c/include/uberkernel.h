/* uberkernel: capture an OpenCL program's own loop, and replay it in a few launches.
 *
 *     uk_plan plan;
 *     ukBeginCapture(queue);
 *     step(queue);                              // runs once, as usual, and is recorded
 *     if (ukEndCapture(queue, &plan) != CL_SUCCESS) puts(ukLastError());
 *     ukEnqueuePlan(plan, 0, NULL, NULL);       // runs it again
 *     ukReleasePlan(plan);
 *
 * Link with `-luberkernel -lOpenCL`, in that order: the library must see the program's OpenCL calls from the first.
 * docs/capture.md says what a capture freezes and what it refuses.
 *
 * Every function may be called from any thread. Calls on one plan wait for each other.
 */

#ifndef UBERKERNEL_H
#define UBERKERNEL_H

#include <stddef.h>

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A function that returns a cl_int gives CL_SUCCESS, one of OpenCL's error codes, or one of these. */

/* The captured code did something that a plan cannot repeat. The program itself has run as usual. */
#define UK_NOT_REPLAYABLE (-9001)
/* Two ways to run a plan gave different results. */
#define UK_RESULTS_DIFFER (-9002)
/* A bug in uberkernel. Please report it. */
#define UK_INTERNAL_ERROR (-9003)

/* The message of the calling thread's last failed uk call, or "". It lasts until that thread's next failure. */
const char *ukLastError(void);

/* Captured work, ready to run any number of times. It keeps its queue, buffers, images and programs alive. */
typedef struct uk_plan_object *uk_plan;

/* Starts to record what any thread enqueues on this queue. The commands still run, at once, as they always do.
 * Each queue can have one capture at a time. */
cl_int ukBeginCapture(cl_command_queue queue);

/* Ends the capture, even on failure, and builds its plan. On failure *plan is NULL.
 * With NULL for `plan`, the capture is thrown away. */
cl_int ukEndCapture(cl_command_queue queue, uk_plan *plan);

/* Enqueues one run on the captured queue, as a clEnqueue function would. `event`, unless it is NULL, gets the event
 * of the run's end, which the caller releases. */
cl_int ukEnqueuePlan(uk_plan plan, cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event);

/* Runs the plan and waits for it. */
cl_int ukRunPlan(uk_plan plan);

/* Lets go of the plan and of all that it keeps alive. Runs that are enqueued still finish. */
cl_int ukReleasePlan(uk_plan plan);

/* The kernels, fills and copies that were recorded; 0 if `plan` is not valid. */
size_t ukPlanTasks(uk_plan plan);

/* The launches that one run takes; 0 if `plan` is not valid. It can change over the first 20 runs, in which the plan
 * tries several strategies. */
size_t ukPlanLaunches(uk_plan plan);

/* For the `launch` of ukSetPlanScalar. */
#define UK_EVERY_LAUNCH ((size_t)-1)

/* Changes a by-value argument, from the next run on. `kernel` and `parameter` are names in the source; a kernel with
 * no known source may have only positions, "0", "1" and so on. `launch` counts that kernel's launches in the capture
 * from 0. `size` and `value` are as for clSetKernelArg. After an error nothing has changed. */
cl_int ukSetPlanScalar(uk_plan plan, const char *kernel, const char *parameter, size_t launch, size_t size,
                       const void *value);

/* Each of the next three sets *text, unless `text` is NULL, to a report for ukReleaseText, or to NULL on failure. */

/* The plan's launches and the reasons for them, and anything that a replay does otherwise than the program might. */
cl_int ukExplainPlan(uk_plan plan, char **text);

/* Runs the tasks one by one and stitched, on copies of the memory as it is now, and compares the results.
 * Floats may differ by `ulp` units in the last place. For UK_RESULTS_DIFFER, ukLastError says where. */
cl_int ukVerifyPlan(uk_plan plan, cl_ulong ulp, char **text);

/* Times every strategy and one launch a task, on copies of the memory. Their results must agree, but for the last bits
   of floats, or within `ulp`. */
cl_int ukBenchPlan(uk_plan plan, cl_ulong ulp, char **text);

/* Frees a report. NULL is allowed. */
void ukReleaseText(char *text);

/* Writes folder/manifest.json, the sources, and the memory as it is now, for the `uberkernel` command. */
cl_int ukSavePlan(uk_plan plan, const char *folder);

#ifdef __cplusplus
}
#endif

#endif
