//! The `temporary` key.

use serde_json::{Value, json};

use crate::support::{Job, assert_contains, manifest};

fn two_steps(between: Value) -> Value {
    let step = |from, to| json!({"kernel": "add", "global": 4, "args": [from, to, 10]});
    let buffers = json!({"a": {"type": "int", "data": [1, 2, 3, 4]}, "b": between, "c": {"type": "int", "len": 4}});
    manifest(buffers, json!([step("a", "b"), step("b", "c")]))
}

#[test]
fn a_temporary_is_no_output_and_is_reported_as_unstored() {
    let job = Job::new(two_steps(json!({"type": "int", "len": 4, "temporary": true})));
    assert_eq!(job.run()["unstored"], json!(["b"]));
    assert_eq!(job.list("out"), ["c.npy"]);
    assert_eq!(job.output("c").values::<i32>(), [21, 22, 23, 24]);
    assert_eq!(job.call(&["verify", "job.json", "--json"]).json()["equal"], true);
    assert_eq!(job.call(&["bench", "job.json", "--json", "--samples", "1"]).json()["tasks"], 2);
    assert_contains(&job.call(&["explain", "job.json"]).text(), &["stay in registers: `b`", "fused with task 0"]);
}

#[test]
fn a_temporary_has_no_contents_and_cannot_be_listed() {
    for (key, value) in [("fill", json!(1)), ("expect", json!("b.npy")), ("data", json!([1, 2, 3, 4]))] {
        Job::new(two_steps(json!({"type": "int", "len": 4, "temporary": true, key: value}))).refused(&[
            "`b`",
            "`temporary`",
            key,
        ]);
    }
    let mut listed = two_steps(json!({"type": "int", "len": 4, "temporary": true}));
    listed["outputs"] = json!(["b"]);
    Job::new(listed).refused(&["buffer `b` is `temporary`"]);
}

#[test]
fn planning_warns_of_a_range_that_passes_the_end() {
    let job = Job::new(two_steps(json!({"type": "int", "len": 3, "temporary": true})));
    let ended = job.call(&["run", "job.json", "--json"]);
    assert_contains(&ended.stderr, &["task 0", "passes the end of `b`"]);
    assert_eq!(ended.json()["unstored"], json!([]));
}
