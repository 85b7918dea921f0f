//! A manifest's text: its JSON, keys, numbers and limits, and errors that point into it.

mod fault;
mod json;
pub mod keys;
pub mod limits;
pub mod number;
mod printable;
pub mod text;

pub use fault::{Checked, Fault, Locate, listing, quoted};
pub use json::{Document, Kind, Node};
pub use number::{Element, Number, encode_literal, hex_digits};
pub use printable::{is_unprintable, printable};
pub use text::Text;
