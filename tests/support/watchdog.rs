//! The timeout of every device test.

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::time::Duration;

/// Generous, since it is only there to end a hang.
pub const TIMEOUT: Duration = Duration::from_secs(300);

/// Ends the process unless it is dropped in time, since a miscompiled kernel can hang and cannot be stopped.
pub struct Watchdog(Sender<()>);

pub fn watchdog() -> Watchdog {
    let (sender, receiver) = channel();
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    std::thread::spawn(move || {
        if receiver.recv_timeout(TIMEOUT) == Err(RecvTimeoutError::Timeout) {
            let _ = writeln!(std::io::stderr(), "{test} timed out");
            std::process::abort();
        }
    });
    Watchdog(sender)
}
