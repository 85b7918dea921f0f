//! Holds the library to the layers that `src/lib.rs` lists.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may use only those of earlier rows.
const LAYERS: [&[&str]; 10] = [
    &["failure"],
    &["driver"],
    &["objects"],
    &["commands"],
    &["record"],
    &["translate"],
    &["stream"],
    &["capture", "trace"],
    &["jit"],
    &["intercept", "api"],
];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

fn files_of(layer: &str) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(source_folder().join(layer)) else {
        return vec![source_folder().join(layer).with_extension("rs")];
    };
    entries.flat_map(|entry| files_of(&format!("{layer}/{}", entry.unwrap().file_name().display()))).collect()
}

/// The first name of each path that starts at the crate's root, in a `use` list too.
fn names_from_root(file: &Path) -> Vec<String> {
    let text = fs::read_to_string(file).unwrap();
    let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_name = |path: &str| path.trim().chars().take_while(|c| c.is_alphanumeric() || *c == '_').collect();
    let paths = code.split("crate::").skip(1).flat_map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split(';').next().unwrap().split(',').collect(),
        None => vec![rest],
    });
    paths.map(first_name).collect()
}

/// The layer of a module, or of an item that `lib.rs` exports from one.
fn layer_of(name: &str) -> Option<&'static str> {
    let root = fs::read_to_string(source_folder().join("lib.rs")).unwrap();
    let has_name = |line: &&str| line.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
    let export = root.lines().filter_map(|line| line.strip_prefix("pub use ")).find(has_name);
    let module = export.and_then(|path| path.split("::").next()).unwrap_or(name);
    LAYERS.concat().into_iter().find(|&layer| layer == module)
}

#[test]
fn each_layer_uses_only_earlier_ones() {
    for (row, layer) in LAYERS.iter().enumerate().flat_map(|(row, layers)| layers.iter().map(move |layer| (row, layer)))
    {
        for file in files_of(layer) {
            for used in names_from_root(&file).iter().filter_map(|name| layer_of(name)) {
                assert!(used == *layer || LAYERS[..row].concat().contains(&used), "{} uses `{used}`", file.display());
            }
        }
    }
}

#[test]
fn every_module_is_in_a_layer() {
    for entry in fs::read_dir(source_folder()).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_string_lossy().into_owned();
        assert!(name == "lib" || LAYERS.concat().contains(&name.as_str()), "`{name}` is in no layer");
    }
}

#[test]
fn commands_are_plain_data() {
    for file in files_of("commands") {
        let text = fs::read_to_string(&file).unwrap();
        for word in ["unsafe", "driver::", "Handle", "opencl_sys"] {
            assert!(!text.contains(word), "{} has `{word}`", file.display());
        }
    }
}
