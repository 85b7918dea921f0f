//! `params`, `--set`, the operators that sizes need, and a manifest on standard input.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{Ended, Job, assert_contains, manifest};

pub fn run_with(job: &Job, settings: &[&str]) -> Ended {
    let settings = settings.iter().flat_map(|setting| ["--set", setting]);
    job.call(&["run", "job.json", "--out", "out"].into_iter().chain(settings).collect::<Vec<_>>())
}

/// A manifest whose output `x` holds these values.
pub fn holding(params: Value, scalar: &str, values: Value) -> Job {
    let buffers = json!({"x": {"type": scalar, "data": values}});
    Job::new(json!({"params": params, "buffers": buffers, "tasks": [], "outputs": ["x"]}))
}

#[test]
fn parameters_reach_sizes_loops_names_and_defines() {
    let code = "kernel void f(global float *x, int n) { int own[] = {n}; x[get_global_id(0)] += N * GAIN + own[0]; }";
    let job = Job::new(json!({
        "params": {"cells": "n * n", "gain": "2 * half", "half": 0.25, "n": "sqrt(4)"},
        "sources": {"k": {"code": code, "defines": {"N": "{n}", "GAIN": "{gain}f"}}},
        "buffers": {"x{n}": {"type": "float", "len": "cells"}},
        "tasks": [{"kernel": "f", "global": "cells", "args": ["x{n}", 100], "repeat": "n"}],
    }));
    run_with(&job, &[]).text();
    assert_eq!(job.output("x2").values::<f32>(), [202.0; 4]);
    run_with(&job, &["n=7", "half=1", "n=1 + 2"]).text();
    assert_eq!(job.output("x3").values::<f32>(), [318.0; 9]);
}

#[test]
fn a_parameter_keeps_the_type_that_the_manifest_gives_it() {
    let job = holding(json!({"dt": 0.5, "n": 4, "k": 1e3}), "double", json!(["dt / 2", "n / 2", "1 / k"]));
    run_with(&job, &["dt=1", "n=5"]).text();
    assert_eq!(job.output("x").values::<f64>(), [0.5, 2.0, 0.001]);

    let job = holding(json!({"k": 1e3, "seed": 0}), "ulong", json!(["k", "seed"]));
    run_with(&job, &["seed=18446744073709551615"]).text();
    assert_eq!(job.output("x").values::<u64>(), [1000, u64::MAX]);
}

#[test]
fn bad_parameters_are_refused() {
    let job = holding(json!({"size": 4}), "int", json!(["size"]));
    run_with(&job, &["sise=1"]).refusal(&["cannot set `sise`", "did you mean `size`"]);
    run_with(&job, &["size=many"]).refusal(&["cannot set `size`", "`many`"]);
    run_with(&job, &["size=1,024"]).refusal(&["cannot set `size`", "`1,024`"]);
    run_with(&job, &["size=1.5"]).refusal(&["whole number"]);
    run_with(&job, &["size"]).refusal(&["n=2048"]);
    run_with(&Job::new(r#"{"tasks": []}"#), &["n=1"]).refusal(&["cannot set `n`", "no `params`"]);
    for (params, cause) in [
        (json!({"a": "b", "b": "a"}), "ring"),
        (json!({"a": "b", "b": "1 / 0"}), "divides by zero"),
        (json!({"a": "len(x)"}), "cannot measure"),
        (json!({"a": true}), "expected a number"),
        (json!({"i": 1}), "cannot name a parameter"),
        (json!({"b": 1}), "the `params` are `b`"),
    ] {
        holding(params, "int", json!(["a"])).refused(&[cause]);
    }
    Job::new(json!({"params": {"t": 1}, "tasks": [{"repeat": 1, "index": "t", "tasks": []}]})).refused(&["`params`"]);
}

#[test]
fn shifts_roots_and_powers_are_those_of_c() {
    let job = holding(json!({}), "long", json!(["1 << 2 + 1", "-9 >> 1", "1<<62>>60", "sqrt(1024)", "pow(3, 39)"]));
    job.run();
    assert_eq!(job.output("x").values::<i64>(), [8, -5, 4, 32, 3i64.pow(39)]);

    let job = holding(json!({}), "double", json!(["1 / sqrt(64)", "1 / pow(2, 2)", "pow(2, -1)", "sqrt(2)", "1 << 4"]));
    job.run();
    assert_eq!(job.output("x").values::<f64>(), [0.125, 0.25, 0.5, 2f64.sqrt(), 16.0]);

    for (text, cause) in [
        ("sqrt(2)", "whole number"),
        ("sqrt(-1)", "negative"),
        ("pow(10, 99)", "overflows"),
        ("4 << 126", "overflows"),
        ("1 << -1", "shifts by -1"),
        ("1.5 << 1", "whole number"),
        ("1 < 2", "an operator"),
    ] {
        holding(json!({}), "long", json!([text])).refused(&[cause]);
    }
}

#[test]
fn every_command_reads_standard_input() {
    let tasks = json!([{"kernel": "add", "global": 1, "args": ["x", "x", 2]}]);
    let job = Job::new(manifest(json!({"x": {"type": "int", "file": "x.bin"}}), tasks));
    job.write("x.bin", 40i32.to_ne_bytes());
    let piped = |args: &[&str]| {
        Ended::wait(job.command(args).stdin(File::open(job.path("job.json")).unwrap()).spawn().unwrap())
    };
    assert_contains(&piped(&["run", "-"]).text(), &["[42]"]);
    assert_eq!(piped(&["verify", "-", "--json"]).json()["equal"], true);
    assert_eq!(piped(&["explain", "-", "--json"]).json()["tasks"], 1);
    assert_eq!(piped(&["bench", "-", "--json", "--samples", "1"]).json()["tasks"], 1);
    job.call(&["run", "-"]).refusal(&["<manifest>", "empty"]);
}
