//! The invariants at the top of the module, on generated batches and on the shapes that users have.

use fastrand::Rng;

use super::*;
use crate::source::{KernelInfo, analyse_text};

const FREE: u32 = 0;
const BARRIER: u32 = 1;
const CONSTANT: u32 = 2;
const HUNGRY: u32 = 3;

fn kernels() -> Vec<KernelInfo> {
    let code = "kernel void free(global int *a, global int *b) {}
        kernel void waits(global int *a, global int *b) { barrier(0); }
        kernel void taps(constant int *a, global int *b) {}
        kernel void hungry(global int *a, global int *b) {}";
    analyse_text(code.as_bytes()).unwrap().kernels
}

#[derive(Default)]
struct Builder(Work);

impl Builder {
    fn new(resources: u32, roots: u32) -> Self {
        let resource = |index: u32| Resource { root: index % roots, base: u64::from(index) << 30, bytes: 1 << 30 };
        Self(Work { resources: (0..resources).map(resource).collect(), roots: roots as usize, ..Work::default() })
    }

    fn push(&mut self, member: u32, (items, group): (u64, u16), from: Span, to: Span) {
        let range = NdRange { global: [items, 1, 1], offset: [0; 3], local: Some([group, 1, 1]), dimensions: 1 };
        let first_argument = self.0.arguments.len() as u32;
        self.0.tasks.push(Task { range, member, first_argument, argument_count: 2, is_solo: false, keeps_local: true });
        self.0.arguments.extend([
            if member == CONSTANT { Argument::Constant(from) } else { Argument::Global(from) },
            Argument::Global(to),
        ]);
    }

    fn schedule(&self, strategy: Strategy, profile: &Profile) -> Schedule {
        let kernels = kernels();
        let member = |(index, kernel)| {
            let (registers, max_group) = if index == HUNGRY { (200, 256) } else { (16, 1024) };
            Member { kernel, family: 0, has_obstacle: false, max_group, registers, samplers: 0 }
        };
        let members: Vec<_> = (0..).zip(&kernels).map(member).collect();
        let schedule = schedule(Problem { work: &self.0, members: &members, profile, strategy });
        if self.0.tasks.len() < 1000 {
            self.check(&schedule, profile);
        }
        schedule
    }

    fn check(&self, schedule: &Schedule, profile: &Profile) {
        let work = &self.0;
        // By task: its launch, its pipeline there, and its place.
        let mut positions = vec![None; work.tasks.len()];
        for (number, launch) in schedule.launches.iter().enumerate() {
            let mut ranges = Vec::new();
            for (pipeline, steps) in
                schedule.places[launch.places.clone()].chunk_by(|step, _| step.continues).enumerate()
            {
                ranges.push((steps[0].first, steps[0].width));
                for (step, place) in steps.iter().enumerate() {
                    assert_eq!(positions[place.task as usize].replace((number, pipeline, step)), None);
                    let (task, Some(stitched)) = (&work.tasks[place.task as usize], launch.stitched()) else {
                        continue;
                    };
                    if task.member == BARRIER {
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
            let unit = &schedule.units[stitched.unit];
            assert!(
                stitched.group <= unit.max_group && stitched.bindings.roots.len() <= unit.max_buffer_slots as usize
            );
            assert!(stitched.bindings.constant_bytes() <= profile.constant_bytes);
            ranges.sort_unstable();
            ranges.push((stitched.work_items, 0));
            assert!(ranges.windows(2).all(|pair| pair[0].1 > 0 && pair[0].0 + pair[0].1 <= pair[1].0), "{ranges:?}");
        }
        for (later, task) in work.tasks.iter().enumerate() {
            assert_eq!(positions[later].is_some(), task.range.items() > 0);
            for (earlier, other) in work.tasks[..later].iter().enumerate() {
                let (Some(first), Some(second)) = (positions[earlier], positions[later]) else { continue };
                for argument in work.arguments_of(task) {
                    let mine = argument.span().unwrap();
                    let mut theirs = work.arguments_of(other).iter().filter_map(Argument::span);
                    if theirs.any(|theirs| theirs.overlaps(mine) && theirs.touch.conflicts_with(mine.touch)) {
                        let is_walked = (first.0, first.1) == (second.0, second.1)
                            && first.2 < second.2
                            && !matches!(argument, Argument::Constant(_));
                        assert!(first.0 < second.0 || is_walked, "task {later} does not wait for {earlier}");
                    }
                }
            }
        }
    }
}

fn span(resource: u32, touch: Touch, start: u64, bytes: u64) -> Span {
    Span { resource, touch, start, bytes }
}

fn whole(resource: u32, touch: Touch) -> Span {
    span(resource, touch, 0, 1 << 30)
}

fn nvidia() -> Profile {
    Profile { spare_items_may_exit: true, compute_units: 132, costs: Costs::gpu(132), ..Profile::portable() }
}

#[test]
fn generated_batches_keep_every_invariant() {
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let resources = [1, 3, 20, 300][rng.usize(..4)];
        let mut batch = Builder::new(resources, [1, resources][rng.usize(..2)]);
        for _ in 0..rng.usize(1..150) {
            let member = rng.u32(..4);
            let mut any = |touch, may_be_whole: bool| match rng.u8(..4) {
                0 if may_be_whole => whole(rng.u32(..resources), touch),
                _ => span(rng.u32(..resources), touch, rng.u64(..40) * 1000, rng.u64(..6) * 1000),
            };
            let (from, to) =
                (any(Touch::Read, member != CONSTANT), any([Touch::Write, Touch::Shared][seed as usize % 2], true));
            let to = if rng.u8(..5) == 0 { Span { touch: Touch::Write, ..to } } else { to };
            let group = [3, 32, 64, 512][rng.usize(..4)];
            batch.push(member, (u64::from(group) * [0, 1, 2, 7, 400][rng.usize(..5)], group), from, to);
        }
        let cpu = Profile { warp: 8, loops_over_items: true, costs: Costs::cpu(4), ..Profile::portable() };
        let profile = [Profile::portable(), nvidia(), cpu][seed as usize % 3].clone();
        let [auto, stitched, _] =
            [Strategy::Auto, Strategy::Stitched, Strategy::Separate].map(|strategy| batch.schedule(strategy, &profile));
        assert_eq!(auto.places.len(), stitched.places.len());
    }
}

#[test]
fn group_sizes_share_a_launch_only_where_spare_items_may_exit() {
    let mut batch = Builder::new(5, 1);
    for (index, (member, group)) in (1..).zip([(BARRIER, 3), (BARRIER, 64), (BARRIER, 256), (FREE, 100)]) {
        batch.push(member, (2 * u64::from(group), group), whole(0, Touch::Read), whole(index, Touch::Write));
    }
    assert_eq!(batch.schedule(Strategy::Stitched, &Profile::portable()).launches.len(), 3);
    assert_eq!(batch.schedule(Strategy::Auto, &nvidia()).launches.len(), 1);
}

#[test]
fn auto_keeps_a_hungry_kernel_from_large_light_work_only() {
    for (items, launches) in [(1000, 1), (1 << 20, 2)] {
        let mut batch = Builder::new(5, 1);
        for (index, (member, items)) in (1..).zip([(FREE, items), (FREE, items), (HUNGRY, 1000), (HUNGRY, 1000)]) {
            batch.push(member, (items, 1), whole(0, Touch::Read), whole(index, Touch::Write));
        }
        assert_eq!(batch.schedule(Strategy::Auto, &nvidia()).launches.len(), launches);
        assert_eq!(batch.schedule(Strategy::Stitched, &nvidia()).launches.len(), 1);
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
        assert_eq!(batch.schedule(Strategy::Stitched, &nvidia()).launches.len(), stitched);
        assert_eq!(batch.schedule(Strategy::Auto, &nvidia()).launches.len(), auto);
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
    let kernels = kernels();
    let members =
        [Member { kernel: &kernels[0], family: 0, has_obstacle: false, max_group: 1024, registers: 0, samplers: 0 }];
    let graph = Graph::new(&batch.0, &members);
    assert!(graph.edges.len() + graph.links.len() < 8 * 30_000);
    assert_eq!(batch.schedule(Strategy::Auto, &nvidia()).launches.len(), 3);
}
