//! The code of a persistent kernel for one sequence of tasks. It has their ranges, but none of their arguments.

use super::range::NdRange;

/// Each of its work-groups, the *workers*, takes one *band* of every step: consecutive items, or consecutive work-groups.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CompiledLoop {
    pub group: u32,
    pub workers: u32,
    pub statements: Vec<Statement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Statement {
    Step(Step),
    /// Rounds of these steps, each with arguments of its own.
    Rounds(Vec<Step>),
    When(FlagTest, Vec<Statement>),
    /// It takes these rounds in turn, until it has made the most or a flag ends it.
    Loop(Vec<(Vec<Statement>, Option<FlagTest>)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Step {
    pub wait: Wait,
    /// Its position among the cases of the program.
    pub case: usize,
    pub range: NdRange,
    /// A work-item may run several items before it makes their stores, so that their loads are all on the way at once.
    pub defers_stores: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FlagTest {
    pub wait: Wait,
    pub bytes: u64,
    pub stops_if_zero: bool,
}

/// Which work-items must have ended all earlier steps before one goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Wait {
    Nothing,
    /// Those of its own worker, and of this many on each side.
    Within(u32),
    All,
}

impl Statement {
    /// Itself, and then all within it, in the order of the code.
    pub fn visit<'a>(&'a self, see: &mut impl FnMut(&'a Self)) {
        see(self);
        match self {
            Self::Step(_) | Self::Rounds(_) => {}
            Self::When(_, body) => body.iter().for_each(|inner| inner.visit(see)),
            Self::Loop(rounds) => rounds.iter().flat_map(|(body, _)| body).for_each(|inner| inner.visit(see)),
        }
    }
}

impl CompiledLoop {
    /// The steps of each [`Statement::Rounds`], in the order of the code.
    pub fn rounds<'a>(&'a self) -> Vec<&'a [Step]> {
        let mut all = Vec::new();
        let mut see = |statement: &'a Statement| {
            if let Statement::Rounds(steps) = statement {
                all.push(&steps[..])
            }
        };
        self.statements.iter().for_each(|statement| statement.visit(&mut see));
        all
    }

    pub fn steps(&self) -> Vec<Step> {
        let mut all = self.rounds().concat();
        let mut see = |statement: &Statement| {
            if let Statement::Step(step) = statement {
                all.push(*step)
            }
        };
        self.statements.iter().for_each(|statement| statement.visit(&mut see));
        all
    }

    /// The items of a free step in each band, or the work-groups of a cooperative one.
    pub fn band(&self, range: &NdRange, is_cooperative: bool, warp: u32) -> u64 {
        if is_cooperative {
            return range.groups().div_ceil(self.workers.into());
        }
        let items = range.items().div_ceil(self.workers.into());
        items.next_multiple_of(if items > u64::from(self.group / 2) { self.group } else { warp.min(self.group) }.into())
    }
}
