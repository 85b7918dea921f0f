//! What a manifest can say.

use crate::support::{Job, KERNELS, manifest, npy};
use serde_json::{Value, json};

/// Runs a manifest of buffers alone.
fn loaded(buffers: Value) -> Job {
    let outputs: Vec<_> = buffers.as_object().unwrap().keys().cloned().collect();
    let job = Job::new(json!({"buffers": buffers, "tasks": [], "outputs": outputs}));
    job.run();
    job
}

#[test]
fn buffers_have_their_type_shape_and_values() {
    let job = loaded(json!({
        "zeros": {"type": "Float64", "shape": [2, 3]},
        "filled": {"type": "half", "len": 2, "fill": 1.5},
        "rows": {"type": "int16", "data": [[1, -2], [3, "0x10"], ["2 * 3", 1e3]]},
        "wide": {"type": "ulong", "data": [18446744073709551615u64, 9007199254740993u64]},
        "odd": {"type": "float", "data": ["nan", "inf", "-inf", "0x1p-1"]},
        "empty": {"type": "int", "len": 0},
        "a_copy": {"type": "uchar", "shape": "shape(rows)"},
    }));
    let zeros = job.output("zeros");
    assert_eq!((zeros.descr.as_str(), &zeros.shape[..], zeros.values::<f64>()), ("<f8", &[2, 3][..], vec![0.0; 6]));
    assert_eq!(job.output("filled").values::<u16>(), [0x3e00; 2]);
    assert_eq!((job.output("rows").shape, job.output("rows").integers()), (vec![3, 2], vec![1, -2, 3, 16, 6, 1000]));
    assert_eq!(job.output("wide").integers(), [u64::MAX.into(), 9007199254740993]);
    assert_eq!(format!("{:?}", job.output("odd").values::<f32>()), "[NaN, inf, -inf, 0.5]");
    assert_eq!((job.output("empty").shape, job.output("a_copy").shape), (vec![0], vec![3, 2]));
}

#[test]
fn random_values_are_in_range_reproducible_and_different_in_each_round() {
    let buffers = json!({
        "x{i}": {"type": "float", "len": 1000, "random": {"seed": 1, "min": -2, "max": 3}, "count": 2},
        "other": {"type": "float", "len": 1000, "random": {"seed": 2, "min": -2, "max": 3}},
        "dice": {"type": "char", "len": 1000, "random": {"min": -1, "max": 4}},
    });
    let (job, again) = (loaded(buffers.clone()), loaded(buffers));
    assert_eq!(job.output("x1"), again.output("x1"));
    assert!(job.output("x0") != job.output("x1") && job.output("x1") != job.output("other"));
    let values = job.output("x0").values::<f32>();
    assert!(values.iter().all(|value| (-2.0..=3.0).contains(value)));
    assert!((values.iter().sum::<f32>() / 1000.0 - 0.5).abs() < 0.2);
    let faces: std::collections::BTreeSet<_> = job.output("dice").integers().into_iter().collect();
    assert_eq!(faces, (-1..=4).collect());
}

#[test]
fn arguments_go_by_name_and_the_default_outputs_are_what_is_written() {
    let job = Job::new(manifest(
        json!({"from": {"type": "int", "data": [1, 2, 3, 4]}, "to": {"type": "uint", "len": 4}, "idle": {"type": "int", "len": 1}}),
        json!([
            {"kernel": "k.add", "global": [2], "args": {"amount": 10, "to": {"buffer": "to", "start": 2}, "from": "from"}},
            {"kernel": "add", "global": 1, "offset": 1, "args": [{"buffer": "from", "start": 2, "len": 2, "access": "read"}, "to", 0]},
            {"kernel": "set", "global": 0, "args": ["to", 9]},
        ]),
    ));
    job.run();
    assert_eq!((job.list("out"), job.output("to").integers()), (vec!["to.npy".into()], vec![0, 4, 11, 12]));
}

#[test]
fn shared_access_and_null_pointers_reach_the_engine() {
    let code = "kernel void count(global int *total, global const int *step) { atomic_add(total, step ? *step : 1); }";
    let job = Job::new(json!({
        "sources": {"k": {"code": code}},
        "buffers": {"total": {"type": "int", "len": 1}},
        "tasks": [{"kernel": "count", "global": 20000, "count": 3, "args": [{"buffer": "total", "access": "shared"}, null]}],
    }));
    assert_eq!(
        job.call(&["run", "job.json", "--out", "out", "--json", "--strategy", "stitched"]).json()["launches"],
        1
    );
    assert_eq!(job.output("total").integers(), [60000]);
}

#[test]
fn sources_are_relative_to_the_manifest_and_may_loop() {
    let job = Job::empty();
    let manifest = json!({
        "sources": {"s{i}": {"path": ["a.cl", "src\\b.cl"], "defines": {"N": "{i}", "T": "int"}, "include_dirs": ["inc"], "count": 2}},
        "buffers": {"y{i}": {"type": "int", "len": 1, "count": 2}},
        "tasks": [{"kernel": "s{i}.put", "global": 1, "args": ["y{i}"], "count": 2}],
    });
    job.write("far/job.json", manifest.to_string()).write("far/inc/base.h", "#define BASE 40\n");
    job.write("far/a.cl", "#include \"base.h\"\n")
        .write("far/src/b.cl", "kernel void put(global T *y) { *y = BASE + N; }");
    job.call(&["run", "far/job.json", "--out", "out"]).text();
    assert_eq!([job.output("y0").integers(), job.output("y1").integers()], [[40], [41]]);
}

#[test]
fn ready_sources_load_by_name() {
    let sources: serde_json::Map<_, _> =
        uberkernel::Source::ready_names().map(|name| (name.into(), json!({"ready": name}))).collect();
    assert_eq!(Job::new(json!({"sources": sources, "tasks": []})).run()["tasks"], 0);
    Job::new(json!({"sources": {"k": {"ready": "absent"}}, "tasks": []})).refused(&["source `k`", "absent"]);
}

#[test]
fn fills_and_copies_run_in_order_with_kernels() {
    let job = Job::new(manifest(
        json!({"a": {"type": "int", "len": 4}, "b": {"type": "int", "len": 4}}),
        json!([
            {"fill": "a", "value": 5},
            {"kernel": "set", "global": 1, "args": ["a", 1]},
            {"copy": {"buffer": "a", "len": 2}, "to": {"buffer": "b", "start": 2}},
            {"fill": {"buffer": "a", "start": "2 + i", "len": 1}, "value": "-i", "count": 2},
        ]),
    ));
    job.run();
    assert_eq!([job.output("a").integers(), job.output("b").integers()], [[1, 5, 0, -1], [0, 0, 1, 5]]);
}

#[test]
fn repeat_runs_its_list_in_order_and_loops_nest() {
    let job = Job::new(manifest(
        json!({"u{i / 2}_{i % 2}": {"type": "int", "len": 2, "count": 6}}),
        json!([{"repeat": 5, "index": "t", "tasks": [
            {"kernel": "add", "global": 2, "count": 3, "args": ["u{i}_{t % 2}", "u{i}_{(t + 1) % 2}", "t * (i + 1)"]},
        ]}]),
    ));
    assert_eq!(job.run()["tasks"], 15);
    assert_eq!(
        [job.output("u0_1").integers(), job.output("u2_1").integers(), job.output("u2_0").integers()],
        [[10; 2], [30; 2], [18; 2]]
    );
}

#[test]
fn arithmetic_follows_c() {
    let cases = [
        ("2 + 3 * 4", 14),
        ("(2 + 3) * -4", -20),
        ("10 - 3 - 2", 5),
        ("-7 / 2", -3),
        ("7 % 4", 3),
        ("len(grid-1.a) + 1e1", 25),
        ("shape(grid-1.a, 0) * 10 + shape(grid-1.a, -1)", 35),
        ("round_up(65, 64) + round_up(64, 64)", 192),
        ("min(3, 1, 2) + max(10, 0x20)", 33),
        ("{len(grid-{3 - 2}.a)}0", 150),
    ];
    let job = loaded(json!({
        "grid-1.a": {"type": "int", "shape": [3, 5]},
        "values": {"type": "int", "data": cases.map(|(text, _)| text)},
        "reals": {"type": "float", "data": ["1 / 2", "1.0 / 2", "0.25 * len(grid-1.a)"]},
    }));
    assert_eq!(job.output("values").integers(), cases.map(|(_, value)| value));
    assert_eq!(job.output("reals").values::<f32>(), [0.0, 0.5, 3.75]);
}

#[test]
fn a_literal_with_an_exponent_is_real_in_a_float_and_whole_in_a_size() {
    let reals = ["(i+1)/1e3", "{(i+1)/1E+3}", "1e3/16", "round_up(1, 1e3)/2e3", "len(n{1e1})/4e3", "31/0x1e"];
    let job = loaded(json!({
        "reals{i}": {"type": "float", "data": reals, "count": 1},
        "drawn": {"type": "double", "len": 1, "random": {"min": "1/1e1", "max": "1/1e1"}},
        "n10": {"type": "uchar", "len": "2*1e3"},
        "rounded": {"type": "uchar", "shape": ["1e1", "(15 + 9)/1e1*1e1"]},
        "exact": {"type": "long", "data": ["1e18 + 1"]},
    }));
    assert_eq!(job.output("reals0").values::<f32>(), [0.001, 0.001, 62.5, 0.5, 0.5, 1.0]);
    assert_eq!(job.output("drawn").values::<f64>(), [0.1]);
    assert_eq!([job.output("n10").shape, job.output("rounded").shape], [vec![2000], vec![10, 20]]);
    assert_eq!(job.output("exact").integers(), [1_000_000_000_000_000_001]);
}

#[test]
fn each_names_outputs_after_inputs_in_sorted_order() {
    let mut manifest = manifest(
        json!({
            "in_{name}": {"each": "data\\*.npy", "file": "{file}"},
            "out_{name}": {"each": "data/*.npy", "type": "int", "shape": "shape(in_{name})"},
        }),
        json!([{"each": "data/*.npy", "kernel": "add", "global": "len(in_{name})", "args": ["in_{name}", "out_{name}", "100 * i"]}]),
    );
    manifest["outputs"] = json!([{"buffer": "out_{name}", "file": "{name}.npy"}]);
    let job = Job::empty();
    job.write("odd [folder]/job.json", manifest.to_string());
    job.write("odd [folder]/data/b {x} (1).npy", npy("<i4", "2, 1", &[1, 2]))
        .write("odd [folder]/data/a.npy", npy("<i4", "1,", &[3]));
    job.write("odd [folder]/data/._a.npy", "left by macOS").write("odd [folder]/data/notes.txt", "");
    job.call(&["run", "odd [folder]/job.json", "--out", "out"]).text();
    assert_eq!(job.list("out"), ["a.npy", "b__x___1_.npy"]);
    let second = job.output("b__x___1_");
    assert_eq!((job.output("a").integers(), second.integers(), second.shape), (vec![3], vec![101, 102], vec![2, 1]));
}

#[test]
fn outputs_choose_buffers_and_files() {
    let job = Job::new(json!({
        "buffers": {"x{i}": {"type": "uchar", "data": ["i"], "count": 11}, "y0": {"type": "int", "len": 1}, "y1": {"type": "int", "len": 1}},
        "tasks": [],
        "outputs": ["y{i}", "y0", "x10", {"buffer": "x{2 * i}", "count": 2, "file": "even{i}.bin"}],
    }));
    job.run();
    assert_eq!(job.list("out"), ["even0.bin", "even1.bin", "x10.npy", "y0.npy", "y1.npy"]);
    assert_eq!(job.read("out/even1.bin"), [2]);
}

#[test]
fn a_manifest_as_people_save_it_gives_the_clean_ones_result() {
    let text = r#"// Première version
    {
      "version": 1.0, /* the only one */
      "sources": {"k": {"path": "src\\k.cl"},},
      "buffers": {"a": {"file": "data\numbers.npy"}, "b": {"type": "INT32", "len": 2e0}},
      "tasks": [{"kernel": "add", "global": 2.0, "args": ["a", "b", 1e3,],},],
    }"#;
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let variants = [
        text.into(),
        format!("\u{feff}{text}").into_bytes(),
        text.replace('\n', "\r\n").into_bytes(),
        text.chars().map(|c| c as u8).collect(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ];
    for variant in variants {
        let job = Job::empty();
        job.write("job.json", variant)
            .write("src/k.cl", KERNELS)
            .write("data/numbers.npy", npy("<i4", "2,", &[1, 2]))
            .run();
        assert_eq!(job.output("b").integers(), [1001, 1002]);
    }
}
