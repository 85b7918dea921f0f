//! Has the driver load a plan's new programs, which it otherwise does in their first run, at the cost of many launches.

use std::sync::Arc;

use super::bound::{Bound, Launch};
use super::planner::Planner;
use super::resident::Resident;
use super::stitched::{StitchedLaunch, TableArgument};
use crate::device::Queue;
use crate::engine::record::Recording;
use crate::error::Result;
use crate::schedule::Stitched;
use crate::stitch::{Table, inline_words};

/// Launches each uber-kernel that has never run, on no task, and does not wait. One with counters has no such launch.
pub(super) fn load_programs(planner: &Planner, recording: &Recording, bound: &Bound, queue: &mut Queue) {
    if planner.heap().profile().loops_over_items {
        return;
    }
    for launch in &bound.launches {
        if let Launch::Stitched(launch) = launch
            && !launch.command.has_counters()
            && launch.uber.claim_loading()
            && let Err(error) = launch_idle(planner, recording, launch, bound.is_inline, queue)
        {
            // The first run meets the same refusal, and knows how to go on.
            log::debug!("an uber-kernel is not loaded ahead of its first run: {error}");
        }
    }
}

fn launch_idle(
    planner: &Planner,
    recording: &Recording,
    like: &StitchedLaunch,
    is_inline: bool,
    queue: &mut Queue,
) -> Result<()> {
    let (heap, group) = (planner.heap(), like.command.group);
    let (mut table, origin) = Table::idle(group.div_ceil(heap.profile().warp));
    let Stitched { wave, bundle, pool_bytes, .. } = *like.command;
    let command = Stitched { work_items: group, pool_bytes, ..Stitched::empty(wave, bundle, group) };
    let idle = StitchedLaunch { command: Arc::new(command), uber: like.uber.clone(), origin, constant_arena: None };
    let mut resident = Resident::default();
    if is_inline {
        table.pad_to(inline_words(heap.profile()));
    } else {
        resident.dirty.mark(0..table.words().len());
        resident.upload(heap, &planner.spare_buffers, queue, table.words())?;
    }
    let argument = match resident.table() {
        Some(table) => TableArgument::Buffer { table, counters: None },
        None => TableArgument::Inline(table.words()),
    };
    // SAFETY: the table holds no task.
    unsafe { idle.enqueue(queue, recording, argument, None, false)? };
    resident.retire(&planner.spare_buffers);
    queue.flush()
}
