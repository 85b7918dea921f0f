//! The grammar of statements and expressions.

mod addresses;
mod assembly;
mod call;
mod expression;
mod loops;
pub(super) mod operand;
mod statement;
mod tree;
