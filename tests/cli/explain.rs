//! What `explain` says, and how much.

use serde_json::{Value, json};

use crate::support::{Ended, Job, assert_contains};

const SCREEN: usize = 60;

fn solver() -> Job {
    Job::new(include_str!("solver.json"))
}

fn explain(job: &Job, links: &str, flags: &[&str]) -> Ended {
    let mut command = job.command(&[&["explain", "job.json"], flags].concat());
    Ended::wait(command.env("UBERKERNEL_LINKS", links).spawn().unwrap())
}

fn job(code: &str, tasks: Value) -> Job {
    let buffers = json!({"x": {"type": "int", "len": 65536}, "y": {"type": "int", "len": 65536}});
    Job::new(json!({"sources": {"s": {"code": code}}, "buffers": buffers, "tasks": tasks}))
}

#[test]
fn a_solver_of_fifty_thousand_tasks_fits_a_screen() {
    let job = solver();
    for strategy in ["auto", "separate"] {
        let text = explain(&job, "on", &["--strategy", strategy]).text();
        assert_contains(&text, &["50304 tasks in", "most costly first", "16768 tasks of cg.inner", "--all"]);
        assert!(text.lines().count() <= SCREEN, "{text}");
    }
}

#[test]
fn many_kernels_and_causes_fit_a_screen_and_all_lists_each_task() {
    let kernel = |k| format!("kernel void k{k}(global int *x) {{ x[0] += {k}; }}\n");
    let tasks = (0..70).map(|k| json!({"kernel": format!("k{k}"), "global": 2 + k, "args": ["x"]}));
    let job = job(&(0..70).map(kernel).collect::<String>(), tasks.collect());
    let text = explain(&job, "off", &["--strategy", "waves"]).text();
    assert_contains(&text, &["and 67 more such warnings", "and 64 more, for 64 launches", "other launches"]);
    assert!(text.lines().count() <= SCREEN, "{text}");
    let all = explain(&job, "off", &["--strategy", "waves", "--all"]).text();
    for (start, lines) in [("  task ", 70), ("warning: ", 70), ("69. 1 launch", 1)] {
        assert_eq!(all.lines().filter(|line| line.starts_with(start)).count(), lines, "{all}");
    }
}

#[test]
fn the_limits_account_for_the_launches_and_name_a_size_limit() {
    let flags = ["--set", "n=32768", "--set", "systems=1", "--set", "rounds=9", "--strategy", "stitched", "--json"];
    let plan = explain(&solver(), "off", &flags).json();
    let limits = plan["limits"].as_array().unwrap();
    let counts: Vec<_> = limits.iter().map(|limit| limit["count"].as_u64().unwrap()).collect();
    assert!(counts.is_sorted_by(|a, b| a >= b), "{counts:?}");
    assert_eq!(counts.iter().sum::<u64>() as usize + 1, plan["launches"].as_array().unwrap().len());
    assert_contains(
        &limits[0].to_string(),
        &["may not wait for each other", "32768 items", "at most 16384", "UBERKERNEL_LINKS=on"],
    );
}

#[test]
fn group_sizes_that_differ_are_named() {
    let code = "kernel void turn(global int *x) {
        int first = x[get_group_id(0) * get_local_size(0)];
        barrier(CLK_GLOBAL_MEM_FENCE);
        x[get_global_id(0)] += first;
    }";
    let task = |local: u32, buffer| json!({"kernel": "turn", "global": 64, "local": local, "args": [buffer]});
    for (second, subject) in [("x", "waits for"), ("y", "independent tasks")] {
        let job = job(code, json!([task(16, "x"), task(64, second)]));
        let plan = explain(&job, "on", &["--strategy", "stitched", "--json"]).json();
        // Only where spare work-items may leave a barrier do all sizes share a launch.
        if plan["launches"].as_array().unwrap().len() == 1 {
            assert_contains(plan["device"].as_str().unwrap(), &["NVIDIA"]);
            continue;
        }
        assert_contains(&plan["limits"][0].to_string(), &[subject, "different sizes, 16 and 64", "the same `local`"]);
    }
}

#[test]
fn a_promise_is_advised_only_where_the_source_speaks_for_it() {
    let code = "
        #define I get_global_id(0)
        void put(global int *to, int value) { *to = value; }
        kernel void store(global int *p, int at) { p[at + I] = 1; }
        kernel void scatter(global int *p, int at) { put(p + p[I] % 7, at); }
        kernel void swap(global int *p, int at) { atomic_xchg(p + at, (int)I); }
        kernel void tally(global int *p, int at) { atomic_add(p + at, (int)I); }
        kernel void maybe(global int *p, int at) { int seen = p[I + 64]; if (at > 0) p[I] = seen; }
        kernel void hide(global int *p, int at) { global int *held[1] = {p}; int seen = held[at][I]; }";
    for (kernel, second, advised) in [
        ("store", 0, None),
        ("store", 63, None),
        ("scatter", 64, None),
        ("swap", 0, None),
        ("maybe", 1, None),
        ("tally", 0, Some("only by atomics")),
        ("maybe", 0, Some("no item writes, so give `p` of `s.maybe` access \"read\"")),
        ("hide", 0, Some("if nothing is written through `p`")),
    ] {
        let first = if kernel == "maybe" { second } else { 0 };
        let task = |at| json!({"kernel": kernel, "global": 64, "args": ["x", at]});
        let text = explain(&job(code, json!([task(first), task(second)])), "off", &["--strategy", "waves"]).text();
        assert_contains(&text, &["waits for task 0 because of `x`", advised.unwrap_or_default()]);
        assert_eq!((text.contains("access \""), text.contains("`touches`")), (advised.is_some(), false), "{text}");
    }
    // A promise is written once for a whole `count`, whose later tasks do write.
    let tasks = json!([{"kernel": "maybe", "count": 9, "global": 64, "args": ["x", "i / 2"]}]);
    let text = explain(&job(code, tasks), "off", &["--strategy", "waves"]).text();
    assert!(!text.contains("access \""), "{text}");
}

#[test]
fn a_range_is_told_in_work_items_that_run_and_that_idle() {
    let task = |buffer| json!({"kernel": "one", "global": 1, "args": [buffer]});
    let job = job("kernel void one(global int *p) { *p = 1; }", json!([task("x"), task("y")]));
    let text = explain(&job, "off", &["--strategy", "stitched", "--warp", "8"]).text();
    assert_contains(&text, &["task 1 s.one: 1 item run by 1 work-item, beside 7 idle"]);
    assert!(!text.contains("What limits it"), "{text}");
}

#[test]
fn the_picture_shows_dependencies_and_labels_sequences() {
    let job = solver();
    let picture = |n: &str| {
        let sizes = ["--set", n, "--set", "systems=2", "--set", "rounds=2"];
        explain(&job, "off", &[&sizes[..], &["--strategy", "stitched", "--svg", "plan.svg"]].concat()).text();
        String::from_utf8(job.read("plan.svg")).unwrap()
    };
    let small = picture("n=256");
    assert_eq!(small.matches(">sequence of 12 tasks<").count(), 2);
    assert_contains(&small, &["4 tasks wait at a work-group barrier, first because of q0"]);
    let large = picture("n=32768");
    assert_contains(&large, &["4 tasks wait for an earlier launch", "the wait of task 1 for task 0, because of q0"]);
}

/// The counts of the limits of one kind, added up.
fn total(plan: &Value, order: &str) -> u64 {
    let limits = plan["limits"].as_array().unwrap().iter().filter(|limit| limit["order"] == order);
    limits.map(|limit| limit["count"].as_u64().unwrap()).sum()
}

/// A loop that makes all its rounds, since nothing writes `y`.
fn flagged(rounds: u32, tasks: Value) -> Value {
    json!({"repeat": rounds, "until": "y", "tasks": tasks})
}

const SHIFT: &str = "kernel void shift(global int *x) { x[get_global_id(0) ^ 1] += 1; }";

#[test]
fn the_limits_count_the_launches_that_nested_loops_make() {
    let free = json!({"kernel": "shift", "global": 2, "args": ["x"]});
    let solo = json!({"kernel": "shift", "global": 2, "args": ["x"], "solo": true});
    for tasks in [
        json!([flagged(3, json!([flagged(4, json!([solo, free]))]))]),
        json!([flagged(3, json!([flagged(4, json!([free, free])), solo]))]),
        json!([flagged(3, json!([free, flagged(4, json!([free, solo])), flagged(5, json!([free]))]))]),
        json!([flagged(3, json!([flagged(4, json!([free]))])), solo, flagged(5, json!([free]))]),
    ] {
        let job = job(SHIFT, tasks);
        for (strategy, uncounted) in [("stitched", 1), ("separate", 0)] {
            let flags = ["job.json", "--json", "--strategy", strategy];
            let [run, plan] = ["run", "explain"].map(|command| job.call(&[&[command], &flags[..]].concat()).json());
            assert_eq!(total(&plan, "wave") + uncounted, run["launches"], "{}", plan["limits"]);
        }
    }
}

#[test]
fn a_wait_between_two_inner_loops_counts_once_in_each_outer_round() {
    let inner = flagged(100, json!([{"kernel": "shift", "global": 2, "args": ["x"]}]));
    let job = job(SHIFT, json!([flagged(3, json!([inner, inner]))]));
    let plan = explain(&job, "off", &["--strategy", "stitched", "--json"]).json();
    assert_eq!(total(&plan, "pipeline"), 3, "{}", plan["limits"]);
}
