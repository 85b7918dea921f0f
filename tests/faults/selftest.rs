//! `selftest` passes on a sound device, and finds the faults that the shim puts into generated code.

use serde_json::Value;

use crate::call_with;

fn selftest(fault: &str, only: &str, time_limit: &str) -> (Option<i32>, Value) {
    let (_, ended) = call_with(fault, &["selftest", "--json", "--only", only, "--time-limit", time_limit]);
    (ended.status, serde_json::from_str(&ended.stdout).unwrap())
}

#[test]
fn a_sound_device_passes_every_check() {
    let (status, report) = selftest("none", "", "200");
    assert_eq!((status, &report["passed"]), (Some(0), &true.into()), "{report:#}");
    let checks = report["checks"].as_array().unwrap();
    assert!(checks.iter().filter(|check| check["outcome"] == "passed").count() >= 12, "{report:#}");
}

#[test]
fn a_missing_barrier_is_found() {
    let (status, report) = selftest("no fence", "ordering in a compiled loop", "200");
    assert_eq!((status, &report["checks"][0]["outcome"]), (Some(1), &"failed".into()), "{report:#}");
    assert!(report["checks"][0]["why"].as_str().unwrap().ends_with("are wrong"), "{report:#}");
}

#[test]
fn a_hang_and_a_crash_are_findings() {
    for (fault, words) in [("hang", "not ended after 2 s"), ("crash", "SIGABRT")] {
        let (status, report) = selftest(fault, "images", if fault == "hang" { "2" } else { "200" });
        assert_eq!(status, Some(1), "{report:#}");
        assert!(report["checks"][0]["why"].as_str().unwrap().contains(words), "{report:#}");
    }
}
