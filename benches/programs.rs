//! Whole programs, as the manifests in `benches/programs`, each against the best OpenCL baseline.

#[path = "../examples/common/mod.rs"]
mod common;
mod support;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use common::Result;
use support::Timings;
use uberkernel::Engine;
use uberkernel::manifest::Manifest;

const FOLDER: &str = "benches/programs";
const COLUMNS: &[&str] =
    &["program", "tasks", "`stitched` launches", "`stitched` µs", "`auto` µs", "best baseline µs", "baseline / `auto`"];

fn main() -> ExitCode {
    support::main("programs --bench [PART OF A PROGRAM'S NAME]...", |engine, filters| {
        let mut paths = std::fs::read_dir(FOLDER)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
        paths.retain(|path| filters.is_empty() || filters.iter().any(|filter| name(path).contains(filter)));
        paths.sort();
        if paths.is_empty() {
            return Err(format!("no manifest in {FOLDER} has such a name").into());
        }
        support::print_header(COLUMNS);
        paths.iter().try_for_each(|path| print_row(engine, path))
    })
}

fn name(path: &Path) -> String {
    path.file_stem().unwrap_or_default().display().to_string()
}

fn print_row(engine: &Engine, path: &Path) -> Result {
    let manifest = Manifest::load(engine, path)?;
    let timings = Timings::of_batch(engine, manifest.batch())?;
    let (baseline, baseline_us) = timings.best_baseline();
    let auto_us = timings.median_us("auto");
    println!(
        "| `{}` | {} | {} | {:.0} | {auto_us:.0} | {baseline_us:.0} ({baseline}) | {:.2} |",
        name(path),
        manifest.batch().len(),
        timings.launches("stitched"),
        timings.median_us("stitched"),
        baseline_us / auto_us
    );
    Ok(())
}
