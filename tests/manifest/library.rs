//! Manifests from a program, without the command line.

use uberkernel::ScalarType;
use uberkernel::manifest::Manifest;

use crate::support::engine;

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
