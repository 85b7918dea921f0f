//! The grammar of declarations, with their attributes and pragmas.

pub(super) mod attribute;
mod declaration;
mod declarator;
mod function;
pub(super) mod packing;
mod pragma;
mod specifiers;
