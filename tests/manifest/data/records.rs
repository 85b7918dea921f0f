//! Buffers of complex numbers and of records.

use serde_json::{Value, json};

use crate::support::{Job, assert_contains, npy, npy_with_header};

const SOURCE: &str = "
kernel void conjugate(global const float2 *x, global float2 *y) {
    y[get_global_id(0)] = x[get_global_id(0)] * (float2)(1, -1);
}
typedef struct { char kind; int shape; float speed[2]; } Particle;
kernel void advance(global const Particle *x, global Particle *y) {
    int i = get_global_id(0);
    y[i].kind = x[i].kind + 1;
    y[i].shape = x[i].shape + 1;
    y[i].speed[1] = x[i].speed[0] + x[i].speed[1];
}
kernel void vectors(global const float3 *x, global float3 *y) {}";

/// Runs a kernel from the buffer `x` to one like it.
fn mapping(kernel: &str, x: Value) -> Job {
    Job::new(json!({
        "sources": {"k": {"code": SOURCE}},
        "buffers": {"x": x, "y": {"type": "type(x)", "shape": "shape(x)"}},
        "tasks": [{"kernel": kernel, "global": "len(x)", "args": ["x", "y"]}],
    }))
}

fn records(descr: &str, len: usize, bytes: &[u8]) -> Vec<u8> {
    npy_with_header(3, &format!("{{'descr': {descr}, 'fortran_order': False, 'shape': ({len},), }}"), bytes)
}

#[test]
fn complex_numbers_come_and_go_in_any_order() {
    let job = mapping("conjugate", json!({"file": "x.npy"}));
    let transposed = [1f32, 2., 5., 6., 3., 4., 7., 8.].map(f32::to_be_bytes).concat();
    for file in [
        npy("<c8", "2, 2", &[1f32, 2., 3., 4., 5., 6., 7., 8.]),
        npy_with_header(1, "{'descr': '>c8', 'fortran_order': True, 'shape': (2, 2)}", &transposed),
    ] {
        job.write("x.npy", file).run();
        let y = job.output("y");
        assert_eq!((&y.descr[..], &y.shape[..]), ("<c8", &[2, 2][..]));
        assert_eq!(y.values::<f32>(), [1., -2., 3., -4., 5., -6., 7., -8.]);
    }
    assert_contains(&job.call(&["run", "job.json"]).text(), &["y: complex64[2, 2] = [1.0-2.0j, 3.0-4.0j,"]);
    let as_floats = mapping("conjugate", json!({"file": "x.npy", "type": "float"}));
    as_floats.write("x.npy", job.read("x.npy")).refused(&["`complex64`", "`float`"]);
}

#[test]
fn data_fills_and_slices_count_complex_numbers() {
    let job = Job::new(json!({
        "buffers": {
            "a": {"type": "complex64", "data": [[1, 2], [3, 4], [5, 6]]},
            "b": {"type": "complex128", "len": 2, "fill": 1},
        },
        "tasks": [
            {"fill": {"buffer": "a", "start": 1, "len": 1}, "value": [8, 9]},
            {"fill": {"buffer": "b", "start": 1}, "value": 0},
        ],
    }));
    job.run();
    assert_eq!((job.output("a").shape, job.output("a").values::<f32>()), (vec![3], vec![1., 2., 8., 9., 5., 6.]));
    assert_eq!((job.output("b").descr, job.output("b").values::<f64>()), ("<c16".into(), vec![1., 0., 0., 0.]));
    mapping("conjugate", json!({"type": "complex64", "data": [1, 2]})).refused(&["pairs"]);
}

#[test]
fn records_reach_a_struct_and_keep_their_type() {
    let particle = |kind: i32, shape: i32, speed: [f32; 2]| {
        [kind.to_le_bytes(), shape.to_le_bytes(), speed[0].to_le_bytes(), speed[1].to_le_bytes()].concat()
    };
    let before = [particle(1, 2, [3., 4.]), particle(5, 6, [7., 8.])].concat();
    let after = [particle(2, 3, [0., 7.]), particle(6, 7, [0., 15.])].concat();
    let job = mapping("advance", json!({"file": "x.npy"}));
    for (speed, version) in [("speed", 1), ("скорость", 3)] {
        let descr = format!("[('kind', '|i1'), ('', '|V3'), ('shape', '<i4'), ('{speed}', '<f4', (2,))]");
        job.write("x.npy", records(&descr, 2, &before)).run();
        let file = job.read("out/y.npy");
        let (header, values) = file.split_at(file.len() - after.len());
        assert_eq!((values, header[6], header.len() % 64), (&after[..], version, 0));
        assert_contains(&String::from_utf8_lossy(header), &[&descr, "'shape': (2,)"]);
    }
    assert_contains(&job.call(&["run", "job.json"]).text(), &["y: record[2] = [(2, 3, 0.0, 7.0), (6, 7, 0.0, 15.0)]"]);
}

#[test]
fn records_that_the_kernel_would_misread_are_refused() {
    for (kernel, descr, size, words) in [
        ("advance", "[('kind', '|i1'), ('shape', '<i4'), ('speed', '<f4', (2,))]", 13, ["16 bytes", "align=True"]),
        ("advance", "[('a', '|i1'), ('b', '<i4'), ('', '|V11')]", 16, ["`int` at byte 4", "`b`"]),
        ("advance", "[('', '|V8'), ('speed', '<f8')]", 16, ["`float` at byte 8", "`double`"]),
        ("advance", "[('', '|V8'), ('inner', [('a', '<f4'), ('b', '<i4')])]", 16, ["`float` at byte 12", "`.b`"]),
        ("advance", "[('shape', '<i4'), ('', '|V12')]", 16, ["`shape` is at byte 4", "at 0"]),
        ("advance", "[('kind', '>i4'), ('', '|V12')]", 16, ["`kind`", "byte order"]),
        ("advance", "[('a', '<i4', (4294967296, 4294967296))]", 0, ["x.npy", "`descr`"]),
        ("advance", "[]", 0, ["x.npy", "no bytes"]),
        ("vectors", "[('x', '<f4'), ('y', '<f4'), ('z', '<f4')]", 12, ["16 bytes", "have 12"]),
        ("vectors", "[('x', '<f8'), ('y', '<f8')]", 16, ["`float`", "`double`"]),
    ] {
        mapping(kernel, json!({"file": "x.npy"})).write("x.npy", records(descr, 1, &vec![0; size])).refused(&words);
    }
}

#[test]
fn verify_applies_tolerances_to_the_floats_within_and_names_them() {
    let floats = |values: [f32; 4]| values.map(f32::to_le_bytes).concat();
    let particle = |shape: i32, speed: f32| [[1, 0, 0, 0], shape.to_le_bytes(), [0; 4], speed.to_le_bytes()].concat();
    let fields = "[('kind', '|i1'), ('', '|V3'), ('shape', '<i4'), ('speed', '<f4', (2,))]";
    let second = |shape, speed| [particle(0, 0.), particle(shape, speed)].concat();
    for (descr, held, known, place, is_close) in [
        ("'<c8'", floats([1., 2., 3., 0.]), floats([1., 2., 3., 1e-7]), "x[1].imag is 0.0 but", true),
        ("'<c8'", floats([1., 2., 3., 0.]), floats([1., 2., 4., 0.]), "x[1].real is 3.0 but 4.0", false),
        (fields, second(7, 1.), second(7, 1.0001), "x[1].speed is 1.0 but 1.0001", true),
        (fields, second(7000, 1.), second(7001, 1.), "x[1].shape is 7000 but 7001", false),
    ] {
        let job = Job::new(json!({"buffers": {"x": {"file": "x.npy", "expect": "known.npy"}}, "tasks": []}));
        job.write("x.npy", records(descr, 2, &held)).write("known.npy", records(descr, 2, &known));
        assert_contains(&job.call(&["verify", "job.json"]).stdout, &[place, "elements that differ: 1"]);
        assert_eq!(job.call(&["verify", "job.json", "--rtol", "1e-3"]).status, Some(i32::from(!is_close)), "{place}");
    }
}
