//! The one error type.

use std::fmt::Display;
use std::path::PathBuf;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Each message is complete, and fit to show to a user.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A mistake in a call or a manifest, or input past a stated limit. The message names the task,
    /// the parameter and the cause; nothing was changed.
    #[error("{0}")]
    Input(String),
    /// The driver rejected a source. The message shows the user's own file and line.
    #[error("{0}")]
    Compile(String),
    /// A file could not be read or written. Check the path and its permissions.
    #[error("{}: {source}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: std::io::Error,
    },
    /// There is no OpenCL platform or device. Install the GPU's driver, or PoCL to run on the CPU.
    #[error("{0}: install your GPU's OpenCL driver, or PoCL to run on the CPU (pocl-opencl-icd on Debian and Ubuntu)")]
    NoDevice(String),
    /// The device or the host has no room. Drop buffers and plans that are done with, or use smaller ones.
    #[error("{0}")]
    OutOfMemory(String),
    /// An OpenCL call failed, or later the command that it enqueued. After a fault inside a kernel, most drivers need a new process.
    #[error("{call} failed with {}", super::status::describe(*status))]
    #[non_exhaustive]
    Device {
        /// The OpenCL function.
        call: &'static str,
        /// Its status code.
        status: i32,
    },
    /// A benchmark found that strategies give different results. `verify` says where.
    #[error("{0}")]
    Mismatch(String),
    /// The library broke one of its own rules, and stopped before that could give a wrong result. Please report it.
    #[error("a bug in uberkernel: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn device_full(detail: impl Display) -> Self {
        Self::OutOfMemory(format!(
            "the device is out of memory ({detail}): use fewer or smaller buffers, or close other programs that use it"
        ))
    }

    pub(crate) fn host_full(detail: impl Display) -> Self {
        Self::OutOfMemory(format!(
            "the host is out of memory ({detail}): move less data at a time, or close other programs"
        ))
    }

    /// Whether the fault lies with the input, not with the device or the results.
    pub fn is_bad_input(&self) -> bool {
        matches!(self, Self::Input(_) | Self::Compile(_) | Self::Io { .. })
    }
}

/// Turns a broken invariant into an [`Error::Internal`].
pub(crate) trait Invariant<T> {
    /// `broken` says what is wrong if there is no value.
    fn or_internal(self, broken: &str) -> Result<T>;
}

impl<T> Invariant<T> for Option<T> {
    #[inline]
    fn or_internal(self, broken: &str) -> Result<T> {
        self.ok_or_else(|| Error::Internal(broken.to_owned()))
    }
}
