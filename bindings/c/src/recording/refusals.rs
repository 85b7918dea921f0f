//! Why a command cannot be replayed, each with its remedy.

use super::Refusal;

pub const HOST_READ: Refusal = "the host reads device memory, and a replay runs no host code to use what it read. \
    Move the read after the capture, and read after each run of the plan";
pub const MAP: Refusal =
    "the host works on mapped memory, and a replay runs no host code. Map and unmap outside the capture";
pub const SVM: Refusal = "it uses shared virtual memory (SVM), through which a command may reach anything. \
    Use buffers in its place, or keep it outside the capture";
pub const HOST_CODE: Refusal = "it runs a function on the host. Keep it outside the capture";
pub const GRAPHICS: Refusal =
    "it shares objects with OpenGL. Acquire them before each run of the plan, and release them after";
pub const OTHER_QUEUE: Refusal = "it waits for an event of another queue, whose work a plan would not repeat. \
    Put all the work on the captured queue, or wait before the capture and give the event to the plan's run";
pub const USER_EVENT: Refusal = "it waits for a user event, which a replay would not wait for. \
    Wait before the capture, and give the event to the plan's run";
pub const SHARED_WITH_OTHER_QUEUE: Refusal = "it is on another queue, and uses memory that the captured work uses too. \
    Put it on the captured queue, or keep it outside the capture";
pub const PLAN_RUN: Refusal = "a capture cannot hold the run of a plan. Capture the code that the plan was made from";

pub const UNKNOWN_KERNEL: Refusal =
    "uberkernel did not see its kernel being made. Load the library before the first OpenCL call";
pub const UNKNOWN_MEMORY: Refusal = "it uses memory that uberkernel did not see being made, such as a pipe or an object of OpenGL. \
    Use ordinary buffers and images, or keep it outside the capture";
pub const UNSET_ARGUMENT: Refusal =
    "an argument was not set by clSetKernelArg. Use buffers, or keep it outside the capture";
pub const RELEASED_ARGUMENT: Refusal = "a buffer was released after it was set as an argument, and before the launch. \
    Release it after the launch";
pub const EXECUTION_INFO: Refusal = "its kernel was given clSetKernelExecInfo, as for SVM. Keep it outside the capture";
pub const UNKNOWN_SAMPLER: Refusal = "the driver does not describe one of its samplers. Keep it outside the capture";
pub const UNKNOWN_IMAGE: Refusal = "the driver does not describe its image. Keep it outside the capture";
pub const RELEASED_HOST_MEMORY: Refusal = "a buffer or an image over the host's memory (CL_MEM_USE_HOST_PTR) was released during \
    the capture, so that memory may be gone when the plan runs. Keep the object until the plan is released, or use CL_MEM_COPY_HOST_PTR";
