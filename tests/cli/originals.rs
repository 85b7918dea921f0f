//! Results whose files are those that the manifest was loaded from.

use serde_json::json;

use crate::support::{Job, KERNELS, assert_contains, npy};

const SOURCE: &str = "#include \"k.h\"\n";

fn writing_to(file: &str) -> Job {
    let job = Job::new(json!({
        "sources": {"k": {"path": "k.cl"}},
        "buffers": {"a": {"file": "in.npy", "expect": "known.npy"}},
        "tasks": [{"kernel": "set", "global": 1, "args": ["a", 7]}],
        "outputs": [{"buffer": "a", "file": "first.npy"}, {"buffer": "a", "file": file, "raw": !file.ends_with("npy")}],
    }));
    job.write("k.cl", SOURCE)
        .write("k.h", KERNELS)
        .write("in.npy", npy("<i4", "1,", &[1]))
        .write("known.npy", npy("<i4", "1,", &[2]));
    job
}

#[test]
fn a_picture_never_replaces_the_manifest_or_a_source() {
    let job = writing_to("a.npy");
    let manifest = job.read("job.json");
    std::os::unix::fs::symlink("job.json", job.path("link.svg")).unwrap();
    std::fs::hard_link(job.path("job.json"), job.path("hard.svg")).unwrap();
    for path in ["job.json", "./job.json", "new/../job.json", "link.svg", "hard.svg"] {
        job.call(&["explain", "job.json", "--svg", path]).refusal(&[path, "is the manifest"]);
    }
    job.call(&["bench", "job.json", "--svg", "k.cl"]).refusal(&["k.cl is a source"]);
    assert_eq!((job.read("job.json"), job.read("k.cl")), (manifest, SOURCE.into()));
}

#[test]
fn an_output_never_replaces_the_manifest_or_a_source() {
    for (file, role) in [("job.json", "is the manifest"), ("k.cl", "is a source"), ("k.h", "is a source")] {
        let job = writing_to(file);
        let before = job.read(file);
        for folder in [".", "new/.."] {
            job.call(&["run", "job.json", "--out", folder]).refusal(&[file, role]);
        }
        assert_eq!(job.read(file), before);
        assert_eq!(job.list("."), ["in.npy", "job.json", "k.cl", "k.h", "known.npy"]);
    }
}

#[test]
fn replacing_a_data_file_is_a_warning() {
    for (file, role) in [("in.npy", "an input"), ("known.npy", "an `expect` file")] {
        let job = writing_to(file);
        assert!(!job.call(&["run", "job.json", "--out", "out"]).stderr.contains("replacing"));
        let ended = job.call(&["run", "job.json", "--out", "."]);
        assert_contains(&ended.stderr, &["WARN", file, role]);
        assert_eq!((ended.status, job.read(file)), (Some(0), job.read("first.npy")));
    }
}
