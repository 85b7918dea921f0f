//! What the benchmarks share: their command line, a timer, and the harness's result in short.
#![allow(dead_code, reason = "each benchmark uses a part")]

use std::process::ExitCode;
use std::time::{Duration, Instant};

use uberkernel::harness::{self, BenchOptions, Benchmark};
use uberkernel::{Batch, Engine};

use crate::common::{self, Result, Workload};

/// Calls `benchmark` with the arguments, but only after `--bench`, which `cargo bench` passes and `cargo test` does not.
pub fn main(usage: &str, benchmark: impl FnOnce(&Engine, Vec<String>) -> Result) -> ExitCode {
    let (flag, arguments): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|argument| argument == "--bench");
    if flag.is_empty() || arguments.iter().any(|argument| argument == "--help") {
        eprintln!("usage: {usage}");
        return ExitCode::SUCCESS;
    }
    common::on_default_device(|engine| benchmark(engine, arguments))
}

/// Measures, and gives the cells of a table's row after its name.
pub type Row = fn(&Engine) -> Result<String>;

/// Prints the rows whose names hold one of the filters, or all if there are none. One that fails does not stop the rest.
pub fn print_table(engine: &Engine, columns: &[&str], rows: &[(&str, Row)], filters: &[String]) -> Result {
    let names = rows.iter().map(|(name, _)| *name).collect::<Vec<_>>().join("; ");
    if let Some(filter) = filters.iter().find(|filter| !rows.iter().any(|(name, _)| name.contains(*filter))) {
        return Err(format!("no row's name holds `{filter}`; the rows are: {names}").into());
    }
    print_header(columns);
    let mut failures = 0;
    for (name, row) in rows {
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            match row(engine) {
                Ok(cells) => println!("| {name} | {cells} |"),
                Err(error) => {
                    eprintln!("{name}: {error}");
                    failures += 1;
                }
            }
        }
    }
    if failures > 0 { Err(format!("{failures} of the rows failed").into()) } else { Ok(()) }
}

pub fn print_header(columns: &[&str]) {
    println!("| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

/// The harness's timings of every strategy.
pub struct Timings(pub Benchmark);

impl Timings {
    /// Checks the workload against the host first.
    pub fn of(engine: &Engine, workload: &dyn Workload) -> Result<Self> {
        workload.run(engine, uberkernel::Strategy::Auto)?;
        Self::of_batch(engine, workload.batch())
    }

    /// The harness checks each strategy against the in-order queue.
    pub fn of_batch(engine: &Engine, batch: &Batch) -> Result<Self> {
        let options = BenchOptions::default().build_times(false);
        // SAFETY: the tasks of a benchmark stay within their buffers.
        Ok(Self(unsafe { harness::bench(engine, batch, &options, |_| {})? }))
    }

    pub fn median_us(&self, strategy: &str) -> f64 {
        self.0.strategies[strategy].median_us
    }

    pub fn launches(&self, strategy: &str) -> usize {
        self.0.strategies[strategy].launches
    }

    /// Its name and its median.
    pub fn best_baseline(&self) -> (&str, f64) {
        self.0.best_baseline().map_or(("none", f64::NAN), |(name, timing)| (name, timing.median_us))
    }
}

/// The median time of each way in microseconds. They take turns, so that a drift in the machine's speed meets all.
pub fn medians_us<const WAYS: usize>(mut ways: [&mut dyn FnMut() -> Result; WAYS]) -> Result<[f64; WAYS]> {
    let mut samples = [const { Vec::new() }; WAYS];
    let began = Instant::now();
    for round in 0..201 {
        if round >= 11 && began.elapsed() > Duration::from_secs(2) {
            break;
        }
        for (way, samples) in ways.iter_mut().zip(&mut samples) {
            // An untimed run first, so that no way pays for what the one before left behind.
            way()?;
            let start = Instant::now();
            way()?;
            samples.push(start.elapsed());
        }
    }
    Ok(samples.map(|mut samples| {
        samples.sort();
        samples[samples.len() / 2].as_secs_f64() * 1e6
    }))
}
