//! Has the driver load a plan's new programs, which it otherwise does in their first run, at the cost of many launches.

use std::sync::Arc;

use super::planner::Planner;
use super::tuner::Builds;
use crate::device::Queue;
use crate::engine::execute::bound::{Bound, Launch};
use crate::engine::execute::resident::{Resident, SpareBuffers};
use crate::engine::execute::stitched::{StitchedLaunch, TableArgument};
use crate::engine::memory::Heap;
use crate::engine::record::Recording;
use crate::error::Result;
use crate::schedule::Stitched;
use crate::stitch::{Table, inline_words};

/// Launches each uber-kernel that has never run, on no task.
///
/// A GPU is not waited for. A driver that generates code only now is, where no run may wait for a build.
pub(super) fn load_programs(planner: &Planner, recording: &Recording, bound: &Bound, builds: Builds) {
    let (heap, profile) = (planner.heap(), planner.heap().profile());
    let waits = profile.compiles_at_first_launch && builds == Builds::OutsideRuns;
    let geometry = |launch: &StitchedLaunch| if waits { range_class(launch) } else { [launch.command.group; 2] };
    let is_new = |launch: &&StitchedLaunch| launch.uber.claim_loading(if waits { code_of(launch) } else { (0, false) });
    for launch in stitched(bound).filter(|_| waits || !profile.loops_over_items).filter(is_new) {
        let idle = Idle { heap, recording, like: launch, geometry: geometry(launch), is_inline: bound.is_inline };
        let outcome = if waits {
            // The engine's own queue may be waiting for the caller.
            let launch_and_wait =
                |mut queue: Queue| idle.launch(&SpareBuffers::default(), &mut queue).and(queue.finish());
            heap.device().queue().and_then(launch_and_wait)
        } else {
            idle.launch(&planner.spare_buffers, &mut heap.session().queue())
        };
        if let Err(error) = outcome {
            // The first run meets the same refusal, and knows how to go on.
            log::debug!("an uber-kernel is not loaded ahead of its first run: {error}");
        }
    }
}

/// PoCL has other code for ranges below this size.
const SMALL_RANGE: u32 = 65_535;

/// False if the driver would have to generate code in the first run.
pub(super) fn has_all_code(planner: &Planner, bound: &Bound) -> bool {
    !planner.heap().profile().compiles_at_first_launch
        || stitched(bound).all(|launch| launch.uber.is_loaded(code_of(launch)))
}

fn stitched(bound: &Bound) -> impl Iterator<Item = &StitchedLaunch> {
    bound.launches.iter().filter_map(|launch| if let Launch::Stitched(launch) = launch { Some(launch) } else { None })
}

/// Its group size, and the least range that needs the same code as its own.
fn range_class(launch: &StitchedLaunch) -> [u32; 2] {
    [launch.command.group, launch.command.work_items.min(SMALL_RANGE.next_multiple_of(launch.command.group))]
}

/// Code is generated for each group size, and for small and large ranges.
fn code_of(launch: &StitchedLaunch) -> (u32, bool) {
    (launch.command.group, launch.command.work_items >= SMALL_RANGE)
}

/// A launch on no task.
struct Idle<'a> {
    heap: &'a Heap,
    recording: &'a Recording,
    like: &'a StitchedLaunch,
    /// The size of its groups, and of its range.
    geometry: [u32; 2],
    is_inline: bool,
}

impl Idle<'_> {
    fn launch(&self, spares: &SpareBuffers, queue: &mut Queue) -> Result<()> {
        let Self { heap, like, geometry: [group, work_items], .. } = *self;
        let (mut table, origin) =
            Table::idle(like.uber.mode(), work_items / group, group.div_ceil(heap.profile().warp));
        let Stitched { level, kernel_set, pool_bytes, .. } = *like.command;
        let command = Stitched { work_items, pool_bytes, ..Stitched::empty(level, kernel_set, group) };
        let idle = StitchedLaunch { command: Arc::new(command), uber: like.uber.clone(), origin, constant_arena: None };
        let mut resident = Resident::default();
        if self.is_inline {
            table.pad_to(inline_words(heap.profile()));
        } else {
            resident.dirty.mark(0..table.words().len());
            resident.upload(heap, spares, queue, table.words())?;
            resident.prepare_counters(heap, spares, queue, table.counter_bytes())?;
        }
        let argument = match resident.table() {
            Some(table) => TableArgument::Buffer { table, counters: resident.counters() },
            None => TableArgument::Inline(table.words()),
        };
        // SAFETY: the table holds no task.
        unsafe { idle.enqueue(queue, self.recording, argument, None, false)? };
        resident.retire(spares);
        queue.flush()
    }
}
