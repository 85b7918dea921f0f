//! OpenCL status codes in words.

/// The name of a status, and what to do about it.
pub(super) fn describe(status: i32) -> String {
    const FAULT: &str = "a kernel may have faulted, most often by reaching out of bounds; \
        look for it with `uberkernel verify` or Oclgrind, and restart the program, since the driver may not recover";
    const GROUP: &str = "give the task a smaller `local` size";
    let (name, advice) = match status {
        -1 => ("a failure on the device", "results since then are not valid; restart the program"),
        -2 => ("CL_DEVICE_NOT_AVAILABLE", "another program may hold the device"),
        -3 => ("CL_COMPILER_NOT_AVAILABLE", "install the driver's compiler"),
        -5 => ("CL_OUT_OF_RESOURCES", FAULT),
        -10 | -39 => ("an image format that the device does not support", "use four channels, which every device has"),
        -14 => ("CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST", FAULT),
        -34 => ("CL_INVALID_CONTEXT", "events, buffers and images must come from the engine's context"),
        -36 => ("CL_INVALID_COMMAND_QUEUE", FAULT),
        -40 => ("CL_INVALID_IMAGE_SIZE", "use a smaller image"),
        -51 => ("CL_INVALID_ARG_SIZE", "check the size of each by-value argument"),
        -54 => ("CL_INVALID_WORK_GROUP_SIZE", GROUP),
        -55 => ("CL_INVALID_WORK_ITEM_SIZE", GROUP),
        -59 => ("CL_INVALID_OPERATION", "the device or the memory's flags do not allow this"),
        -63 => ("CL_INVALID_GLOBAL_WORK_SIZE", "split the task into smaller ones"),
        -9999 => ("NVIDIA's error for a bad memory access", FAULT),
        _ => return format!("status {status}: check the driver with `clinfo`, and restart the program"),
    };
    format!("{name} ({status}): {advice}")
}
