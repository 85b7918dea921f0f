//! What `each` finds among links and odd names.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::json;

use crate::support::Job;

fn with_files(pattern: &str, files: &[&str], links: &[(&str, &str)]) -> Job {
    let buffers = json!({"{name}": {"each": pattern, "file": "{file}", "type": "uchar"}});
    let job = Job::new(json!({"buffers": buffers, "tasks": [], "outputs": ["{name}"]}));
    for file in files {
        job.write(file, [1]);
    }
    for (link, target) in links {
        symlink(target, job.path(link)).unwrap();
    }
    job
}

fn found(job: Job) -> Vec<String> {
    job.run();
    job.list("out").iter().map(|file| file.replace(".npy", "")).collect()
}

#[test]
fn links_to_parent_folders_add_nothing() {
    let links = [("in/sub/up", ".."), ("in/sub/top", "../.."), ("in/self", "."), ("in/root", "/")];
    assert_eq!(found(with_files("in/**/*.bin", &["in/a.bin", "in/sub/b.bin", "c.bin"], &links)), ["a", "sub_b"]);
}

#[test]
fn a_ring_of_links_gives_each_file_once() {
    let links = [("in/a/one", "../b"), ("in/a/two", "../b"), ("in/b/back", "../a")];
    assert_eq!(found(with_files("in/**/*.bin", &["in/a/x.bin", "in/b/y.bin"], &links)), ["a_x", "b_y"]);
}

#[test]
fn ordinary_links_are_followed() {
    let files = ["in/sub/a.bin", "far/b.bin", "in/.hidden/c.bin"];
    let links = [("in/alias", "sub"), ("in/far", "../far"), ("in/file.bin", "sub/a.bin"), ("in/broken", "absent")];
    assert_eq!(found(with_files("in/**/*.bin", &files, &links)), ["alias_a", "far_b", "file", "sub_a"]);
    assert_eq!(found(with_files("in/*/a.bin", &files, &links)), ["alias_a", "sub_a"]);
}

#[test]
fn a_match_whose_name_is_not_utf8_is_an_error() {
    let job = with_files("in/**/*.bin", &["in/a.bin"], &[]);
    let write = |name: &[u8]| std::fs::write(job.path("in").join(OsStr::from_bytes(name)), [1]).unwrap();
    write(b"caf\xe9.txt");
    job.run();
    write(b"caf\xe9.bin");
    job.refused(&[r"caf\xE9.bin", "not UTF-8"]);
}

#[test]
fn a_wildcard_stands_for_a_character_and_braces_for_themselves() {
    let files = ["in/café.bin", "in/cafe.bin", "in/{a,b}.bin", "in/a.bin"];
    assert_eq!(found(with_files("in/caf?.bin", &files, &[])), ["cafe", "café"]);
    assert_eq!(found(with_files("in/caf[é].bin", &files, &[])), ["café"]);
    assert_eq!(found(with_files("in/{a,b}*.bin", &files, &[])), ["_a_b_"]);
}
