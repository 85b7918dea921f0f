//! Dependent steps at each size, beside the best OpenCL baseline and the same steps as a CUDA graph.

#[path = "../examples/common/mod.rs"]
mod common;
#[path = "support/cuda.rs"]
mod cuda;
mod support;

use std::process::ExitCode;

use common::Result;
use support::Timings;
use uberkernel::{Batch, Engine, Source};

const STEPS: usize = 500;
const SIZES: &str = "1024 4096 16384 65536 262144 1048576 4194304 32x32 256x256 512x512";
const CODE: &str = "kernel void stir(global const uint *x, global uint *y, uint step) {
    uint i = get_global_id(0), n = get_global_size(0);
    y[i] = x[(i + 12352) & (n - 1)] * 3 + x[n - 1 - i] + step;
}
kernel void relax(global const float *u, global float *v) {
    int x = get_global_id(0), y = get_global_id(1), n = get_global_size(0);
    v[y * n + x] = 0.25f * (u[y * n + max(x - 1, 0)] + u[y * n + min(x + 1, n - 1)] + u[max(y - 1, 0) * n + x] + u[min(y + 1, n - 1) * n + x]);
}";

const COLUMNS: &[&str] =
    &["items", "best baseline", "`auto`", "plain graph", "graph with dependent launch", "`auto` / better graph"];

fn main() -> ExitCode {
    support::main("chain --bench [ITEMS or SIDExSIDE, A POWER OF TWO]...", |engine, mut sizes| {
        if sizes.is_empty() {
            sizes = SIZES.split(' ').map(String::from).collect();
        }
        let batches = sizes.iter().map(|size| match size.split_once('x') {
            Some((side, other)) if side == other => plate(engine, power_of_two(side, 32)?),
            _ => chain(engine, power_of_two(size, 256)?),
        });
        let batches = batches.collect::<Result<Vec<_>>>()?;
        let graphs = cuda::run_peer(
            engine,
            include_str!("cuda/chain.cu"),
            [STEPS.to_string()].into_iter().chain(sizes.clone()),
        )?;
        println!("Times are in µs a step, of {STEPS} steps.\n");
        support::print_header(COLUMNS);
        for (index, (size, batch)) in sizes.iter().zip(&batches).enumerate() {
            let timings = Timings::of_batch(engine, batch)?;
            let [plain_us, dependent_us] = graphs.get(index).copied().unwrap_or([f64::NAN; 2]);
            let auto_us = timings.median_us("auto");
            let cells = [timings.best_baseline().1, auto_us, plain_us, dependent_us]
                .map(|us| format!("{:.2}", us / STEPS as f64));
            println!("| {size} | {} | {:.2} |", cells.join(" | "), auto_us / plain_us.min(dependent_us));
        }
        Ok(())
    })
}

fn power_of_two(text: &str, least: usize) -> Result<usize> {
    let number = text.parse().ok().filter(|&number: &usize| number >= least && number.is_power_of_two());
    Ok(number.ok_or_else(|| format!("`{text}` is no power of two from {least} up"))?)
}

/// Each step reads only the neighbours of a cell.
fn plate(engine: &Engine, side: usize) -> Result<Batch> {
    let relax = engine.register(Source::code(CODE))?.kernel("relax")?;
    let buffers = [engine.buffer_from(&common::noise(1, side * side))?, engine.buffer(side * side)?];
    let mut batch = Batch::new();
    for step in 0..STEPS {
        batch.push(relax.task([side, side]).local([32, 8]).arg(&buffers[step % 2]).arg(&buffers[1 - step % 2]))?;
    }
    Ok(batch)
}

/// Each step reads from all parts of the step before.
fn chain(engine: &Engine, items: usize) -> Result<Batch> {
    let stir = engine.register(Source::code(CODE))?.kernel("stir")?;
    let start: Vec<u32> = (0..items as u32).collect();
    let buffers = [engine.buffer_from(&start)?, engine.buffer(items)?];
    let mut batch = Batch::new();
    for step in 0..STEPS {
        batch.push(stir.task(items).local(256).arg(&buffers[step % 2]).arg(&buffers[1 - step % 2]).arg(step))?;
    }
    Ok(batch)
}
