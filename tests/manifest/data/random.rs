//! The values of `random`, on which stored manifests rely.

use serde_json::{Map, json};

use crate::support::Job;

/// The checksums are those of release 0.1.0. A new one here means that users' results have changed.
#[test]
fn every_type_and_range_has_the_values_that_it_always_had() {
    let cases = [
        ("char", json!({"type": "char", "random": {"seed": 1}}), 0x3d1b18aa5bb9c02f),
        ("uchar", json!({"type": "uchar", "random": {"seed": 1}}), 0x575829fdc78f812f),
        ("short", json!({"type": "short", "random": {"seed": 1}}), 0xa5d06ef8f0b51435),
        ("ushort", json!({"type": "ushort", "random": {"seed": 1}}), 0xa5e73a0f1501a735),
        ("int", json!({"type": "int", "random": {"seed": 1}}), 0xb0a72eb27dd217aa),
        ("uint", json!({"type": "uint", "random": {"seed": 1}}), 0xa2c3a56bee3b6aaa),
        ("long", json!({"type": "long", "random": {"seed": 1}}), 0xf0caac6df7e06a1f),
        ("ulong", json!({"type": "ulong", "random": {"seed": 1}}), 0xcc4e141907f33d1f),
        ("half", json!({"type": "half", "random": {"seed": 1}}), 0xa4d35818f0be36b5),
        ("float", json!({"type": "float", "random": {"seed": 1}}), 0x1ef138f6983d718a),
        ("double", json!({"type": "double", "random": {"seed": 1}}), 0xdfbf061bd7b6feaf),
        ("complex64", json!({"type": "complex64", "random": {"seed": 1}}), 0x03473e6279cc37ee),
        ("by_name", json!({"type": "int", "random": {}}), 0x9ccd04fe8fdc80c4),
        ("dice", json!({"type": "char", "random": {"seed": -7, "min": 1, "max": 6}}), 0x65a4cb8bee0da268),
        ("often_redrawn", json!({"type": "ulong", "random": {"seed": 2, "max": 1u64 << 63}}), 0xec6493d768805531),
        (
            "wide",
            json!({"type": "double", "random": {"seed": u64::MAX, "min": -1e+300, "max": 1e+300}}),
            0x7758c99999f22e86,
        ),
        ("round{i}", json!({"type": "ushort", "random": {"seed": 3, "max": 999}, "count": 2}), 0x47bd8051b96adb30),
    ];
    let mut buffers = Map::new();
    for (name, entry, _) in &cases {
        buffers.entry(*name).or_insert(entry.clone())["len"] = 100_000.into();
    }
    let job = Job::new(json!({"outputs": Vec::from_iter(buffers.keys()), "buffers": buffers, "tasks": []}));
    job.run();
    for (name, _, checksum) in cases {
        let bytes = job.output(&name.replace("{i}", "1")).bytes;
        assert_eq!(
            bytes.iter().fold(0u64, |sum, &byte| sum.wrapping_mul(31).wrapping_add(byte.into())),
            checksum,
            "{name}"
        );
    }
}
