//! What `verify` and `bench` report.

use uberkernel::harness::{BenchOptions, DifferenceKind, Verification, VerifyOptions, bench, verify};
use uberkernel::{Access, Arg, Batch, Engine};

use crate::ADD;
use crate::support::{engine, kernels};

fn verified(engine: &Engine, batch: &Batch, options: VerifyOptions) -> Verification {
    // SAFETY: no task strays further than the guard bands reach.
    unsafe { verify(engine, batch, &options) }.unwrap()
}

#[test]
fn a_write_out_of_bounds_is_blamed_on_its_task_and_harms_nothing() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let buffers: Vec<_> = (0..6).map(|_| engine.buffer::<i32>(32).unwrap()).collect();
    buffers[3].set_name("short");
    let mut batch = Batch::new();
    for (index, buffer) in buffers.iter().enumerate() {
        batch.push(add.task(if index == 3 { 33 } else { 32 }).arg(buffer).arg(buffer).arg(1)).unwrap();
    }
    let found = &verified(&engine, &batch, VerifyOptions::default()).differences[0];
    assert_eq!(
        (found.kind, found.task, found.buffer.as_str(), found.index),
        (DifferenceKind::OutOfBounds, Some(3), "short", 32)
    );
    assert!(buffers.iter().all(|buffer| buffer.read().unwrap() == [0; 32]));
}

#[test]
fn a_broken_promise_is_a_difference_with_its_task_buffer_index_and_values() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let [zeros, middle, end] = [(); 3].map(|()| engine.buffer::<i32>(2).unwrap());
    end.set_name("end");
    let mut batch = Batch::new();
    batch.push(add.task(2).arg(&zeros).arg(Arg::from(&middle).access(Access::Read)).arg(5)).unwrap();
    // A solo task goes first in its wave, so this one surely overtakes the write that was denied.
    batch.push(add.task(1).offset(1).arg(&middle).arg(&end).arg(1).solo()).unwrap();
    let verification = verified(&engine, &batch, VerifyOptions::default());
    let expected = "end[1] is 1 under `stitched` but 6 under `separate` (elements that differ: 1; last written by task 1 (test.add))";
    assert!(!verification.equal && verification.to_string().contains(expected), "{verification}");
}

#[test]
fn known_values_are_checked_and_last_bits_point_to_contraction() {
    let (engine, _watchdog) = engine();
    let (floats, mut batch) = (engine.buffer::<f32>(2).unwrap(), Batch::new());
    batch.push(engine.fill(&floats, 1f32)).unwrap();
    let options = || VerifyOptions::default().expect(&floats, bytemuck::cast_slice(&[1f32, 1f32.next_up()]).to_vec());
    let found = &verified(&engine, &batch, options()).differences[0];
    assert_eq!(
        (found.kind, found.index, found.expected.as_str(), found.actual.as_str()),
        (DifferenceKind::Expected, 1, "1.0000001", "1.0")
    );
    assert!(found.message.contains("contraction"));
    assert!(verified(&engine, &batch, options().ulp(1)).equal);
}

#[test]
fn bench_times_every_strategy_or_says_why_not() {
    let (engine, _watchdog) = engine();
    let [add] = kernels(&engine, ADD, ["add"]);
    let (buffers, mut batch): (Vec<_>, _) = ((0..8).map(|_| engine.buffer::<i32>(32).unwrap()).collect(), Batch::new());
    buffers
        .iter()
        .chain(&buffers)
        .for_each(|buffer| _ = batch.push(add.task(32).arg(buffer).arg(buffer).arg(1)).unwrap());
    let mut last_step = (0, 0);
    // SAFETY: each buffer has an element for each item.
    let found = unsafe {
        bench(&engine, &batch, &BenchOptions::default().samples(5).per_kernel(true), |step| {
            last_step = (step.done + 1, step.total)
        })
    }
    .unwrap();
    for name in
        ["auto", "stitched", "fresh", "in-order", "out-of-order", "multi-queue", "command-buffer", "sub-devices"]
    {
        let Some(timing) = found.strategies.get(name) else {
            let is_optional =
                ["command-buffer", "sub-devices"].contains(&name) && !engine.device().platform.contains("Portable");
            assert!(is_optional && found.unavailable.contains_key(name), "{found}");
            continue;
        };
        // What autotuning picks depends on the machine's load.
        let launches = if timing.baseline {
            16..=16
        } else if name == "stitched" {
            1..=1
        } else {
            1..=16
        };
        assert!(timing.samples == 5 && launches.contains(&timing.launches), "{name}: {found}");
        assert!(0.0 < timing.p10_us && timing.p10_us <= timing.median_us && timing.median_us <= timing.p90_us);
    }
    assert_eq!((last_step.0, found.kernels[0].tasks, found.build.is_some()), (last_step.1, 16, true));
    assert_eq!(buffers[0].read().unwrap(), [0; 32]);
}

#[test]
fn the_pragma_is_advised_only_to_a_source_that_lacks_it() {
    let (engine, _watchdog) = engine();
    let code = "kernel void one(global float *x) { x[0] = 1; }";
    let pragma = "#pragma OPENCL FP_CONTRACT OFF";
    for (code, is_advised) in [(format!("// {pragma}\n{code}"), true), (format!("{pragma}\n{code}"), false)] {
        let [one] = kernels(&engine, &code, ["one"]);
        let (x, mut batch) = (engine.buffer::<f32>(1).unwrap(), Batch::new());
        batch.push(one.task(1).arg(&x)).unwrap();
        let options = VerifyOptions::default().expect(&x, 1f32.next_up().to_ne_bytes().into());
        let message = verified(&engine, &batch, options).to_string();
        assert!(message.contains("--rtol") && message.contains("by up to 1.2e-7"), "{message}");
        assert_eq!(message.contains(pragma), is_advised, "{message}");
    }
}

#[test]
fn nans_that_all_strategies_share_are_a_warning() {
    let (engine, _watchdog) = engine();
    let (input, mut batch) = (engine.buffer_from(&[1.0, f32::NAN, f32::NAN]).unwrap(), Batch::new());
    let output = engine.buffer::<f32>(3).unwrap();
    output.set_name("output");
    batch.push(engine.copy(input.slice(..1).unwrap(), output.slice(..1).unwrap())).unwrap();
    assert_eq!(verified(&engine, &batch, VerifyOptions::default()).warnings, [""; 0]);
    batch.push(engine.copy(&input, &output)).unwrap();
    let verification = verified(&engine, &batch, VerifyOptions::default());
    let warning = "warning: output[1] is NaN under every strategy (elements that are: 2; last written by task 1";
    assert!(verification.equal && verification.to_string().contains(warning), "{verification}");
}

#[test]
fn bench_refuses_a_difference_unless_it_is_within_the_tolerance() {
    let (engine, _watchdog) = engine();
    let code = "kernel void copy(global const float *from, global float *to) { to[0] = from[0]; }";
    let [copy] = kernels(&engine, code, ["copy"]);
    let [new, old, end] = [100f32, 99.0, 0.0].map(|value| engine.buffer_from(&[value]).unwrap());
    let mut batch = Batch::new();
    batch.push(copy.task(1).arg(&new).arg(Arg::from(&old).access(Access::Read))).unwrap();
    // As above, this overtakes the write that was denied. The last task lets `old` be put back between runs.
    batch.push(copy.task(1).arg(&old).arg(&end).solo()).unwrap();
    batch.push(copy.task(1).arg(&new).arg(&old)).unwrap();
    let options = || BenchOptions::default().only(["stitched"]).samples(1).build_times(false);
    // SAFETY: each buffer has the one element that is used.
    let timed = |options: BenchOptions| unsafe { bench(&engine, &batch, &options, |_| {}) };
    let error = timed(options().rtol(0.005)).unwrap_err().to_string();
    assert!(error.contains("by up to 1.0e0, which `--rtol` and `--atol` can allow"), "{error}");
    let found = timed(options().rtol(0.005).atol(0.5)).unwrap();
    assert_eq!(found.notes, ["`stitched` differs from `in-order` within the tolerance"]);
}
