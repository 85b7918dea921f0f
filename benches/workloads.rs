//! The example workloads at full size and some hard mixes, each against the best OpenCL baseline.

#[path = "../examples/common/mod.rs"]
mod common;
#[path = "../examples/compression/workload.rs"]
mod compression;
#[path = "../examples/halo/workload.rs"]
mod halo;
#[path = "support/hungry.rs"]
mod hungry;
#[path = "../examples/optimiser/workload.rs"]
mod optimiser;
#[path = "support/pipelines.rs"]
mod pipelines;
mod support;
#[path = "../examples/thumbnails/workload.rs"]
mod thumbnails;
#[path = "../examples/volumes/workload.rs"]
mod volumes;

use std::process::ExitCode;

use common::{Result, Workload};
use compression::{BLOCK, BLOCKS, Compression, generated_text};
use halo::Halo;
use hungry::BesideHungry;
use optimiser::Optimiser;
use pipelines::Pipelines;
use support::{Row, Timings};
use thumbnails::{PICTURES, Thumbnails};
use uberkernel::Engine;
use volumes::{SIZE, Storage, VOLUMES, Volumes};

const LARGE: usize = 16 << 20;
const PIPELINES: &str = "pipelines of 16 steps";

const COLUMNS: &[&str] = &[
    "workload",
    "tasks",
    "`auto` launches",
    "`auto` µs",
    "`stitched` launches",
    "`stitched` µs",
    "best baseline",
    "its µs",
    "baseline / `auto`",
];

const ROWS: &[(&str, Row)] = &[
    ("thumbnails", |engine| row(engine, &Thumbnails::new(engine, PICTURES)?)),
    ("block compression", |engine| row(engine, &Compression::new(engine, generated_text(BLOCKS * BLOCK))?)),
    ("volumes on buffers", |engine| row(engine, &Volumes::new(engine, Storage::Buffers, VOLUMES, SIZE)?)),
    ("volumes on images", |engine| row(engine, &Volumes::new(engine, Storage::Images, VOLUMES, SIZE)?)),
    ("halo exchange", |engine| row(engine, &Halo::new(engine, halo::SIDE)?)),
    ("optimiser", |engine| row(engine, &Optimiser::new(engine, optimiser::WIDTH)?)),
    ("a hungry kernel beside a light task of 16M", |engine| row(engine, &BesideHungry::new(engine, &[LARGE])?)),
    ("a hungry kernel beside light tasks of 16M and 1,000", |engine| {
        row(engine, &BesideHungry::new(engine, &[&[LARGE][..], &[1000; 1024]].concat())?)
    }),
    ("a hungry kernel beside light tasks of 1,000", |engine| row(engine, &BesideHungry::new(engine, &[1000; 1024])?)),
    (PIPELINES, |engine| row(engine, &Pipelines::new(engine)?)),
];

fn main() -> ExitCode {
    support::main("workloads --bench [PART OF A ROW'S NAME]...", |engine, filters| {
        support::print_table(engine, COLUMNS, ROWS, &filters)?;
        if filters.is_empty() || filters.iter().any(|filter| PIPELINES.contains(filter)) {
            println!();
            support::print_header(&[PIPELINES, "launches", "µs", "over `auto`"]);
            println!("{}", Pipelines::new(engine)?.beside_waves(engine)?);
        }
        Ok(())
    })
}

fn row(engine: &Engine, workload: &dyn Workload) -> Result<String> {
    let timings = Timings::of(engine, workload)?;
    let ours = |strategy| format!("{} | {:.1}", timings.launches(strategy), timings.median_us(strategy));
    let (tasks, (baseline, baseline_us)) = (workload.batch().len(), timings.best_baseline());
    let ratio = baseline_us / timings.median_us("auto");
    Ok(format!("{tasks} | {} | {} | {baseline} | {baseline_us:.1} | {ratio:.2}", ours("auto"), ours("stitched")))
}
