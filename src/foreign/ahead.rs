//! For a caller that must never wait for a compiler: it builds on one thread or in another process, and plans on another.

use std::path::PathBuf;
use std::time::Duration;

use crate::device::{self, Cache, InDriver};
use crate::schedule::{MAX_COMPILED_STEPS, Problem};
use crate::{Batch, Engine, Plan, Result, Strategy};

/// Builds all that [`Engine::plan_with`] would, and gives the bytes that the plan's temporaries will take.
pub fn build_ahead(engine: &Engine, batch: &Batch, strategy: Strategy) -> Result<u64> {
    engine.build_ahead(batch, strategy)
}

/// A pinned plan, or `None` if it would have to wait for a compiler.
pub fn plan_if_built(engine: &Engine, batch: &Batch, strategy: Strategy) -> Result<Option<Plan>> {
    engine.plan_if_built(batch, strategy)?.map(|mut plan| plan.pin().map(|_| plan)).transpose()
}

/// Whether a batch is worth planning as [`Strategy::Compiled`]. It is too long for that unless it is a loop, whose code serves again.
/// Bands go by rows, so a task that goes by columns is faster stitched.
pub fn suits_compiled_loop(engine: &Engine, batch: &Batch) -> bool {
    let (profile, work) = (engine.heap().profile(), batch.recording().work());
    profile.compiles_loops() && batch.len() > MAX_COMPILED_STEPS && {
        let problem = Problem { work, cases: &batch.recording().cases(), profile, strategy: Strategy::Compiled };
        !work.tasks().iter().any(|task| problem.goes_by_columns(task))
    }
}

/// Pins the memory that the first plan's table is uploaded from, which takes as long as a hundred launches.
pub fn prepare_uploads(engine: &Engine) -> Result<()> {
    engine.heap().lease(1).map(drop)
}

/// Applies the changes to a pinned plan. False if it would then have to wait for a compiler.
pub fn update_if_built(plan: &mut Plan) -> bool {
    plan.apply_changes(true).is_ok() && plan.has_all_code()
}

/// From now on a batch needs the same programs whatever was planned before it, so another process can put them in the cache.
pub fn share_builds(engine: &Engine) {
    engine.stop_growing_programs();
}

/// Registers the kernels of fills and copies, which the first of those otherwise does.
pub fn register_transfers(engine: &Engine) -> Result<()> {
    engine.empty_task().map(drop)
}

/// `None` if the disk cache is off.
pub fn cache_folder() -> Option<PathBuf> {
    Cache::from_environment().map(Cache::into_folder)
}

/// Keeps a note in the disk cache, for any process that later has the same `subject`, device and driver.
pub fn store_device_note(engine: &Engine, subject: [u8; 32], note: Vec<u8>) {
    engine.heap().device().store_note(subject.into(), note);
}

/// What [`store_device_note`] kept, if it is still there.
pub fn load_device_note(engine: &Engine, subject: [u8; 32]) -> Option<Vec<u8>> {
    engine.heap().device().load_note(subject.into())
}

/// While it lives, the exit of the process waits. A thread in the background holds one while it is inside the driver.
pub struct Busy {
    _guard: InDriver,
}

impl Busy {
    /// `None` once the process is ending.
    pub fn begin() -> Option<Self> {
        InDriver::begin().map(|_guard| Self { _guard })
    }
}

/// The moment at which some commands end. It may still be to come.
pub struct Moment(device::Moment);

impl Moment {
    /// That of all the commands that are in the engine's queue now.
    pub fn after_queued_work(engine: &Engine) -> Result<Self> {
        let session = engine.heap().session();
        session.end_of(&mut session.queue()).map(Self)
    }

    /// `None` until it has come.
    pub fn since(&self, earlier: &Self) -> Option<Result<Duration>> {
        self.0.has_come().then(|| self.0.since(&earlier.0))
    }
}
