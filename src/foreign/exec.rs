//! What passes between `uberkernel exec` and the library in each of the program's processes.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// It holds the [`Settings`] as JSON.
pub const VARIABLE: &str = "UBERKERNEL_EXEC";

/// With its programs built, a process needs about this many launches to find out whether merging pays.
pub const LAUNCHES_TO_DECIDE: usize = 2000;

/// How the library is to hold commands back.
#[derive(Default, Serialize, Deserialize)]
pub struct Settings {
    /// The copy of the library that is to do so, since a process may have two.
    pub library: PathBuf,
    /// An executable that the library can be preloaded into, to build in a process of its own.
    pub builder: PathBuf,
    /// A wait may return early where only a clock could tell.
    pub has_lazy_waits: bool,
    /// Every sequence is held and merged, whatever that costs.
    pub holds_all: bool,
    /// Each new sequence is also run on copies, and compared with the program's own kernels.
    pub verifies: bool,
    /// The folder in which each process keeps a file of [`Counter`]s, and one for each difference that it has found.
    pub folder: Option<PathBuf>,
}

/// How the name of a file of counters ends. It holds a `u64` for each [`Counter`], and then for each [`Reason`].
pub const COUNTERS: &str = ".counters";
/// How the name of a file ends that has the text of a difference.
pub const DIFFERENCE: &str = ".difference";

/// Their order is that of the file.
#[derive(Clone, Copy)]
pub enum Counter {
    /// The command queues that the program has made.
    Queues,
    /// The launches that the program has asked for.
    Launches,
    /// The launches that the driver has been given.
    Sent,
    /// From the first launch to the last wait.
    Nanoseconds,
}

/// Why a launch was not merged with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`Self::ALL` has their texts")]
pub enum Reason {
    Short,
    Untimed,
    NoGain,
    NotBuilt,
    FirstOfItsKind,
    Kernel,
    Arguments,
    Order,
    Unseen,
    Solo,
}

impl Reason {
    /// The position of the first in a file of counters.
    pub const FIRST: usize = Counter::Nanoseconds as usize + 1;

    /// In their order.
    pub const ALL: [&str; 10] = [
        "too few commands come between two waits, reads or other calls that need the device",
        "merging had not been timed yet, or was being compared with separate launches",
        "merging was timed, and was no faster",
        "the uber-kernel was not built yet",
        "the driver had not yet accepted a launch like it",
        "the kernel's source is not known, or it prints, keeps program-scope variables or follows addresses",
        "it takes an image, a sampler, shared virtual memory or a buffer with a destructor",
        "a user event was not complete, or it waits for another device",
        "a part of the program calls OpenCL unseen, or uses a capture or `jit`",
        "it needs a launch of its own, or is faster in one",
    ];
}
