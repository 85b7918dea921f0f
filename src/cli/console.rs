//! Results go to standard output, and everything else to standard error. A closed pipe is no failure.
//!
//! Names come from files that others may have written, so no control character in them reaches the terminal.

use std::fmt::Display;
use std::io::{self, BufWriter, ErrorKind, Write};

use crate::{Error, Result};
use serde::Serialize;

use crate::cli::progress;
use crate::manifest::{is_unprintable, printable};

pub struct Console {
    out: BufWriter<Box<dyn Write>>,
    json: bool,
}

impl Console {
    pub fn new(json: bool) -> Self {
        let own = if json { take_stdout() } else { None };
        Self { out: BufWriter::new(own.unwrap_or_else(|| Box::new(io::stdout()))), json }
    }

    /// Prints a command's result in the form that was asked for.
    pub fn result<T: Display>(&mut self, json: &impl Serialize, text: impl FnOnce() -> T) -> Result<()> {
        if !self.json {
            return self.text(text());
        }
        let written = serde_json::to_writer_pretty(PrintableJson(&mut self.out), json).map_err(io::Error::from);
        self.end_line(written)
    }

    pub fn text(&mut self, text: impl Display) -> Result<()> {
        progress::aside(|| {
            flush_driver_output();
            let written = self.out.write_all(printable(text.to_string().trim_end()).as_bytes());
            self.end_line(written)
        })
    }

    fn end_line(&mut self, written: io::Result<()>) -> Result<()> {
        match written.and_then(|()| writeln!(self.out)).and_then(|()| self.out.flush()) {
            Err(source) if source.kind() != ErrorKind::BrokenPipe => {
                Err(Error::Input(format!("standard output: {source}")))
            }
            _ => Ok(()),
        }
    }
}

/// Escapes the control characters that JSON lets stand in a string, such as the one-character form of `ESC [`.
struct PrintableJson<W>(W);

impl<W: Write> Write for PrintableJson<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The serialiser writes whole characters.
        let mut rest = std::str::from_utf8(bytes).map_err(io::Error::other)?;
        while let Some((at, c)) = rest.char_indices().find(|&(_, c)| is_unprintable(c)) {
            write!(self.0, "{}\\u{:04x}", &rest[..at], u32::from(c))?;
            rest = &rest[at + c.len_utf8()..];
        }
        self.0.write_all(rest.as_bytes()).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

/// A kernel's `printf` goes through C's buffer, so without this our text could land within one of its lines.
fn flush_driver_output() {
    // SAFETY: a null stream means all of them.
    #[cfg(unix)]
    unsafe {
        libc::fflush(std::ptr::null_mut())
    };
}

/// Keeps standard output for the JSON alone: what a kernel's `printf` or the driver prints goes to standard error.
#[cfg(unix)]
fn take_stdout() -> Option<Box<dyn Write>> {
    use std::os::fd::AsFd;
    let own = io::stdout().as_fd().try_clone_to_owned().ok()?;
    rustix::stdio::dup2_stdout(io::stderr()).ok()?;
    Some(Box::new(std::fs::File::from(own)))
}

#[cfg(not(unix))]
fn take_stdout() -> Option<Box<dyn Write>> {
    None
}

pub fn report(error: &Error) {
    let message = error.to_string();
    let lead = if message.starts_with("error") { "" } else { "error: " };
    // With standard error closed there is no one left to tell.
    let _ = progress::aside(|| writeln!(io::stderr(), "{lead}{}", printable(message.trim_end())));
}

/// `1 task`, `1,024 tasks`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{} {}", indicatif::HumanCount(count as u64), if count == 1 { one } else { many })
}
