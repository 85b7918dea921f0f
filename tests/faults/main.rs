//! Makes OpenCL calls fail, through a library that is loaded in front of the loader.

#![cfg(all(feature = "cli", target_os = "linux"))]

mod selftest;
#[path = "../support/mod.rs"]
mod support;

use std::process::Command;

use serde_json::{Value, json};
use support::{Ended, Job, assert_contains, in_repository};

const CODE: &str = "#define K(name, value) kernel void name(global int *p) { p[get_global_id(0)] = value; }
    K(first, 1) K(second, 2) K(odd, 3) K(last, 4)";

fn run_with(fault: &str) -> (Job, Ended) {
    call_with(fault, &["run", "job.json", "--out", "out", "--json", "--strategy", "stitched"])
}

fn call_with(fault: &str, args: &[&str]) -> (Job, Ended) {
    let task = |(at, kernel): (usize, &str)| json!({"kernel": kernel, "global": 1, "args": [{"buffer": "out", "start": at, "len": 1}]});
    let tasks: Vec<_> = ["first", "second", "odd", "last"].into_iter().enumerate().map(task).collect();
    let job = Job::new(
        json!({"sources": {"s": {"code": CODE}}, "buffers": {"out": {"type": "int", "len": 4}}, "tasks": tasks}),
    );
    job.write("out/out.npy", "an earlier result");
    let (source, shim) = (in_repository("tests/faults/shim.c"), job.path("shim.so"));
    assert!(
        Command::new("cc")
            .args(["-Wall", "-Werror", "-shared", "-fPIC", &source, "-ldl", "-o"])
            .arg(&shim)
            .status()
            .unwrap()
            .success()
    );
    let mut command = job.command(args);
    let ended = Ended::wait(
        command.env("LD_PRELOAD", shim).env("FAULT", fault).env("UBERKERNEL_CACHE", "off").spawn().unwrap(),
    );
    (job, ended)
}

/// The report and the log of a run that must give the right values, and count its launches truly.
fn survives(fault: &str) -> (Value, String) {
    let (job, ended) = run_with(fault);
    let (log, report) = (ended.stderr.clone(), ended.json());
    assert_eq!(job.output("out").bytes, bytemuck::cast_slice::<i32, u8>(&[1, 2, 3, 4]));
    assert_eq!(report["launches"], log.matches("launched ").count(), "{log}");
    (report, log)
}

#[test]
fn each_failure_is_one_clear_error_and_loses_nothing() {
    for (fault, words) in [
        ("no platform", ["no OpenCL platform", "install"]),
        ("no device", ["no OpenCL platform has a device", "install"]),
        ("no context", ["clCreateContext", "restart the program"]),
        ("no memory", ["out of memory", "fewer or smaller buffers"]),
        ("no memory at first use", ["out of memory", "fewer or smaller buffers"]),
        ("kernel fault", ["a kernel may have faulted", "uberkernel verify"]),
    ] {
        let (job, ended) = run_with(fault);
        assert_eq!((ended.status, ended.stderr.matches("error:").count()), (Some(1), 1), "{fault}: {}", ended.stderr);
        assert_contains(&ended.stderr, &words);
        assert_eq!(job.read("out/out.npy"), b"an earlier result");
    }
}

#[test]
fn with_no_fault_there_is_one_launch_and_no_other() {
    assert_eq!(survives("none").0["launches"], 1);
}

#[test]
fn a_kernel_whose_uber_kernel_does_not_build_runs_solo_and_the_rest_together() {
    let (report, log) = survives("one kernel");
    assert_eq!((&report["launches"], &report["solo"][0]["task"], report["solo"].get(1)), (&json!(2), &json!(2), None));
    assert_contains(report["solo"][0]["reason"].as_str().unwrap(), &["rejected by the shim"]);
    assert_contains(&log, &["s.odd runs solo"]);
}

#[test]
fn kernels_that_build_only_apart_are_split() {
    let (report, log) = survives("together");
    assert_eq!((&report["launches"], &report["solo"]), (&json!(2), &json!([])));
    assert_contains(&log, &["is split"]);
}

#[test]
fn the_tasks_of_a_rejected_launch_run_solo() {
    let (report, log) = survives("launch");
    assert_eq!(report["solo"].as_array().unwrap().len(), 4);
    assert_contains(&log, &["rejected an uber-kernel's launch"]);
}

#[test]
fn results_that_differ_between_two_separate_runs_are_not_blamed_on_stitching() {
    // The first launch does nothing, which to `verify` looks like a kernel with a race.
    let (_job, ended) = call_with("flaky", &["verify", "job.json", "--json"]);
    let report: Value = serde_json::from_str(&ended.stdout).unwrap();
    let differences = report["differences"].as_array().unwrap();
    assert_eq!((ended.status, differences.len(), &differences[0]["kind"]), (Some(1), 1, &json!("nondeterministic")));
    assert_contains(differences[0]["message"].as_str().unwrap(), &["not due to stitching", "task 0"]);
}
