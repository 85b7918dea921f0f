//! The invariants at the top of the module, on generated batches and on the shapes that users have.

use std::collections::BTreeSet;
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

/// The steps of each pipeline of a command. A solo task has no range.
fn pipelines_of(command: &Command) -> Vec<Vec<Place>> {
    match command {
        Command::Solo(solo) => vec![vec![Place { task: solo.task, first: 0, width: 0, continues: false }]],
        Command::Stitched(stitched) => stitched.pipelines().map(Vec::from).collect(),
    }
}

/// Adds, for each task, all of the launch that are sure to end before it starts. It also checks that the
/// launch would end with one group at a time: each counter is full before any group waits on it.
fn note_order(launch: &Stitched, followed: &mut [BTreeSet<usize>]) {
    let counters = launch.links.as_ref().map_or(0, |links| links.targets.len());
    let mut posted: By<Counter, (u32, BTreeSet<usize>)> = By::repeat(Default::default(), counters);
    let mut previous_step = BTreeSet::new();
    for (index, place) in launch.places.iter().enumerate() {
        let mut ended = std::mem::take(&mut previous_step);
        if let Some(links) = &launch.links {
            assert!(index == 0 || launch.places[index - 1].first <= place.first);
            for &counter in &links.by_place[index].waits {
                assert_eq!(posted[counter].0, links.targets[counter]);
                ended.extend(&posted[counter].1);
            }
        }
        for task in launch.tasks_at(place) {
            followed[task.index()] = ended.clone();
            ended.insert(task.index());
        }
        for &counter in launch.links.iter().flat_map(|links| &links.by_place[index].posts) {
            posted[counter].0 += place.width / launch.group;
            posted[counter].1.extend(&ended);
        }
        previous_step = if place.continues { ended } else { BTreeSet::new() };
    }
    assert!(launch.links.iter().all(|links| posted.iter().map(|(sum, _)| sum).eq(links.targets.iter())));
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
        let schedule = Schedule::new(Problem { work: &self.0, cases: &cases(), profile, strategy }).unwrap();
        if self.0.tasks().len() < 1000 {
            self.check(&schedule, profile);
        }
        schedule
    }

    fn check(&self, schedule: &Schedule, profile: &Profile) {
        let work = &self.0;
        let mut followed = vec![BTreeSet::new(); work.tasks().len()];
        schedule.commands.iter().filter_map(Command::stitched).for_each(|launch| note_order(launch, &mut followed));
        // By task, its launch.
        let mut positions = vec![None; work.tasks().len()];
        for (number, launch) in schedule.commands.iter().enumerate() {
            let mut ranges = Vec::new();
            for steps in pipelines_of(launch) {
                ranges.push((steps[0].first, steps[0].width));
                for place in &steps {
                    let chain = launch.stitched().map_or(std::slice::from_ref(&place.task), |it| it.tasks_at(place));
                    chain.iter().for_each(|task| assert_eq!(positions[task.index()].replace(number), None));
                    let (task, Some(stitched)) = (work.task(place.task), launch.stitched()) else {
                        continue;
                    };
                    if task.case == BARRIER {
                        let may_be_larger = profile.spare_items_may_exit && steps.len() == 1;
                        assert!(
                            stitched.group == task.range.group_size()
                                || (may_be_larger && stitched.group > task.range.group_size())
                        );
                        assert_eq!((place.first % stitched.group, place.width % stitched.group), (0, 0));
                    } else if stitched.group % profile.warp == 0 {
                        assert_eq!((place.first % profile.warp, place.width % profile.warp), (0, 0));
                    }
                }
            }
            let Some(stitched) = launch.stitched() else { continue };
            let bundle = &schedule.bundles[stitched.bundle];
            assert!(
                stitched.group <= bundle.max_group && stitched.bindings.roots.len() <= bundle.max_buffer_slots as usize
            );
            assert!(stitched.bindings.constant_bytes() <= profile.constant_bytes);
            ranges.sort_unstable();
            ranges.push((stitched.work_items, 0));
            assert!(ranges.windows(2).all(|pair| pair[0].1 > 0 && pair[0].0 + pair[0].1 <= pair[1].0), "{ranges:?}");
        }
        for (later, task) in work.tasks().iter().enumerate() {
            assert_eq!(positions[later].is_some(), task.range.items() > 0);
            for (earlier, other) in work.tasks().iter().take(later).enumerate() {
                let (Some(first), Some(second)) = (positions[earlier], positions[later]) else { continue };
                for argument in work.arguments_of(task) {
                    let mine = argument.span().unwrap();
                    let mut theirs = work.arguments_of(other).iter().filter_map(Argument::span);
                    if theirs.any(|theirs| theirs.overlaps(mine) && theirs.touch.conflicts_with(mine.touch)) {
                        let follows = first == second
                            && followed[later].contains(&earlier)
                            && !matches!(argument, Argument::Constant(_));
                        assert!(first < second || follows, "task {later} does not wait for {earlier}");
                    }
                }
            }
        }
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
    for seed in 0..600 {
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
    let mut followed = vec![BTreeSet::new(); 40];
    note_order(batch.schedule(Strategy::Auto, &linked(nvidia())).commands[0].stitched().unwrap(), &mut followed);
    assert!(followed[39].iter().copied().eq((1..39).step_by(2)));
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
