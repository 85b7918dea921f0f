//! `uberkernel exec`: runs a program with the interception library set to hold its commands back and merge them.
//!
//! With nothing to say at the end, this process becomes the program. Otherwise it stays as the program's `parent`, and
//! then writes the `report`.

mod parent;
mod report;

use std::io::Write;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;

use self::report::Report;
use super::args::Exec;
use super::program::{self, about};
use super::status::Status;
use super::{Host, signals};
use crate::foreign::exec::{self, Settings};
use crate::manifest::printable;
use crate::{Error, Result};

/// Gives the program's exit status.
pub fn exec(args: &Exec, host: &Host) -> Result<u8> {
    let library = program::library(host)?;
    if args.report.is_none() && !args.verify && program::can_be_preloaded(&library) {
        let mut command = command(args, &library, None)?;
        let cause = command.exec();
        return Err(program::cannot_run(&command, cause));
    }
    let file = args.report.as_deref().filter(|&path| path != "-").map(report::start).transpose()?;
    let scratch = tempfile::TempDir::with_prefix("uberkernel-").map_err(about(&std::env::temp_dir()))?;
    let status = parent::run(command(args, &library, Some(scratch.path()))?)?;
    let (report, differences) =
        (Report::read(scratch.path())?, report::files_ending_in(scratch.path(), exec::DIFFERENCE)?);
    drop(scratch);
    let mut lines = Vec::from_iter(differences.iter().map(|text| format!("error: {}", String::from_utf8_lossy(text))));
    match (file, &args.report) {
        (Some(file), Some(path)) => report.add_to(file).map_err(about(path))?,
        (None, Some(_)) => lines.push(report.to_string()),
        _ => {}
    }
    for line in lines {
        // With standard error closed there is no one left to tell.
        let _ = writeln!(std::io::stderr(), "{}", printable(line.trim_end()));
    }
    match status.signal() {
        _ if !differences.is_empty() => Ok(Status::Failure as u8),
        Some(signal) => signals::end_by(signal),
        None => Ok(program::shell_status(status)),
    }
}

fn command(args: &Exec, library: &Path, scratch: Option<&Path>) -> Result<Command> {
    let preload = scratch.map_or_else(|| Ok(library.into()), |scratch| program::preloadable(library, scratch))?;
    let settings = Settings {
        library: library.into(),
        builder: std::env::current_exe().unwrap_or_default(),
        has_lazy_waits: args.lazy_waits,
        holds_all: args.hold_all || args.verify,
        verifies: args.verify,
        folder: scratch.map(|scratch| std::path::absolute(scratch).map_err(about(scratch))).transpose()?,
    };
    let settings =
        serde_json::to_string(&settings).map_err(|cause| Error::Input(format!("{}: {cause}", library.display())))?;
    let mut command = program::command(&args.command, &preload);
    command.env(exec::VARIABLE, settings);
    Ok(command)
}
