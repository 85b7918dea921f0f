//! Why a command cannot be replayed, each with its remedy.

use super::Refusal;

pub const HOST_READ: Refusal = "the host reads device memory, and a replay runs no host code to use what it read. Move \
    the read after the capture, and read after each run of the plan";
pub const MAP: Refusal =
    "the host works on mapped memory, and a replay runs no host code. Map and unmap outside the capture";
pub const SVM: Refusal = "it uses shared virtual memory (SVM), through which a command may reach anything. Use buffers \
    in its place, or end the capture before this call";
pub const HOST_CODE: Refusal = "it runs a function on the host. End the capture before this call";
pub const GRAPHICS: Refusal =
    "it shares objects with OpenGL or EGL. Acquire them before each run of the plan, and release them after";
pub const EXTENSION: Refusal = "it belongs to an extension, so uberkernel cannot tell what it does. Enqueue the same \
    work with the standard functions, or end the capture before this call";
pub const USER_EVENT: Refusal = "it waits for a user event that is not complete, which a replay would not wait for. \
    Wait before the capture, and give the event to the plan's run";
pub const OTHER_DEVICE: Refusal = "it is on a queue of another device or context, and a plan runs on one. Capture that \
    queue too, which gives it a plan of its own";
pub const OTHER_QUEUE: Refusal = "it waits for a command on another queue that is no part of this capture. Enqueue \
    both on the captured queue, or wait before the capture and give the event to the plan's run";
pub const SHARED_WITH_OTHER_QUEUE: Refusal = "another thread or another capture made this call on another queue, where \
    it writes memory that the captured work uses, or uses memory that the captured work writes. Enqueue it on the \
    captured queue, or end the capture before this call";
pub const OTHER_THREAD: Refusal = "another thread made this call on another queue, and made none after the captured \
    code had ended, so it may be a part of the step that the plan would leave out. If it is, enqueue it on the \
    captured queue; if not, capture while that thread is idle";
pub const PLAN_RUN: Refusal = "a capture cannot hold the run of a plan. Capture the code that the plan was made from";

pub const UNKNOWN_KERNEL: Refusal =
    "uberkernel did not see its kernel being made. Load the library before the first OpenCL call";
pub const UNKNOWN_MEMORY: Refusal = "it uses an object that uberkernel did not see being made, such as a pipe, an \
    object of OpenGL or a buffer from an extension. Use ordinary buffers and images, or end the capture before this \
    call";
pub const UNSET_ARGUMENT: Refusal =
    "an argument was not set by clSetKernelArg. Use buffers, or end the capture before this call";
pub const RELEASED_ARGUMENT: Refusal =
    "a buffer was released after it was set as an argument, and before the launch. Release it after the launch";
pub const EXECUTION_INFO: Refusal =
    "its kernel was given clSetKernelExecInfo, as for SVM. Use buffers, or end the capture before this call";
pub const UNKNOWN_SAMPLER: Refusal =
    "the driver does not describe one of its samplers. Declare the sampler in the kernel's source";
pub const UNKNOWN_IMAGE: Refusal = "the driver does not describe its image. Use a buffer in its place";
pub const REBUILT_PROGRAM: Refusal = "it has replaced code that the plan must launch from the program's own object. \
    Create a new cl_program for each build, or capture again";

pub const RELEASED_HOST_MEMORY: Refusal = "it has released a buffer or an image that the plan uses and that lives in \
    the host's memory (CL_MEM_USE_HOST_PTR), so that memory may be gone. Keep the object until the plan is released, \
    free its memory in a clSetMemObjectDestructorCallback, or use CL_MEM_COPY_HOST_PTR";
pub const REPLACED_BUFFER: Refusal = "the captured code uses a buffer from before the capture, releases it and keeps a \
    new one, as `x = x + y` does, so each run would start from the old buffer again. Update the buffer in place, as `x \
    += y` does, or copy the result back into it";
pub const REPLACED_ARGUMENT: Refusal = "a launch used a buffer that was set as its argument before the capture, and \
    the captured code then set another, so the next step would use other buffers than the plan does. Capture as many \
    steps as it takes for the buffers to return to their places";
