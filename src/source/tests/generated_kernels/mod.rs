//! What the analyses say of random kernels, against what each of their work-items really does.
//!
//! `UBERKERNEL_SEED` sets the first seed, and `UBERKERNEL_KERNELS` how many kernels there are.

mod program;

use fastrand::Rng;

use self::program::{Block, Generator, Item, WRITES};
use super::kernel;
use crate::source::{Evaluator, Invocation, KernelInfo, Uses};

struct Task {
    global: [u64; 2],
    local: u32,
    scalars: [[u8; 4]; 2],
}

impl Invocation for Task {
    fn axis(&self, axis: usize) -> (u64, u64, Option<u32>) {
        (self.global.get(axis).copied().unwrap_or(1), 0, Some(if axis == 0 { self.local } else { 1 }))
    }

    fn scalar_bytes(&self, parameter: usize) -> Option<&[u8]> {
        self.scalars.get(parameter.checked_sub(WRITES + 1)?).map(|bytes| &bytes[..])
    }

    fn image_side(&self, _: usize, _: usize) -> Option<u64> {
        None
    }
}

/// What one work-item has done.
struct Trace {
    ids: [i128; 2],
    writes: Vec<(usize, i64)>,
    barriers: Vec<(usize, Vec<usize>)>,
}

/// `None` if a loop does not end.
fn run(body: &Block, task: &Task) -> Option<Vec<Trace>> {
    let ([n, k], local) = (task.scalars.map(|bytes| i64::from(i32::from_ne_bytes(bytes))), i64::from(task.local));
    let [width, height] = task.global.map(|side| side as i64);
    let trace = |number: i64| {
        let (x, y) = (number % width, number / width);
        let names =
            [("local", x % local), ("group", x / local), ("size", width), ("id(1)", y), ("i", x), ("n", n), ("k", k)];
        let given = |name: &str| names.iter().find(|(part, _)| name.contains(part)).unwrap().1;
        let (writes, barriers, rounds) = Default::default();
        let mut item = Item { given: &given, variables: vec![x, k], writes, barriers, rounds };
        let has_ended = item.run(body) != Err("endless");
        has_ended.then_some(Trace { ids: [x.into(), y.into()], writes: item.writes, barriers: item.barriers })
    };
    (0..width * height).map(trace).collect()
}

/// How often each kind of claim has been put to the test.
#[derive(Debug, Default)]
struct Claims {
    exact: usize,
    sure_excess: usize,
    refuted_excess: usize,
    groups_together: usize,
    divergent: usize,
}

fn check_accesses(
    kernel: &KernelInfo,
    task: &Task,
    traces: &[Trace],
    len: i64,
    claims: &mut Claims,
) -> Result<(), String> {
    let ensure = |holds: bool, site: usize, claim: &str| if holds { Ok(()) } else { Err(format!("p{site}: {claim}")) };
    let mut evaluator = Evaluator::new(&kernel.indexing, task);
    for site in 0..WRITES {
        let of_item = |trace: &Trace| {
            Vec::from_iter(trace.writes.iter().filter(|it| it.0 == site).map(|it| i128::from(4 * it.1)))
        };
        let offsets: Vec<i128> = traces.iter().flat_map(of_item).collect();
        let access = kernel.indexing.accesses.iter().find(|access| access.parameter == site);
        let Some(reached) = access.and_then(|access| evaluator.reach(access)) else {
            ensure(offsets.is_empty(), site, "no item makes it")?;
            continue;
        };
        for trace in traces {
            let is_within =
                trace.ids.iter().zip(reached.bounds.ids()).all(|(id, [least, most])| (least..=most).contains(id));
            let is_sure = is_within && reached.is_exact && reached.stride_end.is_none();
            ensure(is_within || of_item(trace).is_empty(), site, "only items within the bounds make it")?;
            ensure(!is_sure || !of_item(trace).is_empty(), site, "all items within the bounds make it")?;
            claims.exact += usize::from(is_sure);
        }
        let covers = |[least, most]: [i128; 2]| offsets.iter().all(|offset| (least..=most).contains(offset));
        ensure(reached.at[0].is_none() || reached.offsets().map_or(offsets.is_empty(), covers), site, "its offsets")?;
        ensure(
            reached.sure_offsets().into_iter().flatten().all(|end| offsets.contains(&end)),
            site,
            "its sure offsets",
        )?;
        let past = |offset: &i128| [-offset, offset + 4 - i128::from(4 * len)];
        for (side, excess) in evaluator.excess(site, 4 * len as u64).into_iter().enumerate() {
            let real = offsets.iter().map(|offset| past(offset)[side]).fold(0, i128::max) as u64;
            ensure(excess.sure.is_none_or(|(sure, _)| sure <= real), site, "its sure excess")?;
            ensure(reached.at[0].is_none() || real <= excess.possible, site, "its possible excess")?;
            claims.sure_excess += usize::from(excess.sure.is_some() && !reached.is_exact);
            let seems_outside = reached.offsets().is_some_and(|ends| past(&ends[side])[side] > 0);
            claims.refuted_excess += usize::from(seems_outside && excess.possible == 0);
        }
    }
    Ok(())
}

fn check_barriers(kernel: &KernelInfo, task: &Task, traces: &[Trace], claims: &mut Claims) -> Result<(), String> {
    let diverges = |group: &[Trace]| group.iter().any(|trace| trace.barriers != group[0].barriers);
    let is_divergent = traces.chunks(task.local as usize).any(diverges);
    let may_diverge = kernel.uses.contains(Uses::DIVERGENT_BARRIERS);
    let is_together = may_diverge && Evaluator::new(&kernel.indexing, task).keeps_groups_together();
    claims.divergent += usize::from(is_divergent);
    claims.groups_together += usize::from(is_together);
    if is_divergent && (!may_diverge || is_together) {
        Err("all items of a group pass the same barriers".into())
    } else {
        Ok(())
    }
}

#[test]
fn what_is_claimed_of_a_kernel_is_what_its_items_do() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (first, mut claims) = (setting("UBERKERNEL_SEED", 1u64), Claims::default());
    for seed in (first..).take(setting("UBERKERNEL_KERNELS", 1500) as usize) {
        let mut rng = Rng::with_seed(seed);
        let body = Generator { rng: &mut rng, sites: 0, open_loops: 0 }.block(1 + seed as usize % 3);
        let text = program::text(&body);
        let kernel = kernel(&text);
        for _ in 0..2 {
            let local = rng.choice([1, 2, 4]).unwrap();
            let (global, scalars) =
                ([u64::from(local) * rng.u64(1..5), rng.u64(1..3)], [rng.i32(0..20), rng.i32(-2..5)]);
            let (task, len) = (Task { global, local, scalars: scalars.map(i32::to_ne_bytes) }, rng.i64(1..20));
            let Some(traces) = run(&body, &task) else { continue };
            let outcome = check_accesses(&kernel, &task, &traces, len, &mut claims);
            if let Err(claim) = outcome.and_then(|()| check_barriers(&kernel, &task, &traces, &mut claims)) {
                panic!(
                    "seed {seed}: wrong about {claim}, for {global:?} by {local}, {scalars:?} and {len} elements of\n{text}"
                );
            }
        }
    }
    let Claims { exact, sure_excess, refuted_excess, groups_together, divergent } = claims;
    assert!(![exact, sure_excess, refuted_excess, groups_together, divergent].contains(&0), "{claims:?}");
}
