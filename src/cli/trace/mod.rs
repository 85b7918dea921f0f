//! `uberkernel trace`: runs a program with the capture library in it, and reports what that wrote down.
//!
//! `bindings/c/src/trace.rs` is the other side, and describes the files between the two.

mod program;
mod summary;

use std::fs;
use std::path::Path;

use self::summary::Summary;
use super::Host;
use super::args::Trace;
use super::console::Console;
use super::signals::Signals;
use crate::{Error, Result};

/// Gives the program's exit status.
pub fn trace(args: &Trace, host: &Host, is_json: bool, console: &mut Console) -> Result<u8> {
    let library = host.library.clone().map_or_else(program::installed_library, Ok)?;
    let scratch = scratch_folder(args.out.as_deref())?;
    let command = program::command(&args.command, &library, scratch.path(), args.out.is_some(), is_json)?;
    // An interrupted program has a report too.
    Signals::not_ignored().put_off_during(move |is_interrupted| {
        let status = program::run(command, is_interrupted)?;
        let mut summary = Summary::read(scratch.path())?;
        if let (Some(out), Some(job)) = (&args.out, &summary.job) {
            move_job(job, out)?;
            summary.manifest = Some(out.join("manifest.json"));
        }
        console.result(&summary, || summary.text(args.out.is_some()))?;
        Ok(status)
    })
}

fn about(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |cause| Error::Input(format!("{}: {cause}", path.display()))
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
