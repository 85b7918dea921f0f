//! What fits in one launch, and where each task lies in it.

pub(super) mod choices;
pub(super) mod kernel_sets;
pub(super) mod layout;
pub(super) mod need;
pub(super) mod pack;
pub(super) mod slots;
pub(super) mod solo;
pub(super) mod watchdog;
