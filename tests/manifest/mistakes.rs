//! A mistake in a manifest is exit status 2, with its place and its cause.

use crate::support::{Job, manifest};
use serde_json::{Value, json};

#[track_caller]
fn bad_task(task: Value, words: &[&str]) {
    let buffers = json!({"counts": {"type": "int", "len": 4}, "reals": {"type": "float", "len": 4}});
    Job::new(manifest(buffers, json!([{"kernel": "set", "global": 1, "args": ["counts", 0]}, task]))).refused(words);
}

#[track_caller]
fn bad_buffer(buffer: Value, words: &[&str]) {
    Job::new(json!({"buffers": {"x0": buffer}, "tasks": []})).refused(words);
}

#[test]
fn a_misspelling_gets_its_position_and_a_suggestion() {
    let text = |task: &str| {
        let sources = json!({"k": {"code": crate::support::KERNELS}});
        format!(
            "{{\"sources\": {sources},\n\"buffers\": {{\"counts\": {{\"type\": \"int\", \"len\": 4}}}},\n\"tasks\": [\n{task}]}}"
        )
    };
    for (task, place, meant) in [
        (r#"{"kernel": "set", "globl": 1}"#, "job.json:4:19", "`global`"),
        (r#"{"kernal": "set", "global": 1}"#, "job.json:4:2", "`kernel`"),
        (r#"{"kernel": "k.kep", "global": 1}"#, "job.json:4:12", "`k.keep`"),
        (r#"{"kernel": "set", "global": 1, "args": ["conts", 1]}"#, "job.json:4:41", "`counts`"),
        (r#"{"kernel": "set", "global": 1, "args": {"valu": 1}}"#, "job.json:4:41", "`value`"),
    ] {
        Job::new(text(task)).refused(&[place, &format!("did you mean {meant}"), "^^^"]);
    }
    bad_buffer(json!({"type": "flaot", "len": 1}), &["buffer `x0`", "did you mean `float`"]);
    Job::new(r#"{"tasks": [], "output": []}"#).refused(&["did you mean `outputs`"]);
    Job::new(r#"{"buffers": {"result": {"type": "int", "len": 1}}, "tasks": [], "outputs": ["reslt"]}"#)
        .refused(&["`result`"]);
}

#[test]
fn an_error_in_a_very_long_line_is_short() {
    let text = format!(
        r#"{{"buffers": {{"é": {{"type": "int", "data": [{0}true{0}]}}}}, "tasks": []}}"#,
        "0, ".repeat(300_000)
    )
    .replace("true0", "true,0");
    let error = Job::new(text).refused(&["job.json:1:900044", "true"]);
    assert!(error.len() < 600, "{error}");
}

#[test]
fn a_bad_argument_names_the_task_the_parameter_and_the_cause() {
    let set = |args: Value| json!({"name": "second", "kernel": "set", "global": 1, "args": args});
    for (args, parameter, cause) in [
        (json!(["counts", 1.5]), "`value`", "whole number"),
        (json!(["counts", 2147483648u32]), "`value`", "out of range"),
        (json!(["counts", "counts"]), "`value`", "is a buffer"),
        (json!(["counts", [1, 2]]), "`value`", "expected a number"),
        (json!(["counts", {"bytes": "0"}]), "`value`", "hex"),
        (json!(["counts", {"bytes": "00"}]), "`value`", "4"),
        (json!(["counts", "1 / (2 - 2)"]), "`value`", "divides by zero"),
        (json!(["counts", "1e30 * 1e30"]), "`value`", "overflows"),
        (json!(["counts", "{i}"]), "`value`", "`count`"),
        (json!(["counts"]), "`value`", "no value"),
        (json!([3, 1]), "`out`", "buffer's name"),
        (json!(["reals", 1]), "`out`", "float"),
        (json!([{"buffer": "counts", "start": 3, "len": 2}, 1]), "`out`", "3..5"),
        (json!([{"buffer": "counts", "start": u64::MAX, "len": 2}, 1]), "`out`", "outside"),
        (json!([{"buffer": "counts", "start": -1}, 1]), "`out`", "negative"),
        (json!([{"buffer": "counts", "access": "write"}, 1]), "`out`", "read, shared"),
        (json!(["counts", 1, 2]), "out, value", "3 are given"),
    ] {
        bad_task(set(args), &["task 1", "second", parameter, cause]);
    }
}

#[test]
fn bad_tasks_are_refused() {
    bad_task(json!({"kernel": "set", "args": ["counts", 1]}), &["task 1", "`global` is missing"]);
    bad_task(json!({"kernel": "set", "global": [1, 1, 1, 1]}), &["task 1", "one to three"]);
    bad_task(json!({"kernel": "set", "global": 4, "local": 3, "args": ["counts", 1]}), &["task 1", "3"]);
    bad_task(json!({"fill": "counts", "value": 0, "count": 1, "repeat": 1}), &["`count` and `repeat`"]);
    bad_task(json!({"copy": "counts", "to": {"buffer": "reals", "len": 1}}), &["task 1"]);
    bad_task(json!({"each": "*.absent", "tasks": []}), &["no file matches `*.absent`"]);
    bad_task(json!("set"), &["expected an object"]);
    let sources = json!({"a": {"code": crate::support::KERNELS}, "b": {"code": crate::support::KERNELS}});
    Job::new(json!({"sources": sources, "tasks": [{"kernel": "set", "global": 1}]})).refused(&["`a.set` or `b.set`"]);
}

#[test]
fn bad_buffers_are_refused() {
    bad_buffer(json!({"len": 1}), &["`type` is missing"]);
    bad_buffer(json!({"type": "int"}), &["size is missing"]);
    bad_buffer(json!({"type": "int", "len": 3, "data": [1, 2]}), &["3 values", "there are 2"]);
    bad_buffer(json!({"type": "int", "data": [[1, 2], [3]]}), &["row has 1"]);
    bad_buffer(json!({"type": "uchar", "data": [256]}), &["256", "`uchar`"]);
    bad_buffer(json!({"type": "int", "len": 1, "fill": 1, "random": {}}), &["`fill` and `random`"]);
    bad_buffer(json!({"type": "int", "len": 1, "random": {"min": 2, "max": 1}}), &["`min`", "`max`"]);
    bad_buffer(json!({"type": "int", "len": 1, "count": 2}), &["declared twice"]);
    bad_buffer(json!({"type": "int", "len": "len(x0)"}), &["no buffer `x0`"]);
    bad_buffer(json!({"file": "absent.npy"}), &["absent.npy"]);
}

#[test]
fn names_cannot_leave_the_output_folder() {
    for name in ["../up", "/root", "a/b", "a\\b", ".hidden", "", "a b", "nul\0", &"long".repeat(100)] {
        Job::new(json!({"buffers": {name: {"type": "int", "len": 1}}, "tasks": []})).refused(&["name"]);
        let outputs = json!([{"buffer": "a", "file": name}]);
        Job::new(json!({"buffers": {"a": {"type": "int", "len": 1}}, "tasks": [], "outputs": outputs}))
            .refused(&["name"]);
    }
}

#[test]
fn bad_json_is_refused() {
    for (text, cause) in [
        ("", "empty"),
        ("[]", "expected an object"),
        ("{}", "`tasks` is missing"),
        (r#"{"tasks": ["#, "end of the file"),
        (r#"{"tasks": []} {}"#, "more text"),
        (r#"{"tasks": [] "outputs": []}"#, "expected `,`"),
        (r#"{"tasks": [], "t\u0061sks": []}"#, "duplicate key `tasks`"),
        (r#"{"buffers": {"a": {"len": 1, "len": 2}}}"#, "duplicate key `len`"),
        (r#"{"sources": {"k": {"path": "src\k.cl"}}}"#, "backslash"),
        (r#"{"version": 2, "novelty": true}"#, "version 2"),
    ] {
        Job::new(text).refused(&["job.json", cause]);
    }
}

#[test]
fn a_compile_error_points_at_the_users_file() {
    let job = Job::new(json!({"sources": {"k": {"path": "k.cl"}}, "tasks": []}));
    job.refused(&["k.cl"]);
    job.write("k.cl", "kernel void f(global int *p) {\n  p[0] = nowhere;\n}\n").refused(&["k.cl:2", "nowhere"]);
}

#[test]
fn what_is_past_a_limit_is_refused() {
    let fill = json!({"fill": "counts", "value": 0});
    bad_task(json!({"fill": "counts", "value": 0, "count": 1e12}), &["`count`", "limit"]);
    bad_task(json!({"repeat": u64::MAX, "tasks": [fill]}), &["`repeat`", "limit"]);
    bad_task(json!({"repeat": 1e6, "tasks": [{"repeat": 1e6, "tasks": [fill]}]}), &["tasks", "limit"]);
    bad_task(json!({"repeat": 1e6, "tasks": [{"repeat": 1e6, "tasks": []}]}), &["tasks", "limit"]);
    bad_task(json!({"repeat": 1e6, "tasks": [{"count": "1000 * i", "tasks": [fill]}]}), &["tasks", "limit"]);
    bad_task(json!({"kernel": "set", "global": [1e18, 1e18, 1e18], "args": ["counts", 0]}), &["task 1"]);
    bad_task(json!({"fill": "counts", "value": "(".repeat(1000)}), &["nests", "limit"]);
    bad_buffer(json!({"type": "int", "len": 1e15, "fill": 1}), &["one buffer", "limit"]);
    bad_buffer(json!({"type": "int", "shape": [1e12, 0, 1e12, 1e12]}), &["limit"]);
    bad_buffer(json!({"type": "int", "len": 1e7, "fill": 1, "count": 1e6}), &["memory", "limit"]);
    bad_buffer(json!({"type": "int", "len": 1, "count": 1e9}), &["`count`", "limit"]);
    Job::new("[".repeat(100_000)).refused(&["nesting", "limit"]);

    let job = Job::empty();
    std::fs::File::create(job.path("job.json")).unwrap().set_len(1 << 30).unwrap();
    job.refused(&["256 MiB"]);
}
