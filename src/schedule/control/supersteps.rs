//! How many groups a grid has, and how they share its tasks.
//!
//! A superstep is laid out as a launch would be. The workers take its groups in turn, and wait for all of the superstep before.

use super::Context;
use super::excerpt::Excerpt;
use super::flow::Stretch;
use crate::schedule::command::Place;
use crate::schedule::graph::dependencies::Graph;
use crate::schedule::launch::choices::Choices;
use crate::schedule::launch::{layout, pack};
use crate::schedule::problem::Problem;
use crate::schedule::strategy::Loops;
use crate::schedule::{cost, pipelines};
use crate::work::{Id, Task};

/// How many rounds a loop is taken to make, since a flag may end it long before its most.
const LIKELY_ROUNDS: f64 = 100.0;

pub(super) struct Superstep {
    pub places: Vec<Place>,
    pub work_items: u32,
}

pub(super) struct Choice {
    pub workers: u32,
    /// By stretch.
    pub supersteps: Vec<Vec<Superstep>>,
    /// This grid's share of the time of all that run at once.
    pub grid_us: f32,
    /// The time with a launch for each superstep instead.
    pub launches_us: f32,
    /// The most that those times count any stretch.
    pub rounds_of_a_loop: f32,
}

pub(super) fn choose(context: Context<'_>, stretches: &[Stretch], group: u32, peers: usize) -> Choice {
    let (problem, costs) = (context.problem, &context.problem.profile.costs);
    let at_once = groups_at_once(problem, group);
    let least = if problem.options().loops == Loops::OnSeveralGroups { 2 } else { 1 };
    let share = (at_once / peers as u64).max(least);
    let shared: Vec<Vec<Superstep>> =
        stretches.iter().map(|stretch| shared(context, &stretch.tasks, group, share)).collect();
    let widest = shared.iter().flatten().map(|superstep| superstep.work_items / group).fold(1, u32::max);
    let workers = widest.min(share as u32);

    let weight = |stretch: &Stretch| stretch.most_runs.min(LIKELY_ROUNDS) as f32;
    let (mut alone_us, mut together_us, mut launches_us) = (0.0, 0.0, 0.0);
    for (stretch, supersteps) in stretches.iter().zip(&shared) {
        for superstep in supersteps {
            let (longest_us, _) = cost::longest_and_all_us(problem, &superstep.places);
            let all_us: f32 =
                superstep.places.iter().map(|place| cost::walk_us(problem, problem.work.task(place.task))).sum();
            alone_us += weight(stretch) * all_us;
            together_us += weight(stretch) * (2.0 * costs.link_us + longest_us.max(all_us / workers as f32));
            launches_us += weight(stretch) * (costs.launch_us + longest_us.max(all_us / at_once as f32));
        }
    }
    let is_shared = workers > 1
        && problem.profile.links.is_some()
        && problem.options().links
        && (together_us < alone_us || problem.options().loops == Loops::OnSeveralGroups);
    let (workers, supersteps, time_us) = if is_shared {
        (workers, shared, together_us)
    } else {
        (1, stretches.iter().map(|stretch| vec![walked(&stretch.tasks, group)]).collect(), alone_us)
    };
    let grid_us = time_us / (peers as u64).min(at_once / u64::from(workers)).max(1) as f32;
    Choice {
        workers,
        supersteps,
        grid_us,
        launches_us,
        rounds_of_a_loop: stretches.iter().map(weight).fold(1.0, f32::max),
    }
}

/// Registers allow about half of a full GPU, and more workers would make each meeting slow.
fn groups_at_once(problem: Problem<'_>, group: u32) -> u64 {
    let profile = problem.profile;
    if profile.loops_over_items {
        profile.compute_units.into()
    } else {
        (profile.costs.full_device() / 2 / u64::from(group.max(256))).max(1)
    }
}

/// One pipeline of all the tasks, for a grid of one.
fn walked(tasks: &[Id<Task>], group: u32) -> Superstep {
    let step = |(number, &task)| Place { task, first: 0, width: group, continues: number < tasks.len() };
    Superstep { places: (1..).zip(tasks).map(step).collect(), work_items: group }
}

/// A superstep for each level, with about a group for each worker where the tasks leave a choice.
fn shared(context: Context<'_>, tasks: &[Id<Task>], group: u32, workers: u64) -> Vec<Superstep> {
    let excerpt = Excerpt::of(context.problem.work, tasks.iter().copied());
    let problem = Problem { work: &excerpt.work, ..context.problem };
    let (graph, choices) = (Graph::new(problem.work, problem.cases), Choices::new(problem, context.kernel_sets));
    let levels = pipelines::find(problem, &choices, &graph, |task| task.range.items() <= group.into());
    let superstep = |level: &[Id<Task>]| {
        let pipelines = level.chunk_by(|&a, &b| levels.leader(a) == levels.leader(b));
        let mut places: Vec<Place> = pipelines.flat_map(|steps| walked(steps, group).places).collect();
        let items: u64 = level.iter().map(|&task| problem.work.task(task).range.items()).sum();
        let least = if problem.profile.loops_over_items { *layout::RUN.start() } else { 1 };
        // A group waits at a barrier within its case, so no two tasks share one.
        let work_items =
            layout::place(problem, &mut places, [group; 2], items.div_ceil(workers * u64::from(group)).max(least));
        places.iter_mut().for_each(|place| place.task = excerpt.tasks[place.task]);
        Superstep { places, work_items }
    };
    pack::order(problem, &levels).chunk_by(|&a, &b| levels.level(a) == levels.level(b)).map(superstep).collect()
}
