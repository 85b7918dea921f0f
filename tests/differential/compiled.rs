//! Compiled loops of stencils, whose workers wait only for their neighbours, beside steps that need more or less.

use fastrand::Rng;
use uberkernel::{Batch, Buffer, DeviceKind, Engine, Kernel, LoopId, Repeat, Result, Strategy, TaskId};

use crate::support::{embedded_with, kernels, run, watchdog};
use crate::{assert_coverage, setting};

const NAMES: [&str; 9] = ["own", "ahead", "behind", "plate", "tile", "both", "reread", "wrap", "mirror"];
const CODE: &str = "
#define STEP(name) kernel void name(global const uint *x, global uint *y, int k, uint salt)
#define LINE(name, at) STEP(name) { int i = get_global_id(0), n = get_global_size(0); y[i] = y[i] * 31 + x[i] + (x[at] ^ salt); }
LINE(own, i) LINE(ahead, min(i + k, n - 1)) LINE(behind, i < k ? 0 : i - k) LINE(wrap, (i + k) % n) LINE(mirror, n - 1 - i)
STEP(plate) {
    int i = get_global_id(0), j = get_global_id(1), w = get_global_size(0), h = get_global_size(1);
    y[j * w + i] = x[j * w + max(i - k, 0)] * 3 + x[max(j - 1, 0) * w + i] * 5 + x[min(j + 1, h - 1) * w + i] + salt;
}
kernel void both(global uint *x, global uint *y, int k, uint salt) {
    int i = get_global_id(0);
    uint own = x[i];
    if (own % 3) y[i] += own ^ salt; else if (i > k) y[i] = own + salt;
    x[i] *= 2 * salt + 1;
}
STEP(reread) { int i = get_global_id(0); y[i] += salt; y[i] ^= x[i] * (y[i] >> 7); }
STEP(tile) {
    local uint near[64];
    int i = get_global_id(0);
    near[get_local_id(0)] = x[max(i - k, 0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    y[i] = y[i] * 7 + near[63 - get_local_id(0)] + salt;
}
kernel void decide(global const uint *x, global uint *flag) { *flag = x[63] % 8 == 0; }";
const BUFFERS: usize = 3;
const WIDTH: usize = 64;

#[derive(Clone, Debug)]
struct Step {
    kernel: usize,
    rows: usize,
    buffers: [usize; 2],
    k: i32,
    salt: u32,
}

#[derive(Debug)]
struct Program {
    steps: Vec<Step>,
    /// It is a loop that ends on data.
    has_flag: bool,
}

impl Program {
    fn new(rng: &mut Rng, rows: usize) -> Self {
        let (kinds, most_k) = (if rng.u8(..4) == 0 { NAMES.len() } else { 7 }, (WIDTH * rows) as i32 >> rng.u8(3..12));
        let round = Vec::from_iter((0..rng.usize(1..4)).map(|_| {
            (rng.usize(..kinds), if rng.u8(..8) == 0 { rng.usize(1..rows) } else { rows }, rng.i32(0..=most_k))
        }));
        let (has_flag, turn) = (rng.u8(..3) == 0, rng.usize(2..=BUFFERS));
        let steps = round.iter().cycle().take(if has_flag { rng.usize(2..5) } else { rng.usize(8..40) }).enumerate();
        let step = |(at, &(kernel, rows, k))| Step {
            kernel,
            rows,
            buffers: [at % turn, (at + 1) % turn],
            k,
            salt: rng.u32(..),
        };
        Self { steps: steps.map(step).collect(), has_flag }
    }

    /// The last kernel and the last buffer are for the flag.
    fn record(&self, kernels: &[Kernel], buffers: &[Buffer<u32>]) -> (Batch, Vec<TaskId>, Option<LoopId>) {
        let (mut batch, mut ids, mut own_loop) = (Batch::new(), Vec::new(), None);
        let mut push_all = |batch: &mut Batch| -> Result<()> {
            for &Step { kernel, rows, buffers: [from, to], k, salt } in &self.steps {
                let task = match NAMES[kernel] {
                    "plate" => kernels[kernel].task([WIDTH, rows]),
                    _ => kernels[kernel].task(WIDTH * rows).local(WIDTH),
                };
                ids.push(batch.push(task.arg(&buffers[from]).arg(&buffers[to]).arg(k).arg(salt))?);
            }
            Ok(())
        };
        if self.has_flag {
            let round = |batch: &mut Batch| {
                push_all(batch)?;
                batch.push(kernels[NAMES.len()].task(1).arg(&buffers[1]).arg(&buffers[BUFFERS])).map(drop)
            };
            own_loop = Some(batch.repeat(Repeat::times(12).until(&buffers[BUFFERS]), round).unwrap());
        } else {
            push_all(&mut batch).unwrap();
        }
        (batch, ids, own_loop)
    }
}

#[derive(Debug, Default)]
struct Seen {
    lone_workers: usize,
    most_workers: u32,
    full_waits: usize,
    partial_waits: usize,
}

#[test]
fn compiled_loops_give_the_results_of_separate_launches() {
    let mut seen = Seen::default();
    for seed in (setting("UBERKERNEL_SEED", 1)..).take(setting("UBERKERNEL_LOOPS", 8) as usize) {
        let (mut rng, _watchdog) = (Rng::with_seed(seed), watchdog());
        let (engine, ..) = embedded_with(Engine::builder().delay_groups(if seed % 4 == 0 { 0 } else { 5 }, 300), true);
        let kernels = kernels::<10>(&engine, CODE, std::array::from_fn(|at| *NAMES.get(at).unwrap_or(&"decide")));
        let most_rows = if engine.device().kind == DeviceKind::Gpu { 1 << rng.u8(8..14) } else { 512 };
        let rows = if seed % 5 == 0 { rng.usize(2..8) } else { rng.usize(most_rows / 2..most_rows) };
        let mut program = Program::new(&mut rng, rows);
        let contents =
            [WIDTH * rows; BUFFERS].into_iter().chain([1]).map(|len| Vec::from_iter((0..len).map(|_| rng.u32(..))));
        let (subject, reference): (Vec<_>, Vec<_>) =
            contents.map(|values| (engine.buffer_from(&values).unwrap(), engine.buffer_from(&values).unwrap())).unzip();
        let (batch, ids, own_loop) = program.record(&kernels, &subject);
        let mut plan = engine.plan_with(&batch, Strategy::Compiled).unwrap();
        for run_number in 0..3 {
            let changed = rng.usize(..ids.len());
            let step = &mut program.steps[changed];
            // The last change needs workers to wait for others that are further away.
            (step.salt, step.k) =
                (rng.u32(..), if run_number == 2 { step.k + (WIDTH * rows / 5) as i32 } else { step.k });
            plan.set_arg(ids[changed], "salt", step.salt).unwrap();
            plan.set_arg(ids[changed], "k", step.k).unwrap();
            run(&mut plan);
            let (batch, _, other_loop) = program.record(&kernels, &reference);
            let mut separate = engine.plan_with(&batch, Strategy::Separate).unwrap();
            run(&mut separate);
            assert_eq!(own_loop.map(|id| plan.rounds(id).unwrap()), other_loop.map(|id| separate.rounds(id).unwrap()));
            let explanation = plan.explain();
            let agree = subject.iter().zip(&reference).all(|(own, other)| own.read().unwrap() == other.read().unwrap());
            assert!(agree, "seed {seed}, run {run_number}\n{explanation}\n{program:?}");
            for compiled in explanation.launches.iter().filter_map(|launch| launch.compiled.as_ref()) {
                seen.lone_workers += usize::from(compiled.workers == 1);
                seen.most_workers = seen.most_workers.max(compiled.workers);
                seen.full_waits += compiled.full_waits;
                seen.partial_waits += compiled.partial_waits;
            }
        }
    }
    println!("{seen:?}");
    assert_coverage(seen.lone_workers > 0 && (seen.most_workers == 1 || seen.partial_waits > 0), &seen);
}
