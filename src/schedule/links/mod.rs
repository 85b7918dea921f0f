//! Puts dependent tasks in one launch, where groups wait for each other on counters.
//!
//! `assign` takes the tasks in order, and adds each to the first `draft` of a launch that it may join.
//! `counters` then finds what each task waits for within its launch, and `layout` gives it whole groups.
//!
//! No launch can deadlock, since a task waits only for tasks that come before it in the launch's places,
//! and groups start in the order of those. `docs/architecture.md` has the whole argument.

mod assign;
mod counters;
mod draft;
mod layout;
mod sets;

pub(super) use assign::link;
