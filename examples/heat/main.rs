//! Steps 64 heat-diffusion problems 500 times in three ways, checks that they agree, and times them:
//! a plain `ocl` loop, its port on the same `ocl` buffers, and the port on the engine's buffers.
//!
//! Each step clears a plate's residual, copies the plate so that its fixed edges carry over, updates the inner
//! cells at a rate that changes, and swaps the two buffers. Every tenth step reads the residuals.

#[path = "../common/mod.rs"]
mod common;
mod plain;
mod ported;
mod problem;

use std::process::ExitCode;
use std::time::{Duration, Instant};

use common::{Result, expect_equal, noise};
use problem::{KERNEL, Plate, SIDE};
use uberkernel::{Engine, Source};

const PLATES: usize = 64;
const STEPS: usize = 500;
const ROUNDS: usize = 3;
const LOOPS: [&str; 3] = ["plain `ocl`", "ported, on the caller's buffers", "ported, on the engine's buffers"];

struct Outcome {
    /// Of the whole of `solve`: recording, planning and reading too.
    time: Duration,
    residuals: Vec<f32>,
    temperatures: Vec<f32>,
}

fn main() -> ExitCode {
    common::on_default_device(|engine| {
        let solvers = Solvers::new(engine)?;
        // This builds every program, so that the timed rounds build none.
        solvers.compare(PLATES, 10)?;
        let rounds = (0..ROUNDS).map(|_| solvers.compare(PLATES, STEPS)).collect::<Result<Vec<_>>>()?;
        let median_ms = |way: usize| {
            let mut times: Vec<_> = rounds.iter().map(|round| round[way].time).collect();
            times.sort();
            times[ROUNDS / 2].as_secs_f64() * 1e3
        };
        println!(
            "{PLATES} plates of {SIDE} x {SIDE} for {STEPS} steps, with equal results; medians of {ROUNDS} runs\n"
        );
        println!("| loop | ms | times faster |\n|---|--:|--:|");
        for (way, name) in LOOPS.iter().enumerate() {
            println!("| {name} | {:.1} | {:.1} |", median_ms(way), median_ms(0) / median_ms(way));
        }
        Ok(())
    })
}

struct Solvers {
    queue: ocl::Queue,
    program: ocl::Program,
    engine: Engine,
    diffuse: uberkernel::Kernel,
}

impl Solvers {
    /// `default` only chooses the device: the queue is made here, as an existing program's would be.
    fn new(default: &Engine) -> Result<Self> {
        let (context, device) = default.queue().map(|queue| (queue.context(), queue.device()))?;
        let queue = ocl::Queue::new(&context, device, None)?;
        let program = ocl::Program::builder().src(KERNEL).devices(device).build(&context)?;
        let engine = Engine::on_queue(&queue)?;
        let diffuse = engine.register(Source::code(KERNEL).name("heat"))?.kernel("diffuse")?;
        Ok(Self { queue, program, engine, diffuse })
    }

    /// Runs each of the `LOOPS` from the same start, and fails unless their results are equal.
    fn compare(&self, count: usize, steps: usize) -> Result<[Outcome; 3]> {
        let Self { queue, program, engine, diffuse } = self;
        let ocl_buffer = |values: &[f32]| {
            Ok(ocl::Buffer::builder().queue(queue.clone()).len(values.len()).copy_host_slice(values).build()?)
        };
        let read_ocl = |buffer: &ocl::Buffer<f32>| {
            let mut values = vec![0.0; buffer.len()];
            buffer.read(&mut values).enq()?;
            Ok(values)
        };
        let engine_buffer = |values: &[f32]| Ok(engine.buffer_from(values)?);
        let read_engine = |buffer: &uberkernel::Buffer<f32>| Ok(buffer.read()?);
        let outcomes = [
            measure(count, ocl_buffer, read_ocl, |plates| plain::solve(queue, program, plates, steps))?,
            measure(count, ocl_buffer, read_ocl, |plates| {
                ported::solve::<ocl::Buffer<_>>(engine, diffuse, plates, steps)
            })?,
            measure(count, engine_buffer, read_engine, |plates| {
                ported::solve::<uberkernel::Buffer<_>>(engine, diffuse, plates, steps)
            })?,
        ];
        for (outcome, name) in outcomes.iter().zip(LOOPS).skip(1) {
            expect_equal(&format!("{name}: the list of residuals"), &outcome.residuals, &outcomes[0].residuals)?;
            expect_equal(&format!("{name}: the field"), &outcome.temperatures, &outcomes[0].temperatures)?;
        }
        Ok(outcomes)
    }
}

fn measure<B>(
    count: usize,
    buffer: impl Fn(&[f32]) -> Result<B>,
    read: impl Fn(&B) -> Result<Vec<f32>>,
    solve: impl FnOnce(&mut [Plate<B>]) -> Result<Vec<f32>>,
) -> Result<Outcome> {
    let plate = |seed| {
        let (current, next) = (buffer(&noise(seed, SIDE * SIDE))?, buffer(&[0.0; SIDE * SIDE])?);
        Ok(Plate { current, next, residual: buffer(&[0.0])? })
    };
    let mut plates = (0..count).map(plate).collect::<Result<Vec<_>>>()?;
    // A driver may move a buffer to the device only at its first use, which should not be timed.
    for buffer in plates.iter().flat_map(|plate| [&plate.current, &plate.next, &plate.residual]) {
        read(buffer)?;
    }
    let start = Instant::now();
    let residuals = solve(&mut plates)?;
    let time = start.elapsed();
    let temperatures = plates.iter().map(|plate| read(&plate.current)).collect::<Result<Vec<_>>>()?.concat();
    Ok(Outcome { time, residuals, temperatures })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Gives the residual.
    fn step_on_host(plate: &mut [f32], rate: f32) -> f32 {
        let (old, mut residual) = (plate.to_vec(), 0f32);
        for at in (1..SIDE - 1).flat_map(|y| (1..SIDE - 1).map(move |x| y * SIDE + x)) {
            let around = old[at - 1] + old[at + 1] + old[at - SIDE] + old[at + SIDE];
            plate[at] = rate.mul_add(old[at].mul_add(-4.0, around), old[at]);
            residual = residual.max((plate[at] - old[at]).abs());
        }
        residual
    }

    #[test]
    fn all_three_loops_equal_the_hosts() {
        common::device_test(|engine| {
            let (count, steps) = (9, 25);
            let mut plates: Vec<_> = (0..count).map(|seed| noise(seed, SIDE * SIDE)).collect();
            let mut residuals = Vec::new();
            for step in 1..=steps {
                let latest: Vec<_> = plates.iter_mut().map(|plate| step_on_host(plate, problem::rate(step))).collect();
                residuals.extend(latest.into_iter().filter(|_| step % 10 == 0));
            }
            for outcome in Solvers::new(engine)?.compare(count, steps)? {
                expect_equal("the list of residuals", &outcome.residuals, &residuals)?;
                expect_equal("the field", &outcome.temperatures, &plates.concat())?;
            }
            Ok(())
        });
    }
}
