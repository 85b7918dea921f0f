//! Element-wise chains against the best OpenCL baseline, and against one kernel that was merged by hand.

#[path = "../examples/common/mod.rs"]
mod common;
#[path = "../examples/filters/workload.rs"]
mod filters;
mod support;

use std::process::ExitCode;

use common::{Result, noise};
use filters::Filters;
use support::{Row, Timings};
use uberkernel::{Batch, DeviceKind, Engine, Source};

const ELEMENTS: usize = 16 << 20;
const STEPS: [&str; 6] = ["x * 1.5f", "x + 0.25f", "fabs(x)", "x * x", "fmin(x, 2.0f)", "1.0f - x"];
/// How a kernel goes over its elements, and how many items it is then given.
const GUARD: (&str, usize) = ("int i = get_global_id(0); if (i < n)", ELEMENTS);
const STRIDE_LOOP: (&str, usize) = ("for (int i = get_global_id(0); i < n; i += get_global_size(0))", 1 << 18);

const COLUMNS: &[&str] = &[
    "chain",
    "`auto` settles on",
    "`auto` µs",
    "best baseline µs",
    "by hand µs",
    "baseline / `auto`",
    "`auto` / by hand",
];

const ROWS: &[(&str, Row)] = &[
    ("six steps, all kept", |engine| six_steps(engine, GUARD, false)),
    ("six steps, with temporaries", |engine| six_steps(engine, GUARD, true)),
    ("six stride loops, all kept", |engine| six_steps(engine, STRIDE_LOOP, false)),
    ("six stride loops, with temporaries", |engine| six_steps(engine, STRIDE_LOOP, true)),
    ("three filters of a 3-D image", |engine| {
        let filters = Filters::new(engine, if engine.device().kind == DeviceKind::Cpu { 64 } else { 256 })?;
        row(engine, &Timings::of(engine, &filters)?, &filters.by_hand)
    }),
];

fn main() -> ExitCode {
    support::main("fusion --bench [PART OF A ROW'S NAME]...", |engine, filters| {
        support::print_table(engine, COLUMNS, ROWS, &filters)
    })
}

fn six_steps(engine: &Engine, (header, items): (&str, usize), has_temporaries: bool) -> Result<String> {
    let kernel = |name: &str, steps: &[&str]| {
        let body: String = steps.iter().map(|step| format!("x = {step}; ")).collect();
        format!(
            "kernel void {name}(global const float *from, global float *to, int n) {{\n {header} {{ float x = from[i]; {body}to[i] = x; }}\n}}\n"
        )
    };
    let steps: String = (0..STEPS.len()).map(|step| kernel(&format!("step{step}"), &STEPS[step..=step])).collect();
    let module = engine.register(Source::code(steps + &kernel("merged", &STEPS)).name("steps"))?;
    let (first, last) = (engine.buffer_from(&noise(1, ELEMENTS))?, engine.buffer::<f32>(ELEMENTS)?);
    let (mut batch, mut by_hand, mut from) = (Batch::new(), Batch::new(), first.clone());
    for step in 0..STEPS.len() {
        let to = match has_temporaries {
            _ if step + 1 == STEPS.len() => last.clone(),
            true => engine.temporary(ELEMENTS)?,
            false => engine.buffer(ELEMENTS)?,
        };
        batch.push(module.kernel(&format!("step{step}"))?.task(items).arg(&from).arg(&to).arg(ELEMENTS))?;
        from = to;
    }
    by_hand.push(module.kernel("merged")?.task(items).arg(&first).arg(&last).arg(ELEMENTS))?;
    row(engine, &Timings::of_batch(engine, &batch)?, &by_hand)
}

fn row(engine: &Engine, timings: &Timings, by_hand: &Batch) -> Result<String> {
    let ((baseline, baseline_us), auto_us) = (timings.best_baseline(), timings.median_us("auto"));
    let (_, by_hand_us) = Timings::of_batch(engine, by_hand)?.best_baseline();
    let (strategy, gain, loss) = (timings.0.settled_on, baseline_us / auto_us, auto_us / by_hand_us);
    Ok(format!("{strategy} | {auto_us:.0} | {baseline_us:.0} ({baseline}) | {by_hand_us:.0} | {gain:.2} | {loss:.2}"))
}
