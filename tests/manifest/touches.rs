//! The `touches` key.

use serde_json::{Value, json};
use uberkernel::manifest::{Manifest, save};

use crate::support::{Job, assert_contains, engine};

const CODE: &str = "
kernel void mark(global int *pool, int at) { pool[at + get_global_id(0)] += at + 1; }
kernel void mark_unseen(global int *pool, int at) { pool[(int)(float)at + get_global_id(0)] += at + 1; }
kernel void look(read_only image2d_t image) {}";

fn job(tasks: Value) -> Job {
    Job::new(json!({
        "params": {"n": 4},
        "sources": {"k": {"code": CODE}},
        "buffers": {"pool": {"type": "int", "len": "64 * n + 2"}},
        "tasks": tasks,
    }))
}

fn marks(kernel: &str, pool: Value) -> Job {
    job(json!([{"kernel": kernel, "count": 64, "global": "n", "args": [pool, "n * i"]}]))
}

fn launches(job: &Job, manifest: &str) -> Value {
    job.call(&["run", manifest, "--strategy", "waves", "--out", "out", "--json"]).json()["launches"].take()
}

#[test]
fn tasks_that_promise_their_ranges_share_a_launch_and_are_saved_so() {
    let plain = marks("mark_unseen", json!({"buffer": "pool", "start": 2}));
    assert_eq!(launches(&plain, "job.json"), 64);
    let expected = plain.output("pool").values::<i32>();
    assert_eq!(expected[..7], [0, 0, 1, 1, 1, 1, 5]);

    let job = marks("mark_unseen", json!({"buffer": "pool", "start": 2, "touches": {"start": "n * i", "len": "n"}}));
    let (engine, _watchdog) = engine();
    save(&engine, Manifest::load(&engine, job.path("job.json")).unwrap().batch(), job.path("saved")).unwrap();
    for manifest in ["job.json", "saved/manifest.json"] {
        assert_eq!(launches(&job, manifest), 1);
        assert_eq!(job.output("pool").values::<i32>(), expected);
    }
    assert_eq!(job.call(&["verify", "job.json", "--json"]).json()["equal"], true);
    assert_eq!(job.call(&["bench", "job.json", "--json", "--samples", "1"]).json()["tasks"], 64);
}

#[test]
fn a_false_promise_gets_a_warning_and_fails_verify() {
    let job =
        marks("mark", json!({"buffer": "pool", "access": "shared", "touches": {"start": "n * i", "len": "n - 1"}}));
    let words = ["task 0", "writes element 3 of `pool` through `pool`", "0..3"];
    assert_contains(&job.call(&["run", "job.json"]).stderr, &words);
    let ended = job.call(&["verify", "job.json", "--json"]);
    assert_eq!(ended.status, Some(1), "{}", ended.stderr);
    let found = &serde_json::from_str::<Value>(&ended.stdout).unwrap()["differences"][0];
    assert_eq!([&found["kind"], &found["task"], &found["index"]], [&json!("outside-promise"), &json!(0), &json!(3)]);
    assert_contains(found["message"].as_str().unwrap(), &words);
}

#[test]
fn a_misplaced_or_impossible_promise_is_refused() {
    for (pool, words) in [
        (json!({"buffer": "pool", "touches": {"start": 250, "len": 9}}), ["`pool`", "250..259", "258 elements"]),
        (json!({"buffer": "pool", "len": 8, "touches": {"start": 9}}), ["`touches`", "9..9", "8 elements"]),
        (json!({"buffer": "pool", "touches": [0, 4]}), ["`pool`", "a range such as", "\"start\""]),
        (json!({"buffer": "pool", "touches": {"length": 4}}), ["`pool`", "`length`", "len"]),
    ] {
        marks("mark", pool).refused(&words);
    }
    let with = |key: &str, value: &str| json!({key: value, "touches": {"len": 1}});
    let only_pointers = "`touches` is only for a `global` or `constant` pointer";
    job(json!([{"kernel": "mark", "global": 1, "args": ["pool", with("bytes", "00000000")]}]))
        .refused(&["`at`", only_pointers]);
    job(json!([{"kernel": "look", "global": 1, "args": [with("image", "photo")]}]))
        .refused(&["`image`", only_pointers]);
    job(json!([{"fill": with("buffer", "pool"), "value": 1}])).refused(&["`touches` is for the arguments of kernels"]);
}

#[test]
fn verify_finds_a_far_stray_write_that_a_later_task_covers() {
    let code = "kernel void put(global int *pool, global const int *places, int i) { pool[places[i]] = i + 1; }";
    let pool = json!({"buffer": "pool", "touches": {"start": "100000 * i", "len": 100_000}});
    for (places, stray) in
        [([5, 100_005, 200_005], None), ([5, 200_005, 200_005], Some(200_005)), ([5, 9, 200_005], Some(9))]
    {
        let job = Job::new(json!({
            "sources": {"k": {"code": code}},
            "buffers": {"pool": {"type": "int", "len": 300_000}, "places": {"type": "int", "data": places}},
            "tasks": [{"kernel": "put", "count": 3, "global": 1, "args": [pool, "places", "i"]}],
        }));
        let report: Value = serde_json::from_str(&job.call(&["verify", "job.json", "--json"]).stdout).unwrap();
        let found = &report["differences"][0];
        assert_eq!([&found["task"], &found["index"]], [&json!(stray.map(|_| 1)), &json!(stray)], "{report}");
    }
}
