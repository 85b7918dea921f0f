//! Follows every path through a kernel at once.

use rustc_hash::{FxHashMap, FxHashSet};

use super::term::{Condition, Guard, GuardId, Term, TermId};
use super::tree::{Function, NodeId, Sort, Step, Tree, VariableId};
use super::value::{Numbers, Pointer, Value, common_type};
use super::{Access, Indexing, ParameterUse, Site, StrideLoop, TokenAt};
use crate::source::entity::EntityId;
use crate::source::kernel::{Param, ParamKind, Space};
use crate::source::lex::token::Tokens;
use crate::source::sync::Divergence;
use crate::source::typing::scalar::ScalarType;

/// Past any of these limits it knows less, or nothing.
const MAX_EFFORT: usize = 50_000;
const MAX_DEPTH: usize = 200;
const MAX_GUARD_DEPTH: usize = 32;
const MAX_ACCESSES: usize = 256;

/// The walk cannot go on, so all is lost.
pub(super) struct GaveUp;

pub(super) type Walked<T = ()> = Result<T, GaveUp>;

/// What holds on all paths to one place.
#[derive(Clone, Default)]
pub(super) struct Path {
    pub variables: FxHashMap<VariableId, Value>,
    pub guard: Option<GuardId>,
    /// No item gets here.
    pub is_dead: bool,
}

/// One call of a function.
#[derive(Default)]
pub(super) struct Frame {
    pub result: Option<Value>,
    /// Variables before this one are declared outside the innermost loop or switch.
    pub first_inner_variable: Option<VariableId>,
    /// Within a switch, any statement may be the first to run.
    pub is_in_switch: bool,
}

pub(super) struct Walker<'a> {
    pub tree: &'a Tree,
    pub tokens: &'a Tokens,
    pub params: &'a [Param],
    pub size_type: ScalarType,
    /// The conditions that may keep some items of a group from a barrier.
    divergent_ifs: &'a [NodeId],
    pub found: Indexing,
    pub path: Path,
    pub frame: Frame,
    pub statement: TokenAt,
    /// The loops and switches that are open, and the counted loops among them.
    pub open_loops: usize,
    pub open_counters: usize,
    /// For each loop that is within no other, what it is if its rounds can run apart.
    pub outer_loops: Vec<Option<StrideLoop>>,
    /// Some variable so far can change without being named.
    pub has_private_memory: bool,
    /// The last token of each dereference, and the name of each call, that has run without being noted.
    pub unnoted: FxHashSet<TokenAt>,
    /// A function that was not walked may have run any helper.
    pub has_unseen_calls: bool,
    effort_left: usize,
    depth: usize,
}

/// `budget` is the effort that is left for all kernels of the source.
pub(in crate::source) fn analyse(
    (tree, tokens): (&Tree, &Tokens),
    (kernel, params): (EntityId, &[Param]),
    divergence: &Divergence,
    pointer_bytes: u64,
    budget: &mut usize,
) -> Indexing {
    let Some(Some(function)) = tree.functions.get(&kernel) else { return Indexing::default() };
    let effort = MAX_EFFORT.min(*budget);
    let mut walker = Walker {
        tree,
        tokens,
        params,
        size_type: if pointer_bytes == 4 { ScalarType::UInt } else { ScalarType::ULong },
        divergent_ifs: if let Divergence::Conditions(conditions) = divergence { conditions } else { &[] },
        found: Indexing {
            parameters: vec![ParameterUse::default(); params.len()],
            barrier_conditions: matches!(divergence, Divergence::Conditions(_)).then(Vec::new),
            ..Indexing::default()
        },
        path: Path::default(),
        frame: Frame::default(),
        statement: tree.steps[function.first_step].1,
        open_loops: 0,
        open_counters: 0,
        outer_loops: Vec::new(),
        has_private_memory: false,
        unnoted: FxHashSet::default(),
        has_unseen_calls: false,
        effort_left: effort,
        depth: 0,
    };
    let sorts = function.parameters.iter().map(|&variable| tree.variable(variable).sort);
    let arguments: Vec<Value> =
        params.iter().zip(sorts).enumerate().map(|(at, (param, sort))| walker.argument(at, param, sort)).collect();
    let outcome = walker.call_own(function, &arguments);
    *budget -= effort - walker.effort_left;
    if outcome.is_err() {
        let lost = ParameterUse { lost_at: Some(walker.statement), ..ParameterUse::default() };
        return Indexing { parameters: vec![lost; params.len()], ..Indexing::default() };
    }
    walker.settle_sites();
    walker.found.mark_deciding_parameters();
    walker.found.prefers_columns = walker.found.coalesces_along_y();
    walker.found
}

impl Walker<'_> {
    fn argument(&mut self, position: usize, param: &Param, sort: Sort) -> Value {
        match (param.kind, sort) {
            (ParamKind::Pointer { space: Space::Local, .. }, _) => Value::Unknown,
            (_, Sort::Pointer(element)) => {
                Value::Pointer(Pointer { parameter: position, offset: TermId::ZERO, element })
            }
            (ParamKind::Image(_), _) => Value::Image(position),
            (ParamKind::Sampler, _) => Value::Sampler { is_parameter: true },
            (ParamKind::Value(_), Sort::Number(scalar, lanes @ 1..=4)) if !scalar.is_float() => {
                let terms =
                    [0, 1, 2, 3].map(|lane| self.term(Term::Parameter { position, lane: lane % lanes, scalar }));
                Value::Numbers(Numbers { terms, lanes, scalar, may_have_half: false })
            }
            (ParamKind::Value(_), _) => Value::Unknown,
            (ParamKind::Pointer { .. }, _) => self.lose(Value::Image(position)),
        }
    }

    /// Text can be pointed elsewhere only if every use of it is known.
    fn settle_sites(&mut self) {
        let is_open = |key: &TokenAt| self.has_unseen_calls || self.unnoted.contains(key);
        for access in self.found.accesses.iter_mut().filter(|access| access.site.key().iter().any(is_open)) {
            access.site = Site::Other;
        }
        for parameter in &mut self.found.parameters {
            parameter.tested_at = parameter.tested_at.or(parameter.queries.iter().copied().find(is_open));
        }
        if let ([only], false) = (&self.outer_loops[..], self.has_unseen_calls) {
            self.found.stride_loop = *only;
        }
        self.found.barrier_conditions.take_if(|_| self.has_unseen_calls);
    }

    pub fn term(&mut self, term: Term) -> TermId {
        self.found.terms.add(term)
    }

    pub fn spend(&mut self, effort: usize) -> Walked {
        let left = self.effort_left.checked_sub(effort);
        self.effort_left = left.unwrap_or(0);
        left.map(drop).ok_or(GaveUp)
    }

    pub fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Walked<T>) -> Walked<T> {
        self.spend(1)?;
        if self.depth == MAX_DEPTH {
            return Err(GaveUp);
        }
        self.depth += 1;
        let result = inner(self);
        self.depth -= 1;
        result
    }

    /// The value goes where it is not followed.
    pub fn lose(&mut self, value: Value) -> Value {
        if let Value::Pointer(Pointer { parameter, .. }) | Value::Image(parameter) = value {
            self.found.parameters[parameter].lost_at.get_or_insert(self.statement);
        }
        Value::Unknown
    }

    pub fn note(&mut self, access: Access) {
        if self.found.accesses.len() < MAX_ACCESSES {
            self.found.accesses.push(access);
        } else {
            self.unnoted.extend(access.site.key());
            self.found.parameters[access.parameter].lost_at.get_or_insert(self.statement);
        }
    }

    /// From here on, the path is taken only under this condition.
    pub fn assume(&mut self, condition: Condition) {
        let mut outer = self.path.guard;
        let depth = outer.map_or(0, |outer| self.found.guards[outer].depth + 1);
        let is_kept = depth < MAX_GUARD_DEPTH && !self.frame.is_in_switch;
        if depth > MAX_GUARD_DEPTH {
            // It replaces the last, which says nothing either. It is still a new guard, so that `branch` sees a change.
            outer = outer.and_then(|last| self.found.guards[last].outer);
        }
        self.path.guard = Some(self.found.guards.len());
        let condition = if is_kept { condition } else { Condition::UNKNOWN };
        self.found.guards.push(Guard { outer, depth: depth.min(MAX_GUARD_DEPTH), condition });
    }

    pub fn set(&mut self, variable: VariableId, value: Value) {
        // A pointer that one round of a loop leaves to the next is not followed.
        let outlives_round = self.frame.first_inner_variable.is_some_and(|first| variable < first);
        let is_followed = !self.tree.variable(variable).is_addressed
            && !self.frame.is_in_switch
            && (!outlives_round || matches!(value, Value::Numbers(_)));
        let value = if is_followed { value } else { self.lose(value) };
        self.path.variables.insert(variable, value);
    }

    fn declare(&mut self, variable: VariableId, value: Value) {
        let declared = self.tree.variable(variable);
        self.has_private_memory |= declared.is_addressed || declared.sort == Sort::Other;
        let value = self.convert(value, declared.sort);
        self.set(variable, value);
    }

    pub fn either(&mut self, a: Value, b: Value) -> Value {
        if a == b {
            return a;
        }
        self.lose(a);
        self.lose(b)
    }

    /// The first value for the items where the condition holds, and the second for the rest.
    pub fn select(&mut self, condition: TermId, first: Value, second: Value) -> Value {
        match (first.as_integer(), second.as_integer()) {
            (Some((a, a_scalar)), Some((b, b_scalar))) if first != second => {
                let scalar = if a_scalar == b_scalar { a_scalar } else { common_type(a_scalar, b_scalar) };
                let [a, b] = [(a, a_scalar), (b, b_scalar)]
                    .map(|(term, own)| if own == scalar { term } else { self.term(Term::Convert(term, scalar)) });
                Value::integer(self.term(Term::Select(condition, a, b)), scalar)
            }
            _ => self.either(first, second),
        }
    }

    /// Walks one branch for the items where the condition holds and the other for the rest, and joins their paths.
    pub fn branch<T>(
        &mut self,
        condition: TermId,
        mut walk: impl FnMut(&mut Self, bool) -> Walked<T>,
    ) -> Walked<[T; 2]> {
        self.spend(self.path.variables.len() / 4)?;
        let (before, outer) = (self.path.clone(), self.path.guard);
        let mut side = |this: &mut Self, holds| {
            this.assume(Condition::Is(condition, holds));
            let guard = this.path.guard;
            walk(this, holds).map(|result| (result, this.path.guard == guard))
        };
        let (first, first_keeps_all) = side(self, true)?;
        let first_path = std::mem::replace(&mut self.path, before);
        let (second, second_keeps_all) = side(self, false)?;
        if self.path.is_dead {
            self.path = first_path;
        } else if !first_path.is_dead {
            for (variable, value) in first_path.variables {
                if let Some(&other) = self.path.variables.get(&variable) {
                    let joined = self.select(condition, value, other);
                    self.path.variables.insert(variable, joined);
                }
            }
            self.path.guard = outer;
            if !(first_keeps_all && second_keeps_all) {
                self.assume(Condition::UNKNOWN);
            }
        }
        Ok([first, second])
    }

    pub fn call_own(&mut self, function: &Function, arguments: &[Value]) -> Walked<Value> {
        let inside = Path { guard: self.path.guard, ..Path::default() };
        let (path, frame) = (std::mem::replace(&mut self.path, inside), std::mem::take(&mut self.frame));
        let statement = self.statement;
        for (&variable, &value) in function.parameters.iter().zip(arguments) {
            self.declare(variable, value);
        }
        self.steps(function.first_step)?;
        let result = std::mem::replace(&mut self.frame, frame).result.unwrap_or(Value::Unknown);
        (self.path, self.statement) = (path, statement);
        Ok(self.convert(result, function.result))
    }

    /// Walks up to the `Else` or the `End` of the block, and gives its position.
    pub fn steps(&mut self, first: usize) -> Walked<usize> {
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
    fn step(&mut self, at: usize) -> Walked<usize> {
        let (step, token) = self.tree.steps[at];
        self.statement = token;
        match step {
            Step::If(condition) => return self.if_statement(at, condition),
            Step::Loop(index) | Step::Switch(index) if self.path.is_dead => {
                return Ok(self.tree.loops[index].steps.end);
            }
            Step::Loop(index) => return self.loop_statement(&self.tree.loops[index]),
            Step::Switch(index) => return self.switch(&self.tree.loops[index]),
            Step::Jump | Step::InnerStatements => return Err(GaveUp),
            _ if self.path.is_dead => {}
            Step::Evaluate(node) => drop(self.value(node)?),
            Step::Declare(variable, node) => {
                let value = self.initial_value(node, self.tree.variable(variable).sort)?;
                self.declare(variable, value);
            }
            Step::Return(node) => {
                let mut value = self.value(node)?;
                if self.frame.first_inner_variable.is_some() {
                    // It may hold a counter, which means nothing after its loop.
                    value = self.lose(value);
                }
                self.frame.result = Some(self.either(self.frame.result.unwrap_or(value), value));
                self.path.is_dead = !self.frame.is_in_switch;
            }
            Step::Break | Step::Continue => self.path.is_dead = !self.frame.is_in_switch,
            Step::Else | Step::End => {}
        }
        Ok(at)
    }

    fn if_statement(&mut self, mut at: usize, node: NodeId) -> Walked<usize> {
        let condition = if self.path.is_dead { Value::Unknown } else { self.value(node)? };
        let condition = self.truth(condition);
        if let Some(noted) = &mut self.found.barrier_conditions
            && !self.path.is_dead
            && self.divergent_ifs.contains(&node)
        {
            noted.push((condition, self.path.guard));
        }
        self.branch(condition, |this, holds| {
            if holds || matches!(this.tree.steps[at].0, Step::Else) {
                at = this.steps(at + 1)?;
            }
            Ok(())
        })?;
        Ok(at)
    }
}

impl Indexing {
    fn mark_deciding_parameters(&mut self) {
        let mut terms: Vec<TermId> = self.accesses.iter().flat_map(|access| access.at).collect();
        terms.extend(self.counters.iter().flat_map(|counter| [counter.first, counter.step, counter.end]));
        terms.extend(self.guards.iter().filter_map(|guard| match guard.condition {
            Condition::Is(term, _) => Some(term),
            Condition::Counting(_) => None,
        }));
        let mut seen = FxHashSet::default();
        while let Some(term) = terms.pop() {
            match self.terms.get(term) {
                Term::Parameter { position, .. } => self.parameters[position].decides = true,
                other => terms.extend(other.operands().filter(|&operand| seen.insert(operand))),
            }
        }
    }
}
