//! One chain of dependent steps at each size, beside the best OpenCL baseline and the same chain as a CUDA graph.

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
const SIZES: [usize; 6] = [4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20, 4 << 20];
const STIR: &str = "kernel void stir(global const uint *x, global uint *y, uint step) {
    uint i = get_global_id(0), n = get_global_size(0);
    y[i] = x[(i + 12352) & (n - 1)] * 3 + x[n - 1 - i] + step;
}";

const COLUMNS: &[&str] =
    &["items", "best baseline", "`auto`", "plain graph", "graph with dependent launch", "`auto` / plain graph"];

fn main() -> ExitCode {
    support::main("chain --bench [ITEMS, A POWER OF TWO]...", |engine, arguments| {
        let mut sizes = arguments.iter().map(|size| size.parse()).collect::<std::result::Result<Vec<usize>, _>>()?;
        if sizes.is_empty() {
            sizes = SIZES.into();
        }
        if let Some(size) = sizes.iter().find(|&&size| size < 256 || !size.is_power_of_two()) {
            return Err(format!("{size} is no power of two from 256 up").into());
        }
        let numbers = [STEPS].iter().chain(&sizes).map(usize::to_string);
        let graphs = cuda::run_peer(engine, include_str!("cuda/chain.cu"), numbers)?;
        println!("Times are in µs a step, of {STEPS} steps.\n");
        support::print_header(COLUMNS);
        for (index, &items) in sizes.iter().enumerate() {
            let timings = Timings::of_batch(engine, &chain(engine, items)?)?;
            let [plain_us, dependent_us] = graphs.get(index).copied().unwrap_or([f64::NAN; 2]);
            let auto_us = timings.median_us("auto");
            let cells = [timings.best_baseline().1, auto_us, plain_us, dependent_us]
                .map(|us| format!("{:.2}", us / STEPS as f64));
            println!("| {items} | {} | {:.2} |", cells.join(" | "), auto_us / plain_us);
        }
        Ok(())
    })
}

fn chain(engine: &Engine, items: usize) -> Result<Batch> {
    let stir = engine.register(Source::code(STIR))?.kernel("stir")?;
    let start: Vec<u32> = (0..items as u32).collect();
    let buffers = [engine.buffer_from(&start)?, engine.buffer(items)?];
    let mut batch = Batch::new();
    for step in 0..STEPS {
        batch.push(stir.task(items).local(256).arg(&buffers[step % 2]).arg(&buffers[1 - step % 2]).arg(step))?;
    }
    Ok(batch)
}
