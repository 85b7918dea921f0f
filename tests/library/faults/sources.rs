//! Source files at the size limit.

use uberkernel::{Engine, Module, Result, Source};

use super::refusal;
use crate::support::engine;

const LIMIT: usize = 64 << 20;

/// Registers two kernels with this many spaces between them, so that any start of the file is a valid source too.
fn register_utf16(engine: &Engine, spaces: usize, unit: fn(u16) -> [u8; 2]) -> Result<Module> {
    let encode = |text: &str| text.encode_utf16().flat_map(unit).collect::<Vec<u8>>();
    let [first, last] =
        ["first", "last"].map(|name| encode(&format!("kernel void {name}(global int *p) {{ *p = 1; }}\n")));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("wide.cl");
    std::fs::write(&path, [encode("\u{feff}"), first, encode(" ").repeat(spaces), last].concat()).unwrap();
    engine.register(Source::file(path))
}

#[test]
fn a_utf16_source_past_the_size_limit_is_refused() {
    let (engine, _watchdog) = engine();
    for unit in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_eq!(register_utf16(&engine, 1000, unit).unwrap().kernels().len(), 2);
        let message = refusal("64 Mi characters", register_utf16(&engine, LIMIT, unit));
        assert!(message.contains("limit"), "{message}");
    }
}

#[test]
fn a_utf16_source_that_is_past_the_limit_only_on_disk_is_never_cut_short() {
    let (engine, _watchdog) = engine();
    match register_utf16(&engine, LIMIT / 2, u16::to_le_bytes) {
        Ok(module) => assert_eq!(module.kernels().len(), 2),
        refused => assert!(refusal("64 MiB", refused).contains("limit")),
    }
}
