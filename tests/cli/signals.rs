//! Signals while `run --out` writes.

use std::io::Write;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};

use serde_json::json;

use crate::support::{Ended, Job, manifest};

const OUTPUTS: usize = 3000;

/// A job whose outputs are all there already, and empty. It builds a kernel, so the driver's own handlers are in place.
fn with_old_outputs() -> Job {
    let buffers = json!({"x{i}": {"type": "int", "len": 1, "count": OUTPUTS}});
    let mut manifest = manifest(buffers, json!([{"kernel": "set", "global": 1, "args": ["x0", 1]}]));
    manifest["outputs"] = json!(["x{i}"]);
    let job = Job::new(manifest);
    for index in 0..OUTPUTS {
        job.write(&format!("out/x{index}.npy"), "");
    }
    job
}

fn is_new(job: &Job, index: usize) -> bool {
    !job.read(&format!("out/x{index}.npy")).is_empty()
}

fn count_new(job: &Job) -> usize {
    (0..OUTPUTS).filter(|&index| is_new(job, index)).count()
}

fn is_staging(job: &Job) -> bool {
    job.list("out").len() > OUTPUTS
}

fn has_begun_to_replace(job: &Job) -> bool {
    is_new(job, 0)
}

fn run_with(job: &Job, signal: i32, action: libc::sighandler_t) -> Command {
    let mut command = job.command(&["run", "job.json", "--out", "out"]);
    let set_action = move || {
        // SAFETY: the action is no handler, but the default or to ignore.
        unsafe { libc::signal(signal, action) };
        Ok(())
    };
    // SAFETY: `signal` may be called between `fork` and `exec`.
    unsafe { command.pre_exec(set_action) };
    command
}

/// Starts a run and signals it at `moment`. Its standard output is full, so it cannot end first.
fn signalled(job: &Job, signal: i32, action: libc::sighandler_t, moment: fn(&Job) -> bool) -> (Child, UnixStream) {
    let (reader, mut writer) = UnixStream::pair().unwrap();
    writer.set_nonblocking(true).unwrap();
    while writer.write(&[b' '; 4096]).is_ok() {}
    writer.set_nonblocking(false).unwrap();
    let mut child = run_with(job, signal, action).stdout(OwnedFd::from(writer)).spawn().unwrap();
    while !moment(job) && !has_begun_to_replace(job) {
        assert_eq!(child.try_wait().unwrap(), None);
    }
    // SAFETY: it takes no pointer, and the child has not been waited for, so the id is still its own.
    assert_eq!(unsafe { libc::kill(child.id() as i32, signal) }, 0);
    (child, reader)
}

#[test]
fn a_signal_leaves_all_old_or_all_new_and_ends_the_program() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
        for moment in [is_staging, has_begun_to_replace] {
            let job = with_old_outputs();
            let (mut child, _output) = signalled(&job, signal, libc::SIG_DFL, moment);
            assert_eq!(child.wait().unwrap().signal(), Some(signal));
            assert!([0, OUTPUTS].contains(&count_new(&job)), "{} are new", count_new(&job));
            assert!(!is_staging(&job));
        }
    }
}

#[test]
fn an_ignored_signal_stays_ignored() {
    let job = with_old_outputs();
    let (child, mut output) = signalled(&job, libc::SIGHUP, libc::SIG_IGN, is_staging);
    std::io::copy(&mut output, &mut std::io::sink()).unwrap();
    assert_eq!(Ended::wait(child).status, Some(0));
    assert_eq!(count_new(&job), OUTPUTS);
}

#[test]
fn a_killed_run_leaves_all_old_or_all_new_and_a_later_one_clears_up() {
    let is_diverting = |job: &Job| job.path("out/x0.npy").is_symlink();
    for moment in [is_staging, is_diverting, has_begun_to_replace] {
        let job = with_old_outputs();
        let (mut child, _output) = signalled(&job, libc::SIGKILL, libc::SIG_DFL, moment);
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
        let new = count_new(&job);
        assert!([0, OUTPUTS].contains(&new), "{new} are new");

        // This run has no outputs of its own, so it only finishes what the killed one began.
        job.write("job.json", r#"{"tasks": []}"#).run();
        assert!(!is_staging(&job) && [new, OUTPUTS].contains(&count_new(&job)));
        assert!(job.list("out").iter().all(|name| !job.path("out").join(name).is_symlink()));
    }
}
