//! Whole programs, each against the best OpenCL baseline: the manifests in `benches/programs`, and a suite in Rust.

#[path = "../examples/common/mod.rs"]
mod common;
#[path = "support/suite.rs"]
mod suite;
mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use common::Result;
use support::Timings;
use uberkernel::manifest::Manifest;
use uberkernel::{Batch, Engine};

const FOLDER: &str = "benches/programs";
const COLUMNS: &[&str] = &[
    "program",
    "tasks",
    "`auto` settles on (timed runs)",
    "`auto` µs",
    "best baseline µs",
    "baseline / `auto`",
    "`stitched` / `auto` (its launches)",
    "baseline / first run",
];

fn main() -> ExitCode {
    support::main("programs --bench [PART OF A PROGRAM'S NAME]...", |engine, filters| {
        let is_wanted = |name: &str| filters.is_empty() || filters.iter().any(|filter| name.contains(filter));
        let mut paths = std::fs::read_dir(FOLDER)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<PathBuf>>>()?;
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
        paths.sort();
        support::print_header(COLUMNS);
        for path in paths {
            let name = format!("`{}`", path.file_stem().unwrap_or_default().display());
            if is_wanted(&name) {
                print_row(engine, &name, Manifest::load(engine, path)?.batch())?;
            }
        }
        let mut programs = suite::PROGRAMS.iter().filter(|(name, _)| is_wanted(name));
        programs.try_for_each(|&(name, program)| print_row(engine, name, &suite::record(engine, program)?))
    })
}

fn print_row(engine: &Engine, name: &str, batch: &Batch) -> Result {
    let timings = Timings::of_batch(engine, batch)?;
    let ((baseline, baseline_us), auto) = (timings.best_baseline(), &timings.0.strategies["auto"]);
    let cells = [
        batch.len().to_string(),
        format!("{} ({})", timings.0.settled_on, timings.0.trials.iter().map(|trial| trial.runs).sum::<u32>()),
        format!("{:.0}", auto.median_us),
        format!("{baseline_us:.0} ({baseline})"),
        format!("{:.2}", baseline_us / auto.median_us),
        format!("{:.2} ({})", timings.median_us("stitched") / auto.median_us, timings.launches("stitched")),
        format!("{:.2}", baseline_us / auto.first_run_us),
    ];
    println!("| {name} | {} |", cells.join(" | "));
    Ok(())
}
