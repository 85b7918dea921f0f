//! Some drivers print to standard error while they compile, which would put their remarks before the error itself.

use std::io::{self, Write};

use crate::{Error, Result};

use crate::cli::progress;
use crate::manifest::printable;

/// Runs `build`, and passes on afterwards what was printed meanwhile: behind a compile error, if there is one.
pub fn held_back<T>(build: impl FnOnce() -> Result<T>) -> Result<T> {
    // A verbose log must come as it happens, and shows the last words of a driver that crashes.
    let held = if log::log_enabled!(log::Level::Info) { None } else { system::Held::begin().ok() };
    let result = build();
    let talk = held.map(|mut held| held.end()).unwrap_or_default();
    let talk: String = talk.split_inclusive('\n').filter(|line| !is_tally(line)).collect();
    match result {
        Err(Error::Compile(message)) if !talk.is_empty() => Err(Error::Compile(format!("{message}\n{talk}"))),
        result => {
            // With standard error closed there is no one left to tell.
            let _ = progress::aside(|| io::stderr().write_all(printable(&talk).as_bytes()));
            result
        }
    }
}

/// Clang's `1 warning and 2 errors generated.`
fn is_tally(line: &str) -> bool {
    line.starts_with(|first: char| first.is_ascii_digit()) && line.trim_end().ends_with(" generated.")
}

#[cfg(unix)]
mod system {
    use std::fs::File;
    use std::io::{self, Read, Seek, Write};
    use std::os::fd::{AsFd, OwnedFd};

    /// Standard error goes to a file while this lives.
    pub struct Held {
        own: OwnedFd,
        file: File,
    }

    impl Held {
        pub fn begin() -> io::Result<Self> {
            let (own, file) = (io::stderr().as_fd().try_clone_to_owned()?, tempfile::tempfile()?);
            rustix::stdio::dup2_stderr(&file)?;
            Ok(Self { own, file })
        }

        /// Gives what has been printed, once.
        pub fn end(&mut self) -> String {
            let mut bytes = Vec::new();
            let _ = rustix::stdio::dup2_stderr(&self.own);
            let _ = self.file.rewind().and_then(|()| self.file.read_to_end(&mut bytes));
            let _ = self.file.set_len(0);
            String::from_utf8_lossy(&bytes).into_owned()
        }
    }

    /// A panic's message must not stay in the file.
    impl Drop for Held {
        fn drop(&mut self) {
            let talk = self.end();
            let _ = io::stderr().write_all(talk.as_bytes());
        }
    }
}

#[cfg(not(unix))]
mod system {
    pub enum Held {}

    impl Held {
        pub fn begin() -> std::io::Result<Self> {
            Err(std::io::ErrorKind::Unsupported.into())
        }

        pub fn end(&mut self) -> String {
            match *self {}
        }
    }
}
