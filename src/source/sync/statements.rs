//! Follows every path through a function at once, and each loop until its values stop changing.

use rustc_hash::FxHashMap;

use super::origin::{Loops, Origin};
use super::{Divergence, Findings};
use crate::source::indexing::TokenAt;
use crate::source::indexing::tree::{Function, Loop, Node, NodeId, Step, Tree, VariableId};
use crate::source::lex::token::{Tokens, sym};

const MAX_EFFORT: usize = 400_000;
const MAX_DEPTH: usize = 200;

pub(super) struct GaveUp;

pub(super) type Traced<T = ()> = Result<T, GaveUp>;

/// What holds on all ways to one place.
#[derive(Clone, Default)]
pub(super) struct Path {
    /// Each with the number of the assignment that gave it its value.
    pub variables: FxHashMap<VariableId, (Origin, usize)>,
    /// The loops whose present round has made a compare-and-swap that fails only if another work-item has succeeded.
    pub retried: Loops,
}

/// The work-items that have left something early, and the conditions under which they did.
#[derive(Default)]
struct Leavers {
    path: Option<Path>,
    cause: Origin,
}

/// A loop or a switch that is open.
#[derive(Default)]
struct Block {
    is_loop: bool,
    /// How many conditions are round it.
    conditions: usize,
    breaks: Leavers,
    continues: Leavers,
    /// The conditions within it of its `return` statements.
    returns: Origin,
}

/// One call of a function.
#[derive(Default)]
struct Frame {
    blocks: Vec<Block>,
    conditions: usize,
    /// The conditions of its `return` statements, and in a function with `goto` all conditions.
    returns: Origin,
    result: Origin,
    /// With `goto` or in a switch, any statement may be skipped or be the first to run.
    is_unstructured: bool,
    has_jumps: bool,
    /// Those within a loop's condition are traced after it, as a part of its body.
    has_inner_statements: bool,
}

/// What each open loop has done so far.
#[derive(Default)]
pub(super) struct Effects {
    pub fences: Loops,
    pub global_writes: Loops,
}

pub(super) struct Tracer<'a> {
    pub tree: &'a Tree,
    pub tokens: &'a Tokens,
    /// `None` where no work-item gets.
    pub path: Option<Path>,
    /// Of all that is in private or local memory and in no variable.
    pub stored: Origin,
    pub open_loops: Loops,
    pub effects: Effects,
    pub has_retries: bool,
    pub reads_signals: bool,
    pub writes_signals: bool,
    /// The last step of a reduction since a barrier, and the first that has followed another with no barrier between them.
    pub last_fold: Option<TokenAt>,
    pub racing_fold: Option<TokenAt>,
    pub effort_spent: usize,
    frame: Frame,
    /// Those of the branches that it is in, and for each caller, why some of its work-items make no call.
    conditions: Vec<Origin>,
    /// The condition that each bit of a divergence stands for.
    divergent_ifs: Vec<NodeId>,
    at_barriers: Origin,
    waiting_loop: Option<TokenAt>,
    assignments: usize,
    most_effort: usize,
    depth: usize,
}

/// Where two paths meet. A variable that they have set differently also depends on what parted them.
pub(super) fn join(a: Option<Path>, b: Option<Path>, cause: Origin) -> Option<Path> {
    let (mut a, b) = match (a, b) {
        (Some(a), Some(b)) => (a, b),
        (a, b) => return a.or(b),
    };
    for (variable, (origin, assignment)) in b.variables {
        let known = a.variables.entry(variable).or_insert((origin, assignment));
        if known.1 != assignment {
            *known = (known.0 | cause.indirect(), known.1.max(assignment));
        }
        known.0 |= origin;
    }
    Some(Path { retried: a.retried & b.retried, ..a })
}

impl<'a> Tracer<'a> {
    pub fn new(tree: &'a Tree, tokens: &'a Tokens, budget: usize) -> Self {
        Self {
            tree,
            tokens,
            path: Some(Path::default()),
            stored: Origin::NONE,
            open_loops: 0,
            effects: Effects::default(),
            has_retries: false,
            reads_signals: false,
            writes_signals: false,
            last_fold: None,
            racing_fold: None,
            effort_spent: 0,
            frame: Frame::default(),
            conditions: Vec::new(),
            divergent_ifs: Vec::new(),
            at_barriers: Origin::NONE,
            waiting_loop: None,
            assignments: 0,
            most_effort: MAX_EFFORT.min(budget),
            depth: 0,
        }
    }

    pub fn into_findings(self) -> Findings {
        let at_fault = |&(bit, _): &(usize, NodeId)| self.at_barriers.divergence >> bit & 1 == 1;
        let ifs = self.divergent_ifs.iter().copied().enumerate().filter(at_fault).map(|(_, condition)| condition);
        Findings {
            waiting_loop: self.waiting_loop,
            racing_fold: self.racing_fold,
            needs_lockstep: self.writes_signals || (self.reads_signals && !self.has_retries),
            divergence: match self.at_barriers.divergence {
                0 => Divergence::Nothing,
                1..Origin::OTHER_CAUSE => Divergence::Conditions(ifs.collect()),
                _ => Divergence::Anything,
            },
        }
    }

    pub fn spend(&mut self, effort: usize) -> Traced {
        self.effort_spent = (self.effort_spent + effort).min(self.most_effort);
        if self.effort_spent < self.most_effort { Ok(()) } else { Err(GaveUp) }
    }

    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Traced<T>) -> Traced<T> {
        self.spend(1)?;
        if self.depth == MAX_DEPTH {
            return Err(GaveUp);
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    pub fn copy_of_path(&mut self) -> Traced<Option<Path>> {
        self.spend(self.path.as_ref().map_or(0, |path| path.variables.len() / 8))?;
        Ok(self.path.clone())
    }

    /// The bit of the innermost loop.
    pub fn this_loop(&self) -> Loops {
        self.open_loops ^ (self.open_loops >> 1)
    }

    /// With `is_whole` the value replaces the old one.
    pub fn set(&mut self, variable: VariableId, origin: Origin, is_whole: bool) {
        self.assignments += 1;
        let Some(path) = &mut self.path else { return };
        let (old, _) = path.variables.get(&variable).copied().unwrap_or_default();
        let origin = match self.frame.is_unstructured {
            true => old | origin | self.frame.returns.indirect(),
            false if is_whole => origin,
            false => old | origin,
        };
        path.variables.insert(variable, (origin, self.assignments));
    }

    /// All that decides whether a work-item gets here.
    pub fn control(&self) -> Origin {
        self.control_within(0, 0) | self.frame.returns
    }

    /// The same for a work-item that has passed so many conditions, and entered so many blocks.
    fn control_within(&self, conditions: usize, blocks: usize) -> Origin {
        let early = self.frame.blocks[blocks..].iter().map(|block| block.breaks.cause | block.continues.cause);
        self.conditions[conditions..].iter().copied().chain(early).fold(Origin::NONE, |all, one| all | one)
    }

    pub fn note_barrier(&mut self) {
        if self.path.is_some() {
            self.at_barriers |= self.control();
            self.last_fold = None;
        }
    }

    pub fn under<T>(&mut self, condition: Origin, inner: impl FnOnce(&mut Self) -> Traced<T>) -> Traced<T> {
        if self.frame.has_jumps {
            self.frame.returns |= condition;
        }
        self.conditions.push(condition.within(self.open_loops));
        let result = inner(self);
        self.conditions.pop();
        result
    }

    pub fn call_own(&mut self, function: &Function, arguments: &[Origin]) -> Traced<Origin> {
        self.conditions.push(self.control());
        let Function { first_step, has_jumps, .. } = *function;
        let frame =
            Frame { conditions: self.conditions.len(), has_jumps, is_unstructured: has_jumps, ..Frame::default() };
        let (caller, frame) = (self.path.replace(Path::default()), std::mem::replace(&mut self.frame, frame));
        for (&variable, &origin) in function.parameters.iter().zip(arguments) {
            self.set_variable(variable, origin, true);
        }
        let retried =
            self.retries_in(
                |this| {
                    if has_jumps { this.jumping_body(first_step) } else { this.steps(first_step).map(drop) }
                },
            )?;
        let frame = std::mem::replace(&mut self.frame, frame);
        self.path = caller.map(|path| Path { retried: path.retried | retried, ..path });
        self.conditions.pop();
        Ok(frame.result | frame.returns.indirect())
    }

    /// The open loops for which every way through a function's body counts as another try.
    fn retries_in(&mut self, body: impl FnOnce(&mut Self) -> Traced) -> Traced<Loops> {
        self.frame.blocks.push(Block { conditions: self.conditions.len(), ..Block::default() });
        body(self)?;
        let returned = self.frame.blocks.pop().and_then(|body| body.breaks.path);
        Ok(join(self.path.take(), returned, Origin::NONE).map_or(0, |path| path.retried))
    }

    /// Walks up to the `Else` or the `End` of the block, and gives its position.
    fn steps(&mut self, first: usize) -> Traced<usize> {
        self.nested(|this| {
            let mut at = first;
            while !matches!(this.tree.steps[at].0, Step::Else | Step::End) {
                this.spend(1)?;
                at = this.step(at)? + 1;
            }
            Ok(at)
        })
    }

    /// Gives the position of the statement's last step.
    fn step(&mut self, at: usize) -> Traced<usize> {
        let (step, token) = self.tree.steps[at];
        match step {
            Step::If(condition) => return self.if_statement(at, condition),
            Step::Loop(index) => self.loop_statement(&self.tree.loops[index], token)?,
            Step::Switch(index) => self.switch(&self.tree.loops[index])?,
            Step::Evaluate(node) => drop(self.origin(node)?),
            Step::Declare(variable, node) => {
                self.origin(node).map(|origin| self.set_variable(variable, origin, true))?
            }
            Step::Return(node) => self.return_statement(node)?,
            Step::Break => self.leave(|_| true, |block| &mut block.breaks),
            Step::Continue => self.leave(|block| block.is_loop, |block| &mut block.continues),
            Step::InnerStatements => self.frame.has_inner_statements = true,
            Step::Else | Step::End | Step::Jump => {}
        }
        Ok(if let Step::Loop(index) | Step::Switch(index) = step { self.tree.loops[index].steps.end } else { at })
    }

    /// The paths on which the condition holds and on which it does not.
    pub fn split(&mut self, condition: NodeId) -> Traced<(Origin, [Option<Path>; 2])> {
        self.nested(|this| match this.tree.node(condition) {
            Node::Constant(truth) if truth.is_true() => Ok((Origin::NONE, [this.path.take(), None])),
            Node::Constant(_) => Ok((Origin::NONE, [None, this.path.take()])),
            Node::Unary(sym::NOT, inner) => this.split(inner).map(|(origin, [yes, no])| (origin, [no, yes])),
            Node::Binary(operator, left, right) if operator.is_logical() => {
                let (goes_on, ends) = if operator == sym::AND { (0, 1) } else { (1, 0) };
                let (first, mut paths) = this.split(left)?;
                this.path = paths[goes_on].take();
                let (second, mut both) = this.under(first, |this| this.split(right))?;
                both[ends] = join(both[ends].take(), paths[ends].take(), first);
                Ok((first | second, both))
            }
            _ => Ok((this.origin(condition)?, [this.copy_of_path()?, this.path.take()])),
        })
    }

    fn if_statement(&mut self, mut at: usize, condition: NodeId) -> Traced<usize> {
        let (mut origin, mut paths) = self.split(condition)?;
        if origin.divergence != 0 {
            let known = self.divergent_ifs.iter().position(|&known| known == condition);
            let bit = known.unwrap_or(self.divergent_ifs.len());
            self.divergent_ifs.extend((known.is_none() && 1 << bit < Origin::OTHER_CAUSE).then_some(condition));
            origin.divergence = 1 << bit;
        }
        for (side, path) in paths.iter_mut().enumerate() {
            if side == 0 || matches!(self.tree.steps[at].0, Step::Else) {
                self.path = path.take();
                at = self.under(origin, |this| this.steps(at + 1))?;
                *path = self.path.take();
            }
        }
        let [first, second] = paths;
        self.path = join(first, second, origin);
        Ok(at)
    }

    /// Hands the path to the innermost block that is `wanted`.
    fn leave(&mut self, wanted: fn(&Block) -> bool, leavers: fn(&mut Block) -> &mut Leavers) {
        let Some(at) = self.frame.blocks.iter().rposition(wanted).filter(|_| self.path.is_some()) else { return };
        let cause = self.control_within(self.frame.blocks[at].conditions, at);
        let path = if self.frame.is_unstructured { self.path.clone() } else { self.path.take() };
        let leavers = leavers(&mut self.frame.blocks[at]);
        leavers.cause |= cause;
        leavers.path = join(leavers.path.take(), path, leavers.cause);
    }

    fn return_statement(&mut self, node: NodeId) -> Traced {
        let result = self.origin(node)?;
        let Some(retried) = self.path.as_ref().map(|path| path.retried) else { return Ok(()) };
        self.frame.result |= result;
        self.frame.returns |= self.control_within(self.frame.conditions, 0);
        for at in 0..self.frame.blocks.len() {
            let cause = self.control_within(self.frame.blocks[at].conditions, at);
            self.frame.blocks[at].returns |= cause;
        }
        let body = &mut self.frame.blocks[0].breaks;
        body.path = join(body.path.take(), Some(Path { retried, ..Path::default() }), Origin::NONE);
        self.path = self.path.take().filter(|_| self.frame.is_unstructured);
        Ok(())
    }

    fn switch(&mut self, it: &Loop) -> Traced {
        let (test, before) = (self.origin(it.test)?, self.copy_of_path()?);
        let was_unstructured = std::mem::replace(&mut self.frame.is_unstructured, true);
        self.frame.blocks.push(Block { conditions: self.conditions.len(), ..Block::default() });
        self.under(test, |this| this.steps(it.steps.start))?;
        let cause = self.frame.blocks.pop().map_or(test, |block| test | block.breaks.cause);
        self.frame.is_unstructured = was_unstructured;
        self.path = join(self.path.take(), before, cause);
        Ok(())
    }

    fn loop_statement(&mut self, it: &Loop, token: TokenAt) -> Traced {
        self.repeat(token, |this| {
            if it.tests_first {
                this.test(it.test)?;
            }
            this.steps(it.steps.start)?;
            let continues = this.frame.blocks.last_mut().map(|block| std::mem::take(&mut block.continues));
            let Leavers { path, cause } = continues.unwrap_or_default();
            this.path = join(this.path.take(), path, cause);
            this.origin(it.next)?;
            if it.tests_first { Ok(()) } else { this.test(it.test) }
        })
    }

    /// Leaves the loop unless its condition holds.
    fn test(&mut self, condition: NodeId) -> Traced {
        let (origin, [goes_on, ends]) = self.split(condition)?;
        self.path = ends;
        self.under(origin, |this| {
            this.leave(|_| true, |block| &mut block.breaks);
            Ok(())
        })?;
        self.path = goes_on;
        Ok(())
    }

    /// With `goto`, all of a function is taken as a loop that any of its conditions may end.
    fn jumping_body(&mut self, first_step: usize) -> Traced {
        self.repeat(self.tree.steps[first_step].1, |this| {
            this.steps(first_step)?;
            this.path.iter_mut().for_each(|path| path.retried = 0);
            this.under(this.frame.returns, |this| {
                this.leave(|_| true, |block| &mut block.breaks);
                Ok(())
            })
        })
    }

    /// Traces rounds until one more would find nothing new, and then judges whether the loop waits.
    fn repeat(&mut self, token: TokenAt, mut round: impl FnMut(&mut Self) -> Traced) -> Traced {
        let (outer, earlier_fold) = (self.open_loops, self.last_fold);
        let bit = outer.checked_add(1).ok_or(GaveUp)?;
        let Some(mut start) = self.path.take() else { return Ok(()) };
        // The bit may be left over from an earlier loop at this depth.
        start.variables.values_mut().for_each(|(origin, _)| *origin = origin.within(outer));
        (self.stored, self.frame.returns) = (self.stored.within(outer), self.frame.returns.within(outer));
        self.effects =
            Effects { fences: self.effects.fences & outer, global_writes: self.effects.global_writes & outer };
        start.retried &= outer;
        let (first_assignment, mut changed) = (self.assignments + 1, Vec::new());
        self.open_loops |= bit;
        self.frame.blocks.push(Block { is_loop: true, conditions: self.conditions.len(), ..Block::default() });
        let is_retried = loop {
            let known = self.state_of_loops();
            self.spend(start.variables.len() / 4)?;
            self.path = Some(start.clone());
            round(self)?;
            let Some(end) = self.path.take() else { break true };
            let mut has_news = known != self.state_of_loops();
            for (variable, (origin, _)) in end.variables.into_iter().filter(|(_, (_, at))| *at >= first_assignment) {
                // One that is declared within the loop starts anew, unless it can be used before its declaration.
                if self.frame.has_jumps || self.frame.has_inner_statements || start.variables.contains_key(&variable) {
                    let (known, _) = start.variables.entry(variable).or_default();
                    has_news |= *known | origin != *known;
                    *known |= origin;
                    changed.push(variable);
                }
            }
            if !has_news {
                break end.retried & bit != 0;
            }
        };
        self.open_loops = outer;
        // In a loop with no barrier, a step follows itself.
        if self.last_fold != earlier_fold && self.effects.fences & bit == 0 {
            self.racing_fold = self.racing_fold.or(self.last_fold);
        }
        let Block { breaks, returns, .. } = self.frame.blocks.pop().unwrap_or_default();
        let exit = breaks.cause | returns;
        // Plain reads can see a change only past a fence, and only another's if the loop itself changes nothing.
        let reads_again = exit.loaded & !exit.stepped & self.effects.fences & !self.effects.global_writes;
        if !is_retried && (exit.polled | reads_again) & bit != 0 {
            self.waiting_loop.get_or_insert(token);
        }
        self.path = breaks.path;
        // What a loop leaves in a variable depends on the round in which it ended.
        changed.into_iter().for_each(|variable| self.set(variable, breaks.cause.indirect(), false));
        Ok(())
    }

    /// All that one round leaves to the next, apart from variables.
    fn state_of_loops(&self) -> (Origin, u64, Loops) {
        let control = self.control();
        (self.stored, control.divergence, control.polled)
    }
}
