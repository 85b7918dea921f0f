//! Plays compiled loops through, element by element, to see that their waits are enough.

use std::sync::Arc;

use fastrand::Rng;

use crate::schedule::{Problem, Schedule, Strategy};
use crate::source::analyse_text;
use crate::work::{
    Argument, Atomics, By, Case, CompiledLoop, Forbidden, Id, NdRange, Profile, Resource, Span, Statement, Task, Touch,
    Wait, Work,
};

type Index = fn(i64, i64, i64) -> i64;

const BUFFERS: usize = 4;
/// The element that item `i` of `n` reads, in OpenCL C and in Rust. It writes its own.
const READS: [(&str, Index); 6] = [
    ("i", |i, _, _| i),
    ("min(i + k, n - 1)", |i, n, k| (i + k).min(n - 1)),
    ("i < k ? 0 : i - k", |i, _, k| (i - k).max(0)),
    ("clamp(i - k, 0, n - 1)", |i, _, k| (i - k).max(0)),
    ("(i + k) % n", |i, n, k| (i + k) % n),
    ("n - 1 - i", |i, n, _| n - 1 - i),
];

#[derive(Clone, Copy, Debug)]
struct Launch {
    kernel: usize,
    buffers: [usize; 2],
    items: i64,
    k: i64,
}

fn compile(launches: &[Launch], profile: &Profile) -> (Arc<CompiledLoop>, Vec<Wait>) {
    let kernel = |(number, (index, _)): (usize, &(&str, _))| {
        format!(
            "kernel void k{number}(global const int *x, global int *y, int k) {{
                int i = get_global_id(0), n = get_global_size(0); y[i] = x[{index}]; }}"
        )
    };
    let unit = analyse_text(String::from_iter(READS.iter().enumerate().map(kernel)).as_bytes()).unwrap();
    let cases: By<Case> = unit.kernels.into_iter().map(|kernel| Case::light(Arc::new(kernel))).collect();
    let (mut work, bytes) = (Work::default(), 1 << 20);
    for base in (0..).step_by(bytes as usize).take(BUFFERS) {
        let forbidden = Forbidden::empty();
        work.push_resource(Resource {
            root: Id::new(0),
            base,
            bytes,
            forbidden,
            is_temporary: false,
            is_in_arena: false,
        });
    }
    for launch in launches {
        let start = work.checkpoint();
        for (buffer, touch) in launch.buffers.into_iter().zip([Touch::Read, Touch::Write]) {
            work.push_argument(Argument::Global(Span::new(Id::new(buffer), touch, 0, bytes)));
        }
        let value = work.push_value(&(launch.k as i32).to_ne_bytes()).unwrap();
        work.push_argument(Argument::Value(value));
        let range = NdRange { global: [launch.items as u64, 1, 1], offset: [0; 3], local: None, dimensions: 1 };
        work.push_task(Task::new(Id::new(launch.kernel), range), start);
    }
    let schedule =
        Schedule::new(Problem { work: &work, cases: &cases, profile, strategy: Strategy::Compiled }).unwrap();
    let compiled = schedule.compiled_loop().unwrap();
    let waits = compiled.code.statements.iter().zip(&compiled.operands).flat_map(|both| match both {
        (Statement::Rounds(steps), super::Operand::Rounds { skipped, tasks }) => {
            Vec::from_iter(steps.iter().cycle().skip(*skipped).take(tasks.len()).map(|step| step.wait))
        }
        (Statement::Step(step), _) => vec![step.wait],
        other => panic!("{other:?}"),
    });
    (compiled.code.clone(), waits.collect())
}

fn profile() -> Profile {
    Profile { compute_units: 8, links: Some(Atomics::Coherent), has_watchdog: false, ..Profile::portable() }
}

/// Panics at an access that may race with an earlier one.
fn play(launches: &[Launch], code: &CompiledLoop, waits: &[Wait]) {
    let workers = code.workers as usize;
    // For each worker, how many steps it knows each worker to have ended.
    let mut known = vec![vec![0; workers]; workers];
    // For each element, its last write and the reads since then: the step, the worker and the work-item.
    let mut history = vec![vec![(None, Vec::new()); 1 << 14]; BUFFERS];
    for (step, (launch, &wait)) in launches.iter().zip(waits).enumerate() {
        let reach = match wait {
            Wait::Nothing => None,
            Wait::Within(reach) => Some(reach as usize),
            Wait::All => Some(workers),
        };
        let before = known.clone();
        for (worker, known) in known.iter_mut().enumerate() {
            for other in (0..workers).filter(|other| reach.is_some_and(|reach| other.abs_diff(worker) <= reach)) {
                known.iter_mut().zip(&before[other]).for_each(|(own, &its)| *own = its.max(*own));
                known[other] = step;
            }
        }
        let range = NdRange { global: [launch.items as u64, 1, 1], offset: [0; 3], local: None, dimensions: 1 };
        let band = code.band(&range, false, profile().warp) as usize;
        for item in 0..launch.items as usize {
            let own = (step, item / band, item % band % code.group as usize);
            let follows = |&(earlier, worker, lane): &(usize, usize, usize)| {
                (worker, lane) == (own.1, own.2) || earlier < known[own.1][worker]
            };
            let read = READS[launch.kernel].1(item as i64, launch.items, launch.k) as usize;
            let (write, reads) = &mut history[launch.buffers[0]][read];
            assert!(write.iter().all(follows), "step {step} reads too soon: {launches:?} {code:?}");
            reads.push(own);
            let (write, reads) = &mut history[launch.buffers[1]][item];
            assert!(write.iter().chain(&*reads).all(follows), "step {step} writes too soon: {launches:?} {code:?}");
            (*write, _) = (Some(own), reads.clear());
        }
    }
}

#[test]
fn every_access_follows_those_that_it_conflicts_with() {
    let mut seen = Vec::new();
    for seed in 0..60 {
        let mut rng = Rng::with_seed(seed);
        let (sizes, kernels) = ([rng.i64(9000..1 << 14), rng.i64(1..1 << 14)], rng.usize(2..=READS.len()));
        let round = Vec::from_iter((0..rng.usize(1..4)).map(|_| (rng.usize(..kernels), sizes[rng.usize(..8) / 7])));
        let k = rng.i64(0..[2, 900, 5000][seed as usize % 3]);
        let launches = Vec::from_iter(round.iter().cycle().take(rng.usize(2..14)).map(|&(kernel, items)| {
            let from = rng.usize(..BUFFERS);
            Launch { kernel, buffers: [from, (from + rng.usize(1..BUFFERS)) % BUFFERS], items, k: k + rng.i64(0..2) }
        }));
        let (code, waits) = compile(&launches, &profile());
        play(&launches, &code, &waits);
        seen.extend(waits);
    }
    for wait in [Wait::Nothing, Wait::Within(1), Wait::Within(2), Wait::All] {
        assert!(seen.contains(&wait), "{wait:?}");
    }
}

fn ping_pong(kernels: [usize; 2], steps: std::ops::Range<usize>) -> Vec<Launch> {
    steps
        .map(|step| Launch { kernel: kernels[step % 2], buffers: [step % 2, 1 - step % 2], items: 12_000, k: 1 })
        .collect()
}

#[test]
fn a_step_waits_for_no_more_than_its_indices_need() {
    let wait = |kernel| compile(&ping_pong([kernel; 2], 0..20), &profile()).1[10];
    assert_eq!(
        [0, 1, 2, 3, 5].map(wait),
        [Wait::Nothing, Wait::Within(1), Wait::Within(1), Wait::Within(1), Wait::All]
    );
}

#[test]
fn the_code_of_a_loop_is_the_same_for_any_length() {
    let [short, long] = [0..20, 0..501].map(|steps| compile(&ping_pong([1, 5], steps), &profile()).0);
    assert_eq!((short.steps().len(), &short), (2, &long));
}
