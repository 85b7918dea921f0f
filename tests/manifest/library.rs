//! Manifests from a program, without the command line.

use serde_json::json;
use uberkernel::ScalarType;
use uberkernel::manifest::{Loader, Manifest};

use crate::support::{Job, KERNELS, assert_contains, engine};

#[test]
fn a_program_loads_a_manifest_changes_an_input_and_reads_the_outputs() {
    let (engine, _watchdog) = engine();
    let manifest = Manifest::load(&engine, "examples/tasks1024/manifest.json").unwrap();
    assert!(
        manifest.buffer("x1024").is_none() && manifest.image("x0").is_none() && manifest.expected().unwrap().is_empty()
    );
    engine.write_many([(manifest.buffer("x8").unwrap(), &[2f32; 1000][..])]).unwrap();
    let mut plan = engine.plan(manifest.batch()).unwrap();
    // SAFETY: each task has as many items as its buffers have elements.
    unsafe { plan.run().unwrap() };

    let outputs = manifest.read_outputs(&engine).unwrap();
    let scaled = outputs.iter().nth(8).unwrap();
    assert_eq!((scaled.name(), scaled.file_name()), ("y8", "y8.npy"));
    assert_eq!((scaled.scalar_type(), scaled.shape()), (ScalarType::Float, &[1000][..]));
    assert_eq!(scaled.bytes(), 5f32.to_ne_bytes().repeat(1000));
    assert!(Manifest::load(&engine, "Cargo.toml").unwrap_err().is_bad_input());
}

#[test]
fn a_program_finds_tasks_and_buffers_by_name() {
    let (engine, _watchdog) = engine();
    let job = Job::empty();
    job.write("kernels/k.cl", KERNELS);
    let text = json!({
        "params": {"n": 2},
        "sources": {"k": {"path": "kernels/k.cl"}},
        "buffers": {"x": {"type": "int", "len": "n"}, "y{i}": {"type": "int", "len": "n", "count": 2}},
        "tasks": [
            {"name": "first{i}", "kernel": "add", "global": "n", "args": ["x", "y{i}", 0], "count": 2},
            {"name": "again", "kernel": "add", "global": "n", "args": ["y1", "y1", 0], "repeat": 3},
        ],
    });
    let manifest = Loader::new().set("n", 3).load_text(&engine, &text.to_string(), job.path("")).unwrap();
    assert_eq!((manifest.param("n"), manifest.param("m")), (Some(3.0), None));
    let mut plan = engine.plan(manifest.batch()).unwrap();
    manifest.write("x", &[1, 2, 3]).unwrap();
    plan.set_arg(manifest.task("first0").unwrap(), "amount", 10).unwrap();
    for &task in manifest.tasks("again").unwrap() {
        plan.set_arg(task, "amount", 100).unwrap();
    }
    // SAFETY: each task has as many items as its buffers have elements.
    unsafe { plan.run().unwrap() };
    assert_eq!(manifest.read::<i32>("y0").unwrap(), [11, 12, 13]);
    assert_eq!(manifest.read::<u8>("y1").unwrap(), bytemuck::cast_slice::<i32, u8>(&[301, 302, 303]));

    for (error, words) in [
        (manifest.task("again").unwrap_err(), &["3 tasks", "`again`"]),
        (manifest.tasks("agian").unwrap_err(), &["`agian`", "did you mean `again`"]),
        (manifest.read::<i32>("y2").unwrap_err(), &["`y2`", "did you mean"]),
        (manifest.read::<f32>("x").unwrap_err(), &["`x`", "float"]),
        (manifest.write("x", &[1, 2]).unwrap_err(), &["`x`", "2"]),
        (Loader::new().load_text(&engine, "{\n\"task\": []}", ".").unwrap_err(), &["<manifest>:2:1", "`tasks`"]),
    ] {
        assert!(error.is_bad_input());
        assert_contains(&error.to_string(), words);
    }
}
