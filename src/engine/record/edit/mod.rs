//! Changes to the recording that a plan holds. A change that is refused alters nothing.

pub(super) mod changes;
mod rebind;
mod swap;
