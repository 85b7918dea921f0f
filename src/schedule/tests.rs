//! The invariants at the top of the module, on generated batches and on the shapes that users have.

use std::sync::Arc;

use fastrand::Rng;

use super::*;
use crate::source::{KernelInfo, analyse_text};
use crate::work::{
    Argument, Atomics, By, Case, Costs, Forbidden, Id, NdRange, Profile, Resource, Span, Task, Touch, Work,
};

const FREE: Id<Case> = Id::new(0);
const BARRIER: Id<Case> = Id::new(1);
const CONSTANT: Id<Case> = Id::new(2);
const HUNGRY: Id<Case> = Id::new(3);
const LOOPS: Id<Case> = Id::new(4);

fn kernels() -> Vec<KernelInfo> {
    let code = "kernel void free(global int *a, global int *b) { *b = *a; }
        kernel void waits(global int *a, global int *b) { barrier(0); *b = *a; }
        kernel void taps(constant int *a, global int *b) { *b = *a; }
        kernel void hungry(global int *a, global int *b) { b[get_global_id(0)] = a[get_global_id(0)]; }
        kernel void loops(global int *a, global int *b) { while (*a) *b = *a; }";
    analyse_text(code.as_bytes()).unwrap().kernels
}

fn cases() -> By<Case> {
    let case = |(index, kernel)| {
        let (registers, max_group) = if index == HUNGRY.index() { (200, 256) } else { (16, 1024) };
        Case { max_group, registers, ..Case::light(Arc::new(kernel)) }
    };
    kernels().into_iter().enumerate().map(case).collect()
}

struct Builder(Work);

impl Builder {
    fn new(resources: u32, roots: u32) -> Self {
        let mut work = Work::default();
        for index in 0..resources {
            let root = Id::new((index % roots) as usize);
            work.push_resource(Resource {
                root,
                base: u64::from(index) << 30,
                bytes: 1 << 30,
                forbidden: Forbidden::empty(),
                is_temporary: false,
                is_in_arena: false,
            });
        }
        Self(work)
    }

    fn push(&mut self, case: Id<Case>, (items, group): (u64, u16), from: Span, to: Span) {
        let range = NdRange { global: [items, 1, 1], offset: [0; 3], local: Some([group, 1, 1]), dimensions: 1 };
        let start = self.0.checkpoint();
        self.0.push_argument(if case == CONSTANT { Argument::Constant(from) } else { Argument::Global(from) });
        self.0.push_argument(Argument::Global(to));
        self.0.push_task(Task::new(case, range), start);
    }

    fn schedule(&self, strategy: Strategy, profile: &Profile) -> Schedule {
        Schedule::new(Problem { work: &self.0, cases: &cases(), profile, strategy }).unwrap()
    }
}

fn span(resource: u32, touch: Touch, start: u64, bytes: u64) -> Span {
    Span::new(Id::new(resource as usize), touch, start, bytes)
}

fn whole(resource: u32, touch: Touch) -> Span {
    span(resource, touch, 0, 1 << 30)
}

fn nvidia() -> Profile {
    Profile { spare_items_may_exit: true, compute_units: 132, costs: Costs::gpu(132), ..Profile::portable() }
}

fn linked(profile: Profile) -> Profile {
    Profile { links: Some(Atomics::Ptx), ..profile }
}

#[test]
fn generated_batches_keep_every_invariant() {
    let mut with_chains = 0;
    let first = std::env::var("UBERKERNEL_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + 600 {
        let mut rng = Rng::with_seed(seed);
        let resources = [1, 3, 20, 300][rng.usize(..4)];
        let mut batch = Builder::new(resources, [1, resources][rng.usize(..2)]);
        for _ in 0..rng.usize(1..150) {
            let case = Id::new(rng.u32(..5) as usize);
            let mut any = |touch, may_be_whole: bool| match rng.u8(..4) {
                0 if may_be_whole => whole(rng.u32(..resources), touch),
                _ => span(rng.u32(..resources), touch, rng.u64(..40) * 1000, rng.u64(..6) * 1000),
            };
            let (from, to) =
                (any(Touch::Read, case != CONSTANT), any([Touch::Write, Touch::Shared][seed as usize % 2], true));
            let to = if rng.u8(..5) == 0 { Span { touch: Touch::Write, ..to } } else { to };
            let group = [3, 32, 64, 512][rng.usize(..4)];
            batch.push(case, (u64::from(group) * [0, 1, 2, 7, 400][rng.usize(..5)], group), from, to);
        }
        let cpu = Profile { warp: 8, loops_over_items: true, costs: Costs::cpu(4), ..Profile::portable() };
        let profile = [Profile::portable(), nvidia(), cpu][seed as usize % 3].clone();
        let profile = if seed % 5 < 3 { Profile { has_watchdog: seed % 5 == 0, ..linked(profile) } } else { profile };
        let schedules = Strategy::NAMES.map(|(strategy, _)| batch.schedule(strategy, &profile));
        with_chains += usize::from(schedules[0].fusion.has_chains());
    }
    assert!(with_chains > 50, "{with_chains}");
}

#[test]
fn group_sizes_share_a_launch_only_where_spare_items_may_exit() {
    let mut batch = Builder::new(5, 1);
    for (index, (case, group)) in (1..).zip([(BARRIER, 3), (BARRIER, 64), (BARRIER, 256), (FREE, 100)]) {
        batch.push(case, (2 * u64::from(group), group), whole(0, Touch::Read), whole(index, Touch::Write));
    }
    assert_eq!(batch.schedule(Strategy::Stitched, &Profile::portable()).commands.len(), 3);
    assert_eq!(batch.schedule(Strategy::Auto, &nvidia()).commands.len(), 1);
}

#[test]
fn auto_keeps_a_hungry_kernel_from_large_light_work_only() {
    for (items, launches) in [(1000, 1), (1 << 20, 2)] {
        let mut batch = Builder::new(5, 1);
        for (index, (case, items)) in (1..).zip([(FREE, items), (FREE, items), (HUNGRY, 1000), (HUNGRY, 1000)]) {
            batch.push(case, (items, 1), whole(0, Touch::Read), whole(index, Touch::Write));
        }
        assert_eq!(batch.schedule(Strategy::Auto, &nvidia()).commands.len(), launches);
        assert_eq!(batch.schedule(Strategy::Stitched, &nvidia()).commands.len(), 1);
    }
}

#[test]
fn chains_are_walked_up_to_the_step_limit_and_by_auto_where_that_is_faster() {
    for (items, stitched, auto) in [(1024, 1, 1), (16_384, 1, 16), (16_385, 16, 16)] {
        let mut batch = Builder::new(16, 1);
        for (step, chain) in (0..16).flat_map(|step| (0..8).map(move |chain| (step, chain))) {
            batch.push(
                FREE,
                (items, 1),
                whole(2 * chain + step % 2, Touch::Read),
                whole(2 * chain + 1 - step % 2, Touch::Write),
            );
        }
        assert_eq!(batch.schedule(Strategy::Stitched, &nvidia()).commands.len(), stitched);
        assert_eq!(batch.schedule(Strategy::Auto, &nvidia()).commands.len(), auto);
    }
}

#[test]
fn many_slices_then_many_whole_reads_need_few_edges() {
    let mut batch = Builder::new(2, 1);
    for round in 0..30_000 {
        let slice = |resource| span(resource, Touch::Write, round % 10_000 * 64, 64);
        let (from, to) = if round / 10_000 == 1 { (0, 1) } else { (1, 0) };
        batch.push(FREE, (16, 1), whole(from, Touch::Read), slice(to));
    }
    let graph = Graph::new(&batch.0, &cases());
    assert!(graph.edges.len() + graph.nodes.len() < 8 * 30_000);
    assert_eq!(batch.schedule(Strategy::Auto, &nvidia()).commands.len(), 3);
}

fn chain(case: Id<Case>, steps: u32, items: u64) -> Builder {
    let mut batch = Builder::new(2, 1);
    for step in 0..steps {
        batch.push(case, (items, 256), whole(step % 2, Touch::Read), whole(1 - step % 2, Touch::Write));
    }
    batch
}

#[test]
fn a_chain_of_any_width_is_one_launch_with_links_and_a_narrow_one_needs_none() {
    for (case, items) in [(FREE, 1024), (FREE, 4096), (FREE, 1 << 22), (BARRIER, 256), (BARRIER, 1 << 20)] {
        for strategy in [Strategy::Auto, Strategy::Stitched] {
            let schedule = chain(case, 100, items).schedule(strategy, &linked(nvidia()));
            let [Command::Stitched(only)] = &schedule.commands[..] else { panic!("{strategy} on {items} items") };
            assert_eq!(only.links.is_some(), items > 1024);
        }
    }
}

#[test]
fn independent_chains_do_not_wait_for_each_other() {
    let mut batch = Builder::new(4, 1);
    for (step, chain) in (0..20).flat_map(|step| [(step, 0), (step, 2)]) {
        batch.push(FREE, (1 << 15, 1), whole(chain + step % 2, Touch::Read), whole(chain + 1 - step % 2, Touch::Write));
    }
    let schedule = batch.schedule(Strategy::Auto, &linked(nvidia()));
    let launch = schedule.commands[0].stitched().unwrap();
    let mut chain_of_counter = std::collections::BTreeMap::new();
    for (place, link) in launch.places.iter().zip(&launch.links.as_ref().unwrap().by_place) {
        let chain = place.task.index() % 2;
        assert_eq!(link.waits.is_empty(), place.task.index() < 2);
        for counter in link.waits.iter().chain(&link.posts) {
            assert_eq!(*chain_of_counter.entry(counter.index()).or_insert(chain), chain);
        }
    }
}

#[test]
fn links_grow_no_faster_than_tasks() {
    // Thousands wait on thousands, and then each of many readers on all the writers before it.
    let mut batch = Builder::new(4, 1);
    for index in 0..15_000 {
        let slice = |resource| span(resource, Touch::Write, index % 3000 * 8192, 8192);
        let (from, to) =
            [(1, 0), (0, 1), (1, 0), (2 + index as u32 % 2, 3 - index as u32 % 2)][(index as usize / 3000).min(3)];
        batch.push(FREE, (2048, 1), whole(from, Touch::Read), slice(to));
    }
    let schedule = batch.schedule(Strategy::Stitched, &linked(nvidia()));
    let [Command::Stitched(only)] = &schedule.commands[..] else { panic!("{} launches", schedule.commands.len()) };
    let links = only.links.as_ref().unwrap();
    let words: usize = links.by_place.iter().map(|link| link.waits.len() + link.posts.len()).sum();
    assert!(links.targets.len() < 15_000 && words < 5 * 15_000, "{} counters, {words} words", links.targets.len());
}

#[test]
fn a_watchdog_cuts_long_work_and_leaves_short_work_whole() {
    let profile = Profile { has_watchdog: true, ..linked(nvidia()) };
    let launches = |case, steps, items| chain(case, steps, items).schedule(Strategy::Stitched, &profile).commands.len();
    assert_eq!(launches(FREE, 2000, 1 << 16), 1);
    for (case, steps, items) in [(LOOPS, 2000, 1 << 16), (LOOPS, 2000, 256), (FREE, 2000, 1 << 26)] {
        assert!((15..=40).contains(&launches(case, steps, items)), "{} on {items} items", launches(case, steps, items));
    }
}

#[test]
fn the_checker_finds_a_wait_that_is_missing() {
    let (mut batch, profile) = (Builder::new(3, 1), linked(nvidia()));
    for (from, to) in [(0, 1), (1, 2)] {
        batch.push(BARRIER, (1 << 16, 256), whole(from, Touch::Read), whole(to, Touch::Write));
    }
    let fault = |strategy, spoil: fn(&mut Schedule)| {
        let mut schedule = batch.schedule(strategy, &profile);
        spoil(&mut schedule);
        schedule
            .check(Problem { work: &batch.0, cases: &cases(), profile: &profile, strategy })
            .unwrap_err()
            .to_string()
    };
    fn links(schedule: &mut Schedule) -> &mut command::Links {
        let Command::Stitched(launch) = &mut schedule.commands[0] else { panic!("it is solo") };
        Arc::get_mut(launch).unwrap().links.as_mut().unwrap()
    }
    for (found, expected) in [
        (fault(Strategy::Waves, |it| it.commands.reverse()), "task 1 does not wait for task 0"),
        (fault(Strategy::Separate, |it| it.queue_numbers = vec![0, 1]), "task 1 does not wait for task 0"),
        (fault(Strategy::Separate, |it| drop(it.commands.pop())), "task 1 is left out"),
        (fault(Strategy::Links, |it| links(it).by_place[1].waits.clear()), "task 1 does not wait for task 0"),
        (fault(Strategy::Links, |it| links(it).by_place[0].posts.clear()), "task 1 may wait for ever"),
    ] {
        assert!(found.contains(expected), "{found}");
    }
}
