//! The front end's one error.

/// Why the front end stopped.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    /// The cause, after the file and line where there is one.
    pub message: String,
    /// A stated limit was passed, so the text must not reach the driver either.
    pub is_limit: bool,
}

impl Fault {
    pub(super) fn syntax(message: String) -> Self {
        Self { message, is_limit: false }
    }

    pub(super) fn limit(message: String) -> Self {
        Self { message, is_limit: true }
    }
}
