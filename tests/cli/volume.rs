//! Jobs that are small to write down, and fill a buffer or the memory if tasks are put together without care.

use std::time::Duration;

use serde_json::{Value, json};
use uberkernel::ocl::enums::{DeviceInfo, DeviceInfoResult};

use crate::support::{Ended, Job, engine};

const STRATEGIES: [&str; 3] = ["separate", "stitched", "auto"];

fn run_arguments(strategy: &str) -> [&str; 7] {
    ["run", "job.json", "--out", "out", "--json", "--strategy", strategy]
}

/// Runs the job, and gives the most memory that it was seen to hold. 0 where the system does not tell.
fn peak_kib(job: &Job, strategy: &str) -> u64 {
    let child = job.command(&run_arguments(strategy)).spawn().unwrap();
    let status = format!("/proc/{}/status", child.id());
    let watcher = std::thread::spawn(move || {
        let sample = || {
            std::thread::sleep(Duration::from_millis(5));
            let status = std::fs::read_to_string(&status).ok()?;
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok())
        };
        std::iter::from_fn(sample).max().unwrap_or(0)
    });
    Ended::wait(child).text();
    watcher.join().unwrap()
}

/// Each step is a launch with constants of its own, among them one large table that all share.
fn constant_chain(table_bytes: u64, steps: usize) -> Value {
    let code = "kernel void next(constant int *table, constant int *from, global int *to) {
        to[get_global_id(0)] += from[0] + table[0];
    }";
    let half = |start: usize| {
        let to = json!({"buffer": "c{i+1}", "start": start, "len": 4});
        json!({"kernel": "next", "global": 4, "args": ["table", "c{i}", to]})
    };
    json!({
        "sources": {"s": {"code": code}},
        "buffers": {
            "table": {"type": "int", "len": table_bytes / 4, "fill": 1},
            "c{i}": {"type": "int", "len": 8, "count": steps + 1},
        },
        "tasks": [{"count": steps, "tasks": [half(0), half(4)]}],
        "outputs": ["c1", format!("c{steps}")],
    })
}

#[test]
fn constant_arenas_do_not_grow_with_the_launches() {
    let limit = match engine().0.queue().unwrap().device().info(DeviceInfo::MaxConstantBufferSize).unwrap() {
        DeviceInfoResult::MaxConstantBufferSize(bytes) => bytes,
        other => panic!("{other}"),
    };
    for strategy in STRATEGIES {
        let [short, long] = [200, 2000].map(|steps| {
            let job = Job::new(constant_chain((limit / 2).min(512 << 10), steps));
            let peak = peak_kib(&job, strategy);
            assert_eq!(job.output("c1").integers(), [1; 8], "{strategy}");
            assert_eq!(job.output(&format!("c{steps}")).integers(), [steps as i128; 8], "{strategy}");
            peak
        });
        // A copy of the table for each launch would add 900 MiB. The margin is for a compile in one run only.
        assert!(long < short + (400 << 10), "{strategy}: the peak grew from {short} KiB to {long} KiB");
    }
}

#[test]
fn no_line_is_lost_when_many_tasks_print() {
    let code = r#"kernel void k(int t) { printf("task %d item %d value %f\n", t, (int)get_global_id(0), 1.5f); }"#;
    let job = Job::new(json!({
        "sources": {"s": {"code": code}},
        "tasks": [{"kernel": "k", "global": 256, "args": ["i"], "count": 600}],
    }));
    let lines_of = |task| (0..256).map(move |item| format!("task {task} item {item} value 1.500000"));
    let mut expected: Vec<_> = (0..600).flat_map(lines_of).collect();
    expected.sort_unstable();
    for strategy in STRATEGIES {
        let ended = job.call(&run_arguments(strategy));
        assert_eq!(ended.status, Some(0), "{strategy}");
        let printed = ended.stderr;
        let mut lines: Vec<_> = printed.lines().filter(|line| line.starts_with("task ")).collect();
        lines.sort_unstable();
        assert_eq!(lines.len(), expected.len(), "{strategy}");
        lines.iter().zip(&expected).for_each(|(line, expected)| assert_eq!(line, expected, "{strategy}"));
    }
}
