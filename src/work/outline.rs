//! The tasks as a tree of conditions and loops.

use super::argument::Span;
use super::control::{Flag, Loop, Mark, MarkKind};
use super::ids::Id;
use super::tasks::{Task, Work};
use crate::error::{Invariant, Mistake, Result};

pub(crate) enum Item {
    Task(Id<Task>),
    Block(Box<Block>),
}

pub(crate) enum Block {
    When(Flag, Vec<Item>),
    Loop { id: Id<Loop>, most: u32, rounds: Vec<Round> },
}

pub(crate) struct Round {
    pub items: Vec<Item>,
    pub stop: Option<Flag>,
}

/// What an item does: run a task, or read a flag.
#[derive(Clone, Copy)]
pub(crate) enum Leaf {
    Task(Id<Task>),
    Flag(Span),
}

impl Item {
    pub fn block(&self) -> Option<&Block> {
        if let Self::Block(block) = self { Some(block) } else { None }
    }

    pub fn task(&self) -> Option<Id<Task>> {
        if let Self::Task(task) = self { Some(*task) } else { None }
    }

    /// All that may happen in it, in the order written.
    pub fn visit(&self, see: &mut impl FnMut(Leaf)) {
        match self {
            Self::Task(task) => see(Leaf::Task(*task)),
            Self::Block(block) => match &**block {
                Block::When(flag, items) => {
                    see(Leaf::Flag(flag.span));
                    items.iter().for_each(|item| item.visit(see));
                }
                Block::Loop { most, rounds, .. } => {
                    for round in rounds.iter().take(*most as usize) {
                        round.items.iter().for_each(|item| item.visit(see));
                        round.stop.into_iter().for_each(|flag| see(Leaf::Flag(flag.span)));
                    }
                }
            },
        }
    }
}

impl Work {
    /// The number of tasks, with every round of the loops that have no flag.
    pub fn unrolled_len(&self) -> usize {
        // For each block that is open: how often it runs, and the count before it.
        let mut open: Vec<(usize, usize)> = Vec::new();
        let (mut count, mut counted_to) = (0usize, 0);
        for &Mark { before, kind } in &self.control().marks {
            count = count.saturating_add(before.index() - std::mem::replace(&mut counted_to, before.index()));
            match kind {
                MarkKind::Loop { most, .. } => open.push((most as usize, std::mem::take(&mut count))),
                MarkKind::When(_) | MarkKind::Unfinished => open.push((1, std::mem::take(&mut count))),
                MarkKind::Round(Some(_)) => open.last_mut().into_iter().for_each(|(times, _)| *times = 1),
                MarkKind::Round(None) => {}
                MarkKind::End => {
                    count = open.pop().map_or(count, |(times, outer)| count.saturating_mul(times).saturating_add(outer))
                }
            }
        }
        open.iter().map(|&(_, outer)| outer).chain([self.tasks().len() - counted_to]).fold(count, usize::saturating_add)
    }

    pub fn outline(&self) -> Result<Vec<Item>> {
        // For each block that is open: its mark, its rounds so far, and the items before it.
        let mut open: Vec<(MarkKind, Vec<Round>, Vec<Item>)> = Vec::new();
        let (mut items, mut tasks) = (Vec::new(), self.tasks().ids().peekable());
        for &Mark { before, kind } in &self.control().marks {
            items.extend(std::iter::from_fn(|| tasks.next_if(|&task| task < before)).map(Item::Task));
            match kind {
                MarkKind::Unfinished => return Err(Mistake::UnfinishedBlock.into()),
                MarkKind::When(_) | MarkKind::Loop { .. } => open.push((kind, Vec::new(), std::mem::take(&mut items))),
                MarkKind::Round(stop) => {
                    let (_, rounds, _) = open.last_mut().or_internal("a round is in no loop")?;
                    rounds.push(Round { items: std::mem::take(&mut items), stop });
                }
                MarkKind::End => {
                    let (opening, rounds, outer) = open.pop().or_internal("a block ends that never began")?;
                    let block = match (opening, std::mem::replace(&mut items, outer)) {
                        (MarkKind::When(flag), inner) if rounds.is_empty() => Some(Block::When(flag, inner)),
                        (MarkKind::Loop { id, most }, inner) if inner.is_empty() => {
                            Some(Block::Loop { id, most, rounds })
                        }
                        _ => None,
                    };
                    items.push(Item::Block(Box::new(block.or_internal("a block has the marks of another kind")?)));
                }
            }
        }
        open.is_empty().then_some(()).or_internal("a block has no end")?;
        items.extend(tasks.map(Item::Task));
        Ok(items)
    }
}
