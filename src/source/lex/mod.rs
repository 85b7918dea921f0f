//! Bytes to tokens.

pub(super) mod lexer;
pub(super) mod token;
