//! The cases in `tests/cases/known`: each gives its known values under every strategy and padding width.

#![cfg(feature = "cli")]

#[path = "../support/mod.rs"]
mod support;

use serde_json::Value;
use support::{Job, in_repository};

fn check(case: &str) {
    let folder = in_repository(&format!("tests/cases/known/{case}"));
    let expected: Value = serde_json::from_slice(&std::fs::read(format!("{folder}/expected.json")).unwrap()).unwrap();
    let manifest = format!("{folder}/manifest.json");
    for strategy in ["separate", "stitched", "auto"] {
        for warp in [&[][..], &["--warp", "32"], &["--warp", "64"]] {
            let job = Job::empty();
            let report = job
                .call(&[&["run", &manifest, "--out", "out", "--json", "--strategy", strategy], warp].concat())
                .json();
            let outputs = expected["outputs"].as_object().unwrap();
            assert_eq!(job.list("out").len(), outputs.len());
            for (name, values) in outputs {
                let values: Vec<i128> = serde_json::from_str(&values.to_string()).unwrap();
                assert_eq!(job.output(name).integers(), values, "{name}, {strategy} {warp:?}");
            }
            let launches = report["launches"].as_u64().unwrap();
            let allowed = match (strategy, report["tasks"].as_u64().unwrap()) {
                ("separate", tasks) => tasks..=tasks,
                ("stitched", _) => 1..=expected["max_launches"].as_u64().unwrap(),
                (_, tasks) => 1..=tasks,
            };
            assert!(allowed.contains(&launches), "{strategy} {warp:?} may take {allowed:?} launches: {report}");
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
    constant_parameters
    defines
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
