//! The cases in `tests/cases/known`: each gives its known values under every strategy and padding width.

#![cfg(feature = "cli")]

mod computed;
#[path = "../support/mod.rs"]
mod support;

use std::fs::File;
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Map, Value};
use support::{Ended, Job, Npy, assert_contains, in_repository};

/// A case's `expected.json`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Expected {
    shows: String,
    max_launches: u64,
    outputs: Map<String, Value>,
    /// Those known to compile its source. Any other may refuse the source, and otherwise must give the values too.
    /// Without this key, none may refuse it.
    runtimes: Option<Vec<Runtime>>,
    /// On the runtimes that it lists, a run may report that the device failed.
    #[serde(default)]
    may_fail: bool,
    /// Those that miscompile the user's own text, so that only stitched tasks can give the values.
    #[serde(default)]
    wrong_alone_on: Vec<Runtime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Runtime {
    Pocl3,
    Pocl7,
    Intel,
    Rusticl,
    Oclgrind,
    #[serde(skip)]
    Other,
}

/// The one that the program will choose.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    // One loader cuts `OCL_ICD_FILENAMES` short as it reads it, so a process that starts others must not call OpenCL.
    let job = Job::new(serde_json::json!({"tasks": []}));
    let chosen = job.call(&["explain", "job.json", "--json"]).json();
    let devices = job.call(&["devices", "--json"]).json();
    let device =
        devices["devices"].as_array().unwrap().iter().find(|device| device["name"] == chosen["device"]).unwrap();
    let driver = device["driver"].as_str().unwrap();
    match device["platform"].as_str().unwrap() {
        "Portable Computing Language" if driver.starts_with("3.") => Runtime::Pocl3,
        "Portable Computing Language" if driver.starts_with("7.") => Runtime::Pocl7,
        "Intel(R) OpenCL" => Runtime::Intel,
        "rusticl" => Runtime::Rusticl,
        "Oclgrind" => Runtime::Oclgrind,
        _ => Runtime::Other,
    }
});

/// Whether the driver refuses the case's own source, in which case the error must say so clearly.
fn driver_refuses(manifest: &str) -> bool {
    let job = Job::empty();
    let mut command = job.command(&["run", manifest, "--out", "out", "--strategy", "separate"]);
    // Through a file, since what Oclgrind says of a function that it lacks would count as an alarm.
    command.stderr(File::create(job.path("errors")).unwrap());
    let status = Ended::wait(command.spawn().unwrap()).status;
    let errors = String::from_utf8(job.read("errors")).unwrap();
    if errors.contains("does not compile") {
        assert_eq!(status, Some(2), "{errors}");
        assert_contains(&errors, &["error: ", ".cl:"]);
    } else if *RUNTIME == Runtime::Oclgrind && errors.contains("Undefined external function") {
        // It finds that out only when the kernel is made.
        assert_eq!(status, Some(1), "{errors}");
    } else {
        return false;
    }
    assert!(!job.path("out").exists());
    true
}

fn assert_values(output: &Npy, values: &Value, context: &str) {
    let values = values.to_string();
    if output.descr == "<f4" {
        assert_eq!(output.values::<f32>(), serde_json::from_str::<Vec<f32>>(&values).unwrap(), "{context}");
    } else {
        assert_eq!(output.integers(), serde_json::from_str::<Vec<i128>>(&values).unwrap(), "{context}");
    }
}

fn check(case: &str) {
    let folder = in_repository(&format!("tests/cases/known/{case}"));
    let expected: Expected =
        serde_json::from_slice(&std::fs::read(format!("{folder}/expected.json")).unwrap()).unwrap();
    let manifest = format!("{folder}/manifest.json");
    let is_listed = expected.runtimes.as_ref().is_none_or(|runtimes| runtimes.contains(&RUNTIME));
    if !is_listed && driver_refuses(&manifest) {
        return;
    }
    for strategy in ["separate", "stitched", "auto"] {
        for warp in [&[][..], &["--warp", "32"], &["--warp", "64"]] {
            let context = format!("{strategy} {warp:?} on {:?} ({})", *RUNTIME, expected.shows);
            let job = Job::empty();
            let ended =
                job.call(&[&["run", &manifest, "--out", "out", "--json", "--strategy", strategy], warp].concat());
            if expected.may_fail && is_listed && ended.status == Some(1) {
                assert_contains(&ended.stderr, &["error: "]);
                assert!(!job.path("out").exists(), "a failed run wrote outputs: {context}");
                continue;
            }
            let report = ended.json();
            let launches = report["launches"].as_u64().unwrap();
            let tasks = report["tasks"].as_u64().unwrap();
            let allowed = match strategy {
                "separate" => tasks..=tasks,
                "stitched" => 1..=expected.max_launches,
                _ => 1..=tasks,
            };
            assert!(allowed.contains(&launches), "{context} may take {allowed:?} launches: {report}");
            assert_eq!(job.list("out").len(), expected.outputs.len());
            if strategy != "stitched" && launches > 1 && expected.wrong_alone_on.contains(&RUNTIME) {
                continue;
            }
            for (name, values) in &expected.outputs {
                assert_values(&job.output(name), values, &format!("{name}, {context}"));
            }
        }
    }
}

macro_rules! cases {
    ($($case:ident)*) => {
        $(#[test]
        fn $case() {
            check(stringify!($case));
        })*

        #[test]
        fn every_case_has_a_test() {
            assert_eq!(Job::empty().list(&in_repository("tests/cases/known")), [$(stringify!($case)),*]);
        }
    };
}

cases! {
    barrier_tails
    by_value
    const_helper
    constant_parameters
    defines
    diagnostic_pragma
    failed_launch
    group_above_reported_limit
    half_image_read
    helper_array_many_calls
    ids_in_helpers
    kernel_calls_kernel
    local_forms
    many_arguments
    mixed_group_sizes
    name_clashes
    overlapping_slices
    padding
    shadowing
    shared_input
    work_item_ids
}
