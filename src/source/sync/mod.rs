//! How the work-items of a kernel depend on each other, in ways that OpenCL does not promise but drivers allow.
//!
//! The analysis follows a kernel through its `statements` and `expressions`, helpers and all, and gives each value an
//! `origin`: whether it differs between work-items, and whether a loop has just read it from memory. That shows
//!
//! - a barrier that only some work-items of a group may reach;
//! - a loop that waits for another work-group to write memory, which is not a compare-and-swap that tries again;
//! - work-items that may pass values through memory with no barrier, as those of a warp can;
//! - a reduction that does so through local memory that is not even volatile.
//!
//! When in doubt it reports each of them, since that only costs speed.

mod expressions;
mod origin;
mod statements;

use self::origin::Origin;
use self::statements::Tracer;
use super::builtins::Uses;
use super::entity::EntityId;
use super::indexing::TokenAt;
use super::indexing::tree::{NodeId, Tree};
use super::lex::token::Tokens;

#[derive(Debug, Default)]
pub(super) struct Findings {
    /// The first loop that waits on memory.
    pub waiting_loop: Option<TokenAt>,
    /// The first step of a reduction whose result depends on the order in which the compiler puts its loads and stores.
    pub racing_fold: Option<TokenAt>,
    pub needs_lockstep: bool,
    pub divergence: Divergence,
}

/// What may keep some work-items of a group from a barrier that others reach.
#[derive(Debug, Default)]
pub(super) enum Divergence {
    #[default]
    Nothing,
    /// Only the conditions of these `if` statements, which a task's range and scalars may make the same for a whole group.
    Conditions(Vec<NodeId>),
    Anything,
}

/// `budget` is the effort that is left for all kernels of the source.
pub(super) fn analyse(
    (tree, tokens): (&Tree, &Tokens),
    (kernel, uses): (EntityId, Uses),
    budget: &mut usize,
) -> Findings {
    let has_barriers = uses.intersects(Uses::BARRIER | Uses::COLLECTIVE);
    let signals = uses.contains(Uses::SIGNALS);
    let (Some(Some(function)), true) = (tree.functions.get(&kernel), has_barriers || signals) else {
        return Findings::default();
    };
    let mut tracer = Tracer::new(tree, tokens, *budget);
    let outcome = tracer.call_own(function, &vec![Origin::NONE; function.parameters.len()]);
    *budget -= tracer.effort_spent;
    match outcome {
        Ok(_) => tracer.into_findings(),
        Err(_) => Findings {
            waiting_loop: (signals && uses.contains(Uses::LOOPS)).then_some(tree.steps[function.first_step].1),
            racing_fold: None,
            needs_lockstep: signals,
            divergence: if has_barriers { Divergence::Anything } else { Divergence::Nothing },
        },
    }
}

impl Findings {
    pub fn uses(&self) -> Uses {
        let mut uses = Uses::empty();
        uses.set(Uses::WAITS, self.waiting_loop.is_some());
        uses.set(Uses::LOCKSTEP, self.needs_lockstep);
        uses.set(Uses::DIVERGENT_BARRIERS, !matches!(self.divergence, Divergence::Nothing));
        uses
    }
}
