//! The C API of OpenCL: its functions, handles, queries and status codes.

pub(super) mod functions;
pub(super) mod handle;
pub(super) mod info;
pub(super) mod status;
