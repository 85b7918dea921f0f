//! The exit status.

/// How a command ended, as its exit status. Clap gives usage errors the status of `BadInput` too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    Success = 0,
    /// Results differ, or the device failed.
    Failure = 1,
    BadInput = 2,
}

impl Status {
    pub fn of(error: &crate::Error) -> Self {
        if error.is_bad_input() { Self::BadInput } else { Self::Failure }
    }
}
