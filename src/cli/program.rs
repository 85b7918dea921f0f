//! Runs another program with the interception library in it, for `exec` and `trace`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use super::Host;
use crate::{Error, Result};

pub fn about(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Input(format!("{}: {cause}", path.display()))
}

/// Where `scripts/install` puts it, or where Cargo builds it.
pub fn library(host: &Host) -> Result<PathBuf> {
    let program = std::env::current_exe().unwrap_or_default();
    let places = ["../lib/libuberkernel.so", "libuberkernel_c.so"];
    let installed = || places.iter().find_map(|place| program.parent()?.join(place).canonicalize().ok());
    host.library.clone().or_else(installed).ok_or_else(|| {
        let cause = "this needs libuberkernel.so, which `cargo install` leaves out";
        Error::Input(format!("{cause}: use the command that `scripts/install` or the Python package installs"))
    })
}

/// `LD_PRELOAD` ends a path at a space or a colon.
pub fn can_be_preloaded(library: &Path) -> bool {
    !library.to_string_lossy().contains([' ', ':'])
}

/// The library itself, or a link to it in `scratch`.
pub fn preloadable(library: &Path, scratch: &Path) -> Result<PathBuf> {
    if can_be_preloaded(library) {
        return Ok(library.into());
    }
    let link = std::path::absolute(scratch.join("libuberkernel.so")).map_err(about(scratch))?;
    if !can_be_preloaded(&link) {
        let (library, scratch) = (library.display(), scratch.display());
        return Err(Error::Input(format!(
            "{library} cannot be preloaded, since it and {scratch} have a space or a colon"
        )));
    }
    std::os::unix::fs::symlink(library, &link).map_err(about(&link))?;
    Ok(link)
}

pub fn command(words: &[OsString], preload: &Path) -> Command {
    // A sanitiser's library must be the first.
    let preloads = Vec::from_iter(std::env::var_os("LD_PRELOAD").into_iter().chain([preload.into()]));
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("LD_PRELOAD", preloads.join(":".as_ref()));
    command
}

pub fn cannot_run(command: &Command, cause: std::io::Error) -> Error {
    Error::Input(format!("cannot run `{}`: {cause}", command.get_program().display()))
}

/// As a shell would give it.
pub fn shell_status(status: ExitStatus) -> u8 {
    let signal = std::os::unix::process::ExitStatusExt::signal(&status);
    status.code().or(signal.map(|signal| 128 + signal)).map_or(1, |code| code as u8)
}
