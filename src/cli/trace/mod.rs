//! `uberkernel trace`: runs a program with the interception library in it, and reports what that wrote down.
//!
//! `bindings/c/src/trace.rs` is the other side, and describes the files between the two.

mod summary;

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use self::summary::Summary;
use super::Host;
use super::args::Trace;
use super::console::Console;
use super::program::{self, about};
use super::signals::Signals;
use crate::Result;
use crate::foreign::exec;

/// How long the program may take to end by itself after a signal, which a terminal sends to it too.
const GRACE: Duration = Duration::from_secs(2);

/// Gives the program's exit status.
pub fn trace(args: &Trace, host: &Host, is_json: bool, console: &mut Console) -> Result<u8> {
    let (library, scratch) = (program::library(host)?, scratch_folder(args.out.as_deref())?);
    let mut command = program::command(&args.command, &program::preloadable(&library, scratch.path())?);
    command.env("UBERKERNEL_TRACE", std::path::absolute(scratch.path()).map_err(about(scratch.path()))?);
    command.env("UBERKERNEL_TRACE_SAVES", if args.out.is_some() { "on" } else { "off" }).env_remove(exec::VARIABLE);
    if is_json {
        command.stdout(std::io::stderr());
    }
    // An interrupted program has a report too.
    Signals::not_ignored().put_off_during(move |is_interrupted| {
        let status = run(command, is_interrupted)?;
        let mut summary = Summary::read(scratch.path())?;
        if let (Some(out), Some(job)) = (&args.out, &summary.job) {
            move_job(job, out)?;
            summary.manifest = Some(out.join("manifest.json"));
        }
        console.result(&summary, || summary.text(args.out.is_some()))?;
        Ok(status)
    })
}

/// Gives its exit status as a shell would.
fn run(mut command: Command, is_interrupted: &dyn Fn() -> bool) -> Result<u8> {
    let spawned = command.spawn();
    let failed = |cause| program::cannot_run(&command, cause);
    let (mut child, mut interrupted_at) = (spawned.map_err(failed)?, None);
    loop {
        if let Some(status) = child.try_wait().map_err(failed)? {
            return Ok(program::shell_status(status));
        }
        if is_interrupted() && interrupted_at.get_or_insert_with(Instant::now).elapsed() > GRACE {
            child.kill().map_err(failed)?;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// It is in `out`, so that a folder that cannot be written is found before the run, and the job can be moved.
fn scratch_folder(out: Option<&Path>) -> Result<tempfile::TempDir> {
    let parent = out.map_or_else(std::env::temp_dir, Path::to_owned);
    let made = fs::create_dir_all(&parent).and_then(|()| tempfile::TempDir::with_prefix_in(".trace-", &parent));
    made.map_err(about(&parent))
}

/// The manifest goes last, so that it never names a file that is not there yet.
fn move_job(job: &Path, out: &Path) -> Result<()> {
    let entries = fs::read_dir(job).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
    let mut names: Vec<_> = entries.map_err(about(job))?;
    names.sort_by_key(|name| name == "manifest.json");
    names.iter().try_for_each(|name| fs::rename(job.join(name), out.join(name)).map_err(about(&out.join(name))))
}
