//! `when`, `until`, `while`, scalars from buffers, and loops that are not unrolled.

use serde_json::{Value, json};
use uberkernel::manifest::{self, Manifest};

use crate::support::{Job, assert_contains, engine, manifest, run};

fn counters(names: &[(&str, i32)]) -> Value {
    names.iter().map(|&(name, first)| (name.to_owned(), json!({"type": "int", "data": [first]}))).collect()
}

fn add(buffer: &str, amount: impl Into<Value>) -> Value {
    json!({"kernel": "add", "global": 1, "args": [buffer, buffer, amount.into()]})
}

fn with(mut entry: Value, keys: Value) -> Value {
    entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    entry
}

/// Checks the first element of these outputs under each strategy, and gives the last report.
#[track_caller]
fn check(job: &Job, expected: &[(&str, i32)]) -> Value {
    let reports = ["separate", "auto", "stitched"].map(|strategy| {
        let report = job.call(&["run", "job.json", "--out", "out", "--json", "--strategy", strategy]).json();
        for &(name, value) in expected {
            assert_eq!(job.output(name).values::<i32>()[0], value, "`{name}` under {strategy}");
        }
        report
    });
    assert!(reports.iter().all(|report| report["loops"] == reports[0]["loops"]), "{reports:?}");
    reports[2].clone()
}

fn nested() -> Job {
    let buffers =
        counters(&[("left", 3), ("inner", 0), ("total", 0), ("yes", -1), ("no", 0), ("skipped", 0), ("done", 0)]);
    let tasks = json!([
        {"name": "outer", "repeat": 100, "while": "left", "tasks": [
            {"copy": "left", "to": "inner"},
            {"name": "inner", "repeat": 100, "while": "inner", "tasks": [add("total", json!({"buffer": "inner"})), add("inner", -1)]},
            add("left", -1),
        ]},
        with(add("skipped", 1), json!({"when": "no"})),
        {"when": "yes", "tasks": [{"fill": "yes", "value": 0}, add("total", 100)]},
        with(add("skipped", 1), json!({"when": "yes"})),
        with(add("done", 7), json!({"repeat": 5, "until": "done"})),
    ]);
    Job::new(manifest(buffers, tasks))
}

#[test]
fn flags_are_read_when_their_turn_comes() {
    let job = nested();
    let report = check(&job, &[("total", 110), ("skipped", 0), ("done", 7)]);
    let loops = json!([
        {"name": "outer", "task": 0, "rounds": 3},
        {"name": "inner", "task": 1, "rounds": 6},
        {"name": null, "task": 8, "rounds": 1},
    ]);
    assert_eq!(report["loops"], loops);
    assert_contains(&job.call(&["run", "job.json"]).text(), &["the loop `outer` made 3 rounds"]);
    assert_eq!(job.call(&["verify", "job.json", "--json"]).json()["equal"], true);
    let bench = job.call(&["bench", "job.json", "--json", "--samples", "2", "--per-kernel"]).json();
    assert_eq!(bench["strategies"]["in-order"]["launches"], 21, "{bench}");
}

#[test]
fn a_saved_batch_keeps_its_conditions_loops_and_scalars() {
    let (job, (engine, _watchdog)) = (nested(), engine());
    let loaded = Manifest::load(&engine, job.path("job.json")).unwrap();
    manifest::save(&engine, loaded.batch(), job.path("saved")).unwrap();
    let saved = Manifest::load(&engine, job.path("saved/manifest.json")).unwrap();
    run(&mut engine.plan(saved.batch()).unwrap());
    assert_eq!(["total", "skipped", "done"].map(|name| saved.read::<i32>(name).unwrap()[0]), [110, 0, 7]);
}

#[test]
fn a_loop_that_uses_its_index_ends_on_its_flag_or_at_its_most() {
    let buffers = json!({"sum{i}": {"type": "int", "len": 1, "count": 2}, "stops": {"type": "long", "data": [0, 0, 0, 4294967296u64, 0]}});
    let until = json!({"buffer": "stops", "start": "t"});
    let rounds = |sum, most| with(add(sum, "t + 1"), json!({"repeat": most, "index": "t", "until": until}));
    check(&Job::new(manifest(buffers, json!([rounds("sum0", 5), rounds("sum1", 3)]))), &[("sum0", 10), ("sum1", 6)]);
}

#[test]
fn a_flag_may_be_spelt_as_a_scalar_is() {
    let buffers = json!({"sum": {"type": "int", "len": 1}, "flags": {"type": "int", "data": [0, 1, 0]}});
    let flag = |at| json!({"buffer": "flags", "at": at});
    let tasks = json!([
        with(add("sum", 1), json!({"when": flag(1)})),
        with(add("sum", 10), json!({"when": flag(2)})),
        with(add("sum", 100), json!({"repeat": 3, "until": flag(1)})),
        with(add("sum", 1000), json!({"repeat": 3, "while": flag(1)})),
    ]);
    check(&Job::new(manifest(buffers, tasks)), &[("sum", 3101)]);
}

#[test]
fn a_name_that_looks_like_the_index_unrolls_nothing() {
    let looping = |name| json!([with(add("x", -1), json!({"repeat": 50, "index": "add", "while": "x", "name": name}))]);
    for (name, tasks) in [("add one", 1), ("round {add}", 50)] {
        let job = Job::new(manifest(counters(&[("x", 3)]), looping(name)));
        assert_eq!(check(&job, &[("x", 0)])["tasks"], tasks);
    }
}

#[test]
fn loops_with_no_rounds_or_no_tasks_do_nothing() {
    let tasks = json!([
        {"repeat": 100_000, "tasks": []},
        {"when": "x", "tasks": []},
        with(add("x", 1), json!({"repeat": 0, "while": "x"})),
        add("x", 1),
        {"repeat": 4, "while": "x", "tasks": []},
    ]);
    let report = check(&Job::new(manifest(counters(&[("x", 1)]), tasks)), &[("x", 2)]);
    assert_eq!([&report["loops"][0]["rounds"], &report["loops"][1]["rounds"]], [0, 4]);
    assert_eq!(Job::new(json!({"tasks": [{"repeat": 100_000, "tasks": []}]})).run()["launches"], 0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_million_rounds_take_no_more_memory_than_ten() {
    // The inner loop's `i` hides the outer one's, so the rounds are alike.
    let body = json!([with(add("x{i}", 1), json!({"count": 2}))]);
    let buffers = counters(&[("x0", 0), ("x1", 0), ("never", 0)]);
    for flag in [json!({"until": "never"}), json!({})] {
        let mut text = manifest(buffers.clone(), json!([with(json!({"repeat": "rounds", "tasks": body}), flag)]));
        text["params"] = json!({"rounds": 10});
        let job = Job::new(text);
        let peak = |rounds| job.peak_memory(&["run", "job.json", "--out", "out", "--set", rounds]);
        // The first runs build the programs.
        let [_, _, few, many] = ["rounds=10", "rounds=1000003", "rounds=10", "rounds=1000003"].map(peak);
        assert_eq!(job.output("x1").values::<i32>(), [1_000_003]);
        assert!(many < few + (24 << 20), "{few} and {many} bytes");
    }
}

#[test]
fn a_loop_that_is_partly_unrolled_still_counts_all_its_tasks() {
    let tasks = json!([{"repeat": 301, "tasks": [with(add("x", 1), json!({"repeat": 1001})), add("x", 1)]}]);
    let job = Job::new(manifest(counters(&[("x", 0)]), tasks));
    assert_eq!(job.run()["tasks"], 301 * 1002);
    assert_eq!(job.output("x").values::<i32>(), [301 * 1002]);
}

#[test]
fn verify_names_a_task_that_strays_only_in_a_late_round() {
    let code = "kernel void walk(global int *x, int at) { x[at] = 1; } kernel void next(global int *at) { *at += 1; }";
    for (x, words) in [(json!("x"), "out of bounds"), (json!({"buffer": "pool", "touches": {"len": 4}}), "`touches`")] {
        let job = Job::new(json!({
            "sources": {"k": {"code": code}},
            "buffers": {"x": {"type": "int", "len": 4}, "pool": {"type": "int", "len": 9}, "at": {"type": "int", "data": [0]},
                        "go": {"type": "int", "data": [1]}},
            "tasks": [{"repeat": 6, "while": "go", "tasks": [
                {"kernel": "walk", "global": 1, "args": [x, {"buffer": "at"}]},
                {"kernel": "next", "global": 1, "args": ["at"]},
            ]}],
        }));
        let ended = job.call(&["verify", "job.json"]);
        assert_eq!(ended.status, Some(1), "{}{}", ended.stdout, ended.stderr);
        assert_contains(&ended.stdout, &["task 0", "walk", words]);
    }
}

#[test]
fn mistakes_name_their_cause() {
    let buffers = json!({"x": {"type": "int", "len": 2}, "real": {"type": "float", "len": 1}});
    for (entry, words) in [
        (with(add("x", 1), json!({"until": "x"})), &["`until` needs a `repeat`"][..]),
        (with(add("x", 1), json!({"count": 2, "while": "x"})), &["`while` needs a `repeat`"]),
        (with(add("x", 1), json!({"repeat": 2, "until": "x", "while": "x"})), &["cannot be used together"]),
        (with(add("x", 1), json!({"when": "real"})), &["integers", "job.json:1:"]),
        (with(add("x", 1), json!({"when": "y"})), &["`y`"]),
        (with(add("x", 1), json!({"when": {"buffer": "x", "start": 2}})), &["a flag needs an element"]),
        (with(add("x", 1), json!({"when": {"buffer": "x", "at": 2}})), &["no element 2"]),
        (with(add("x", 1), json!({"when": {"buffer": "x", "at": 0, "start": 1}})), &["unknown key `start`"]),
        (with(add("x", 1), json!({"repeat": 1e10, "until": "x"})), &["4294967295"]),
        (with(add("x", "i"), json!({"repeat": 1e7, "until": "x"})), &["5000000"]),
        (add("x", json!({"buffer": "real"})), &["`amount`", "int", "float"]),
        (add("x", json!({"buffer": "x", "at": 2})), &["no element 2"]),
    ] {
        Job::new(manifest(buffers.clone(), json!([entry]))).refused(words);
    }
}
