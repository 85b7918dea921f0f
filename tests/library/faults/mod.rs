//! Uses of the API that are easy to get wrong without an error: each gives right values, or says why it cannot.

mod arguments;
mod drivers;
mod memory_flags;
mod sources;
mod steps;
mod waiting;

use uberkernel::{Error, Strategy};

const STRATEGIES: [Strategy; 3] = [Strategy::Separate, Strategy::Stitched, Strategy::Auto];

/// The message of what must be an [`Error::Input`].
#[track_caller]
fn refusal<T: std::fmt::Debug>(what: &str, result: Result<T, Error>) -> String {
    match result {
        Err(Error::Input(message)) => message,
        other => panic!("{what} must be refused as bad input, but gave {other:?}"),
    }
}
