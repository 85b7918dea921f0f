//! Eight one-line kernels over 1 to 10,000 tasks of 32 to 16M items, beside the best OpenCL baseline and CUDA graph.

#[path = "support/chart.rs"]
mod chart;
#[path = "../examples/common/mod.rs"]
mod common;
#[path = "support/cuda.rs"]
mod cuda;
#[path = "support/one_liners.rs"]
mod one_liners;
mod support;

use std::path::PathBuf;
use std::process::ExitCode;

use common::Result;
use one_liners::{OneLiners, Shape};
use support::Timings;
use uberkernel::Engine;

const SHAPES: &str = "1x1000 8x1000 16x1000 64x1000 256x1000 1024x1000 10000x1000 1024x32 10000x32 \
                      1024x16384 256x65536 64x262144 8x32 8x32768 8x262144 8x1M 8x16M 1x16M";

const COLUMNS: &[&str] = &[
    "tasks x items",
    "launches",
    "floor µs",
    "`auto` µs",
    "`fresh` µs",
    "best baseline µs",
    "best graph µs (lines)",
    "`auto` / floor",
    "baseline / `auto`",
    "baseline / `fresh`",
    "graph / `auto`",
];

/// The quickest CUDA graph for a shape.
#[derive(Clone, Copy)]
struct Graph {
    chains: f64,
    median_us: f64,
}

struct Measured {
    shape: Shape,
    floor_us: f64,
    auto_us: f64,
    baseline_us: f64,
    graph: Option<Graph>,
}

fn main() -> ExitCode {
    support::main("sweep --bench [--svg FILE] [--no-cuda] [TASKSxITEMS]...", |engine, arguments| {
        let (mut svg, mut wants_cuda, mut shapes) = (None, true, Vec::<Shape>::new());
        let mut arguments = arguments.into_iter();
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--svg" => svg = Some(PathBuf::from(arguments.next().ok_or("--svg needs a file name")?)),
                "--no-cuda" => wants_cuda = false,
                shape => shapes.push(shape.parse()?),
            }
        }
        if shapes.is_empty() {
            shapes = SHAPES.split(' ').map(str::parse).collect::<std::result::Result<_, _>>()?;
        }
        let names = shapes.iter().map(|shape| format!("{}x{}", shape.tasks, shape.items));
        let lines =
            if wants_cuda { cuda::run_peer(engine, include_str!("cuda/independent.cu"), names)? } else { Vec::new() };
        let graphs: Vec<_> = lines.into_iter().map(|[chains, median_us]| Graph { chains, median_us }).collect();

        support::print_header(COLUMNS);
        let rows =
            shapes.iter().enumerate().map(|(index, &shape)| print_row(engine, shape, graphs.get(index).copied()));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        svg.map_or(Ok(()), |path| chart::draw(&path, &engine.device().name, &rows))
    })
}

fn print_row(engine: &Engine, shape: Shape, graph: Option<Graph>) -> Result<Measured> {
    let timings = Timings::of(engine, &OneLiners::new(engine, shape)?)?;
    let (floor_us, auto_us, fresh_us) = (timings.0.floor_us, timings.median_us("auto"), timings.median_us("fresh"));
    let (baseline, baseline_us) = timings.best_baseline();
    let cells = [
        shape.to_string(),
        timings.launches("auto").to_string(),
        format!("{floor_us:.1}"),
        format!("{auto_us:.1}"),
        format!("{fresh_us:.1}"),
        format!("{baseline_us:.1} ({baseline})"),
        graph.map_or("-".into(), |graph| format!("{:.1} ({})", graph.median_us, graph.chains)),
        format!("{:.2}", auto_us / floor_us),
        format!("{:.2}", baseline_us / auto_us),
        format!("{:.2}", baseline_us / fresh_us),
        graph.map_or("-".into(), |graph| format!("{:.2}", graph.median_us / auto_us)),
    ];
    println!("| {} |", cells.join(" | "));
    Ok(Measured { shape, floor_us, auto_us, baseline_us, graph })
}
