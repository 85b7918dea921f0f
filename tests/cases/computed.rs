//! Cases whose values are too many to list, or that show more than values.

use serde_json::{Value, json};

use crate::support::Job;

const STRATEGIES: [&str; 3] = ["separate", "stitched", "auto"];

fn run_arguments(strategy: &str) -> [&str; 7] {
    ["run", "job.json", "--out", "out", "--json", "--strategy", strategy]
}

#[test]
fn reads_that_wait() {
    let code = "#define PIXEL(address) *(global float *)(address)
        kernel void gain(global const uchar *from, global uchar *to, global float *unused, float by) {
            size_t at = 4 * get_global_id(0);
            PIXEL(to + at) = PIXEL(from + at) * by;
        }
        kernel void clear(global float *x) { x[get_global_id(0)] = 0; }";
    let job = Job::new(json!({
        "sources": {"s": {"code": code}},
        "buffers": {
            "picture": {"type": "float", "len": 64, "fill": 3},
            "other": {"type": "float", "len": 64, "fill": 5},
            "out{i}": {"type": "float", "len": 64, "fill": -1, "count": 4},
        },
        "tasks": [
            {"kernel": "gain", "global": 64, "args": ["picture", "out{i}", "other", "i"], "count": 4},
            {"kernel": "clear", "global": 64, "args": ["other"]},
        ],
    }));
    for strategy in STRATEGIES {
        job.call(&run_arguments(strategy)).text();
        (0..4).for_each(|i| assert_eq!(job.output(&format!("out{i}")).values::<f32>(), [3.0 * i as f32; 64]));
        assert_eq!(job.output("other").values::<f32>(), [0.0; 64], "{strategy}");
    }
    let plan = job.call(&["explain", "job.json", "--json", "--strategy", "stitched"]).json();
    let [launch] = &plan["launches"].as_array().unwrap()[..] else { panic!("not one launch: {plan}") };
    let waits: Vec<_> = launch["tasks"].as_array().unwrap().iter().map(|task| &task["waits"]).collect();
    assert_eq!(waits, [&Value::Null; 5]);
}

/// On a GPU, the warps of such a kernel go down the columns.
#[test]
fn every_item_of_a_column_major_kernel_runs_once_with_its_own_ids() {
    let code = "kernel void mark(global uint *a, int height, int width) {
        int x = get_global_id(0) - 3, y = get_global_id(1) - 5, z = get_global_id(2);
        a[(z * width + x) * height + y] += 1 + (x << 20) + (y << 10) + (z << 5) + get_local_id(1);
    }";
    for [width, height, depth] in [[5, 4, 1], [33, 12, 3], [70, 96, 1], [9, 6, 2], [300, 1000, 1]] {
        let task = |buffer| {
            let (global, args) = ([width, height, depth], json!([buffer, height, width]));
            json!({"kernel": "mark", "global": global, "local": [1, 2, 1], "offset": [3, 5, 0], "args": args, "count": 3})
        };
        let buffer = json!({"type": "uint", "len": width * height * depth});
        let job = Job::new(json!({
            "sources": {"s": {"code": code}},
            "buffers": {"a": buffer, "b": buffer},
            "tasks": [task("a"), task("b")],
        }));
        let mark = |at: i128| {
            let (y, x, z) = (at % height, at / height % width, at / height / width);
            3 * (1 + (x << 20) + (y << 10) + (z << 5) + y % 2)
        };
        let expected: Vec<i128> = (0..width * height * depth).map(mark).collect();
        for strategy in ["waves", "links", "stitched"] {
            job.call(&run_arguments(strategy)).text();
            assert!(job.output("b").integers() == expected, "{strategy} for {width} x {height} x {depth}");
        }
    }
}

#[test]
fn required_group_of_512() {
    let code = "__attribute__((reqd_work_group_size(512, 1, 1))) kernel void mirror(global uint *out) {
        local uint ids[512];
        ids[get_local_id(0)] = get_global_id(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = ids[511 - get_local_id(0)];
    }";
    let job = Job::new(json!({
        "sources": {"s": {"code": code}},
        "buffers": {"out{i}": {"type": "uint", "len": 1024, "count": 4}},
        "tasks": [{"kernel": "mirror", "global": 1024, "args": ["out{i}"], "count": 4}],
    }));
    let expected: Vec<i128> = (0..512).rev().chain((512..1024).rev()).collect();
    for strategy in STRATEGIES {
        job.call(&run_arguments(strategy)).text();
        (0..4).for_each(|i| assert_eq!(job.output(&format!("out{i}")).integers(), expected, "{strategy}"));
    }
}
