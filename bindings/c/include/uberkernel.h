/* uberkernel: record one step of an OpenCL program, and replay it in a few launches.
 *
 *     uk_plan plan;
 *     ukBeginCapture(queue);
 *     step(queue);                              // runs once, as usual, and is recorded
 *     if (ukEndCapture(queue, &plan) != CL_SUCCESS) puts(ukLastError());
 *     ukEnqueuePlan(plan, 0, NULL, NULL);       // runs it again
 *     ukReleasePlan(plan);
 *
 * A plan repeats the same commands, on the same buffers and with the same scalars. It runs none of the step's host
 * code. docs/capture.md is the manual.
 *
 * Link with `-luberkernel -lOpenCL`, in that order, because the library must see all the program's OpenCL calls.
 * Any thread may call any function. Calls on the same plan wait for each other.
 */

#ifndef UBERKERNEL_H
#define UBERKERNEL_H

#include <stddef.h>

#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A function that returns a cl_int returns CL_SUCCESS, one of OpenCL's error codes, or one of the following. */

/* A replay could give wrong results, so the capture has failed or the run was not started. The program's own commands
 * have run as usual. ukLastError names the call and the remedy. */
#define UK_NOT_REPLAYABLE (-9001)
/* Two ways to run a plan gave different results. */
#define UK_RESULTS_DIFFER (-9002)
/* There is a bug in uberkernel. Please report it. */
#define UK_INTERNAL_ERROR (-9003)

/* Returns the message of the calling thread's last failed uk call, or "" if there was none. The text stays valid until
 * that thread's next failure. */
const char *ukLastError(void);

/* A recorded step, which can run any number of times. It keeps its queues, buffers, images and programs alive. */
typedef struct uk_plan_object *uk_plan;

/* Starts to record the commands that any thread enqueues on this queue, and those that the calling thread enqueues on
 * other queues. The commands still run, as they always do. Each queue can have one capture at a time. */
cl_int ukBeginCapture(cl_command_queue queue);

/* Ends the capture and builds its plan. On failure the capture has ended too, and *plan is NULL.
 * If `plan` is NULL, the capture is thrown away. */
cl_int ukEndCapture(cl_command_queue queue, uk_plan *plan);

/* Enqueues one run on the captured queue, as a clEnqueue function would. The run follows all earlier commands of the
 * queues that the step used, even out-of-order ones, and their later commands follow it.
 * Unless `event` is NULL, it receives an event for the whole run, which the caller must release. */
cl_int ukEnqueuePlan(uk_plan plan, cl_uint num_events_in_wait_list, const cl_event *event_wait_list, cl_event *event);

/* Runs the plan and waits for it. */
cl_int ukRunPlan(uk_plan plan);

/* Releases the plan and all that it keeps alive. Runs that are already enqueued still finish. */
cl_int ukReleasePlan(uk_plan plan);

/* Returns the number of kernel launches, fills and copies that were recorded, or 0 if `plan` is not valid. */
size_t ukPlanTasks(uk_plan plan);

/* Returns the number of launches that one run takes, or 0 if `plan` is not valid. The number can change during the
 * first runs, in which the plan times several strategies. */
size_t ukPlanLaunches(uk_plan plan);

/* Pass this as the `launch` of ukSetPlanScalar to change every launch of the kernel. */
#define UK_EVERY_LAUNCH ((size_t)-1)

/* Changes an argument that is passed by value, from the next run on. `kernel` and `parameter` are the names in the
 * source. If the source is not known, the parameters may be named by their positions: "0", "1" and so on. `launch`
 * counts that kernel's launches in the capture from 0. `size` and `value` are as for clSetKernelArg.
 * After an error, nothing has changed. */
cl_int ukSetPlanScalar(uk_plan plan, const char *kernel, const char *parameter, size_t launch, size_t size,
                       const void *value);

/* Unless `text` is NULL, each of the next three functions sets *text to a report, or to NULL on failure.
 * Free the report with ukReleaseText. */

/* Describes the plan's launches and the reasons for them. Lines that start with "warning:" say that no kernel could be
 * stitched, or that the commands of another thread were left out. */
cl_int ukExplainPlan(uk_plan plan, char **text);

/* Runs the step with the program's own kernels, and then as the plan would, on copies of the memory as it is now.
 * Floats may differ by `ulp` units in the last place. After UK_RESULTS_DIFFER, ukLastError says where they differ. */
cl_int ukVerifyPlan(uk_plan plan, cl_ulong ulp, char **text);

/* Times every strategy against one launch for each task, on copies of the memory. Their results must agree, except that
 * floats may differ in their last bits, or by `ulp` units in the last place. */
cl_int ukBenchPlan(uk_plan plan, cl_ulong ulp, char **text);

/* Frees a report. NULL is allowed. */
void ukReleaseText(char *text);

/* Saves the plan as a job for the `uberkernel` command. It writes folder/manifest.json, the sources, and the contents of
 * the memory as they are now. */
cl_int ukSavePlan(uk_plan plan, const char *folder);

#ifdef __cplusplus
}
#endif

#endif
