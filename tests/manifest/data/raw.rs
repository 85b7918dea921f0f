//! Files in formats that are not read or written, and the `raw` key.

use serde_json::{Value, json};

use crate::support::{Job, npy};

fn passing(section: &str, entry: Value) -> Job {
    Job::new(json!({section: {"a": entry}, "tasks": [], "outputs": ["a"]}))
}

#[test]
fn another_format_is_refused_unless_the_buffer_is_raw_or_bytes() {
    let mut misnamed = npy("<f4", "1,", &[1f32]);
    misnamed.resize(128, 0);
    for (name, bytes, advice) in [
        ("a.CSV", &b"1,2\n"[..], "loadtxt"),
        ("a.dat", b"x,y\n1.5,2.5\n3,4\n", "loadtxt"),
        ("a.npz", b"PK\x03\x04", "numpy.load"),
        ("a.bin", b"\xff\xd8\xff\xe0\0\x10JF", "`.png`"),
        ("a", &misnamed, "rename it to end in `.npy`"),
    ] {
        let words = ["buffer `a`", name, advice, r#""raw": true"#];
        passing("buffers", json!({"file": name, "type": "float"})).write(name, bytes).refused(&words);
        for buffer in [json!({"file": name, "type": "float", "raw": true}), json!({"file": name, "type": "char"})] {
            let job = passing("buffers", buffer);
            job.write(name, bytes).run();
            assert_eq!(job.output("a").bytes, bytes);
        }
    }
}

#[test]
fn an_image_of_bytes_is_no_place_for_a_jpeg() {
    let image = |file, raw| passing("images", json!({"file": file, "type": "unorm_int8", "size": [1, 1], "raw": raw}));
    image("a.jpg", false).write("a.jpg", [1, 2, 3, 4]).refused(&["image `a`", "`.png`"]);
    let job = image("a.png", true);
    job.write("a.png", [1, 2, 3, 4]).run();
    assert_eq!(job.output("a").bytes, [1, 2, 3, 4]);
}

#[test]
fn expect_is_checked_as_file_is() {
    let verify = |expect, raw| {
        let job = passing("buffers", json!({"type": "int", "data": [7], "expect": expect, "raw": raw}));
        job.write("a.txt", 7i32.to_ne_bytes()).write("a.npy", npy("<i4", "1,", &[7]));
        job.write("long.txt", [0; 8]);
        job.call(&["verify", "job.json", "--json"])
    };
    verify("a.txt", false).refusal(&["`expect`", "a.txt", "text"]);
    verify("long.txt", true).refusal(&["shape [2]"]);
    assert_eq!(verify("a.txt", true).json()["equal"], true);
    assert_eq!(verify("a.npy", true).json()["equal"], true);
}

#[test]
fn an_output_is_what_its_name_promises_unless_it_is_raw_or_bytes() {
    let buffers = json!({"a": {"type": "int", "data": [7]}, "text": {"type": "uchar", "data": [55, 10]}});
    let writing = |outputs| Job::new(json!({"buffers": buffers, "tasks": [], "outputs": outputs}));
    writing(json!([{"buffer": "a", "file": "out.csv"}])).refused(&["out.csv", "savetxt", r#""raw": true"#]);
    writing(json!([{"buffer": "a", "raw": 1}])).refused(&["`true` or `false`"]);

    let job = writing(json!([
        {"buffer": "a", "file": "a.csv", "raw": true},
        {"buffer": "a", "file": "a.npy", "raw": true},
        {"buffer": "a", "raw": true},
        {"buffer": "text", "file": "text.csv"},
    ]));
    job.run();
    for file in ["out/a.csv", "out/a.npy", "out/a.bin"] {
        assert_eq!(job.read(file), 7i32.to_ne_bytes());
    }
    assert_eq!(job.read("out/text.csv"), b"7\n");
}
