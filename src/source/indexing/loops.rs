//! Loops and switches. Their bodies are walked once, with all that they change unknown, but for a counter.

use super::StrideLoop;
use super::affine::LOOP_AXES;
use super::term::{Condition, Counter, Term, TermId};
use super::tree::{Loop, Node, NodeId, Step, VariableId};
use super::value::{Value, common_type};
use super::walker::{Walked, Walker};
use crate::source::lex::token::sym;
use crate::source::typing::scalar::ScalarType;

/// The parts of `for (; variable < end; variable += step)`.
struct Header {
    variable: VariableId,
    end: NodeId,
    includes_end: bool,
    /// `None` for `++`.
    step: Option<NodeId>,
}

impl Walker<'_> {
    /// Gives the position of its `End`.
    pub fn loop_statement(&mut self, it: &Loop) -> Walked<usize> {
        let is_once = matches!(self.tree.node(it.test), Node::Constant(test) if !test.is_true()) && !it.tests_first;
        let steps = &self.tree.steps[it.steps.clone()];
        self.spend(steps.len() / 4)?;
        let has = |wanted: fn(&Step) -> bool| steps.iter().any(|(step, _)| wanted(step));
        let (returns, breaks) = (has(|step| matches!(step, Step::Return(_))), has(|step| matches!(step, Step::Break)));
        if is_once && !breaks && !has(|step| matches!(step, Step::Continue)) {
            // Macros are often wrapped in `do ... while (0)`.
            return self.steps(it.steps.start);
        }
        let changed = self.changed_in(it)?;
        let is_changed_once = |header: &Header| changed.iter().filter(|&&other| other == header.variable).count() == 1;
        let header = self.header(it).filter(is_changed_once);
        let first = header.as_ref().and_then(|header| self.path.variables.get(&header.variable)?.as_integer());
        self.forget(&changed);
        let before = self.path.clone();
        let outer_variable = self.frame.first_inner_variable.replace(it.first_variable);

        let counter = match header.zip(first) {
            Some((header, first)) if self.open_counters < LOOP_AXES => self.start_counting(&header, first)?,
            _ => self.start_testing(it).map(|()| None)?,
        };
        if self.open_loops == 0 {
            let stands_apart = changed.len() == 1 && !returns && !breaks && !self.has_private_memory;
            let after_first = self.tokens.list.get(it.test_tokens[0] as usize + 1).map(|token| token.symbol);
            let stands_apart = stands_apart && matches!(after_first, Some(sym::LT | sym::LE));
            self.outer_loops
                .push(counter.filter(|_| stands_apart).map(|counter| StrideLoop { test: it.test_tokens, counter }));
        }
        if returns || breaks {
            self.assume(Condition::UNKNOWN);
        }
        self.open_loops += 1;
        self.open_counters += usize::from(counter.is_some());
        self.steps(it.steps.start)?;
        self.open_counters -= usize::from(counter.is_some());

        // A `continue` gets here too, so nothing that the body found out holds.
        self.path = before.clone();
        self.assume(Condition::UNKNOWN);
        if counter.is_none() {
            self.value(it.next)?;
        }
        if !it.tests_first {
            let test = self.value(it.test)?;
            self.truth(test);
        }
        self.open_loops -= 1;
        self.frame.first_inner_variable = outer_variable;
        self.path = before;
        if returns {
            self.assume(Condition::UNKNOWN);
        }
        Ok(it.steps.end)
    }

    pub fn switch(&mut self, it: &Loop) -> Walked<usize> {
        let changed = self.changed_in(it)?;
        self.forget(&changed);
        self.value(it.test)?;
        self.assume(Condition::UNKNOWN);
        let before = self.path.clone();
        let was_in_switch = std::mem::replace(&mut self.frame.is_in_switch, true);
        self.open_loops += 1;
        self.steps(it.steps.start)?;
        self.open_loops -= 1;
        self.frame.is_in_switch = was_in_switch;
        self.path = before;
        Ok(it.steps.end)
    }

    /// For each assignment within it to a variable from outside, that variable.
    fn changed_in(&mut self, it: &Loop) -> Walked<Vec<VariableId>> {
        self.spend((it.nodes.len() + self.path.variables.len()) / 4)?;
        let target = |node: &Node| match *node {
            Node::Assign(_, target, _) | Node::Increment { target, .. } => self.tree.variable_under(target),
            _ => None,
        };
        let variables = self.tree.nodes[it.nodes.clone()].iter().filter_map(target);
        Ok(variables.filter(|&variable| variable < it.first_variable).collect())
    }

    fn forget(&mut self, variables: &[VariableId]) {
        for &variable in variables {
            let known = self.path.variables.insert(variable, Value::Unknown);
            self.lose(known.unwrap_or(Value::Unknown));
        }
    }

    fn header(&self, it: &Loop) -> Option<Header> {
        let Node::Binary(test @ (sym::LT | sym::LE), tested, end) = self.tree.node(it.test) else { return None };
        let (target, step) = match self.tree.node(it.next) {
            Node::Increment { operator: sym::INCREMENT, target, .. } => (target, None),
            Node::Assign(sym::PLUS_ASSIGN, target, step) => (target, Some(step)),
            Node::Assign(sym::ASSIGN, target, sum) => match [target, sum].map(|node| self.tree.node(node)) {
                [Node::Variable(own), Node::Binary(sym::PLUS, old, step)] if matches!(self.tree.node(old), Node::Variable(other) if other == own) => {
                    (target, Some(step))
                }
                _ => return None,
            },
            _ => return None,
        };
        match [tested, target].map(|node| self.tree.node(node)) {
            [Node::Variable(variable), Node::Variable(other)] if variable == other && !self.frame.is_in_switch => {
                Some(Header { variable, end, includes_end: test == sym::LE, step })
            }
            _ => None,
        }
    }

    /// Gives the counter's position, unless its bounds are not known.
    fn start_counting(&mut self, header: &Header, first: (TermId, ScalarType)) -> Walked<Option<usize>> {
        let (first, scalar) = first;
        let end = self.value(header.end)?;
        let path = self.path.clone();
        self.assume(Condition::UNKNOWN);
        let step = match header.step {
            Some(step) => self.value(step)?,
            None => self.constant(1, scalar),
        };
        self.path = path;
        let (Some((end, end_scalar)), Some((step, _))) = (end.as_integer(), step.as_integer()) else {
            // The body may run no time at all.
            self.assume(Condition::UNKNOWN);
            return Ok(None);
        };
        let counter = self.found.counters.len();
        self.found.counters.push(Counter {
            first,
            step,
            end,
            includes_end: header.includes_end,
            scalar,
            is_signed: !common_type(scalar, end_scalar).is_unsigned(),
            depth: self.open_counters,
        });
        self.assume(Condition::Counting(counter));
        let value = Value::integer(self.term(Term::Counter(counter)), scalar);
        self.path.variables.insert(header.variable, value);
        Ok(Some(counter))
    }

    fn start_testing(&mut self, it: &Loop) -> Walked {
        if it.tests_first {
            let test = self.value(it.test)?;
            let test = self.truth(test);
            self.assume(Condition::Is(test, true));
        }
        Ok(())
    }
}
