//! Tests of the front end. They need no device, but those of the preprocessor need the system's `cpp`.

mod addresses;
mod assembly;
mod extensions;
mod generated_kernels;
mod generated_macros;
mod kernels;
mod limits;
mod options;
mod preprocessor;
mod rewriting;
mod stack;
mod sync;
mod writes;

use std::path::Path;

use super::{Answers, File, Input, KernelInfo, Preprocessed, Unit, analyse_text, preprocess};

fn unit(text: &str) -> Unit {
    analyse_text(text.as_bytes()).unwrap_or_else(|fault| panic!("{}\nin {text}", fault.message))
}

/// The last kernel of a text.
fn kernel(text: &str) -> KernelInfo {
    unit(text).kernels.pop().unwrap_or_else(|| panic!("no kernel in {text}"))
}

/// Preprocesses the first of some files that exist only in memory. `inc` is an include folder.
fn preprocess_files(files: &[(&str, &[u8])], answers: &Answers) -> Preprocessed {
    let mut load = |path: &Path| {
        let (name, bytes) = files.iter().find(|(name, _)| Path::new(name) == path)?;
        Some(File { identity: Some(name.into()), ..File::new(name, path.parent(), bytes) })
    };
    let input = Input { files: vec![load(Path::new(files[0].0)).unwrap()], include_dirs: vec!["inc".into()] };
    preprocess(&input, answers, &mut load)
}
