//! Deals solo launches out to several queues, so that the device can overlap them.

use super::command::{Command, Reason};
use super::graph::dependencies::Graph;
use super::graph::partition::Partition;
use super::problem::Problem;
use crate::source::Uses;
use crate::work::{Argument, By, Id, Resource, Task};

const MAX_QUEUES: u8 = 8;
/// Tasks that each fill the device overlap only at their ends.
const QUEUES_OF_LARGE_TASKS: u8 = 2;

/// For each command its queue, from 0. It is empty if there is to be one queue.
pub(super) fn assign(problem: Problem<'_>, graph: &Graph, commands: &[Command]) -> Vec<u8> {
    let solo_task = |command: &Command| match command {
        Command::Solo(solo) if solo.reason != Reason::DriverCall => Some(solo.task),
        _ => None,
    };
    // Without sub-buffers, each launch would be given a whole arena.
    let tasks: Option<Vec<Id<Task>>> = commands.iter().map(solo_task).collect();
    let Some(tasks) = tasks.filter(|_| problem.profile.has_sub_buffers) else { return Vec::new() };
    // Groups that wait for each other count on having the device to themselves.
    if problem.cases.iter().any(|case| case.kernel.uses.contains(Uses::WAITS)) {
        return Vec::new();
    }
    let is_large = |&task: &Id<Task>| problem.work.task(task).range.items() >= 4 * problem.profile.costs.full_device();
    let most = if tasks.iter().all(is_large) { QUEUES_OF_LARGE_TASKS } else { MAX_QUEUES };

    let leaders = leaders(problem, graph);
    let mut by_leader: By<Task, Option<u8>> = By::repeat(None, graph.tasks);
    let mut next = (0..most).cycle();
    let queue_numbers: Vec<u8> =
        tasks.iter().map(|&task| *by_leader[leaders[task]].get_or_insert_with(|| next.next().unwrap_or(0))).collect();
    if queue_numbers.iter().all(|&queue_number| queue_number == 0) { Vec::new() } else { queue_numbers }
}

/// Tasks stay together if one depends on the other, or if they share a buffer that any task writes. OpenCL does not let
/// two queues change one memory object at once, even in different places.
fn leaders(problem: Problem<'_>, graph: &Graph) -> By<Task, Id<Task>> {
    let (work, is_written) = (problem.work, problem.work.written_resources());
    let mut partition = Partition::new(graph.tasks);
    let mut first_users: By<Resource, Option<Id<Task>>> = By::repeat(None, is_written.len());
    for (task, &leader) in graph.components().entries() {
        partition.join(task, leader);
        for span in work.arguments_of(work.task(task)).iter().filter_map(Argument::span) {
            if is_written[span.resource] {
                partition.join(task, *first_users[span.resource].get_or_insert(task));
            }
        }
    }
    partition.into_leaders()
}
