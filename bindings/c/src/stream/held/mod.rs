//! Commands that are held back. Each is a `template` and its scalars, in the `backlog`.
//!
//! The `sender` runs a backlog as one of its `plans`, after any check by `verify`, or else `one_by_one`.

mod backlog;
mod one_by_one;
mod plans;
mod sender;
mod template;
mod verify;

pub use self::backlog::Backlog;
pub use self::sender::{Sender, follow_involved};
pub use self::template::{Template, Templates};
