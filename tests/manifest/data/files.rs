//! Data files, and the images that they fill.

use crate::support::{Job, npy, npy_with_header};
use png::{BitDepth, ColorType};
use serde_json::{Value, json};

/// A job that only loads `a` and writes it out.
fn passing(buffer: Value) -> Job {
    Job::new(json!({"buffers": {"a": buffer}, "tasks": [], "outputs": ["a"]}))
}

#[test]
fn every_form_of_npy_is_read() {
    let job = passing(json!({"file": "a.NPY"}));
    let check = |file: Vec<u8>, shape: &[usize], values: &[i128]| {
        job.write("a.NPY", file).run();
        assert_eq!((&job.output("a").shape[..], &job.output("a").integers()[..]), (shape, values));
    };
    check(npy(">i4", "2,", &[1i32.swap_bytes(), (-2i32).swap_bytes()]), &[2], &[1, -2]);
    check(npy("=u8", "", &[u64::MAX]), &[], &[u64::MAX.into()]);
    check(npy("|b1", "1, 2", &[1u8, 0]), &[1, 2], &[1, 0]);
    check(npy::<i16>("<i2", "0, 3", &[]), &[0, 3], &[]);
    for version in 1..=3 {
        let header = r#"{"shape":(2L,3L,2L),"fortran_order":True,"descr":"|u1"}"#;
        check(
            npy_with_header(version, header, &[0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11]),
            &[2, 3, 2],
            &Vec::from_iter(0..12),
        );
    }
    job.write("a.NPY", npy(">f2", "1,", &[0x003eu16])).run();
    assert_eq!((job.output("a").descr, job.output("a").values::<u16>()), ("<f2".into(), vec![0x3e00]));
}

#[test]
fn a_damaged_npy_is_refused() {
    let whole = npy("<i4", "2,", &[1, 2]);
    for (file, cause) in [
        (Vec::new(), "not a `.npy`"),
        (whole[..20].into(), "truncated"),
        (whole[..whole.len() - 1].into(), "truncated"),
        (npy("<i4", "1,", &[1, 2]), "longer than"),
        (npy("<i4", "1000000000000,", &[1]), "truncated"),
        (npy("<i4", "4294967296, 4294967296", &[1]), "limit"),
        (npy("<i4", "-1,", &[1]), "`shape`"),
        (npy("<c32", "1,", &[1, 2]), "`<c32`"),
        (npy("|O", "1,", &[1, 2]), "`|O`"),
        (npy_with_header(1, "{'descr': [('x', '|O')], 'fortran_order': False, 'shape': (0,)}", &[]), "field `x`"),
        (npy_with_header(9, "{}", &[]), "version 9"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff".into(), "limit"),
    ] {
        passing(json!({"file": "a.npy"})).write("a.npy", file).refused(&["buffer `a`", "a.npy", cause]);
    }
    passing(json!({"file": "a.npy", "type": "float"})).write("a.npy", &whole).refused(&["`int`", "`float`"]);
    passing(json!({"file": "a.npy", "len": 3})).write("a.npy", &whole).refused(&["3 values"]);
}

#[test]
fn other_files_are_raw_values() {
    let job = passing(json!({"file": "a.bin", "type": "ushort", "shape": [1, 2]}));
    job.write("a.bin", [1, 0, 0, 1]).run();
    assert_eq!((job.output("a").shape, job.output("a").integers()), (vec![1, 2], vec![1, 256]));
    job.write("a.bin", [1, 0, 0]).refused(&["3 bytes"]);
    passing(json!({"file": "a.bin"})).write("a.bin", [1]).refused(&["needs a `type`"]);
    passing(json!({"file": ".", "type": "int"})).refused(&["not a regular file"]);
}

fn encode(size: [u32; 2], colour: ColorType, depth: BitDepth, samples: &[u8]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, size[0], size[1]);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if colour == ColorType::Indexed {
        encoder.set_palette(&[1, 2, 3, 4, 5, 6][..]);
    }
    let mut writer = encoder.write_header().unwrap();
    if samples.is_empty() { writer.write_chunk(png::chunk::IDAT, &[]) } else { writer.write_image_data(samples) }
        .unwrap();
    drop(writer);
    file
}

fn decode(file: Vec<u8>) -> ([u32; 2], ColorType, Vec<u8>) {
    let mut reader = png::Decoder::new(std::io::Cursor::new(file)).read_info().unwrap();
    let mut samples = vec![0; reader.output_buffer_size().unwrap()];
    let frame = reader.next_frame(&mut samples).unwrap();
    ([frame.width, frame.height], frame.color_type, samples)
}

#[test]
fn pngs_fill_buffers_and_come_back_the_same() {
    let job = Job::new(json!({"buffers": {"a": {"file": "a.png"}}, "tasks": [], "outputs": ["a", "a.png"]}));
    for (colour, depth, samples, shape, values) in [
        (ColorType::Grayscale, BitDepth::Eight, &[1, 2][..], &[1, 2][..], &[1, 2][..]),
        (ColorType::Grayscale, BitDepth::Sixteen, &[1, 0, 0, 2], &[1, 2], &[256, 2]),
        (ColorType::GrayscaleAlpha, BitDepth::Eight, &[1, 2, 3, 4], &[1, 2, 2], &[1, 2, 3, 4]),
        (ColorType::Rgb, BitDepth::Eight, &[1, 2, 3, 4, 5, 6], &[1, 2, 3], &[1, 2, 3, 4, 5, 6]),
        (ColorType::Rgba, BitDepth::Eight, &[1, 2, 3, 4, 5, 6, 7, 8], &[1, 2, 4], &[1, 2, 3, 4, 5, 6, 7, 8]),
    ] {
        job.write("a.png", encode([2, 1], colour, depth, samples)).run();
        assert_eq!((&job.output("a").shape[..], &job.output("a").integers()[..]), (shape, values));
        assert_eq!(decode(job.read("out/a.png")), ([2, 1], colour, samples.into()));
    }
}

#[test]
fn pngs_convert_on_request() {
    let job = Job::new(json!({
        "buffers": {
            "a": {"file": "palette.png", "channels": "rgba"},
            "b": {"file": "bits.png", "type": "float"},
            "size": {"type": "int", "data": ["width(a)", "height(a)"]},
        },
        "tasks": [],
        "outputs": ["a", "b", "b.png", "size"],
    }));
    job.write("palette.png", encode([2, 1], ColorType::Indexed, BitDepth::One, &[0b1000_0000]));
    job.write("bits.png", encode([2, 1], ColorType::Grayscale, BitDepth::One, &[0b0100_0000])).run();
    assert_eq!(job.output("a").integers(), [4, 5, 6, 255, 1, 2, 3, 255]);
    assert_eq!((job.output("b").values::<f32>(), job.output("size").integers()), (vec![0.0, 1.0], vec![2, 1]));
    assert_eq!(decode(job.read("out/b.png")).2, [0, 255]);
}

#[test]
fn bad_pngs_are_refused() {
    let job = passing(json!({"file": "a.png"}));
    let whole = encode([8, 8], ColorType::Grayscale, BitDepth::Eight, &Vec::from_iter((0..64).map(|n| n * 3 % 61)));
    job.write("a.png", &whole[..whole.len() - 30]).refused(&["a.png", "not a whole PNG"]);
    job.write("a.png", "text").refused(&["not a whole PNG"]);
    job.write("a.png", encode([100_000, 100_000], ColorType::Rgba, BitDepth::Eight, &[])).refused(&["limit"]);
    job.write("a.png", encode([10_000, 10_000], ColorType::Rgba, BitDepth::Eight, &[])).refused(&["truncated"]);
    for (buffer, cause) in
        [(json!({"type": "int", "shape": [2, 2]}), "`int`"), (json!({"type": "uchar", "len": 4}), "shape")]
    {
        Job::new(json!({"buffers": {"a": buffer}, "tasks": [], "outputs": ["a.png"]})).refused(&["PNG", cause]);
    }
}

#[test]
fn an_image_goes_from_png_through_a_sampler_to_png() {
    let code = "kernel void shift(read_only image2d_t from, write_only image2d_t to, sampler_t sampler) {
        int2 at = (int2)(get_global_id(0), get_global_id(1));
        write_imagef(to, at, read_imagef(from, sampler, (float2)((at.x + 1.5f) / get_image_width(from), 0.5f)));
    }";
    let job = Job::new(json!({
        "sources": {"k": {"code": code}},
        "images": {"from": {"file": "a.png"}, "to": {"type": "unorm_int8", "channels": "bgra", "size": ["width(from)", "height(from)"]}},
        "tasks": [{"kernel": "shift", "global": ["width(to)", "height(to)"],
                   "args": [{"image": "from"}, "to", {"sampler": {"normalized": true, "addressing": "repeat", "filter": "nearest"}}]}],
        "outputs": ["to.png"],
    }));
    job.write("a.png", encode([3, 1], ColorType::Rgb, BitDepth::Eight, &[1, 2, 3, 4, 5, 6, 7, 8, 9])).run();
    assert_eq!(
        decode(job.read("out/to.png")),
        ([3, 1], ColorType::Rgba, vec![4, 5, 6, 255, 7, 8, 9, 255, 1, 2, 3, 255])
    );
}

#[test]
fn all_six_kinds_of_image_are_arguments() {
    let code = "kernel void pick(global float *out, image1d_t a, image1d_buffer_t b, image1d_array_t c,
                                 image2d_t d, image2d_array_t e, image3d_t f, write_only image2d_t g) {
        out[0] = read_imagef(a, 1).y;
        out[1] = read_imagef(b, 1).x;
        out[2] = read_imagef(c, (int2)(0, 1)).x;
        out[3] = read_imagef(d, (int2)(2, 1)).x;
        out[4] = read_imagef(e, (int4)(0, 0, 1, 0)).w;
        out[5] = read_imagef(f, (int4)(1, 0, 1, 0)).x;
        write_imageui(g, (int2)(1, 0), (uint4)(1, 2, 3, 4));
    }";
    let job = Job::new(json!({
        "sources": {"k": {"code": code}},
        "buffers": {"out": {"type": "float", "len": 6}, "under": {"type": "float", "data": [0, 0, 0, 0, 2, 0, 0, 0]}},
        "images": {
            "a": {"type": "float", "data": [[0, 0, 0, 0], [0, 1, 0, 0]]},
            "b": {"buffer": "under"},
            "c": {"kind": "image1d_array_t", "type": "float", "channels": "r", "data": [[0, 0], [3, 0]]},
            "d": {"file": "d.npy"},
            "e": {"kind": "image2d_array_t", "type": "float", "size": [1, 1, 2], "fill": 5},
            "f": {"type": "float", "channels": "r", "size": [2, 1, 2], "data": [0, 0, 0, 6]},
            "g": {"type": "uchar", "size": [2, 1]},
        },
        "tasks": [{"kernel": "pick", "global": 1, "args": ["out", "a", "b", "c", "d", "e", "f", "g"]}],
    }));
    job.write("d.npy", npy("<f4", "2, 3", &[0f32, 0.0, 0.0, 0.0, 0.0, 4.0])).run();
    assert_eq!(job.list("out"), ["g.npy", "out.npy"]);
    assert_eq!(job.output("out").values::<f32>(), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    assert_eq!((job.output("g").shape, job.output("g").integers()), (vec![1, 2, 4], vec![0, 0, 0, 0, 1, 2, 3, 4]));
}

#[test]
fn bad_images_are_refused() {
    for (image, cause) in [
        (json!({"size": [2, 2]}), "`type` is missing"),
        (json!({"type": "float"}), "`size` is missing"),
        (json!({"type": "float", "size": [2, 2], "kind": "image3d_t"}), "image3d_t"),
        (json!({"type": "float", "size": [2], "data": [1, 2, 3]}), "8 values"),
        (json!({"type": "float", "size": [1e7, 1e7]}), "limit"),
    ] {
        Job::new(json!({"images": {"a": image}, "tasks": []})).refused(&["image `a`", cause]);
    }
}
