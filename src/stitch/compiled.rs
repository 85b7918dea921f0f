//! The words of the table that a compiled loop reads, and its statements as the templates take them.
//!
//! A launch's words start with the length of their *fixed part*, which has the operands of the statements in order. After that
//! come the arguments of each loop's rounds. A step's are a word that is 0 if it is left out, and its record without the header.

use super::context::{self, Line};
use super::edits::deferring_splices;
use super::encoder::Encoder;
use super::fused_kernel::Shared;
use super::record::{HEADER_WORDS, RecordLayout};
use super::render::{self, CaseSource};
use crate::error::{Invariant, Result};
use crate::schedule::{Compiled, NEAR_WORDS, Operand, Stitched};
use crate::source::{KernelInfo, Store};
use crate::work::{CompiledLoop, FlagTest, Id, Statement, Step, Task, Wait};

/// Those of a flag's pointer, of a loop's most rounds and number, or of the position and the number of some rounds.
const OPERAND_WORDS: usize = 2;
/// One lets workers join, and one counts their arrivals. Each worker has one more, for its neighbours.
const SHARED_COUNTERS: u32 = 2;
/// A work-item holds this many in its registers.
const STORES_AT_ONCE: u64 = 8;
/// The indices of more steps would not fit in registers.
const MAX_PEELED_STEPS: usize = 16;

fn step_words(kernel: &KernelInfo) -> usize {
    1 + RecordLayout::of(kernel).words - HEADER_WORDS
}

impl Encoder<'_> {
    /// Appends a launch's words, and sets its counters aside.
    pub(super) fn compiled(&mut self, launch: &Stitched, compiled: &Compiled) -> Result<()> {
        let (start, mut loops) = (self.table.words.len(), Vec::new());
        // The first record's missing header would lie here. The code takes a zero from the second word.
        self.table.words.resize(start + HEADER_WORDS, 0);
        for operand in &compiled.operands {
            match *operand {
                Operand::Task(task) => self.step(launch, task)?,
                Operand::Flag(span) => self.table.words.extend(self.pointer(span)),
                Operand::Loop { id, most } => self.table.words.extend([most, id.index() as u32]),
                Operand::Rounds { skipped, ref tasks } => {
                    loops.push((self.table.words.len(), skipped, tasks));
                    self.table.words.extend([0; OPERAND_WORDS]);
                }
            }
        }
        self.table.words[start] = (self.table.words.len() - start) as u32;
        for ((at, skipped, tasks), steps) in loops.into_iter().zip(compiled.code.rounds()) {
            let rounds = (skipped + tasks.len()).div_ceil(steps.len());
            [self.table.words[at], self.table.words[at + 1]] =
                [self.table.words.len() - start, rounds].map(|it| it as u32);
            let mut turns = std::iter::repeat_n(None, skipped).chain(tasks.iter().map(Some));
            for step in steps.iter().cycle().take(rounds * steps.len()) {
                let kernel = &self.problem.cases[compiled.cases[step.case]].kernel;
                match turns.next().flatten() {
                    Some(&task) => self.step(launch, task)?,
                    None => self.table.words.extend(std::iter::repeat_n(0, step_words(kernel))),
                }
            }
        }
        self.table.counters += SHARED_COUNTERS + compiled.code.workers;
        Ok(())
    }

    fn step(&mut self, launch: &Stitched, task: Id<Task>) -> Result<()> {
        self.table.words.push(1);
        let record = self.table.words.len() - HEADER_WORDS;
        self.table.words.resize(record + self.layouts[self.problem.work.task(task).case].words, 0);
        self.arguments(launch, task, record, record)
    }
}

/// It adds a source for each case whose stores are deferred.
pub(super) fn describe(code: &CompiledLoop, shared: &mut Shared<'_>) -> Result<context::Compiled> {
    let (cases, profile, steps) = (shared.cases, shared.profile, code.steps());
    let call = |(number, case)| render::describe(number, case, shared.numbers[number]);
    let calls = cases.iter().enumerate().map(call).collect::<Result<_>>()?;
    let defers = |&case: &usize| steps.iter().any(|step| step.case == case && gains_by_deferring(code, step));
    let deferring = (0..cases.len()).filter(defers).map(|case| deferring(case, shared)).collect::<Result<Vec<_>>>()?;
    let mut writer =
        Writer { code, cases, deferring: &deferring, warp: profile.warp, lines: Vec::new(), at: HEADER_WORDS };
    writer.statements(&code.statements, 0);
    let Writer { lines, at: fixed_words, .. } = writer;
    let fits = |line: &Line| !matches!(line, Line::Rounds { words, .. } if *words > NEAR_WORDS);
    (fixed_words <= NEAR_WORDS && lines.iter().all(fits))
        .then_some(())
        .or_internal("a compiled loop has too many arguments")?;
    Ok(context::Compiled {
        group: code.group,
        workers: code.workers,
        calls,
        deferring,
        peels_own_band: code.workers > 1 && steps.len() <= MAX_PEELED_STEPS && !profile.needs_case_markers,
        window_words: if code.rounds().is_empty() { 0 } else { NEAR_WORDS },
        lines,
        fixed_words,
        pollers: if profile.loops_over_items { 1 } else { profile.warp.min(code.group) },
    })
}

fn gains_by_deferring(code: &CompiledLoop, step: &Step) -> bool {
    step.defers_stores && step.range.items() > u64::from(code.group * code.workers)
}

fn deferring(case: usize, shared: &mut Shared<'_>) -> Result<context::Deferring> {
    let kernel = shared.cases[case].kernel;
    let stores = kernel.indexing.final_stores().or_internal("a kernel's stores cannot be deferred")?;
    let copy = (format!("case {case}, with its stores deferred"), &deferring_splices(&stores, case));
    let mut positions = RecordLayout::of(kernel).positions.into_iter().enumerate();
    let describe = |&Store { scalar, lanes, reads_first, .. }| context::DeferredStore {
        element: if lanes > 1 { format!("{scalar}{lanes}") } else { scalar.to_string() },
        reads_first,
    };
    let call = shared.call_of_copy(case, copy, &mut positions, &mut Vec::new())?;
    Ok(context::Deferring { case, call, stores: stores.iter().map(describe).collect() })
}

struct Writer<'a> {
    deferring: &'a [context::Deferring],
    code: &'a CompiledLoop,
    cases: &'a [CaseSource<'a>],
    warp: u32,
    lines: Vec<Line>,
    /// The position of the next operand.
    at: usize,
}

impl Writer<'_> {
    /// Gives its position.
    fn operand(&mut self, words: usize) -> usize {
        self.at += words;
        self.at - words
    }

    /// `depth` counts the loops round them.
    fn statements(&mut self, statements: &[Statement], depth: usize) {
        let words = |cases: &[CaseSource<'_>], step: &Step| step_words(cases[step.case].kernel);
        for statement in statements {
            match statement {
                Statement::Step(step) => {
                    let at = self.operand(words(self.cases, step));
                    self.step(step, at.to_string());
                }
                Statement::Rounds(steps) => {
                    let (at, mut within) = (self.operand(OPERAND_WORDS), 0);
                    self.lines.push(Line::Rounds { at, words: steps.iter().map(|step| words(self.cases, step)).sum() });
                    for step in steps {
                        self.step(step, format!("uk_round + {within}"));
                        within += words(self.cases, step);
                    }
                    self.lines.push(Line::EndRounds);
                }
                Statement::When(test, body) => {
                    let test = self.test(test);
                    self.lines.push(Line::When { test });
                    self.statements(body, depth);
                    self.lines.push(Line::EndWhen);
                }
                Statement::Loop(rounds) => {
                    let at = self.operand(OPERAND_WORDS);
                    self.lines.push(Line::Loop { depth });
                    for (body, test) in rounds {
                        self.statements(body, depth + 1);
                        let test = test.as_ref().map(|test| self.test(test));
                        self.lines.push(Line::EndRound { at, depth, test });
                    }
                    self.lines.push(Line::EndLoop { at, depth });
                }
            }
        }
    }

    fn test(&mut self, &FlagTest { wait, bytes, stops_if_zero }: &FlagTest) -> context::FlagTest {
        context::FlagTest { at: self.operand(OPERAND_WORDS), wait: self.wait(wait), bytes, stops_if_zero }
    }

    fn step(&mut self, step @ &Step { wait, case, range, .. }: &Step, at: String) {
        let deferring = self.deferring.iter().find(|copy| copy.case == case && gains_by_deferring(self.code, step));
        let is_cooperative = self.cases[case].kernel.uses.is_cooperative();
        let (band, group) = (self.code.band(&range, is_cooperative, self.warp), u64::from(self.code.group));
        let count = if is_cooperative { range.groups() } else { range.items() };
        let sides = [range.global, range.local_sides().map(u64::from), range.offset].concat();
        let turns = band.div_ceil(group);
        let most_at_once = deferring.map_or(1, |copy| STORES_AT_ONCE / copy.stores.len() as u64);
        let turns_at_once = turns.div_ceil(turns.div_ceil(most_at_once));
        self.lines.push(Line::Step(context::CompiledStep {
            at,
            wait: self.wait(wait),
            call: case,
            is_cooperative,
            range: sides.iter().fold(range.dimensions.to_string(), |all, side| format!("{all}, {side}")),
            band,
            count,
            turns,
            deferring: deferring.cloned(),
            turns_at_once,
            is_padded: !band.is_multiple_of(group * turns_at_once) || band * u64::from(self.code.workers) > count,
        }));
    }

    fn wait(&self, wait: Wait) -> context::Wait {
        let (whom, reach) = match wait {
            Wait::Nothing => ("NOBODY", String::new()),
            _ if self.code.workers == 1 || wait == Wait::Within(0) => ("OWN_GROUP", String::new()),
            Wait::Within(reach) => ("NEIGHBOURS", format!("({reach})")),
            Wait::All => ("ALL", String::new()),
        };
        context::Wait { arrive: format!("UK_{whom}_ARRIVE"), wait: format!("UK_{whom}_AWAIT{reach}") }
    }
}
