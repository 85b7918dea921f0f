//! Adds to the tree that `indexing` walks.

use super::operand::Operand;
use crate::source::indexing::TokenAt;
use crate::source::indexing::tree::{Node, NodeId, Sort, Step};
use crate::source::lex::token::{Kind, sym};
use crate::source::parse::parser::Parser;
use crate::source::typing::types::Type;

const PLAIN_SAMPLER_FLAGS: [&str; 5] = [
    "CLK_NORMALIZED_COORDS_FALSE",
    "CLK_FILTER_NEAREST",
    "CLK_ADDRESS_NONE",
    "CLK_ADDRESS_CLAMP",
    "CLK_ADDRESS_CLAMP_TO_EDGE",
];

impl Parser {
    /// Nothing outside a function is walked.
    pub(crate) fn node(&mut self, node: Node) -> NodeId {
        if self.body.is_some() { self.tree.add(node) } else { NodeId::UNKNOWN }
    }

    /// The operand as the result of this node, or as the constant that it is.
    pub(super) fn as_node(&mut self, operand: Operand, node: Node) -> Operand {
        Operand { node: self.node(operand.value.map_or(node, Node::Constant)), ..operand }
    }

    /// `token` is on the statement's line.
    pub(crate) fn step(&mut self, step: Step, token: usize) {
        if self.body.is_some() {
            self.tree.steps.push((step, token as TokenAt));
        }
    }

    pub(crate) fn sort(&self, ty: Type) -> Sort {
        Sort::of(ty, &self.types)
    }

    /// The first and the last of the tokens that have been read from `start` on.
    pub(super) fn tokens_from(&self, start: usize) -> [TokenAt; 2] {
        [start, self.last_read()].map(|at| at as TokenAt)
    }

    /// Whether the tokens from `start` on make a sampler with coordinates in pixels and nearest filtering.
    pub(crate) fn has_read_plain_sampler(&self, start: usize) -> bool {
        self.tokens.list[start..self.at].iter().all(|&token| match token.kind {
            Kind::Identifier => PLAIN_SAMPLER_FLAGS.contains(&self.tokens.text(token)),
            _ => matches!(token.symbol, sym::PIPE | sym::LPAREN | sym::RPAREN),
        })
    }
}
