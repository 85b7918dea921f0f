//! Errors as C gets them, and the guards that keep a panic on our side.

use std::cell::{Cell, RefCell};
use std::ffi::{CString, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering};

use uberkernel::Error;

/// A `cl_int` that says how a call went.
pub type Status = i32;

/// A number for a place in the program's own code, from the [locator](crate::set_locator). 0 stands for none.
pub type Site = u64;

pub const UK_NOT_REPLAYABLE: Status = -9001;
pub const UK_RESULTS_DIFFER: Status = -9002;
pub const UK_INTERNAL_ERROR: Status = -9003;

/// Why a `uk` function failed.
#[derive(Clone, Debug)]
pub struct Failure {
    pub(crate) status: Status,
    pub(crate) message: String,
    site: Site,
}

impl Failure {
    /// A mistake in the caller's arguments.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(opencl_sys::CL_INVALID_VALUE, message)
    }

    pub(crate) fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), site: 0 }
    }

    pub(crate) fn at(self, site: Site) -> Self {
        Self { site, ..self }
    }

    pub(crate) fn internal(broken: &str) -> Self {
        Error::Internal(broken.into()).into()
    }

    /// `cause` says what is wrong with the call, and then what to do about it.
    pub(crate) fn not_replayable(call: &str, cause: &str) -> Self {
        Self::new(UK_NOT_REPLAYABLE, format!("{call} cannot be replayed: {cause}"))
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let status = match error {
            Error::Input(_) | Error::Io { .. } => opencl_sys::CL_INVALID_VALUE,
            Error::Compile(_) => opencl_sys::CL_BUILD_PROGRAM_FAILURE,
            Error::NoDevice(_) => opencl_sys::CL_DEVICE_NOT_FOUND,
            Error::OutOfMemory(_) => opencl_sys::CL_OUT_OF_RESOURCES,
            Error::Device { status, .. } => status,
            Error::Mismatch(_) => UK_RESULTS_DIFFER,
            _ => UK_INTERNAL_ERROR,
        };
        Self::new(status, error.to_string())
    }
}

thread_local! {
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
    static LAST_SITE: Cell<Site> = const { Cell::new(0) };
}

/// A text for C, which cannot hold a NUL.
pub(crate) fn c_text(text: &str) -> CString {
    CString::new(text.replace('\0', " ")).unwrap_or_default()
}

/// It lasts until this thread's next failure.
pub(crate) fn last_message() -> *const c_char {
    LAST_MESSAGE.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Where the program made the call that caused this thread's last failure.
pub fn last_site() -> Site {
    LAST_SITE.get()
}

/// Runs the body of a `uk` function, and keeps the message of its failure for `ukLastError`.
pub fn guard(body: impl FnOnce() -> Result<(), Failure>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Err(Failure::internal(text.unwrap_or("a panic")))
    });
    outcome.map_or_else(
        |failure| {
            // A thread that is ending has no place for it.
            let _ = LAST_MESSAGE.try_with(|message| message.replace(c_text(&failure.message)));
            LAST_SITE.set(failure.site);
            failure.status
        },
        |()| opencl_sys::CL_SUCCESS,
    )
}

static HAS_MISSED_A_CALL: AtomicBool = AtomicBool::new(false);

/// Runs our part of one of the program's calls. A panic leaves the program alone, and fails all captures from then on.
#[inline(always)]
pub(crate) fn observe<T>(part: impl FnOnce() -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(part)).map_err(|_| note_missed_call()).ok()
}

pub(crate) fn note_missed_call() {
    HAS_MISSED_A_CALL.store(true, Ordering::Relaxed);
}

pub(crate) fn check_no_call_missed() -> Result<(), Failure> {
    if HAS_MISSED_A_CALL.load(Ordering::Relaxed) {
        Err(Failure::internal("an OpenCL call could not be observed"))
    } else {
        Ok(())
    }
}
