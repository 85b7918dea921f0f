//! Buffers that go to and from the device in several pieces.

use serde_json::json;

use crate::support::{Job, assert_contains, npy, npy_with_header};

/// Of `int`s: a little more than one piece.
const LEN: usize = 1_600_002;

#[test]
fn values_continue_from_piece_to_piece() {
    let job = Job::new(json!({
        "buffers": {
            "before": {"type": "char", "data": [1, 2, 3]},
            "filled": {"type": "int", "len": LEN, "fill": 7},
            "swapped": {"file": "swapped.npy"},
            "fortran": {"file": "fortran.npy"},
            "raw": {"file": "raw.bin", "type": "int"},
            "after": {"type": "char", "data": [4]},
        },
        "tasks": [],
        "outputs": ["before", "filled", "swapped", "fortran", {"buffer": "raw", "raw": true}, "after"],
    }));
    let counting = Vec::from_iter(0..LEN as i32);
    let swapped: Vec<_> = counting.iter().map(|value| value.swap_bytes()).collect();
    let by_column: Vec<_> = (0..LEN).map(|at| counting[at % 2 * LEN / 2 + at / 2]).collect();
    let header = format!("{{'descr': '<i4', 'fortran_order': True, 'shape': (2, {})}}", LEN / 2);
    job.write("swapped.npy", npy(">i4", &format!("{LEN},"), &swapped));
    job.write("fortran.npy", npy_with_header(1, &header, bytemuck::cast_slice(&by_column)));
    job.write("raw.bin", bytemuck::cast_slice(&counting)).run();

    assert_eq!([job.output("before").bytes, job.output("after").bytes], [vec![1, 2, 3], vec![4]]);
    assert!(job.output("filled").values::<i32>() == vec![7; LEN]);
    assert!(job.output("swapped").values::<i32>() == counting);
    assert!(job.output("fortran").values::<i32>() == counting);
    assert!(job.read("out/raw.bin") == job.read("raw.bin"));
    let preview = "raw: int[1600002] = [0, 1, 2, 3, 4, 5, 6, 7, ..., 1600000, 1600001]";
    assert_contains(&job.call(&["run", "job.json"]).text(), &[preview]);
}

#[test]
fn a_picture_continues_from_piece_to_piece() {
    let job = Job::new(json!({"buffers": {"a": {"file": "a.png", "type": "double"}}, "tasks": [], "outputs": ["a"]}));
    let samples: Vec<u8> = (0..600 * 500 * 3).map(|at| (at % 251) as u8).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, 600, 500);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header().unwrap().write_image_data(&samples).unwrap();
    job.write("a.png", file).run();
    assert!(job.output("a").values::<f64>().into_iter().eq(samples.iter().map(|&sample| f64::from(sample) / 255.0)));
}

#[test]
fn random_values_never_change() {
    let buffers = json!({"a": {"type": "int", "len": LEN, "random": {"seed": 1}}});
    let job = Job::new(json!({"buffers": buffers, "tasks": [], "outputs": ["a"]}));
    job.run();
    let values = job.output("a").values::<i32>();
    assert_eq!([values[0], values[LEN - 1]], [-1189887324, -828454653]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_large_buffer_is_held_once() {
    const BYTES: usize = 256 << 20;
    let peak = |bytes: usize| {
        let buffers = json!({"a": {"type": "double", "len": bytes / 8, "fill": 1}});
        let job = Job::new(json!({"buffers": buffers, "tasks": [], "outputs": ["a"]}));
        job.peak_memory(&["run", "job.json", "--out", "out"])
    };
    let growth = peak(BYTES).saturating_sub(peak(8));
    assert!(growth < BYTES * 3 / 2, "{growth}");
}
