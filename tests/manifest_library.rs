//! Manifests from a program, without the command line.

#![cfg(feature = "manifest")]

use std::sync::mpsc;
use std::time::Duration;

use uberkernel::manifest::Manifest;
use uberkernel::{Engine, ScalarType};

#[test]
fn a_program_loads_a_manifest_changes_an_input_and_reads_the_outputs() {
    let (done, finished) = mpsc::channel();
    std::thread::spawn(move || {
        let engine = Engine::builder().no_cache().build().unwrap();
        let manifest = Manifest::load(&engine, "examples/tasks1024/manifest.json").unwrap();
        assert!(
            manifest.buffer("x1024").is_none()
                && manifest.image("x0").is_none()
                && manifest.expected().unwrap().is_empty()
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
        done.send(()).unwrap();
    });
    finished.recv_timeout(Duration::from_secs(300)).unwrap();
}
