//! What long work shows while it goes on, and what comes first when it fails.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::os::fd::{FromRawFd, OwnedFd};

use std::ptr::null_mut;

use serde_json::json;

use crate::small;
use crate::support::{Job, assert_contains};

/// The end that a person reads, and the one that a program writes to.
pub fn terminal() -> (File, OwnedFd) {
    let (mut screen, mut device) = (0, 0);
    let mut size = libc::winsize { ws_row: 24, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
    // SAFETY: the pointers are valid or null, and the two new descriptors are ours.
    unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut device, null_mut(), null_mut(), &raw mut size), 0);
        // Other tests' children must not keep the terminal open.
        assert_eq!([screen, device].map(|end| libc::fcntl(end, libc::F_SETFD, libc::FD_CLOEXEC)), [0; 2]);
        (File::from_raw_fd(screen), OwnedFd::from_raw_fd(device))
    }
}

#[test]
fn a_terminal_sees_each_stage_and_a_pipe_sees_none() {
    let (job, (mut screen, device)) = (Job::new(small()), terminal());
    let mut child = job.command(&["run", "job.json"]).env("TERM", "xterm").stderr(device).spawn().unwrap();
    let mut shown = Vec::new();
    // On Linux a terminal ends with an error.
    let _ = screen.read_to_end(&mut shown);
    assert!(child.wait().unwrap().success());
    assert_contains(&String::from_utf8_lossy(&shown), &["loading job.json", "planning 2 tasks", "running 2 tasks"]);

    assert_eq!(job.call(&["run", "job.json"]).stderr, "");
    let log = job.call(&["run", "job.json", "--strategy", "stitched", "-v"]).stderr;
    assert_contains(&log, &["building the source", "planning 2 tasks", "built an uber-kernel of 1 kernel in"]);
}

#[test]
fn check_reports_a_file_before_it_starts_on_the_next() {
    let job = Job::empty();
    job.write("first.cl", "kernel void early(global int *p) { *p = 1; }");
    job.write("second.cl", "kernel void late(global int *p) { *p = 2; }");
    let (reader, writer) = std::io::pipe().unwrap();
    let mut command = job.command(&["check", "first.cl", "second.cl", "-v"]);
    let mut child = command.stdout(writer.try_clone().unwrap()).stderr(writer).spawn().unwrap();
    drop(command);
    let lines: Vec<_> = BufReader::new(reader).lines().map(Result::unwrap).collect();
    assert!(child.wait().unwrap().success());
    let order = ["first.cl: early stitches", "building the source `second.cl`", "second.cl: late stitches", "2 of 2"];
    assert!(order.map(|words| lines.iter().position(|line| line.contains(words)).unwrap()).is_sorted(), "{lines:#?}");
}

#[test]
fn a_compile_error_comes_before_all_that_the_driver_says() {
    let code = "#warning old\nkernel void k(global int *p) { p[0] == 1; p[0] = nowhere; }";
    let job = Job::new(json!({"sources": {"s": {"code": code}}, "tasks": []}));
    job.write("bad.cl", code);
    for args in [["run", "job.json"], ["check", "bad.cl"]] {
        let message = job.call(&args).refusal(&["nowhere"]);
        assert!(message.starts_with("error: ") && !message.contains("generated"), "{message}");
    }
}
