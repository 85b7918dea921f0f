//! Integers as formulas over what a task gives, and the conditions on the way to an access.

use crate::source::lex::token::Symbol;
use crate::source::typing::scalar::ScalarType;

/// A larger formula is unknown, which bounds the time and the stack that evaluating takes.
const MAX_SIZE: u32 = 160;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TermId(u32);

impl TermId {
    pub const UNKNOWN: Self = Self(0);
    pub const ZERO: Self = Self(1);

    /// Its place among [`Terms::all`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Term {
    Unknown,
    Constant(i128),
    Parameter {
        position: usize,
        lane: u8,
        scalar: ScalarType,
    },
    ImageSide {
        position: usize,
        axis: usize,
    },
    Range(RangeFact, usize),
    /// With a position among the kernel's counters.
    Counter(usize),
    /// Arithmetic in this type, or a comparison, or `&&` or `||`.
    Binary(Symbol, TermId, TermId, ScalarType),
    Not(TermId),
    /// The second if the first is true, and otherwise the third.
    Select(TermId, TermId, TermId),
    Convert(TermId, ScalarType),
    /// Unknown unless it fits this many bits and a sign.
    Within(TermId, u32),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum RangeFact {
    GlobalId,
    GroupId,
    LocalId,
    GlobalSize,
    LocalSize,
    Groups,
    Offset,
}

impl Term {
    pub fn operands(self) -> impl Iterator<Item = TermId> {
        match self {
            Self::Select(condition, first, second) => [Some(condition), Some(first), Some(second)],
            Self::Binary(_, left, right, _) => [Some(left), Some(right), None],
            Self::Not(only) | Self::Convert(only, _) | Self::Within(only, _) => [Some(only), None, None],
            _ => [None; 3],
        }
        .into_iter()
        .flatten()
    }
}

/// Each with its size.
#[derive(Debug)]
pub(super) struct Terms(Vec<(Term, u32)>);

impl Default for Terms {
    fn default() -> Self {
        Self(vec![(Term::Unknown, 1), (Term::Constant(0), 1)])
    }
}

impl Terms {
    pub fn add(&mut self, term: Term) -> TermId {
        // One side of `&&` or `||` says something by itself.
        let needs_all = !matches!(term, Term::Binary(operator, ..) if operator.is_logical());
        let size = 1 + term.operands().map(|operand| self.0[operand.index()].1).sum::<u32>();
        if size > MAX_SIZE || (needs_all && term.operands().any(|operand| operand == TermId::UNKNOWN)) {
            return TermId::UNKNOWN;
        }
        self.0.push((term, size));
        TermId(self.0.len() as u32 - 1)
    }

    pub fn get(&self, id: TermId) -> Term {
        self.0[id.index()].0
    }

    /// Each comes after its operands.
    pub fn all(&self) -> impl Iterator<Item = Term> {
        self.0.iter().map(|&(term, _)| term)
    }

    /// Whether it is 0 or 1, or in a vector 0 or -1.
    pub fn is_truth(&self, id: TermId) -> bool {
        match self.get(id) {
            Term::Binary(operator, ..) => operator.gives_truth(),
            Term::Convert(inner, _) => self.is_truth(inner),
            other => matches!(other, Term::Not(_)),
        }
    }
}

/// A position among a kernel's guards.
pub(super) type GuardId = usize;

/// One more condition, within others.
#[derive(Clone, Copy, Debug)]
pub(super) struct Guard {
    pub outer: Option<GuardId>,
    pub depth: usize,
    pub condition: Condition,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Condition {
    /// The term is true, or is false.
    Is(TermId, bool),
    /// Within the loop of this counter.
    Counting(usize),
}

impl Condition {
    pub const UNKNOWN: Self = Self::Is(TermId::UNKNOWN, true);
}

/// The variable of a loop `for (i = first; i < end; i += step)`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Counter {
    pub first: TermId,
    pub step: TermId,
    pub end: TermId,
    pub includes_end: bool,
    pub scalar: ScalarType,
    /// Whether the test compares signed numbers.
    pub is_signed: bool,
    /// How many counted loops are round it.
    pub depth: usize,
}
