//! Gives a sequence of tasks a persistent kernel of its own, which has no table to decode between its steps.
//!
//! `rounds` finds where the tasks repeat, so that the code has each step of a round once. `team` chooses the work-groups, and
//! `waits` what each step waits for, from the `needs` that tasks have of earlier ones.

mod needs;
mod rounds;
mod team;
#[cfg(test)]
mod tests;
mod waits;

use std::ops::Range;
use std::sync::Arc;

use self::needs::Needs;
use super::command::{Command, Place, Stitched};
use super::control::{self, Flow};
use super::launch::kernel_sets::KernelSets;
use super::launch::slots::Filler;
use super::launch::watchdog;
use super::order::Order;
use super::problem::Problem;
use super::strategy::Strategy;
use crate::error::Result;
use crate::source::{KernelInfo, ParamKind};
use crate::work::{
    Argument, Block, Case, CompiledLoop, Flag, FlagTest, Id, Item, Loop, Span, Statement, Step, Task, Wait, Work,
};

/// Each step is compiled anew.
pub(crate) const MAX_STEPS: usize = 48;
/// Of conditions and loops. The search for waits goes through each loop twice.
const MAX_DEPTH: usize = 4;
/// Of one item. Each takes registers for its address and its value.
const MAX_DEFERRED_STORES: usize = 4;
/// PoCL's compiler copies all that follows a branch round a barrier, so its time doubles with each.
const MAX_COPIED_BRANCHES: usize = 4;
/// A worker keeps this many words of the table in local memory for the steps outside rounds, and as many for the next rounds.
pub(crate) const NEAR_WORDS: usize = 1024;
/// With the address of each buffer, and room to align the pool.
const LOCAL_BYTES: u64 = 8 * NEAR_WORDS as u64 + 4096 + 512;

#[derive(Debug)]
pub(crate) struct Compiled {
    pub code: Arc<CompiledLoop>,
    /// Those that its steps name.
    pub cases: Vec<Id<Case>>,
    /// In the order in which the code has them.
    pub operands: Vec<Operand>,
    /// The scalars that it was made for, if some wait is shorter for the indices that they give.
    values: Option<Vec<u8>>,
}

/// What the table tells a statement.
#[derive(Debug)]
pub(crate) enum Operand {
    Task(Id<Task>),
    /// The first round leaves out so many steps, and the last ends with the tasks.
    Rounds {
        skipped: usize,
        tasks: Vec<Id<Task>>,
    },
    Flag(Span),
    Loop {
        id: Id<Loop>,
        most: u32,
    },
}

impl Compiled {
    /// Whether it is still right, now that some scalars of these tasks may have changed.
    pub fn survives(&self, problem: Problem<'_>, mut changed: impl Iterator<Item = Id<Task>>) -> bool {
        self.values.as_ref().is_none_or(|values| !changed.any(|task| problem.has_new_index(task, values)))
    }
}

/// One compiled loop for all the work, or else for its main loop. `None` if there can be neither.
pub(super) fn order(problem: Problem<'_>, kernel_sets: &KernelSets) -> Result<Option<Order>> {
    let outline = problem.work.outline()?;
    let is_empty = |item: &&Item| matches!(item, Item::Task(task) if problem.work.task(*task).range.items() == 0);
    let items = Vec::from_iter(outline.iter().filter(|item| !is_empty(item)));
    let main_loop = main_loop(problem, &items).filter(|part| part.len() < items.len());
    for part in std::iter::once(0..items.len()).chain(main_loop) {
        let Some(launch) = launch(problem, kernel_sets, &items[part.clone()])? else { continue };
        let mut commands = control::order_tasks(problem, kernel_sets, &items[..part.start])?;
        control::append(&mut commands, vec![Command::Stitched(Arc::new(launch))])?;
        control::append(&mut commands, control::order_tasks(problem, kernel_sets, &items[part.end..])?)?;
        let flow = (!problem.work.control().is_empty()).then(|| Flow::through(commands.len()));
        let (queue_numbers, on_host) = Default::default();
        return Ok(Some(Order { way: Strategy::Compiled, commands, queue_numbers, flow, on_host }));
    }
    Ok(None)
}

/// From the first condition or loop to the last, or with none the tasks that repeat.
fn main_loop(problem: Problem<'_>, items: &[&Item]) -> Option<Range<usize>> {
    let is_block = |item: &&Item| item.block().is_some();
    match items.iter().position(is_block).zip(items.iter().rposition(is_block)) {
        Some((first, last)) => Some(first..last + 1),
        None => rounds::find(problem, &Vec::from_iter(items.iter().filter_map(|item| item.task()))).map(|it| it.tasks),
    }
}

fn launch(problem: Problem<'_>, kernel_sets: &KernelSets, items: &[&Item]) -> Result<Option<Stitched>> {
    let mut writer = Writer { problem, cases: Vec::new(), operands: Vec::new(), steps: 0, branches: 0, words: 0 };
    let Some(statements) = writer.statements(items, 0) else { return Ok(None) };
    let (flow, stretches) = Flow::in_order(problem.work, items)?;
    let tasks = Vec::from_iter(stretches.iter().flat_map(|stretch| &stretch.tasks).copied());
    let Ok((kernel_set, needed_group)) = control::common_need(problem, kernel_sets, &tasks, LOCAL_BYTES) else {
        return Ok(None);
    };
    let (room, mut filler) = (control::room_of(&kernel_sets[kernel_set]), Filler::default());
    let fits = writer.cases.iter().all(|&case| problem.cases[case].can_be_copied)
        && (writer.branches <= MAX_COPIED_BRANCHES || !problem.profile.needs_case_markers)
        && control::check_memory(problem.work, &tasks, &flow).is_ok()
        && control::bind(problem, &room, &mut filler, tasks.iter().copied(), &flow);
    let Some([group, workers]) = team::choose(problem, &room, &stretches, needed_group)
        .filter(|&[_, workers]| fits && !watchdog::may_be_outlasted(problem, &stretches, workers))
    else {
        return Ok(None);
    };

    let mut code = CompiledLoop { group, workers, statements: Vec::new() };
    let mut needs = Needs::new(problem, code.clone(), (&tasks, writer.steps));
    code.statements = waits::add(statements, &writer.operands, &mut needs);
    let values = needs.has_used_indices.then(|| problem.work.values().to_vec());
    let pool_bytes = |task: &Task| problem.case(task).pool_bytes(problem.work.arguments_of(task));
    let work_items = group * workers;
    Ok(Some(Stitched {
        places: tasks.iter().map(|&task| Place { task, first: 0, width: work_items, continues: false }).collect(),
        bindings: filler.take(),
        work_items,
        pool_bytes: tasks.iter().map(|&task| pool_bytes(problem.work.task(task))).fold(0, u64::max),
        compiled: Some(Compiled { code: Arc::new(code), cases: writer.cases, operands: writer.operands, values }),
        ..Stitched::empty(0, kernel_set, group)
    }))
}

/// Writes statements that wait for nothing yet. It gives `None` once they are too many.
struct Writer<'a> {
    problem: Problem<'a>,
    cases: Vec<Id<Case>>,
    operands: Vec<Operand>,
    steps: usize,
    /// The blocks, rounds and cooperative steps, each of which has barriers under a condition.
    branches: usize,
    /// No fewer than the code reads of the table, for one round.
    words: usize,
}

impl Writer<'_> {
    fn statements(&mut self, items: &[&Item], depth: usize) -> Option<Vec<Statement>> {
        let mut statements = Vec::new();
        for up_to_block in items.split_inclusive(|item| item.block().is_some()) {
            let mut tasks = Vec::from_iter(up_to_block.iter().filter_map(|item| item.task()));
            tasks.retain(|&task| self.problem.work.task(task).range.items() > 0);
            self.stretch(&tasks, &mut statements)?;
            match up_to_block.last().and_then(|item| item.block()) {
                Some(_) if depth == MAX_DEPTH => return None,
                Some(Block::Loop { most: 0, .. }) | None => {}
                Some(block) => statements.push(self.block(block, depth + 1)?),
            }
        }
        Some(statements)
    }

    fn block(&mut self, block: &Block, depth: usize) -> Option<Statement> {
        self.count(2)?;
        self.branches += 1;
        Some(match block {
            Block::When(flag, items) => {
                Statement::When(self.test(flag), self.statements(&Vec::from_iter(items), depth)?)
            }
            &Block::Loop { id, most, ref rounds } => {
                self.operands.push(Operand::Loop { id, most });
                let rounds = rounds.iter().take(most as usize).map(|round| {
                    self.count(2)?;
                    let statements = self.statements(&Vec::from_iter(&round.items), depth)?;
                    Some((statements, round.stop.map(|flag| self.test(&flag))))
                });
                Statement::Loop(rounds.collect::<Option<_>>()?)
            }
        })
    }

    fn test(&mut self, &Flag { span, stops_if_zero }: &Flag) -> FlagTest {
        self.operands.push(Operand::Flag(span));
        FlagTest { wait: Wait::Nothing, bytes: span.bytes, stops_if_zero }
    }

    fn stretch(&mut self, tasks: &[Id<Task>], statements: &mut Vec<Statement>) -> Option<()> {
        let Some(rounds) = rounds::find(self.problem, tasks) else {
            return tasks.iter().try_for_each(|&task| {
                self.operands.push(Operand::Task(task));
                self.step(task, [task].into_iter()).map(|step| statements.push(Statement::Step(step)))
            });
        };
        self.stretch(&tasks[..rounds.tasks.start], statements)?;
        let own = &tasks[rounds.tasks.clone()];
        let firsts = (0..rounds.period).map(|at| (at + rounds.period - rounds.skipped) % rounds.period);
        let round = firsts.map(|first| self.step(own[first], own[first..].iter().copied().step_by(rounds.period)));
        statements.push(Statement::Rounds(round.collect::<Option<_>>()?));
        self.branches += 1;
        self.operands.push(Operand::Rounds { skipped: rounds.skipped, tasks: own.to_vec() });
        self.stretch(&tasks[rounds.tasks.end..], statements)
    }

    /// For `all` these tasks, which are like the first.
    fn step(&mut self, first: Id<Task>, mut all: impl Iterator<Item = Id<Task>>) -> Option<Step> {
        let (work, task) = (self.problem.work, self.problem.work.task(first));
        self.branches += usize::from(self.problem.case(task).is_cooperative());
        self.count(most_words(&self.problem.case(task).kernel))?;
        if !self.cases.contains(&task.case) {
            self.cases.push(task.case);
        }
        Some(Step {
            wait: Wait::Nothing,
            case: self.cases.iter().position(|&case| case == task.case)?,
            range: task.range,
            defers_stores: can_defer_stores(self.problem, task) && all.all(|task| !has_aliases(work, work.task(task))),
        })
    }

    fn count(&mut self, words: usize) -> Option<()> {
        (self.steps, self.words) = (self.steps + 1, self.words + words);
        // The rest is for the table's header.
        (self.steps <= MAX_STEPS && self.words <= NEAR_WORDS - 32).then_some(())
    }
}

fn can_defer_stores(problem: Problem<'_>, task: &Task) -> bool {
    let case = problem.case(task);
    !(problem.profile.loops_over_items || case.is_cooperative() || case.has_loops())
        && case.kernel.indexing.final_stores().is_some_and(|stores| (1..=MAX_DEFERRED_STORES).contains(&stores.len()))
}

/// Whether it may touch through one argument what it writes through another.
fn has_aliases(work: &Work, task: &Task) -> bool {
    let spans = || work.arguments_of(task).iter().filter_map(Argument::touched).enumerate();
    spans().any(|(at, a)| a.touch.writes() && spans().any(|(other, b)| other != at && a.overlaps(b)))
}

/// With room for what the table says of a step besides its arguments.
fn most_words(kernel: &KernelInfo) -> usize {
    let words = |kind| if let ParamKind::Value(value) = kind { value.size().unwrap_or(0).div_ceil(4) } else { 2 };
    3 + kernel.params.iter().map(|param| words(param.kind)).sum::<usize>()
}
