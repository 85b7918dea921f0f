//! Time and peak memory at N and 10 N. A ratio far above 10 is a cost that runs away.
//!
//! Each measurement is a process of its own, so that it finds no memory left by another, and can be stopped.

#[path = "../examples/common/mod.rs"]
mod common;
#[path = "support/costs.rs"]
mod costs;
#[path = "support/meter.rs"]
mod meter;
mod support;

use std::collections::BTreeMap;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use common::Result;
use meter::Cost;

const USAGE: &str = "cargo bench --bench scaling -- [--shrink DIVISOR_OF_N] [--limit SECONDS] [PART_OF_A_NAME ...]";
const CHILD: &str = "--measure";
const CACHE_ON: &str = "first run of N kernels, cache on";
const CACHE_OFF: &str = "first run of N kernels, cache off";

/// A name, N and the work.
type Row = (&'static str, usize, fn(usize) -> Result<Cost>);

const ROWS: [Row; 11] = [
    ("one-task batches", 20_000, costs::one_task_batches),
    ("constant arenas", 200, costs::constant_arenas),
    ("swaps of slices", 20_000, costs::swaps_of_slices),
    ("swaps with new buffers", 20_000, costs::swaps_with_new_buffers),
    ("refused pushes", 20_000, costs::refused_pushes),
    ("pixel buffers", 4000, costs::pixel_buffers),
    ("stored programs", 20, costs::stored_programs),
    ("queued runs with a change", 20_000, costs::queued_runs),
    (CACHE_ON, 10, |n| costs::first_run(n, true)),
    (CACHE_OFF, 10, |n| costs::first_run(n, false)),
    ("bench of a chain", 100, costs::bench_of_a_chain),
];

fn main() -> ExitCode {
    match &std::env::args().skip(1).collect::<Vec<_>>()[..] {
        [flag, name, n] if flag == CHILD => as_child(name, n)
            .inspect_err(|error| eprintln!("{name}: {error}"))
            .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS),
        _ => support::main(USAGE, |_, arguments| print_table(arguments)),
    }
}

fn as_child(name: &str, n: &str) -> Result {
    let (.., work) = ROWS.iter().find(|row| row.0 == name).ok_or("there is no such row")?;
    println!("{}", serde_json::to_string(&work(n.parse()?)?)?);
    Ok(())
}

fn in_child(name: &str, n: usize, limit: Duration) -> Result<Cost> {
    // Holds what the child leaves if it is stopped, and keeps its one-off programs out of PoCL's own cache.
    let scratch = tempfile::tempdir()?;
    let mut command = Command::new(std::env::current_exe()?);
    command.args([CHILD, name, &n.to_string()]).env("TMPDIR", scratch.path()).env("POCL_CACHE_DIR", scratch.path());
    let (mut child, start) = (command.stdout(Stdio::piped()).spawn()?, Instant::now());
    while child.try_wait()?.is_none() {
        if start.elapsed() > limit {
            child.kill()?;
            child.wait()?;
            return Err(format!("over {} s", limit.as_secs()).into());
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    let output = child.wait_with_output()?;
    if !output.status.success() {
        return Err(output.status.to_string().into());
    }
    Ok(serde_json::from_str(String::from_utf8(output.stdout)?.lines().last().unwrap_or_default())?)
}

/// A figure at N, at 10 N, and their ratio. Figures count as at least `least`, below which they are noise.
fn cells(costs: &[Result<Cost>; 2], figure: fn(&Cost) -> Option<f64>, least: f64) -> String {
    let [small, large] = costs.each_ref().map(|cost| match cost {
        Ok(cost) => figure(cost).ok_or("unknown".to_owned()),
        Err(error) => Err(error.to_string()),
    });
    let ratio = match (&small, &large) {
        (Ok(small), Ok(large)) => format!("{:.1}", large.max(least) / small.max(least)),
        _ => String::new(),
    };
    let [small, large] = [small, large].map(|cell| cell.map_or_else(|why| why, |figure| format!("{figure:.1}")));
    format!("{small} | {large} | {ratio}")
}

fn print_table(arguments: Vec<String>) -> Result {
    let (mut shrink, mut seconds, mut filters) = (1usize, 120, Vec::new());
    let mut arguments = arguments.into_iter();
    while let Some(argument) = arguments.next() {
        match argument.as_str() {
            "--shrink" => shrink = arguments.next().ok_or(USAGE)?.parse()?,
            "--limit" => seconds = arguments.next().ok_or(USAGE)?.parse()?,
            _ if ROWS.iter().any(|row| row.0.contains(&argument)) => filters.push(argument),
            _ => {
                let names = ROWS.map(|row| row.0).join("; ");
                return Err(format!("no row's name holds `{argument}`; the rows are: {names}").into());
            }
        }
    }
    support::print_header(&["Work", "N", "ms at N", "at 10 N", "Ratio", "Peak MiB added at N", "at 10 N", "Ratio"]);
    let mut results = BTreeMap::new();
    for (name, n, _) in ROWS {
        if filters.is_empty() || filters.iter().any(|filter| name.contains(filter)) {
            let n = n.div_ceil(shrink.max(1));
            let costs = [n, 10 * n].map(|n| in_child(name, n, Duration::from_secs(seconds)));
            let (time, memory) = (cells(&costs, |cost| Some(cost.ms), 0.0), cells(&costs, |cost| cost.mib, 1.0));
            println!("| {name} | {n} | {time} | {memory} |");
            results.insert(name, costs);
        }
    }
    if let (Some([Ok(on), Ok(on_large)]), Some([Ok(off), Ok(off_large)])) =
        (results.get(CACHE_ON), results.get(CACHE_OFF))
    {
        let (small, large) = (on.ms / off.ms, on_large.ms / off_large.ms);
        println!("\nWith the cache on, a first run takes {small:.1} times as long at N, and {large:.1} times at 10 N.");
    }
    match results.values().flatten().filter(|cost| cost.is_err()).count() {
        0 => Ok(()),
        failures => Err(format!("{failures} of the measurements failed").into()),
    }
}
