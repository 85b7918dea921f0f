//! Runs the traced program.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use crate::{Error, Result};

/// How long the program may take to end by itself after a signal, which a terminal sends to it too.
const GRACE: Duration = Duration::from_secs(2);

/// Where `scripts/install` puts it, or where Cargo builds it.
pub fn installed_library() -> Result<PathBuf> {
    let program = std::env::current_exe().unwrap_or_default();
    let places = ["../lib/libuberkernel.so", "libuberkernel_c.so"];
    places.iter().find_map(|place| program.parent()?.join(place).canonicalize().ok()).ok_or_else(|| {
        let cause = "`trace` needs libuberkernel.so, which `cargo install` leaves out";
        Error::Input(format!("{cause}: use the command that `scripts/install` or the Python package installs"))
    })
}

pub fn command(words: &[OsString], library: &Path, scratch: &Path, saves: bool, is_json: bool) -> Result<Command> {
    // LD_PRELOAD ends a path at a space or a colon, so a copy stands in for such a library.
    let ends_early = |path: &Path| path.to_string_lossy().contains([' ', ':']);
    let mut preload = if ends_early(library) { copy_of(library, scratch)? } else { library.into() }.into_os_string();
    if ends_early(Path::new(&preload)) {
        let (library, scratch) = (library.display(), scratch.display());
        return Err(Error::Input(format!(
            "{library} cannot be preloaded, since it and {scratch} have a space or a colon"
        )));
    }
    if let Some(others) = std::env::var_os("LD_PRELOAD") {
        // A sanitiser's library must be the first.
        preload = [others, preload].join(":".as_ref());
    }
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("LD_PRELOAD", preload);
    command.env("UBERKERNEL_TRACE", std::path::absolute(scratch).map_err(super::about(scratch))?);
    command.env("UBERKERNEL_TRACE_SAVES", if saves { "on" } else { "off" });
    if is_json {
        command.stdout(std::io::stderr());
    }
    Ok(command)
}

fn copy_of(library: &Path, scratch: &Path) -> Result<PathBuf> {
    let copy = std::path::absolute(scratch.join("libuberkernel.so")).map_err(super::about(scratch))?;
    std::fs::copy(library, &copy).map_err(super::about(library))?;
    Ok(copy)
}

/// Gives its exit status as a shell would.
pub fn run(mut command: Command, is_interrupted: &dyn Fn() -> bool) -> Result<u8> {
    let name = command.get_program().to_string_lossy().into_owned();
    let failed = |cause| Error::Input(format!("cannot run `{name}`: {cause}"));
    let mut child = command.spawn().map_err(failed)?;
    let mut interrupted_at = None;
    loop {
        if let Some(status) = child.try_wait().map_err(failed)? {
            return Ok(shell_status(status));
        }
        if is_interrupted() && interrupted_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
            child.kill().map_err(failed)?;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn shell_status(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal as u8;
    }
    status.code().map_or(1, |code| code as u8)
}
