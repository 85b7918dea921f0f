//! The plans that the program holds.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use super::Replay;
use crate::objects::kernels;
use crate::record::refusals;
use crate::{Failure, Handle, Key, Status, guard, lock};

/// A `uk_plan` is a number that is never used again, so that a stale one is an error and no crash.
pub type PlanId = usize;

static PLANS: Mutex<BTreeMap<PlanId, Arc<Entry>>> = Mutex::new(BTreeMap::new());

struct Entry {
    replay: Mutex<Result<Replay, Failure>>,
    /// The programs of which it holds kernel objects.
    own_programs: BTreeSet<Key>,
}

fn no_such_plan() -> Failure {
    Failure::invalid("this is no plan: its capture failed, or it has been released")
}

pub(super) fn add(replay: Replay) -> PlanId {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    let plan = NEXT.fetch_add(1, Ordering::Relaxed);
    let entry = Entry { own_programs: replay.own_programs().clone(), replay: Mutex::new(Ok(replay)) };
    lock(&PLANS).insert(plan, Arc::new(entry));
    plan
}

pub fn release(plan: PlanId) -> Result<(), Failure> {
    // It is dropped outside the lock, since that may wait for its runs.
    let entry = lock(&PLANS).remove(&plan);
    entry.map(drop).ok_or_else(no_such_plan)
}

/// Runs the body of a function on a plan, which other threads then wait for.
pub fn with_plan(plan: PlanId, body: impl FnOnce(&mut Replay) -> Result<(), Failure>) -> Status {
    guard(|| {
        let entry = lock(&PLANS).get(&plan).cloned().ok_or_else(no_such_plan)?;
        let mut replay = entry.replay.lock().map_err(|_| Failure::internal("an earlier call left this plan broken"))?;
        body(replay.as_mut().map_err(|failure| failure.clone())?)
    })
}

/// OpenCL builds no program that has kernel objects. So a plan that holds some gives way, and fails from then on.
pub fn before_build_of(program: Handle) {
    let holders =
        lock(&PLANS).values().filter(|entry| entry.own_programs.contains(&(program as Key))).cloned().collect();
    let holders: Vec<Arc<Entry>> = holders;
    if !holders.is_empty() && !kernels::any_of_program(program) {
        for entry in holders {
            *lock(&entry.replay) = Err(Failure::not_replayable("clBuildProgram", refusals::REBUILT_PROGRAM));
        }
    }
}
