//! What a value in a manifest means: expressions, parameters, loops and names. A [`Scope`] reads one value.

mod arrays;
mod division;
mod expression;
mod folder;
mod loops;
mod params;
mod pattern;
mod scope;
mod typed;
pub mod words;

pub use arrays::{Arrays, Memory, check_name};
pub use expression::Wanted;
#[cfg(test)]
pub use expression::evaluate;
pub use folder::{Folder, with_slashes};
pub use loops::{DEFAULT_INDEX, Loop};
pub use params::Params;
pub use scope::{Round, Scope};
